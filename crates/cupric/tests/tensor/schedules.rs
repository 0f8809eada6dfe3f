//! Shapes and layouts on both sides of each choice that the GPU's code generator makes.

use cupric::kernel::{E4M3, E5M2};
use cupric::tensor::{Keep, eval};
use cupric::{Complex32, Result, Tensor};
use fastrand::Rng;

use crate::model::Model;
use crate::support::stream;
use crate::{for_types, vector};

/// Whole numbers, whose sums are exact in any order.
fn whole(len: usize) -> Vec<f32> {
    let mut random = Rng::with_seed(len as u64);
    Vec::from_iter((0..len).map(|_| f32::from(random.i8(-100..=100))))
}

fn max(line: &[f32]) -> f32 {
    line.iter().copied().fold(f32::MIN, f32::max)
}

fn argmax(line: &[f32]) -> i64 {
    let max = max(line);
    line.iter().position(|&x| x == max).unwrap() as i64
}

#[test]
fn rows_of_any_length_give_several_outputs() -> Result<()> {
    let stream = stream();
    // With fewer rows, long ones would be reduced by kernels of their own.
    let rows = stream.device().properties().multiprocessors / 2 + 1;
    for len in [2, 7, 32, 33, 130, 197, 768, 4097, 9002, 32768, 32771, 50257] {
        let data = whole(rows * len);
        let x = Tensor::from_slice(&stream, &data, [rows, len])?;
        let shifted = &x - x.max_over(Keep(1));
        let (sums, places) = (shifted.sum_over(Keep(1)), x.argmax_over(1));
        let results = &shifted + &sums;
        eval(&[&shifted, &sums, &places, &results])?;

        let lines = || data.chunks(len);
        let shift = |line: &[f32]| {
            let max = max(line);
            Vec::from_iter(line.iter().map(|x| x - max))
        };
        let expected = Vec::from_iter(lines().flat_map(shift));
        let totals = Vec::from_iter(expected.chunks(len).map(|line| line.iter().sum::<f32>()));
        assert_eq!(places.to_vec()?, Vec::from_iter(lines().map(argmax)));
        assert_eq!(sums.to_vec()?, totals, "rows of {len}");
        assert!(shifted.to_vec()? == expected, "rows of {len}");
        let expected = (expected.iter().enumerate()).map(|(at, x)| x + totals[at / len]);
        assert!(results.to_vec()?.into_iter().eq(expected), "rows of {len}");
    }
    Ok(())
}

#[test]
fn several_blocks_share_several_totals() -> Result<()> {
    let (stream, len) = (stream(), 30_001);
    for count in [1, 6] {
        let data = whole(count * len);
        let along = Tensor::from_slice(&stream, &data, [count, len])?;
        let across = along.t().packed().eval()?.t();
        for x in [along, across] {
            let (means, places) = ((x.sum_over(1) - x.max_over(1)) / 2.0, x.argmax_over(1));
            eval(&[&means, &places])?;
            let mean = |line: &[f32]| (line.iter().sum::<f32>() - max(line)) / 2.0;
            let lines = || data.chunks(len);
            assert_eq!(means.to_vec()?, Vec::from_iter(lines().map(mean)));
            assert_eq!(places.to_vec()?, Vec::from_iter(lines().map(argmax)));
        }
    }
    Ok(())
}

#[test]
fn fusion_changes_no_bit_of_a_sum() -> Result<()> {
    let (stream, mut random) = (stream(), Rng::with_seed(4));
    for shape in [[9, 197], [300, 24], [3, 5000]] {
        let mut draw = || {
            let data = Vec::from_iter((0..shape[0] * shape[1]).map(|_| random.f32() - 0.5));
            Tensor::from_slice(&stream, &data, shape)
        };
        let (a, b, c) = (draw()?, draw()?, draw()?);
        let (terms, stored) = (|| &a * &b + &c, (&a * &b + &c).eval()?);
        for axis in [0, 1] {
            let sums = stored.sum_over(Keep(axis)).eval()?;
            assert_eq!(terms().sum_over(Keep(axis)).to_vec()?, sums.to_vec()?);
            let shares = &stored / terms().sum_over(Keep(axis));
            assert_eq!(shares.to_vec()?, (&stored / sums).to_vec()?);
        }
    }
    Ok(())
}

fn any_alignment<T: Model>() -> Result<()> {
    let data = Vec::from_iter(whole(5 * 70).into_iter().map(|x| T::of(x.abs().into())));
    for (pitch, start, len) in [(64, 0, 64), (64, 8, 35), (70, 0, 68), (67, 1, 66)] {
        let all = Tensor::from_slice(&stream(), &data[..5 * pitch], [5, pitch])?;
        let part = all.slice(1, start..start + len);
        let results = part.slice(0, 1..).maximum(part.slice(0, ..4)).to_vec()?;
        let element = |at: usize| data[at / len * pitch + start + at % len].real();
        let expected = (0..4 * len).map(|at| element(at).max(element(at + len)));
        let results = results.into_iter().map(T::real);
        assert!(results.eq(expected), "{len} of {pitch} from {start}");
    }
    Ok(())
}
for_types!(any_alignment: u8 i8 F16 Bf16 f32 f64);

#[test]
fn rows_are_taken_from_any_layout() -> Result<()> {
    let (stream, data) = (stream(), whole(2 * 24 * 32));
    let x = Tensor::from_slice(&stream, &data, [2, 24, 32])?;
    let indices = Vec::from_iter((0..24).map(|at| at * 7 % 24));
    let rows = Vec::from_iter(data.chunks(32));
    let taken = (0..2).flat_map(|at| indices.iter().map(move |&row| 24 * at + row as usize));
    let expected = Vec::from_iter(taken.flat_map(|row| rows[row]).copied());
    let transposed = x.transpose(1, 2).packed().eval()?.transpose(1, 2);
    for source in [x.clone(), transposed] {
        let taken = source.take(1, &vector::<i32>(&stream, &indices));
        assert_eq!(taken.to_vec()?, expected);
    }

    // The source is transposed along the axis where the index changes.
    let indices = Vec::from_iter((0..32).map(|at| at % 3 % 2));
    let by_row = Tensor::from_slice(&stream, &indices, [1, 32, 1])?.broadcast([1, 32, 24]);
    let element = |at: usize| rows[24 * indices[at / 24] as usize + at % 24][at / 24];
    let gathered = x.transpose(1, 2).gather::<i32>(0, &by_row);
    assert_eq!(
        gathered.to_vec()?,
        Vec::from_iter((0..32 * 24).map(element))
    );
    Ok(())
}

#[test]
fn parts_of_different_complex_numbers_are_not_a_pair() -> Result<()> {
    let data = whole(2 * 65);
    let z = vector::<Complex32>(&stream(), bytemuck::cast_slice(&data));
    // The second sum has the shapes and the strides of the first, and so its launch plan.
    for shift in [0, 1] {
        let sums = z.slice(0, ..64).real() + z.slice(0, shift..64 + shift).imag();
        let expected = (0..64).map(|at| data[2 * at] + data[2 * (at + shift) + 1]);
        assert_eq!(sums.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

#[test]
fn a_failure_that_follows_from_another_is_not_reported() {
    let stream = stream();
    let indices = Vec::from_iter((0..3000).map(|at| if at == 2500 { 9 } else { at % 2 }));
    // The bad index gives a divisor of 0.
    let divisors = vector(&stream, &[1, 2]).take(0, &vector::<i32>(&stream, &indices));
    let quotients: Tensor<i32> = vector(&stream, &indices) / divisors;
    let message = quotients.to_vec().unwrap_err().to_string();
    assert!(message.contains("index 9 is outside axis 0"), "{message}");
}

macro_rules! eight_bits {
    ($($name:ident: $ty:ident;)+) => {$(
        #[test]
        fn $name() -> Result<()> {
            // Each number and each tie of both formats, with its neighbours.
            let near = |top: u32| [0, 1, u32::MAX].map(|by| (top << 19).wrapping_add(by));
            let floats = Vec::from_iter((0..1 << 13).flat_map(near).map(f32::from_bits));
            let rounded = vector(&stream(), &floats).cast::<$ty>().to_vec()?;
            for (float, rounded) in floats.into_iter().zip(rounded) {
                assert_eq!(rounded.to_bits(), $ty::from_f32(float).to_bits(), "{float:e}");
            }
            let all = Vec::from_iter((0..=255).map($ty::from_bits));
            let widened = vector(&stream(), &all).cast::<f32>().to_vec()?;
            for (narrow, wide) in all.into_iter().map(f32::from).zip(widened) {
                assert!(narrow.to_bits() == wide.to_bits() || narrow.is_nan() && wide.is_nan());
            }
            Ok(())
        }
    )+};
}

eight_bits! {
    e4m3_rounds_as_in_kernels: E4M3;
    e5m2_rounds_as_in_kernels: E5M2;
}

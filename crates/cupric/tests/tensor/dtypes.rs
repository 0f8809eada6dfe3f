//! The types that are mostly stored and cast: 16-bit integers, `u64` and the 8-bit floats.

use cupric::kernel::{E4M3, E5M2};
use cupric::{Result, Tensor};

use crate::support::{refused, stream};
use crate::vector;

#[test]
fn integers_are_cast_as_rust_casts_them() -> Result<()> {
    macro_rules! casts {
        ($($from:expr),+ => $targets:tt) => {$(casts!(@from $from, $targets);)+};
        (@from $from:expr, [$($to:ty),+]) => {$(
            let (tensor, expected) = (vector(&stream(), &$from), $from.map(|x| x as $to));
            assert_eq!(tensor.cast::<$to>().to_vec()?, expected, "{:?} as {}", $from, stringify!($to));
        )+};
    }
    casts! {
        [i16::MIN, -1, 300], [u16::MAX, 0, 40_000], [u64::MAX, 1 << 63, (1 << 53) + 1], [i32::MIN, -1, 70_000],
        [-1.5f32, 65_535.9, 1e19, 3e19, -4e4], [-1.0f64, 32_767.5, 1.8e19, f64::INFINITY]
        => [i16, u16, u64, u32, i64, f32, f64]
    }
    assert_eq!(vector(&stream(), &[f32::NAN]).cast::<u64>().item()?, 0);
    Ok(())
}

#[test]
fn large_unsigned_integers_keep_their_order() -> Result<()> {
    let x = vector(&stream(), &[u64::MAX, 5, 1 << 63]);
    assert_eq!((x.max().item()?, x.argmin().item()?), (u64::MAX, 1));
    assert_eq!(
        (x.sum().item()?, x.abs().at(0, 0).item()?),
        ((1 << 63) + 4, u64::MAX)
    );
    assert_eq!(
        (&x / 2 + x.greater(6).cast()).to_vec()?,
        [1 << 63, 2, (1 << 62) + 1]
    );
    assert_eq!(
        Tensor::arange(&stream(), u64::MAX - 2, u64::MAX, 1)?.to_vec()?,
        [u64::MAX - 2, u64::MAX - 1]
    );
    let stream = stream();
    refused(
        vector(&stream, &[1, 2]).take(0, &x.slice(0, ..1)).to_vec(),
        &["is outside axis 0"],
    );
    _ = stream.synchronize();
    Ok(())
}

#[test]
fn eight_bit_floats_keep_their_bits_and_round_once() -> Result<()> {
    macro_rules! check {
        ($($ty:ident),+) => {$(
            let all = Vec::from_iter((0..=255).map($ty::from_bits).filter(|x| !x.to_f32().is_nan()));
            let tensor = vector(&stream(), &all);
            let copied = tensor.step(0, -1).copy().to_vec()?.into_iter().rev();
            assert!(copied.map($ty::to_bits).eq(all.iter().map(|x| x.to_bits())));
            assert_eq!(tensor.cast::<f32>().to_vec()?, Vec::from_iter(all.iter().map(|x| x.to_f32())));

            let positive = Vec::from_iter((0..=$ty::MAX.to_bits()).map($ty::from_bits));
            let between = |pair: &[$ty]| (f64::from(pair[0]) + f64::from(pair[1])) / 2.0;
            let ties = Vec::from_iter(positive.windows(2).map(between));
            let rounded = |factor: f64| (vector(&stream(), &ties) * factor).cast::<$ty>().to_vec();
            assert_eq!(rounded(1.0 - 1e-12)?, positive[..ties.len()]);
            assert_eq!(rounded(1.0 + 1e-12)?, positive[1..]);
            assert!(rounded(1.0)?.iter().all(|x| x.to_bits() % 2 == 0));
            assert_eq!(vector(&stream(), &[1e9f32]).cast::<$ty>().item()?, $ty::MAX);
        )+};
    }
    check!(E4M3, E5M2);
    Ok(())
}

#[test]
fn a_product_is_kept_in_64_bits() -> Result<()> {
    let x = Tensor::from_slice(&stream(), &[1e30f32, 1e30, 1e-30, 2.0, -3.0, 0.5], [2, 3])?;
    assert_eq!(x.prod_over(1).to_vec()?, [1e30, -3.0]);
    assert_eq!(x.prod_over(0).to_vec()?, [2e30, -3.0 * 1e30, 0.5e-30]);
    let twos = Tensor::<u8>::filled(&stream(), [40], 2)?;
    assert_eq!(
        (twos.prod().item()?, twos.slice(0, ..0).prod().item()?),
        (1 << 40, 1)
    );
    Ok(())
}

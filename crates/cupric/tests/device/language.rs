//! Kernels behave as native Rust does.

use cupric::Result;
use cupric::kernel::remainder;

use self::kernels::{Aligned, Nothing};
use crate::support::{random, stream};

#[cupric::kernels]
pub(crate) mod kernels {
    use bytemuck::{Pod, Zeroable};
    use cupric::kernel::*;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub(super) struct Aligned(pub(super) u64, pub(super) u32, pub(super) [u16; 2]);

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Nothing;

    #[kernel]
    pub(super) fn echo(
        byte: u8,
        aligned: Aligned,
        floats: [f32; 3],
        _nothing: Nothing,
        flag: bool,
        short: i16,
        wide: u128,
        seen: Cells<u64>,
    ) {
        let [x, y, z] = floats.map(|float| float.to_bits().into());
        let Aligned(a, b, [c, d]) = aligned;
        let fields = [byte.into(), a, b.into(), c.into(), d.into(), x, y, z];
        let rest = [flag.into(), short as u64, wide as u64, (wide >> 64) as u64];
        for (i, field) in fields.iter().chain(&rest).enumerate() {
            seen.set(i, *field);
        }
    }

    /// Tests one condition before and after a barrier, which tempts the optimiser to copy it.
    #[kernel(block = 256)]
    pub(super) fn mirror(t: Thread, from: &[u32], to: Cells<u32>, tile: Shared<[u32; 256]>) {
        let (i, rank) = (t.global_rank(), t.thread_rank());
        let is_inside = i < from.len();
        tile.set(rank, if is_inside { from[i] } else { 0 });
        t.barrier();
        if is_inside {
            to.set(i, tile.get(255 - rank));
        }
    }

    #[kernel(block = 128)]
    pub(super) fn block_sums(t: Thread, from: &[u32], sums: Cells<u32>, tile: Shared<[u32; 128]>) {
        let rank = t.thread_rank();
        tile.set(rank, from.get(t.global_rank()).copied().unwrap_or(0));
        for step in [64, 32, 16, 8, 4, 2, 1] {
            t.barrier();
            // Threads that have ended hold up no later barrier.
            if rank >= step {
                return;
            }
            tile.set(rank, tile.get(rank).wrapping_add(tile.get(rank + step)));
        }
        sums.set(t.block_index().x, tile.get(0));
    }

    #[kernel(block = 1024)]
    pub(crate) fn reverse(t: Thread, values: Cells<u32>, tile: Shared<[u32; 15_360]>) {
        let mine = || (t.thread_rank()..15_360).step_by(1024);
        mine().for_each(|i| tile.set(i, values.get(i)));
        t.barrier();
        mine().for_each(|i| values.set(i, tile.get(15_359 - i)));
    }

    enum Shape {
        Square(u32),
        Box { sides: [u32; 3] },
    }

    trait Measure {
        fn size(&self) -> Option<u32>;
    }

    impl Measure for Shape {
        fn size(&self) -> Option<u32> {
            match self {
                Self::Square(side) => side.checked_mul(*side),
                Self::Box { sides: [a, b, c] } => Some(a.checked_mul(*b)?.checked_mul(*c)? + 1),
            }
        }
    }

    pub(super) fn ordinary(words: &[u32]) -> u32 {
        let mut sides = [0; 3];
        sides.copy_from_slice(&words[..3]);
        if sides[0] % 5 == 0 {
            return 5;
        }
        let mut sides = sides.map(|side| side >> 20);
        sides.sort_unstable();
        let shape = match words[3] % 2 {
            0 => Shape::Square(words[3] >> 15),
            _ => Shape::Box { sides },
        };
        shape.size().unwrap_or(sides[1])
    }

    #[kernel]
    pub(super) fn each_ordinary(t: Thread, words: &[u32], mut results: Out<u32>) {
        for (i, result) in results.mine(&t) {
            *result = ordinary(&words[4 * i..]);
        }
    }

    pub(super) fn arithmetic([a, b, c]: [f32; 3]) -> [u64; 16] {
        let (x, y) = (f64::from(a), f64::from(b));
        // The sign and payload of a NaN are the one thing that may differ.
        let bits = |value: f64| if value.is_nan() { 1 } else { value.to_bits() };
        let single = |value: f32| bits(value.into());
        [
            single(a * b + c),
            single(a.mul_add(b, c)),
            single(a / b),
            single(a.sqrt()),
            single(a.round()),
            single(a.floor() - b.ceil()),
            single(remainder(a, b)),
            bits(x * y + x / y),
            bits(remainder(x * 0.1, y)),
            a as i32 as u64,
            u64::from(a as u8),
            a as i64 as u64,
            a as u64,
            x as i16 as u64,
            u64::from(x as u32),
            single(a.to_bits() as f32),
        ]
    }

    #[kernel]
    pub(super) fn each_arithmetic(t: Thread, inputs: &[[f32; 3]], mut results: Out<[u64; 16]>) {
        for (i, result) in results.mine(&t) {
            *result = arithmetic(inputs[i]);
        }
    }

    #[kernel]
    pub(super) fn histogram(t: Thread, values: &[u32], counts: Cells<u32>) {
        if let Some(value) = values.get(t.global_rank()) {
            counts.atomic(*value as usize % counts.len()).add(1);
        }
    }
}

#[test]
fn every_field_of_every_argument_arrives() -> Result<()> {
    let stream = stream();
    let mut seen = stream.filled(12, u64::MAX)?;
    let (aligned, floats) = (Aligned(1 << 60, 3, [4, 5]), [1.5, -2.5, 1e-40]);
    let (launch, wide) = (stream.grid(1, 1), 7 << 64 | 9);
    kernels::echo(
        launch, 200, aligned, floats, Nothing, true, -2, wide, &mut seen,
    )?;
    let [x, y, z] = floats.map(|float| float.to_bits().into());
    let expected = [200, 1 << 60, 3, 4, 5, x, y, z, 1, -2i64 as u64, 9, 7];
    assert_eq!(seen.to_vec()?, expected);
    Ok(())
}

#[test]
fn a_condition_on_both_sides_of_a_barrier_gives_the_right_values() -> Result<()> {
    let (stream, data) = (stream(), random(700, 1));
    let mut to = stream.filled(700, u32::MAX)?;
    kernels::mirror(stream.over(700), &stream.upload(&data)?, &mut to)?;
    let expected = (0..700).map(|i| data.get(i ^ 255).copied().unwrap_or(0));
    assert!(to.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn threads_may_end_between_barriers() -> Result<()> {
    let (stream, data) = (stream(), random(10_001, 2));
    let mut sums = stream.filled(data.len().div_ceil(128), u32::MAX)?;
    kernels::block_sums(stream.over(data.len()), &stream.upload(&data)?, &mut sums)?;
    let sum = |block: &[u32]| block.iter().fold(0u32, |sum, x| sum.wrapping_add(*x));
    assert!(sums.to_vec()?.into_iter().eq(data.chunks(128).map(sum)));
    Ok(())
}

#[test]
fn a_full_block_can_share_more_than_48_kib() -> Result<()> {
    let (stream, data) = (stream(), random(15_360, 3));
    let mut values = stream.upload(&data)?;
    kernels::reverse(stream.over(1024), &mut values)?;
    assert!(values.to_vec()?.iter().eq(data.iter().rev()));
    Ok(())
}

#[test]
fn traits_enums_and_early_returns_work() -> Result<()> {
    let (stream, words) = (stream(), random(4 * 1001, 4));
    let mut results = stream.filled(1001, u32::MAX)?;
    kernels::each_ordinary(stream.over(1001), &stream.upload(&words)?, &mut results)?;
    let expected = words.chunks(4).map(kernels::ordinary);
    assert!(results.to_vec()?.into_iter().eq(expected));
    Ok(())
}

fn awkward_floats() -> Vec<[f32; 3]> {
    let (nan, inf, below_half) = (f32::NAN, f32::INFINITY, 0.5f32.next_down());
    let edges = [
        nan,
        inf,
        -inf,
        0.0,
        -0.0,
        1.0,
        0.1,
        3.0,
        1e10,
        -2.5,
        1e-42,
        below_half,
        f32::MAX,
    ];
    let pairs = edges.into_iter().flat_map(|a| edges.map(|b| [a, b, -1.0]));
    let words = random(6000, 5);
    let any = words.as_chunks().0.iter().map(|w| w.map(f32::from_bits));
    let modest = words
        .as_chunks()
        .0
        .iter()
        .map(|w| w.map(|w| w as i32 as f32 / 1e6));
    pairs.chain(any).chain(modest).collect()
}

#[test]
fn float_arithmetic_and_casts_match_the_host_bit_for_bit() -> Result<()> {
    let (stream, inputs) = (stream(), awkward_floats());
    let mut results = stream.filled(inputs.len(), [0xdead; 16])?;
    kernels::each_arithmetic(
        stream.over(inputs.len()),
        &stream.upload(&inputs)?,
        &mut results,
    )?;
    for (input, result) in inputs.into_iter().zip(results.to_vec()?) {
        assert_eq!(result, kernels::arithmetic(input), "{input:?}");
    }
    Ok(())
}

#[test]
fn remainder_is_the_hosts() {
    assert_eq!(
        [remainder(1e10f32, 3.0), remainder(1.0, 0.1)],
        [1.0, 0.09999999]
    );
    for [a, b, _] in awkward_floats() {
        let (ours, exact) = (remainder(a, b), a % b);
        assert!(
            ours.to_bits() == exact.to_bits() || ours.is_nan() && exact.is_nan(),
            "{a} % {b}"
        );
    }
}

#[test]
fn atomic_adds_lose_nothing() -> Result<()> {
    let (stream, values) = (stream(), random(200_003, 6));
    let mut counts = stream.zeros(7)?;
    kernels::histogram(
        stream.over(values.len()),
        &stream.upload(&values)?,
        &mut counts,
    )?;
    let count = |bin| values.iter().filter(|value| *value % 7 == bin).count() as u32;
    assert!(counts.to_vec()?.into_iter().eq((0..7).map(count)));
    Ok(())
}

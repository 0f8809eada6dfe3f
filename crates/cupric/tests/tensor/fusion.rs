//! What fuses into one kernel, and that fusing it changes no bit.

use cupric::kernel::{Bf16, Float};
use cupric::tensor::{Floating, Keep, eval};
use cupric::{Result, Tensor};

use crate::model::{Case, Model};
use crate::support::{refused, stream};
use crate::{for_types, kernels, vector};

/// Passes a tensor on, or computes it first.
type Barrier<T> = fn(Tensor<T>) -> Tensor<T>;

/// Checks that `work` takes `count` kernels, and gives the bits that it does step by step.
#[track_caller]
fn fuses<T: Floating>(count: u64, work: impl Fn(Barrier<T>) -> Tensor<T>) -> Result<()> {
    let mut fused = Vec::new();
    let found = kernels(|| work(|x| x).to_vec().map(|result| fused = result))?;
    assert_eq!(found, count);
    let apart = work(|x| x.eval().unwrap()).to_vec()?;
    let bits = |all: Vec<T>| Vec::from_iter(all.into_iter().map(|x| x.to_f64().to_bits()));
    assert!(bits(fused) == bits(apart));
    Ok(())
}

fn random<T: Model>(seed: u64, shape: &[usize]) -> Tensor<T> {
    Case::new(seed).packed(shape, T::draw).0
}

fn a_hand_written_norm_is_one_kernel<T: Model + Floating>() -> Result<()> {
    for shape in [[1, 5], [37, 197], [3, 4096]] {
        let (x, weight) = (random::<T>(1, &shape), random::<T>(2, &shape[1..]));
        fuses(1, |stop| {
            let mean = stop(stop(x.square()).mean_over(Keep(-1)));
            stop(&x * stop(stop(mean + T::of(1e-3)).rsqrt())) * &weight
        })?;
        fuses(1, |stop| {
            let centred = stop(&x - stop(x.mean_over(Keep(-1))));
            &centred / stop(stop(centred.square().mean_over(Keep(-1))).sqrt())
        })?;
    }
    Ok(())
}
for_types!(a_hand_written_norm_is_one_kernel: Bf16 f32);

#[test]
fn rows_of_any_length_fuse() -> Result<()> {
    // There are enough rows to fill any device.
    let (rows, len) = (if stream().device().is_gpu() { 80 } else { 16 }, 33_001);
    let x = random::<f32>(1, &[len]) * random::<f32>(2, &[rows, 1]);
    let (x, labels) = (
        x.eval()?,
        Tensor::arange(&stream(), 0, rows as i32, 1)? * 400,
    );
    fuses(1, |stop| {
        let most = stop(x.max_over(Keep(-1)));
        let total = stop(stop((&x - &most).exp()).sum_over(Keep(-1)));
        stop(total.ln() + most) - stop(x.gather(1, &labels.unsqueeze(1)))
    })?;
    fuses(1, |stop| &x / stop(x.abs().max_over(Keep(1))))
}

#[test]
fn a_cross_entropy_writes_no_probabilities() -> Result<()> {
    let (logits, labels) = (
        random::<f32>(1, &[4, 301]),
        vector(&stream(), &[7, 0, -1, 150]),
    );
    fuses(2, |stop| {
        -stop(stop(logits.log_softmax(-1)).gather(1, &labels.unsqueeze(1))).mean()
    })
}

#[test]
fn reductions_share_a_pass_with_each_other_and_with_what_follows() -> Result<()> {
    let (x, y) = (random::<f32>(1, &[50, 70]), random::<f32>(2, &[50, 70]));
    for axis in [0, 1] {
        fuses(1, |stop| stop(x.max_over(axis)) - stop(x.min_over(axis)))?;
        fuses(1, |stop| {
            stop(stop(x.argmax_over(axis).cast::<f32>()) + x.at(axis, 0)).sin()
        })?;
    }
    fuses(1, |stop| {
        stop((&x * &y).max()) / stop(x.square().max()).sqrt()
    })?;
    let (mean, variance, position) = (x.mean_over(1), x.variance_over(1, 1), x.argmax_over(1));
    assert_eq!(kernels(|| eval(&[&mean, &variance, &position]))?, 1);
    assert_eq!(position.to_vec()?, x.argmax_over(1).to_vec()?);
    Ok(())
}

#[test]
fn a_reduction_that_is_still_held_is_not_computed_twice() -> Result<()> {
    let x = vector(&stream(), &[1.0f32, 2.0, 6.0]);
    let (total, most) = (x.sum(), x.max() * 2.0);
    let shares = (&x - &most) / &total;
    assert_eq!(kernels(|| shares.eval().and(total.eval()).map(drop))?, 1);
    assert_eq!((total.item()?, most.item()?), (9.0, 12.0));
    Ok(())
}

#[test]
fn an_optimiser_step_is_one_kernel() -> Result<()> {
    let all = random::<f32>(1, &[4, 1001]);
    let [p, m, v, g] = [0, 1, 2, 3].map(|row| all.at(0, row));
    let step = || {
        let (m, v) = (&m * 0.9 + &g * 0.1, v.abs() * 0.99 + g.square() * 0.01);
        [&p * 0.999 - &m / (v.sqrt() + 1e-8) * 1e-3, m, v]
    };
    let [p1, m1, v1] = step();
    assert_eq!(kernels(|| eval(&[&p1, &m1, &v1]))?, 1);
    for (together, alone) in [p1, m1, v1].iter().zip(step()) {
        assert_eq!(together.to_vec()?, alone.to_vec()?);
    }
    Ok(())
}

#[test]
fn gathers_and_concatenations_fuse() -> Result<()> {
    let (table, ids) = (
        random::<f32>(1, &[30, 12]),
        vector(&stream(), &[3, 29, 3, 0, -2]),
    );
    let (cos, sin) = (random::<f32>(2, &[12]), random::<f32>(3, &[12]));
    fuses(1, |stop| {
        stop(table.take(0, &ids)) * &cos + table.slice(0, ..5)
    })?;
    fuses(1, |stop| stop(table.take(0, &ids)).max_over(0))?;
    fuses(1, |stop| {
        let halves = [stop(-table.slice(1, 6..)), table.slice(1, ..6)];
        &table * &cos + stop(Tensor::concatenate(&halves, 1)) * &sin
    })?;
    let rows = Vec::from_iter((0..30).map(|row| table.at(0, row)));
    fuses(2, |_| Tensor::stack(&rows, 1))
}

#[test]
fn each_fused_gather_names_its_own_call() -> Result<()> {
    let stream = stream();
    let table = vector(&stream, &[1, 2, 3]);
    let (good, bad) = (vector(&stream, &[0, 1]), vector(&stream, &[0, 3]));
    let sum = table.take(0, &good) + (&table * 2).gather(0, &bad);
    refused(sum.to_vec(), &["`gather` at", file!(), "index 3"]);
    _ = stream.synchronize();
    // The bad index is outside the slice, and the source only repeats.
    let ones = Tensor::<i32>::ones(&stream, [3])?;
    refused(
        ones.take(0, &bad).at(0, 0).item(),
        &["`take` at", "index 3"],
    );
    _ = stream.synchronize();
    Ok(())
}

#[test]
fn wide_and_deep_graphs_are_cut_into_kernels() -> Result<()> {
    fn tree(x: &Tensor<i64>, depth: u32) -> Tensor<i64> {
        depth
            .checked_sub(1)
            .map_or_else(|| x + 1, |depth| tree(x, depth) + tree(x, depth))
    }
    let x = vector(&stream(), &[1i64, 2]);
    assert_eq!(tree(&x, 8).to_vec()?, [512, 768]);
    // Each level keeps its left operand's steps while it inlines the right one.
    let comb = (0..40).fold(x.clone(), |rest, _| tree(&x, 3) - rest);
    assert_eq!(comb.to_vec()?, [1, 2]);
    let sums = Vec::from_iter((0..100).map(|number| (&x * number).sum()));
    assert_eq!(Tensor::stack(&sums, 0).sum().item()?, 3 * 4950);
    Ok(())
}

#[test]
fn a_small_result_is_computed_when_its_large_source_is_dropped() -> Result<()> {
    let x = Tensor::<Bf16>::ones(&stream(), [64, 256])?.eval()?;
    let norm = x.square().sum().sqrt();
    let drops = || {
        drop(x);
        Ok(())
    };
    assert_eq!(kernels(drops)?, 1);
    assert_eq!(kernels(|| norm.eval().map(drop))?, 0);
    assert_eq!(norm.item()?.to_f32(), 128.0);
    Ok(())
}

#[test]
fn a_full_kernel_is_cut_at_a_small_last_input() -> Result<()> {
    let mask = vector(&stream(), &[true, false]);
    let chain = |len| (0..len).fold(mask.clone(), |x, _| x.select(true, false)) & true;
    assert_eq!(
        chain(15).select(chain(15), chain(1)).to_vec()?,
        [true, false]
    );
    Ok(())
}

#[test]
fn a_bad_index_spoils_no_reduction_that_shares_its_kernel() -> Result<()> {
    let stream = stream();
    let x = Tensor::from_slice(&stream, &[1, 5, 7, 2], [2, 2])?;
    let most = x.max_over(Keep(1));
    let margin = x.gather(1, &vector(&stream, &[0, 2]).unsqueeze(1)) - &most;
    refused(margin.to_vec(), &["index 2"]);
    _ = stream.synchronize();
    assert_eq!(most.to_vec()?, [5, 7]);
    Ok(())
}

#[test]
fn an_empty_concatenation_can_be_assigned() -> Result<()> {
    let (empty, row) = (
        Tensor::<i32>::zeros(&stream(), [0, 3])?,
        vector(&stream(), &[1, 2]),
    );
    let mut x = empty.clone();
    x.assign(Tensor::concatenate(&[&empty, &empty], 0))?;
    x += Tensor::concatenate(&[&row, &row], 0).slice(0, 1..);
    assert_eq!((x.shape()?, x.to_vec()?), (&[0, 3][..], vec![]));
    Ok(())
}

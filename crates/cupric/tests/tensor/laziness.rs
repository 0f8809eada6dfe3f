//! Work is fused and put off, and that never shows.

use std::thread;

use cupric::kernel::{F16, Float};
use cupric::tensor::statistics;
use cupric::{Device, Result, Tensor};

use crate::support::{alone, delay, stream, streams};
use crate::{address, kernels, vector};

#[test]
fn a_chain_with_its_views_and_its_reduction_is_one_kernel() -> Result<()> {
    let stream = stream();
    let a = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
    let chain = || {
        ((&a * 2.0).t().slice(0, 1..) - a.at(0, 0))
            .relu()
            .unsqueeze(0)
    };
    assert_eq!(kernels(|| chain().shape().map(drop))?, 0);
    assert_eq!(
        kernels(|| chain().mean().item().map(|mean| assert_eq!(mean, 4.5)))?,
        1
    );
    let kept = chain();
    assert_eq!(
        kernels(|| kept.to_vec().and(kept.to_vec()).and(kept.flat()).map(drop))?,
        1
    );
    Ok(())
}

#[test]
fn a_norm_and_a_variance_take_one_kernel_each() -> Result<()> {
    let stream = stream();
    let x = Tensor::from_slice(&stream, &[F16::ONE; 12], [3, 4])?;
    let (weight, bias) = (x.at(0, 0), x.at(0, 1));
    let norm = || {
        (&x * 2.0 + &x + 1.0)
            .layer_norm(&weight, &bias, 1e-5)
            .eval()
            .map(drop)
    };
    assert_eq!(kernels(norm)?, 1);
    assert_eq!(kernels(|| x.variance(0).eval().map(drop))?, 1);
    Ok(())
}

#[test]
fn code_is_generated_for_a_structure_not_for_shapes_or_scalars() -> Result<()> {
    let stream = stream();
    let run = |shape: [usize; 2], scalar: i64| {
        let x = Tensor::from_slice(&stream, &vec![3; shape[0] * shape[1]], shape)?;
        assert!(
            ((x * scalar) ^ 5i64)
                .abs()
                .to_vec()?
                .iter()
                .all(|&found| found == (3 * scalar) ^ 5)
        );
        Ok(statistics().generated)
    };
    let first = run([4, 8], 5)?;
    assert_eq!([run([1, 1], 0)?, run([33, 1001], 1)?], [first; 2]);
    Ok(())
}

#[test]
fn a_repeated_expression_takes_its_own_operands() -> Result<()> {
    let stream = stream();
    let data = [3i32, -7].map(|step| Vec::from_iter((0..90).map(|i| i * i + step * i)));
    let tensors = [vector(&stream, &data[0]), vector(&stream, &data[1])];
    // Each operand is a tensor and a start, and then comes the scalar.
    for (a, b, scalar) in [
        ((0, 0), (1, 0), 2),
        ((1, 1), (0, 6), -3),
        ((0, 4), (0, 9), 5),
        ((1, 3), (1, 3), 7),
        ((0, 0), (1, 0), 2),
    ] {
        let part = |(which, start): (usize, usize)| tensors[which].slice(0, start..start + 77);
        let expected =
            Vec::from_iter((0..77).map(|i| data[a.0][a.1 + i] * scalar - data[b.0][b.1 + i]));
        let work = || part(a) * scalar - part(b);
        assert_eq!(work().to_vec()?, expected);
        assert_eq!(work().max().item()?, *expected.iter().max().unwrap());
    }
    Ok(())
}

#[test]
fn a_write_changes_no_clone_view_or_earlier_result() -> Result<()> {
    let stream = stream();
    let mut x = vector(&stream, &[1, 2, 3]);
    let (clone, mut view, lazy) = (x.clone(), x.slice(0, 1..), &x * 10);
    x += 1;
    view.assign(0)?;
    let (lent, part) = (x.clone(), x.at(0, 0));
    let borrowed = lent.flat()?;
    stream.fill(7, x.flat_mut()?)?;
    assert_eq!(
        [clone.to_vec()?, view.to_vec()?, lazy.to_vec()?],
        [vec![1, 2, 3], vec![0, 0], vec![10, 20, 30]]
    );
    assert_eq!(
        (borrowed.to_vec()?, part.item()?, x.to_vec()?),
        (vec![2, 3, 4], 2, vec![7; 3])
    );
    Ok(())
}

#[test]
fn a_write_is_in_place_and_one_kernel() -> Result<()> {
    let stream = stream();
    let (mut w, gradient) = (
        vector(&stream, &[1.0f32, 2.0]),
        vector(&stream, &[4.0, 8.0]),
    );
    let before = address(&mut w)?;
    let step = || {
        w -= (&gradient + &w * 2.0) * 0.5;
        Ok(())
    };
    assert_eq!(kernels(step)?, 1);
    let (lazy, small_view) = (&w + 1.0, w.at(0, 1));
    w.at_mut(0, 1).assign(5.0)?;
    assert_eq!((address(&mut w)?, w.to_vec()?), (before, vec![-2.0, 5.0]));
    assert_eq!(
        (lazy.to_vec()?, small_view.item()?),
        (vec![-1.0, -3.0], -4.0)
    );
    Ok(())
}

#[test]
fn a_repeated_element_is_written_alone() -> Result<()> {
    let mut x = vector(&stream(), &[1, 2]).broadcast([2, 2]);
    x.at_mut(0, 0).at(0, 1).assign(9)?;
    assert_eq!(x.to_vec()?, [1, 9, 1, 2]);
    Ok(())
}

#[test]
fn a_value_that_is_used_often_is_computed_once() -> Result<()> {
    let stream = stream();
    let mut doubling = Tensor::from_slice(&stream, &[1i64, 0, 0, 1], [2, 2])?;
    let count = kernels(|| {
        (0..60).for_each(|_| doubling = &doubling + doubling.t());
        doubling
            .to_vec()
            .map(|found| assert_eq!(found, [1 << 60, 0, 0, 1 << 60]))
    })?;
    assert!(count <= 30, "{count}");
    let shared = vector(&stream, &[0.0f32; 4]).exp();
    let sums = || (0..20).try_for_each(|_| shared.sum().item().map(|sum| assert_eq!(sum, 4.0)));
    assert_eq!(kernels(sums)?, 21);
    assert_eq!(kernels(|| shared.eval().map(drop))?, 0);
    Ok(())
}

#[test]
fn many_updates_take_flat_memory_and_little_stack() -> Result<()> {
    alone(|| {
        let updates = || {
            let stream = stream();
            let (mut x, mut y, one) = (
                vector(&stream, &[0; 8]),
                vector(&stream, &[0; 8]),
                vector(&stream, &[1; 8]),
            );
            for _ in 0..100_000 {
                let sum = x + &one;
                x = sum;
                y += 1;
            }
            assert_eq!([x.to_vec()?, y.to_vec()?], [[100_000; 8]; 2]);
            assert!(stream.device().pool().statistics()?.peak_used_bytes <= 1024);
            assert!(statistics().generated <= 4);
            Ok(())
        };
        thread::Builder::new()
            .stack_size(1 << 20)
            .spawn(updates)
            .unwrap()
            .join()
            .unwrap()
    })
}

#[test]
fn threads_write_clones_while_others_read_them() -> Result<()> {
    let base = Tensor::arange(&stream(), 0, 64, 1)?.eval()?;
    let work = |mut own: Tensor<i32>, shared: &Tensor<i32>| {
        for round in 1..100 {
            let (earlier, part) = (&own + 0, own.slice(0, ..8));
            own += shared.step(0, -1);
            own.slice_mut(0, ..8).assign(part)?;
            assert_eq!(own.at(0, 8).item()?, 8 + 55 * round);
            assert_eq!(earlier.at(0, 8).item()?, 8 + 55 * (round - 1));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = streams::<4>()
            .map(|stream| (base.to(&stream), &base))
            .map(|(own, base)| scope.spawn(move || work(own?, base)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(base.to_vec()?, Vec::from_iter(0..64));
    Ok(())
}

#[test]
fn work_follows_its_first_tensor_and_waits_for_other_streams() -> Result<()> {
    let [slow, fast] = streams();
    let mut x = vector(&slow, &[1, 2]);
    delay(&slow)?;
    x *= 10;
    let sum = vector(&fast, &[5, 5]) + &x;
    assert_eq!((sum.stream()?, sum.to_vec()?), (&fast, vec![15, 25]));
    let on_cpu = (x.step(0, -1) + 1).to(&Device::cpu()?.stream()?)?;
    assert_eq!((&on_cpu * 2).to(&fast)?.to_vec()?, [42, 22]);
    Ok(())
}

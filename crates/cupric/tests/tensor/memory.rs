//! What tensors keep, what they give back, and that no result shows old memory.

use cupric::algo::{self, Order};
use cupric::rand::Generator;
use cupric::tensor::statistics;
use cupric::{Graph, Result, Stream, Tensor};

use crate::support::{alone, device, lacks, stream};
use crate::{address, kernels, vector};

fn used_bytes() -> Result<usize> {
    Ok(device().pool().statistics()?.used_bytes)
}

/// Runs a test that reads the pool's statistics, which the PTX interpreter does not keep.
fn measuring(test: impl FnOnce() -> Result<()>) -> Result<()> {
    if lacks(used_bytes()) {
        Ok(())
    } else {
        alone(test)
    }
}

/// 4 MiB of a value.
fn large(stream: &Stream, value: f32) -> Result<Tensor<f32>> {
    Tensor::from_buffer(stream, stream.filled(1 << 20, value)?, [1024, 1024])
}

#[test]
fn small_results_do_not_keep_dropped_tensors() -> Result<()> {
    measuring(|| {
        let (stream, mut kept) = (stream(), Vec::new());
        for round in 0..200 {
            let x = large(&stream, round as f32)?;
            kept.push(x.at(0, 0).at(0, 0) * 2.0);
        }
        assert!(used_bytes()? < 200 << 10, "{}", used_bytes()?);
        for (round, result) in kept.iter().enumerate() {
            assert_eq!(result.item()?, 2.0 * round as f32);
        }
        Ok(())
    })
}

#[test]
fn a_small_part_is_copied_out_however_it_is_left_alone() -> Result<()> {
    type Keep = fn(Tensor<f32>) -> Result<Tensor<f32>>;
    // Each gives threes.
    let ways: [Keep; 12] = [
        |x| Ok(x.at(1, 5)),
        |x| Ok(x.step(0, -100).step(1, 100).t()),
        |x| Ok(x.slice(0, ..0)),
        |x| Ok(x.at(0, 0).broadcast([1024, 1024])),
        |x| Ok(x.at(0, 0) + x.at(0, 1) - x.at(1, 2)),
        |x| x.at(0, 0).eval(),
        |x| Ok(x.slice(0, ..2).copy()),
        |x| x.flat().map(|_| x.at(0, 0)),
        |x| {
            let (stream, part) = (stream(), x.at(0, 0).slice(0, ..4));
            let mut sum = Tensor::<f32>::alloc(&stream, [1])?;
            algo::reduce(&stream, algo::Sum, &part, &mut sum)?;
            assert_eq!(sum.item()?, 12.0);
            Ok(part)
        },
        |x| {
            let rows = x.at(0, 0).broadcast([1024, 1024]);
            assert_eq!(rows.view::<2>()?.strides(), [0, 1]);
            Ok(rows)
        },
        |x| {
            let (part, lazy) = (x.at(0, 0), x.slice(0, ..256) * 2.0);
            drop(x);
            lazy.eval()?;
            Ok(part)
        },
        |x| {
            let (mut part, lazy) = (x.at(0, 0), &x * 2.0);
            drop(x);
            part.assign(3.0)?;
            assert_eq!(lazy.at(0, 0).at(0, 0).item()?, 6.0);
            Ok(part)
        },
    ];
    measuring(|| {
        for (number, keep) in ways.into_iter().enumerate() {
            let stream = stream();
            let kept = [(); 3].map(|()| keep(large(&stream, 3.0).unwrap()).unwrap());
            // A stream keeps its last 16 freed blocks, so these take the place of any large ones.
            poison(&stream, 1, 0)?;
            assert!(used_bytes()? < 64 << 10, "{number}");
            for part in kept {
                assert!(part.step(0, 97).equal(3.0).all().item()?, "{number}");
            }
        }
        Ok(())
    })
}

#[test]
fn a_large_part_stays_a_view_and_a_lent_one_stays_valid() -> Result<()> {
    let stream = stream();
    let x = large(&stream, 3.0)?;
    let (half, row) = (x.slice(0, ..512), x.at(0, 1));
    let lent = row.flat()?;
    let before = statistics().kernels;
    drop((x, half));
    assert_eq!(statistics().kernels, before);
    large(&stream, 4.0)?;
    assert_eq!(lent.to_vec()?, [3.0; 1024]);
    Ok(())
}

#[test]
fn a_graphs_small_input_and_result_stay_bound_to_it() -> Result<()> {
    let stream = stream();
    let x = large(&stream, 3.0)?;
    let mut row = x.at(0, 0);
    let (graph, corner) = Graph::capture(stream.device(), || {
        drop(x);
        let outer = (row.unsqueeze(1) * row.slice(0, ..16)).eval()?;
        Ok(outer.at(0, 0).at(0, 0) + 1.0)
    })?;
    for value in [2.0, 5.0] {
        row.assign(value)?;
        graph.replay(&stream)?;
        assert_eq!(corner.item()?, value * value + 1.0);
    }
    Ok(())
}

#[test]
fn a_copy_has_memory_of_its_own() -> Result<()> {
    let mut x = vector(&stream(), &[1, 2, 3]);
    let place = address(&mut x)?;
    let (mut whole, reversed) = (x.copy(), (x.step(0, -1) * 2).copy());
    assert_eq!(
        kernels(|| whole
            .flat_mut()
            .and(x.flat_mut())
            .and(reversed.flat())
            .map(drop))?,
        0
    );
    assert!(address(&mut x)? == place && address(&mut whole)? != place);
    assert_eq!(
        [whole.to_vec()?, reversed.to_vec()?],
        [[1, 2, 3], [6, 4, 2]]
    );
    Ok(())
}

#[test]
fn kernels_that_are_not_used_are_unloaded() -> Result<()> {
    /// `x * number`, by steps that no other number has.
    fn novel(x: &Tensor<i32>, number: i32) -> Tensor<i32> {
        let bits = (0..number.ilog2()).rev().map(|bit| number >> bit & 1 == 1);
        bits.fold(x.clone(), |sum, is_odd| {
            if is_odd { &sum + &sum + x } else { &sum + &sum }
        })
    }
    alone(|| {
        let stream = stream();
        let one = vector(&stream, &[1]);
        let generated = |number| {
            let before = statistics().generated;
            assert_eq!(novel(&one, number).item()?, number);
            Result::<_>::Ok(statistics().generated - before)
        };
        let (graph, held) = Graph::capture(stream.device(), || Ok(novel(&one, 2)))?;
        generated(3)?;
        let mut queued = Vec::new();
        for number in 4..540 {
            queued.push(novel(&one, number).eval()?);
            assert_eq!(generated(4)?, 0);
        }
        for (number, result) in (4..).zip(queued) {
            assert_eq!(result.item()?, number);
        }
        graph.replay(&stream)?;
        assert_eq!((held.item()?, generated(2)?, generated(539)?), (2, 0, 0));
        assert_eq!(generated(3)?, u64::from(stream.device().is_gpu()));
        Ok(())
    })
}

/// Leaves freed blocks of every size that results of up to `len` elements take, full of a byte.
fn poison(stream: &Stream, len: usize, byte: u8) -> Result<()> {
    let sizes = [1, 2, 4, 8].map(|size| size * len);
    let fill = |bytes| Tensor::from_buffer(stream, stream.filled(bytes, byte)?, [bytes]);
    sizes
        .repeat(4)
        .into_iter()
        .map(fill)
        .collect::<Result<Vec<_>>>()
        .map(drop)
}

#[test]
fn no_result_depends_on_old_memory() -> Result<()> {
    type Work = fn(&Tensor<f32>) -> Result<Tensor<f32>>;
    fn firsts(x: &Tensor<f32>) -> Result<Tensor<i64>> {
        Tensor::zeros(x.stream()?, x.shape()?)
    }
    let all: [Work; 22] = [
        |x| Ok(x.t().copy()),
        |x| Ok(x.sum()),
        |x| Ok(x.sum_over(0)),
        |x| Ok(x.cast::<f64>().mean_over(0).cast()),
        |x| Ok(x.variance_over(1, 0)),
        |x| Ok(x.max_over(1)),
        |x| Ok(x.argmin_over(0).cast()),
        |x| Ok(x.cumsum(0)),
        |x| Ok(x.cast::<f64>().cumsum(1).cast()),
        |x| Ok(x.softmax(1)),
        |x| Ok(x.log_softmax(0)),
        |x| Ok(x.layer_norm(1.0, 0.0, 1e-5)),
        |x| {
            x.slice(0, ..x.shape()?[0].min(3))
                .matmul(&x.t().slice(1, ..x.shape()?[0].min(70)))
        },
        |x| {
            Ok(x.cast::<i32>()
                .t()
                .slice(0, ..x.shape()?[1].min(3))
                .matmul(&x.cast())?
                .cast())
        },
        |x| Ok(Tensor::concatenate(&[x, &x.slice(1, ..0), x], 1)),
        |x| Ok(x.gather(1, &firsts(x)?)),
        |x| {
            let mut sums = x * 2.0;
            sums.scatter_add(0, &firsts(x)?, x).map(|()| sums)
        },
        |x| Ok(x.sort(1, Order::Descending)),
        |x| Ok(x.argsort(0, Order::Ascending).cast()),
        |x| Ok(x.masked(&x.greater(4.0))?.padded().clone()),
        |x| Ok(x.greater(4.0).nonzero()?.padded().cast()),
        |x| {
            Ok(x.categorical(&mut Generator::new(x.stream()?, 1)?, 3)
                .cast())
        },
    ];
    let stream = stream();
    for shape in [[0usize, 3], [3, 0], [1, 1], [2, 2101], [1101, 3]] {
        let x =
            (Tensor::arange(&stream, 0, (shape[0] * shape[1]) as i32, 1)? % 7 + 1).cast::<f32>();
        let x = x.reshape(shape).eval()?;
        for (number, work) in all.iter().enumerate() {
            // Only an empty axis may be refused.
            let Ok(len) = work(&(&x + 5.0))
                .and_then(|other| other.to_vec())
                .map(|all| all.len())
            else {
                assert!(x.is_empty()?, "{number} of {shape:?}");
                continue;
            };
            let results = [None, Some(0xff), Some(0x55)].map(|byte| {
                byte.map_or(Ok(()), |byte| poison(&stream, len, byte))?;
                Result::<_>::Ok(Vec::from_iter(
                    work(&x)?.to_vec()?.into_iter().map(f32::to_bits),
                ))
            });
            let [after_other, nans, numbers] = results;
            let nans = nans?;
            assert!(
                after_other? == nans && numbers? == nans,
                "{number} of {shape:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_scatter_outlasts_the_memory_that_its_indices_free() -> Result<()> {
    let stream = stream();
    let all = Tensor::arange(&stream, 0.0f32, 32768.0, 1.0)?
        .reshape([1024, 32])
        .copy();
    let indices = all.slice(1, ..4).abs().argmax_over(cupric::tensor::Keep(1));
    let source = all.slice(1, 4..5);
    drop(all);
    let mut target = Tensor::<f32>::zeros(&stream, [1024, 4])?;
    target.scatter(1, &indices, &source)?;
    let row = |row: u16| [0.0, 0.0, 0.0, f32::from(row * 32 + 4)];
    assert_eq!(target.to_vec()?, Vec::from_iter((0..1024).flat_map(row)));
    Ok(())
}

#[test]
fn a_long_chain_of_small_results_is_freed_with_little_stack() -> Result<()> {
    let frees = || {
        let stream = stream();
        let frame = |number| Tensor::from_slice(&stream, &[number; 1024], [1024]);
        let mut frames = (0..400).map(frame).collect::<Result<Vec<_>>>()?;
        let difference = |pair: &[Tensor<i32>]| pair[1].slice(0, ..100) - pair[0].slice(0, ..100);
        let differences = Vec::from_iter(frames.windows(2).map(difference));
        // Each frame is needed until the difference after it has been computed.
        let computed = kernels(|| {
            frames.truncate(1);
            Ok(())
        })?;
        assert_eq!((computed, differences[200].sum().item()?), (399, 100));
        Ok(())
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20);
    thread.spawn(frees).unwrap().join().unwrap()
}

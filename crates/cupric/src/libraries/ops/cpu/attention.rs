//! Attention with an online softmax, as in FlashAttention: a block of rows meets the keys a block at a
//! time. The heads that share their keys are taken together, so a row is one query of one such head.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use arrayvec::ArrayVec;
use cupric_ops::attention::Problem;

use crate::Result;
use crate::command::Call;
use crate::kernel::{Float, math};
use crate::libraries::cpu::{
    LANES, Matrix, Narrow, Output, Panel, add_product, each_task, reduce, vectorised,
};
use crate::ops::attention::Call as AttentionCall;
use crate::runtime::Mode;

/// The limits on the rows of a block. Each block converts and packs all the keys that it sees.
const MIN_ROWS: usize = 64;
const MAX_ROWS: usize = 256;
const BLOCK_KEYS: usize = 256;

pub(in crate::libraries::ops) fn attention<T: Narrow + Float>(
    call: AttentionCall<'_, T>,
) -> Result<()> {
    let (problem, head_dim) = (call.problem, call.q.shape()[3]);
    let mut accesses = ArrayVec::<_, 5>::new();
    accesses.extend([
        call.q.read(),
        call.k.read(),
        call.v.read(),
        call.out.overwrite(),
    ]);
    accesses.extend((call.key_lengths).map(|lengths| lengths.region.access(Mode::Read)));
    let has_lengths = call.key_lengths.is_some();
    // SAFETY: these are the accesses, and a mutable view's elements are apart.
    let run = move |call: &Call<'_>| unsafe {
        let attention = Attention {
            problem,
            head_dim,
            inputs: [0, 1, 2].map(|index| call.slice::<T>(index)),
            out: Output(call.pointer(3), [1, 1]),
            key_lengths: has_lengths.then(|| call.slice(4)),
        };
        attention.run();
        Ok(())
    };
    // SAFETY: the function touches only the accesses.
    unsafe { call.stream.call("attention", &accesses, run) }
}

struct Attention<'a, T> {
    problem: Problem,
    head_dim: usize,
    /// The queries, the keys and the values.
    inputs: [&'a [T]; 3],
    /// A row starts at each element.
    out: Output<T>,
    key_lengths: Option<&'a [u32]>,
}

impl<T: Narrow + Float> Attention<'_, T> {
    /// # Safety
    /// The elements of `out` are valid and apart, and nothing else uses them.
    unsafe fn run(&self) {
        let (problem, cores) = (&self.problem, rayon_core::current_num_threads());
        let key_heads = (problem.heads / problem.group) as usize;
        let all_heads = problem.batch as usize * key_heads;
        let rows = problem.queries as usize * problem.group as usize;
        let block = (all_heads * rows / cores).clamp(MIN_ROWS, MAX_ROWS);
        let blocks = rows.div_ceil(block);
        each_task(all_heads * blocks, cores, &|panels, task| {
            // Under a causal mask the last rows take longest, so they start first.
            let (head, first) = (task / blocks, (blocks - 1 - task % blocks) * block);
            let rows = first..rows.min(first + block);
            // SAFETY: the caller's promise, and each row is in one task.
            unsafe { self.attend([head / key_heads, head % key_heads], rows, panels) }
        });
    }

    /// # Safety
    /// As for [`run`](Self::run), for these rows.
    unsafe fn attend(
        &self,
        [entry, key_head]: [usize; 2],
        rows: Range<usize>,
        [queries, scores, sums, panel]: &mut [Panel; 4],
    ) {
        let (problem, head_dim, [q, k, v]) = (&self.problem, self.head_dim, self.inputs);
        let group = problem.group as usize;
        let start = |[batch, head, query]: [usize; 3], row: usize| {
            entry * batch + (key_head * group + row % group) * head + row / group * query
        };
        let queries = queries.take(rows.len() * head_dim);
        for (row, query) in rows.clone().zip(queries.chunks_exact_mut(head_dim)) {
            T::widen_slice(&q[start(problem.q_strides, row)..][..head_dim], query);
        }
        let sums = sums.take(queries.len());
        sums.fill(0.0);

        let factor = (problem.scale * LOG2_E).min(f32::MAX);
        let mut softmaxes = [Softmax::EMPTY; MAX_ROWS];
        let keys = self.visible(entry, (rows.end - 1) / group);
        for first in (0..keys).step_by(BLOCK_KEYS) {
            let count = BLOCK_KEYS.min(keys - first);
            let [k, v] = [(k, problem.k_strides), (v, problem.v_strides)].map(
                |(all, [batch, head, key])| {
                    Matrix(
                        &all[entry * batch + key_head * head + first * key..],
                        [key, 1],
                    )
                },
            );
            let (queries, scores) = (
                Matrix(queries, [head_dim, 1]),
                scores.take(rows.len() * count),
            );
            scores.fill(0.0);
            add_product([head_dim, count], queries, k.t(), scores, panel);
            let each = (scores.chunks_exact_mut(count)).zip(sums.chunks_exact_mut(head_dim));
            for ((row, softmax), (scores, sums)) in rows.clone().zip(&mut softmaxes).zip(each) {
                let seen = self.visible(entry, row / group).saturating_sub(first);
                let (seen, hidden) = scores.split_at_mut(seen.min(count));
                softmax.add(factor, seen, sums);
                hidden.fill(0.0);
            }
            add_product(
                [count, head_dim],
                Matrix(scores, [count, 1]),
                v,
                sums,
                panel,
            );
        }

        for ((row, softmax), sums) in rows.zip(softmaxes).zip(sums.chunks_exact_mut(head_dim)) {
            if softmax.total == 0.0 {
                sums.fill(0.0);
            }
            // The greatest score has a weight of 1, so only a row with no keys has a smaller total.
            let factors = [softmax.total.max(1.0).recip(), 0.0];
            // SAFETY: the caller's promise.
            unsafe { (self.out).store([start(problem.out_strides, row), 0], factors, sums) };
        }
    }

    /// How many keys a query sees.
    fn visible(&self, entry: usize, query: usize) -> usize {
        let Problem {
            queries,
            keys,
            is_causal,
            ..
        } = self.problem;
        let length = (self.key_lengths).map_or(keys, |all| keys.min(all[entry.min(all.len() - 1)]));
        let later = queries as usize - 1 - query;
        (length as usize).saturating_sub(if is_causal { later } else { 0 })
    }
}

/// One row's softmax over the keys so far.
#[derive(Clone, Copy)]
struct Softmax {
    max: f32,
    /// The sum of the weights.
    total: f32,
}

impl Softmax {
    const EMPTY: Self = Self {
        max: f32::MIN,
        total: 0.0,
    };

    /// Turns more scores into weights, and rescales the earlier keys' `sums` to match. `factor` turns a
    /// score into an exponent of 2.
    fn add(&mut self, factor: f32, scores: &mut [f32], sums: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || {
                let max = fold(scores, self.max, |x, y| if y > x { y } else { x });
                for score in &mut *scores {
                    *score = weight(*score, max, factor);
                }
                let decay = weight(self.max, max, factor);
                sums.iter_mut().for_each(|sum| *sum *= decay);
                self.total = self.total * decay + fold(scores, 0.0, |x, y| x + y);
                self.max = max;
            },
        );
    }
}

/// The difference of two scores can overflow, but that of their halves cannot.
#[inline(always)]
fn weight(score: f32, max: f32, factor: f32) -> f32 {
    math::exp2((0.5 * score - 0.5 * max) * factor * 2.0)
}

/// Combines values, with `start` in each lane of a vector.
#[inline(always)]
fn fold(values: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let ((vectors, rest), mut lanes) = (values.as_chunks::<LANES>(), [start; LANES]);
    for vector in vectors {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], vector[lane]);
        }
    }
    rest.iter().copied().fold(reduce(lanes, &join), &join)
}

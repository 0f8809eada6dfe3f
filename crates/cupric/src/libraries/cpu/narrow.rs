//! GEMM of narrow floats, accumulated in `f32`. Threads take tiles of the result, and the order of
//! each sum does not depend on the tiles.

use std::ops::Range;

use super::{Matrix, Narrow, Output, Panel, each_task, few_rows, sgemm};
use crate::kernel::Float;

/// The limits on the sides of a tile. Each tile converts and packs its own parts of the operands.
const MIN_SIDE: usize = 64;
const MAX_SIDE: usize = 1024;
/// The terms of a sum that are converted together.
const PANEL_K: usize = 256;
/// Fewer multiplications are not worth waking another core for.
const WORK_PER_CORE: usize = 1 << 22;

/// `c = alpha * a·b + beta * c`, for these M, N and K, on up to `cores` cores.
///
/// # Safety
/// The elements of `c` are valid and apart, and nothing else uses them.
pub(crate) unsafe fn gemm<T: Narrow, O: Float>(
    [m, n, k]: [usize; 3],
    factors: [f32; 2],
    [a, b]: [Matrix<'_, T>; 2],
    c: Output<O>,
    cores: usize,
) {
    let [down, across] = c.1;
    // A short side becomes the rows. Otherwise the rows are those that `c` stores together.
    let is_swapped = if m.min(n) <= few_rows::MAX_ROWS {
        n < m
    } else {
        down < across
    };
    let (size, operands, c) = if is_swapped {
        ([n, m, k], [b.t(), a.t()], Output(c.0, [across, down]))
    } else {
        ([m, n, k], [a, b], c)
    };
    // SAFETY: the caller's promise, and each element is in one tile.
    let store = |at, sums: &[f32]| unsafe { c.store(at, factors, sums) };
    if m > 0 && n > 0 {
        in_tiles(size, operands, cores, &store);
    }
}

/// Calls `store` with the start and the sums of each row of each tile.
fn in_tiles<T: Narrow>(
    [m, n, k]: [usize; 3],
    [a, b]: [Matrix<'_, T>; 2],
    cores: usize,
    store: &(impl Fn([usize; 2], &[f32]) + Sync),
) {
    let is_thin = m <= few_rows::MAX_ROWS;
    let (panel_k, max_side) = if is_thin {
        (few_rows::MAX_LINE, few_rows::MAX_LINE)
    } else {
        (PANEL_K, MAX_SIDE)
    };
    // Reading an element of `b` takes as long as about 16 multiplications.
    let work = (m.max(16).saturating_mul(n)).saturating_mul(k);
    let cores = cores.min(work / WORK_PER_CORE).max(1);
    let [down, across] = tile_counts([m, n], max_side, cores);
    let tile = |[left, right, sums]: &mut [Panel; 3], index: usize| {
        let rows = share(m, down, index / across);
        let columns = share(n, across, index % across);
        let sums = sums.take(rows.len() * columns.len());
        sums.fill(0.0);
        for first in (0..k).step_by(panel_k) {
            let (terms, a) = (panel_k.min(k - first), a.starting_at(rows.start, first));
            let a = if is_thin {
                let wide = left.take(m * terms);
                a.widen_rows(terms, wide);
                Matrix(wide, [terms, 1])
            } else {
                a.widened([rows.len(), terms], left)
            };
            let b = b.starting_at(first, columns.start);
            add_product([terms, columns.len()], a, b, sums, right);
        }
        for (row, sums) in rows.zip(sums.chunks_exact(columns.len())) {
            store([row, columns.start], sums);
        }
    };
    each_task(down * across, cores, &tile);
}

/// The tiles along each side: as few as keep the cores evenly busy.
fn tile_counts(shape: [usize; 2], max_side: usize, cores: usize) -> [usize; 2] {
    let mut counts = shape.map(|len| len.div_ceil(max_side));
    loop {
        let longer = usize::from(shape[1] / counts[1] >= shape[0] / counts[0]);
        let all = counts[0] * counts[1];
        let is_even = all.is_multiple_of(cores) || all >= 4 * cores;
        if is_even || shape[longer] / (counts[longer] + 1) < MIN_SIDE {
            return counts;
        }
        counts[longer] += 1;
    }
}

/// One of `count` parts of `0..len`, whose lengths differ by at most 1.
fn share(len: usize, count: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (len / count) + index.min(len % count);
    start(index)..start(index + 1)
}

/// `sums += a·b` on this thread, where `sums` is contiguous and row-major. If it has few rows, `a` is
/// row-major too. No size is 0.
pub(crate) fn add_product<T: Narrow>(
    size @ [_, columns]: [usize; 2],
    a: Matrix<'_>,
    b: Matrix<'_, T>,
    sums: &mut [f32],
    panel: &mut Panel,
) {
    if sums.len() <= few_rows::MAX_ROWS * columns {
        few_rows::add_product(size, a, b, sums, panel);
    } else {
        sgemm(size, [a, b.widened(size, panel)], 1.0, sums);
    }
}

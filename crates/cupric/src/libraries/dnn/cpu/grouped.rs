//! Convolutions whose groups are too small for a GEMM, such as depthwise ones. Each lane of a vector
//! takes one group, so a pixel's channels are first [interleaved](Geometry::interleaved): channel 0 of
//! every group, then channel 1, and so on. With one channel in a group they already lie so.

use std::borrow::Cow;

use rayon::prelude::*;

use super::GRAIN;
use super::convolution::{Epilogue, Geometry};
use crate::Result;
use crate::libraries::cpu::{LANES, vectorised};
use crate::library::zeros;

/// With more pairs of an input and an output channel in a group, a GEMM is faster.
const MAX_PAIRS: usize = 64;
/// The terms of a sum are added in sequence, so a GEMM is more accurate for longer ones.
const MAX_TERMS: usize = 1 << 12;
/// The places whose terms of a filter's gradient are added in `f32`, before they go to a total in `f64`.
const BLOCK_PLACES: usize = 64;
/// The limits on the totals that cores keep apart: their number, and their elements together.
const MAX_TOTALS: usize = 32;
const MAX_TOTAL_ELEMENTS: usize = 1 << 22;

impl Geometry {
    pub(super) fn has_small_groups(&self) -> bool {
        let [inputs, outputs] = self.shares;
        self.groups > 1
            && inputs * outputs <= (2 * self.groups).min(MAX_PAIRS)
            && self.depth <= MAX_TERMS
    }

    /// Transposes each run of `groups * share` elements, so that the group varies fastest.
    fn interleaved<'a>(&self, all: &'a [f32], share: usize) -> Result<Cow<'a, [f32]>> {
        if share == 1 {
            return Ok(Cow::Borrowed(all));
        }
        let (mut copy, len) = (zeros(all.len())?, self.groups * share);
        let runs = copy.par_chunks_mut(len).zip(all.par_chunks(len));
        (runs.with_min_len(GRAIN.div_ceil(len))).for_each(|(to, from)| transpose(from, share, to));
        Ok(Cow::Owned(copy))
    }

    /// Undoes [`interleaved`](Self::interleaved) for some pixels.
    fn deinterleave(&self, pixels: &mut [f32], share: usize) {
        if share > 1 {
            let mut copy = vec![0.0; self.groups * share];
            for pixel in pixels.chunks_exact_mut(copy.len()) {
                copy.copy_from_slice(pixel);
                transpose(&copy, self.groups, pixel);
            }
        }
    }

    pub(super) fn forward_grouped(
        &self,
        x: &[f32],
        w: &[f32],
        epilogue: Epilogue<'_>,
        y: &mut [f32],
    ) -> Result<()> {
        let (groups, [inputs, outputs], [from, to]) = (self.groups, self.shares, self.channels);
        let x = self.interleaved(x, inputs)?;
        let w = self.interleaved(w, outputs * self.depth)?;
        let block = GRAIN.div_ceil(to);
        y.par_chunks_mut(block * to)
            .enumerate()
            .for_each(|(index, y)| {
                let mut terms = Vec::new();
                for (place, y) in (index * block..).zip(y.chunks_exact_mut(to)) {
                    terms.clear();
                    self.window.each_tap(self.planes, place, |tap, pixel| {
                        let starts = [pixel * from, tap * from];
                        terms.extend((0..inputs).map(|i| starts.map(|start| start + i * groups)));
                    });
                    for (y, w) in y
                        .chunks_exact_mut(groups)
                        .zip(w.chunks_exact(self.depth * groups))
                    {
                        sum_products::<false>([&x, w], &terms, y);
                    }
                }
                self.deinterleave(y, outputs);
                epilogue.apply(index * block, to, y);
            });
        Ok(())
    }

    pub(super) fn backward_data_grouped(
        &self,
        w: &[f32],
        dy: &[f32],
        dx: &mut [f32],
    ) -> Result<()> {
        let (groups, [inputs, outputs], [from, to]) = (self.groups, self.shares, self.channels);
        let [pixels, _, places] = self.planes.map(|[height, width]| height * width);
        let w = self.interleaved(w, outputs * self.depth)?;
        let dy = self.interleaved(dy, outputs)?;
        let terms = Vec::from_iter((0..outputs).map(|j| [j * groups, j * self.depth * groups]));
        let images = dx
            .par_chunks_mut(pixels * from)
            .zip(dy.par_chunks(places * to));
        images.for_each(|(dx, dy)| {
            dx.fill(0.0);
            for (place, dy) in dy.chunks_exact(to).enumerate() {
                self.window.each_tap(self.planes, place, |tap, pixel| {
                    for at in (0..inputs).map(|i| i * groups) {
                        let dx = &mut dx[pixel * from + at..][..groups];
                        sum_products::<true>([dy, &w[tap * from + at..]], &terms, dx);
                    }
                });
            }
            self.deinterleave(dx, inputs);
        });
        Ok(())
    }

    pub(super) fn backward_filter_grouped(
        &self,
        x: &[f32],
        dy: &[f32],
        dw: &mut [f32],
    ) -> Result<()> {
        let (groups, [inputs, outputs], [from, to]) = (self.groups, self.shares, self.channels);
        let (x, dy) = (self.interleaved(x, inputs)?, self.interleaved(dy, outputs)?);
        // The shares do not depend on the number of cores, so neither does the result.
        let (places, len) = (dy.len() / to, dw.len());
        let share = places.div_ceil((MAX_TOTAL_ELEMENTS / len).clamp(1, MAX_TOTALS));
        let share = share.next_multiple_of(BLOCK_PLACES);
        let mut totals = zeros::<f64>(places.div_ceil(share) * len)?;
        totals
            .par_chunks_mut(len)
            .enumerate()
            .for_each(|(index, totals)| {
                let (mut taps, mut sums) =
                    (vec![Vec::new(); self.depth / inputs], vec![0.0; groups]);
                let end = places.min((index + 1) * share);
                for first in (index * share..end).step_by(BLOCK_PLACES) {
                    taps.iter_mut().for_each(Vec::clear);
                    for place in first..end.min(first + BLOCK_PLACES) {
                        self.window.each_tap(self.planes, place, |tap, pixel| {
                            taps[tap].push([pixel * from, place * to]);
                        });
                    }
                    for (at, totals) in totals.chunks_exact_mut(groups).enumerate() {
                        let (j, tap, i) = (at / self.depth, at % self.depth / inputs, at % inputs);
                        sum_products::<false>(
                            [&x[i * groups..], &dy[j * groups..]],
                            &taps[tap],
                            &mut sums,
                        );
                        (totals.iter_mut().zip(&sums))
                            .for_each(|(total, &sum)| *total += f64::from(sum));
                    }
                }
            });
        for (at, dw) in dw.iter_mut().enumerate() {
            *dw = totals[at..].iter().step_by(len).sum::<f64>() as f32;
        }
        self.deinterleave(dw, outputs * self.depth);
        Ok(())
    }
}

/// Transposes a contiguous matrix with this many columns.
fn transpose(from: &[f32], columns: usize, to: &mut [f32]) {
    for (column, to) in to.chunks_exact_mut(from.len() / columns).enumerate() {
        for (to, row) in to.iter_mut().zip(from.chunks_exact(columns)) {
            *to = row[column];
        }
    }
}

/// Sets `sums[g]` to the sum of `a[i + g] * b[j + g]` over each `[i, j]` of `terms`, or adds that to it.
fn sum_products<const ADDS: bool>(operands: [&[f32]; 2], terms: &[[usize; 2]], sums: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || {
            let done = in_runs::<ADDS, { 4 * LANES }>(operands, terms, sums, 0);
            let done = in_runs::<ADDS, { 2 * LANES }>(operands, terms, sums, done);
            let done = in_runs::<ADDS, LANES>(operands, terms, sums, done);
            let done = in_runs::<ADDS, 8>(operands, terms, sums, done);
            let done = in_runs::<ADDS, 4>(operands, terms, sums, done);
            in_runs::<ADDS, 1>(operands, terms, sums, done);
        },
    );
}

/// [`sum_products`] from `first` on, for runs of `N` sums that stay in registers. Returns where the
/// last run ends.
#[inline(always)]
fn in_runs<const ADDS: bool, const N: usize>(
    [a, b]: [&[f32]; 2],
    terms: &[[usize; 2]],
    sums: &mut [f32],
    mut first: usize,
) -> usize {
    while let Some(sums) = sums[first..].first_chunk_mut::<N>() {
        let mut run = if ADDS { *sums } else { [0.0; N] };
        for [i, j] in terms {
            let (a, b) = (&a[first + i..][..N], &b[first + j..][..N]);
            for g in 0..N {
                run[g] += a[g] * b[g];
            }
        }
        (*sums, first) = (run, first + N);
    }
    first
}

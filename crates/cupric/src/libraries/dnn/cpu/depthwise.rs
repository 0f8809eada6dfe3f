//! The forward pass of a depthwise convolution with the channels first, one band of a plane at a time.
//!
//! The band's input is copied with its padding, and dealt into a phase for each remainder of the stride.
//! A tap then reads consecutive elements for consecutive outputs, across the ends of rows too. The sums
//! between the rows are dropped.

use rayon::prelude::*;

use super::GRAIN;
use super::convolution::{Epilogue, Geometry};
use crate::dnn::Layout;
use crate::dnn::task::Pass;
use crate::dnn::window::Window;
use crate::libraries::cpu::{LANES, Panel, vectorised};
use crate::library::Axes;

/// The sums that stay in registers.
const RUN: usize = 4 * LANES;
/// Narrower planes are mostly overhead.
const MIN_WIDTH: usize = 12;
/// These limits keep the padded copy of a band small.
const MAX_STRIDE: usize = 2;
const MAX_REACH: usize = 64;
const MAX_WIDTH: usize = 1 << 14;

/// Whether a pass is best run with the channels first. Its operands are `x`, `w` and `y`.
pub(in crate::libraries::dnn) fn suits_planes(
    pass: Pass,
    window: Window,
    axes: &[Axes<4>; 3],
) -> bool {
    let [x, w, y] = axes.map(|axes| axes.shape);
    let is_compact = |axis: usize| {
        window.stride[axis] <= MAX_STRIDE && w[2 + axis] * window.dilation[axis] <= MAX_REACH
    };
    pass == Pass::Forward
        && w[1] == 1
        && (0..2).all(is_compact)
        && (MIN_WIDTH..=MAX_WIDTH).contains(&y[3])
        // Few channels do not fill a vector, so they are worth a copy.
        && (x[1] < 8 && x[1] == y[1] || x[1] > 1 && Layout::nearest(axes) == Layout::ChannelsFirst)
}

impl Geometry {
    pub(super) fn forward_planes(
        &self,
        x: &[f32],
        w: &[f32],
        epilogue: Epilogue<'_>,
        y: &mut [f32],
    ) {
        let ([image, size, [height, width]], window) = (self.planes, self.window);
        let reach =
            [0, 1].map(|axis| (size[axis] - 1) * window.dilation[axis] / window.stride[axis]);
        let band = GRAIN.div_ceil(width).min(height);
        let phase = [band + reach[0], width + reach[1]];
        let taps = Vec::from_iter((0..self.depth).map(|tap| {
            let [down, across] = [
                tap / size[1] * window.dilation[0],
                tap % size[1] * window.dilation[1],
            ];
            self.offset(phase, [down, across])
        }));
        let padded_len = window.stride[0] * window.stride[1] * phase[0] * phase[1] + RUN + reach[1];

        let planes = y.chunks_mut(height * width).enumerate();
        let bands = Vec::from_iter(planes.flat_map(|(plane, y)| {
            let bands = y.chunks_mut(band * width).enumerate();
            bands.map(move |(index, y)| (plane, index * band, y))
        }));
        let bands = bands.into_par_iter().with_min_len(GRAIN / (band * width));
        bands.for_each_init(
            <[Panel; 2]>::default,
            |[padded, sums], (plane, first, y)| {
                let (channel, pixels) = (plane % self.channels[1], image[0] * image[1]);
                let padded = padded.take(padded_len);
                self.pad(
                    &x[plane / self.shares[1] * pixels..][..pixels],
                    first,
                    phase,
                    padded,
                );
                let sums = sums.take((y.len() / width * phase[1]).next_multiple_of(RUN));
                let bias = epilogue.bias.map_or(0.0, |bias| bias[channel]);
                filter(padded, &taps, &w[channel * self.depth..], bias, sums);
                for (y, sums) in y.chunks_exact_mut(width).zip(sums.chunks(phase[1])) {
                    y.copy_from_slice(&sums[..width]);
                }
                let rest = Epilogue {
                    bias: None,
                    ..epilogue
                };
                rest.apply((plane * height + first) * width, 1, y);
            },
        );
    }

    /// Where the phases, each of this shape, hold a row and a column of a band's padded input.
    fn offset(&self, [rows, columns]: [usize; 2], [row, column]: [usize; 2]) -> usize {
        let [down, across] = self.window.stride;
        let phase = row % down * across + column % across;
        (phase * rows + row / down) * columns + column / across
    }

    /// Copies the input of the band that starts at the output's row `first`.
    fn pad(&self, plane: &[f32], first: usize, phase: [usize; 2], padded: &mut [f32]) {
        let (
            [height, width],
            Window {
                stride, padding, ..
            },
        ) = (self.planes[0], self.window);
        padded.fill(0.0);
        // The columns past these are under no window.
        let used = width.min((phase[1] * stride[1]).saturating_sub(padding[1]));
        let starts = [0, 1].map(|column| self.offset(phase, [0, padding[1] + column]));
        for row in 0..phase[0] * stride[0] {
            let source = (first * stride[0] + row).checked_sub(padding[0]);
            let Some(source) = source.filter(|source| *source < height && used > 0) else {
                continue;
            };
            let from = &plane[source * width..][..used];
            let to = &mut padded[self.offset(phase, [row, 0])..];
            if stride[1] == 1 {
                to[starts[0]..][..used].copy_from_slice(from);
                continue;
            }
            for (column, start) in starts.into_iter().enumerate() {
                let pairs = to[start..].iter_mut().zip(from[column..].chunks(2));
                pairs.for_each(|(to, pair)| *to = pair[0]);
            }
        }
    }
}

/// `sums[i] = bias + Σ weight * padded[tap + i]`, for whole runs.
fn filter(padded: &[f32], taps: &[usize], weights: &[f32], bias: f32, sums: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || {
            for (index, sums) in sums.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
                let mut run = [bias; RUN];
                for (tap, weight) in taps.iter().zip(weights) {
                    let inputs = &padded[index * RUN + tap..][..RUN];
                    for lane in 0..RUN {
                        run[lane] += weight * inputs[lane];
                    }
                }
                *sums = run;
            }
        },
    );
}

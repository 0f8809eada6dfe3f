//! Convolutions as GEMMs (im2col). A place is one output position, and its patch is all the input that a
//! group's filters cover there. The patches of a block of places are gathered into a matrix.

use rayon::prelude::*;

use super::gemm::multiply;
use crate::Result;
use crate::dnn::task::Problem;
use crate::dnn::window::{Window, plane};
use crate::libraries::cpu::{Matrix, vectorised};
use crate::library::{Activation, activation, element_count, zeros};

/// The most output positions in a block: enough to amortise the GEMM's packing of the filters, and few enough
/// for the cache.
const MAX_PLACES: usize = 256;
/// The blocks of a filter's gradient that are added in `f32`, before their sum goes to a total in `f64`.
const MAX_BLOCKS: usize = 32;

pub(super) struct Geometry {
    pub(super) window: Window,
    /// The `[height, width]` of an image, a filter and a result.
    pub(super) planes: [[usize; 2]; 3],
    pub(super) groups: usize,
    /// The channels of the images and of the result.
    pub(super) channels: [usize; 2],
    /// The channels of one group, in the images and in the result.
    pub(super) shares: [usize; 2],
    /// The number of elements in a patch, which is the K of the forward GEMM.
    pub(super) depth: usize,
}

/// What follows the sums of a forward pass.
#[derive(Clone, Copy)]
pub(super) struct Epilogue<'a> {
    pub(super) bias: Option<&'a [f32]>,
    pub(super) residual: Option<&'a [f32]>,
    pub(super) activation: Activation,
}

impl Epilogue<'_> {
    /// Finishes the sums of the places from `first` on.
    pub(super) fn apply(self, first: usize, channels: usize, y: &mut [f32]) {
        let add = |y: &mut [f32], terms: &[f32]| {
            y.iter_mut().zip(terms).for_each(|(y, term)| *y += term);
        };
        if let Some(residual) = self.residual {
            add(y, &residual[first * channels..]);
        }
        if let Some(bias) = self.bias {
            y.chunks_exact_mut(channels).for_each(|y| add(y, bias));
        }
        vectorised(
            #[inline(always)]
            || match self.activation {
                Activation::Identity => {}
                Activation::Relu => activate(Activation::Relu, y),
                other => activate(other, y),
            },
        );
    }
}

/// A constant activation gets a loop of its own, which the compiler can vectorise.
#[inline(always)]
fn activate(activation: Activation, values: &mut [f32]) {
    for value in values {
        *value = activation::value(activation as u32, *value);
    }
}

/// The block size that splits `places` evenly into blocks of at most [`MAX_PLACES`].
fn block_of(places: usize) -> usize {
    places.div_ceil(places.div_ceil(MAX_PLACES))
}

/// The number of cores available to each of `tasks` parallel tasks.
fn cores_for(tasks: usize) -> usize {
    rayon::current_num_threads().div_ceil(tasks)
}

impl Geometry {
    pub(super) fn new(problem: &Problem) -> Self {
        let [x, w, y] = problem.shapes;
        let groups = x[1] / w[1];
        Self {
            window: problem.window,
            planes: problem.shapes.map(plane),
            groups,
            channels: [x[1], y[1]],
            shares: [w[1], y[1] / groups],
            depth: w[1] * w[2] * w[3],
        }
    }

    fn patches(&self, places: usize) -> Result<Vec<f32>> {
        zeros(element_count::<f32>(&[places, self.depth])?)
    }

    fn gather(&self, x: &[f32], group: usize, place: usize, patch: &mut [f32]) {
        let (len, mut filled) = (self.shares[0], 0);
        self.window.each_tap(self.planes, place, |tap, pixel| {
            if filled < tap * len {
                patch[filled..tap * len].fill(0.0);
            }
            let channels = &x[pixel * self.channels[0] + group * len..][..len];
            patch[tap * len..][..len].copy_from_slice(channels);
            filled = (tap + 1) * len;
        });
        patch[filled..].fill(0.0);
    }

    /// A group's filters, as rows.
    fn filters<'a>(&self, w: &'a [f32], group: usize) -> Matrix<'a> {
        Matrix(&w[group * self.shares[1] * self.depth..], [self.depth, 1])
    }

    pub(super) fn forward(
        &self,
        x: &[f32],
        w: &[f32],
        epilogue: Epilogue<'_>,
        y: &mut [f32],
    ) -> Result<()> {
        if self.has_small_groups() {
            return self.forward_grouped(x, w, epilogue, y);
        }
        let (channels, depth) = (self.channels[1], self.depth);
        let block = block_of(y.len() / channels);
        let blocks = y.par_chunks_mut(block * channels).enumerate();
        let cores = cores_for(blocks.len());
        blocks.try_for_each(|(index, y)| {
            let (first, places) = (index * block, y.len() / channels);
            // `sums` has a row for each channel, so that cores can split a small image's work by filter.
            let (mut patches, mut sums) = (self.patches(places)?, zeros(y.len())?);
            for (group, sums) in sums.chunks_mut(self.shares[1] * places).enumerate() {
                for (place, patch) in (first..).zip(patches.chunks_mut(depth)) {
                    self.gather(x, group, place, patch);
                }
                let factors = [self.filters(w, group), Matrix(&patches, [1, depth])];
                multiply([depth, places], factors, 0.0, sums, cores);
            }
            for (place, y) in y.chunks_mut(channels).enumerate() {
                for (y, sum) in y.iter_mut().zip(sums[place..].iter().step_by(places)) {
                    *y = *sum;
                }
            }
            epilogue.apply(first, channels, y);
            Ok(())
        })
    }

    pub(super) fn backward_data(&self, w: &[f32], dy: &[f32], dx: &mut [f32]) -> Result<()> {
        if self.has_small_groups() {
            return self.backward_data_grouped(w, dy, dx);
        }
        let [pixels, _, places] = self.planes.map(|[height, width]| height * width);
        let (block, channels, depth) = (block_of(places), self.channels[1], self.depth);
        let images = dx.par_chunks_mut(pixels * self.channels[0]);
        let cores = cores_for(images.len());
        let images = images.zip(dy.par_chunks(places * channels));
        images.try_for_each(|(dx, dy)| {
            dx.fill(0.0);
            let mut patches = self.patches(block)?;
            for (index, dy) in dy.chunks(block * channels).enumerate() {
                let patches = &mut patches[..dy.len() / channels * depth];
                for group in 0..self.groups {
                    let dy = Matrix(&dy[group * self.shares[1]..], [channels, 1]);
                    let factors = [dy, self.filters(w, group)];
                    multiply([self.shares[1], depth], factors, 0.0, patches, cores);
                    for (place, patch) in (index * block..).zip(patches.chunks(depth)) {
                        self.scatter(patch, group, place, dx);
                    }
                }
            }
            Ok(())
        })
    }

    fn scatter(&self, patch: &[f32], group: usize, place: usize, dx: &mut [f32]) {
        let len = self.shares[0];
        self.window.each_tap(self.planes, place, |tap, pixel| {
            let channels = &mut dx[pixel * self.channels[0] + group * len..][..len];
            let terms = channels.iter_mut().zip(&patch[tap * len..]);
            terms.for_each(|(dx, term)| *dx += term);
        });
    }

    pub(super) fn backward_filter(&self, x: &[f32], dy: &[f32], dw: &mut [f32]) -> Result<()> {
        if self.has_small_groups() {
            return self.backward_filter_grouped(x, dy, dw);
        }
        let (channels, depth, cores) = (self.channels[1], self.depth, cores_for(self.groups));
        let block = block_of(dy.len() / channels);
        let groups = dw.par_chunks_mut(self.shares[1] * depth).enumerate();
        groups.try_for_each(|(group, dw)| {
            let (mut patches, mut totals) = (self.patches(block)?, zeros::<f64>(dw.len())?);
            let blocks = dy.chunks(block * channels).enumerate();
            let count = blocks.len();
            for (index, dy) in blocks {
                let places = dy.len() / channels;
                let rows = patches[..places * depth].par_chunks_mut(depth);
                (rows.enumerate().with_min_len(places.div_ceil(cores)))
                    .for_each(|(row, patch)| self.gather(x, group, index * block + row, patch));
                let dy = Matrix(&dy[group * self.shares[1]..], [1, channels]);
                let factors = [dy, Matrix(&patches, [depth, 1])];
                let beta = if index.is_multiple_of(MAX_BLOCKS) {
                    0.0
                } else {
                    1.0
                };
                multiply([places, depth], factors, beta, dw, cores);
                if (index + 1).is_multiple_of(MAX_BLOCKS) || index + 1 == count {
                    for (total, dw) in totals.iter_mut().zip(&mut *dw) {
                        *total += f64::from(*dw);
                        *dw = *total as f32;
                    }
                }
            }
            Ok(())
        })
    }
}

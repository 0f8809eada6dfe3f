//! A draft's inputs and outputs, and the comparison of its results.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use cupric::Buffer;

use super::Harness;

/// Data that every side reads: kernels from `buffer`, and rayon from `host`.
pub(crate) struct Input<T> {
    pub(crate) buffer: Buffer<T>,
    pub(crate) host: Vec<T>,
}

/// Data that each side writes its own copy of. The copy of the peer that does not run is empty.
pub(crate) struct Output<T> {
    pub(crate) ours: Buffer<T>,
    pub(crate) cuda: Buffer<T>,
    pub(crate) rayon: Vec<T>,
}

impl Harness {
    pub(crate) fn input<T: Pod>(&self, host: Vec<T>) -> Result<Input<T>> {
        let buffer = self.stream().upload(&host)?;
        Ok(Input { buffer, host })
    }

    /// An output whose copies start with different values, so that two idle sides disagree.
    pub(crate) fn output<T: Element>(&self, len: usize) -> Result<Output<T>> {
        let stream = self.stream();
        let (cuda_len, rayon_len) = self.peer_lens(len);
        Ok(Output {
            ours: stream.filled(len, T::splat(1))?,
            cuda: stream.filled(cuda_len, T::splat(2))?,
            rayon: vec![T::splat(2); rayon_len],
        })
    }

    /// An output whose copies all start as `initial`, for a kernel that writes only part of it.
    pub(crate) fn output_from<T: Pod>(&self, initial: &[T]) -> Result<Output<T>> {
        let stream = self.stream();
        let (cuda_len, rayon_len) = self.peer_lens(initial.len());
        Ok(Output {
            ours: stream.upload(initial)?,
            cuda: stream.upload(&initial[..cuda_len])?,
            rayon: initial[..rayon_len].to_vec(),
        })
    }

    fn peer_lens(&self, len: usize) -> (usize, usize) {
        match self {
            Self::Gpu(_) => (len, 0),
            Self::Cpu(_) => (0, len),
        }
    }
}

impl<T: Element> Output<T> {
    pub(crate) fn ensure_equal(self) -> Result<()> {
        self.ensure_agree(0.0, 0.0)
    }

    /// Compares results that the two sides may round differently. `tolerance` is relative to each
    /// value plus the mean magnitude. At most the fraction `outliers` of the values may exceed it.
    pub(crate) fn ensure_agree(self, tolerance: f64, outliers: f64) -> Result<()> {
        let theirs = if self.ours.device().is_gpu() {
            self.cuda.to_vec()?
        } else {
            self.rayon
        };
        let theirs = || theirs.iter().copied().flat_map(T::numbers);
        let ours = self.ours.to_vec()?.into_iter().flat_map(T::numbers);
        let len = theirs().count();
        let mean = theirs().map(f64::abs).sum::<f64>() / len as f64;
        let is_close = |&(ours, theirs): &(f64, f64)| {
            (ours - theirs).abs() <= tolerance * (theirs.abs() + mean)
        };
        let far = len - ours.zip(theirs()).filter(is_close).count();
        ensure!(
            far as f64 <= outliers * len as f64,
            "{far} of {len} results differ"
        );
        Ok(())
    }
}

/// An element of an output: a number, or an array of numbers.
pub(crate) trait Element: Pod {
    fn splat(value: u8) -> Self;
    fn numbers(self) -> impl Iterator<Item = f64>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Element for $type {
            fn splat(value: u8) -> Self {
                value.into()
            }

            fn numbers(self) -> impl Iterator<Item = f64> {
                std::iter::once(self as f64)
            }
        }
    )*};
}
numbers!(u8, u16, u32, i32, i64, f32, f64);

impl<T: Element, const N: usize> Element for [T; N]
where
    Self: Pod,
{
    fn splat(value: u8) -> Self {
        [T::splat(value); N]
    }

    fn numbers(self) -> impl Iterator<Item = f64> {
        self.into_iter().flat_map(T::numbers)
    }
}

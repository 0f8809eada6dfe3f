//! Fourier transforms along any axes.

use super::handles::shared;
use crate::command::Extents;
use crate::fft::{Options, Plan};
use crate::tensor::api::composite::composite;
use crate::tensor::axes::{Axes, AxisSet};
use crate::tensor::layout::MAX_RANK;
use crate::tensor::{Arithmetic, Tensor};
use crate::{Complex, Error, Real, Result, Scalar};

/// The most axes that one plan transforms.
const MAX_AXES: usize = 3;

impl<T: Scalar<Real = R> + Arithmetic, R: Real> Tensor<T>
where
    Complex<R>: Scalar<Real = R> + Arithmetic,
{
    /// The discrete Fourier transform along one or several axes, of complex or real numbers. As in
    /// NumPy, it is not scaled.
    ///
    /// Fails if the tensor holds an error, there are no axes or one is invalid, or as
    /// [`Plan::with_options`] does.
    #[doc(alias("fft2", "fftn"))]
    #[track_caller]
    pub fn fft(&self, axes: impl Axes) -> Result<Tensor<Complex<R>>> {
        composite("fft", || {
            let axes = listed(axes, self.shape()?)?;
            axes.chunks(MAX_AXES)
                .try_fold(self.cast(), |x, axes| forward(&x, axes))
        })
    }

    /// The inverse of [`fft`](Self::fft), which divides by the number of points. It fails likewise.
    #[doc(alias("ifft2", "ifftn"))]
    #[track_caller]
    pub fn ifft(&self, axes: impl Axes) -> Result<Tensor<Complex<R>>> {
        composite("ifft", || {
            inverses(self.cast(), &listed(axes, self.shape()?)?)
        })
    }
}

impl<R: Real + Arithmetic> Tensor<R>
where
    Complex<R>: Scalar<Real = R> + Arithmetic,
{
    /// [`fft`](Self::fft) with only the first `n / 2 + 1` bins along the axis that is listed last,
    /// since the others are their conjugates. It fails likewise.
    ///
    /// ```
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let signal = cupric::Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], [4])?;
    /// let spectrum = signal.rfft(0)?;
    /// assert_eq!(spectrum.real().to_vec()?, [10.0, -2.0, -2.0]);
    /// assert!(spectrum.irfft(0, 4)?.allclose(&signal, 1e-6, 0.0)?);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[doc(alias("rfft2", "rfftn"))]
    #[track_caller]
    pub fn rfft(&self, axes: impl Axes) -> Result<Tensor<Complex<R>>> {
        composite("rfft", || {
            let axes = listed(axes, self.shape()?)?;
            let (others, real) = axes.split_at(axes.len().saturating_sub(MAX_AXES));
            others
                .chunks(MAX_AXES)
                .try_fold(forward(self, real)?, |x, axes| forward(&x, axes))
        })
    }
}

impl<R: Real + Arithmetic> Tensor<Complex<R>>
where
    Complex<R>: Scalar<Real = R> + Arithmetic,
{
    /// The inverse of [`rfft`](Tensor::rfft). `len` is the signal's length along the axis that is
    /// listed last.
    ///
    /// Fails unless that axis has `len / 2 + 1` bins, or as [`fft`](Self::fft) does.
    #[doc(alias("irfft2", "irfftn"))]
    #[track_caller]
    pub fn irfft(&self, axes: impl Axes, len: usize) -> Result<Tensor<R>> {
        composite("irfft", || {
            let (axes, mut shape) = (listed(axes, self.shape()?)?, self.shape()?.to_vec());
            let (last, bins) = (axes[axes.len() - 1], len.min(len / 2 + 1));
            if shape[last] != bins {
                return Err(Error::invalid(format!(
                    "a signal of length {len} has {bins} bins, but axis {last} of {} has {}",
                    Extents(&shape),
                    shape[last]
                )));
            }
            shape[last] = len;
            let (others, real) = axes.split_at(axes.len().saturating_sub(MAX_AXES));
            inverse(&inverses(self.clone(), others)?, real, &shape)
        })
    }
}

/// The checked axes, in the order that they were given.
fn listed(axes: impl Axes, shape: &[usize]) -> Result<Vec<usize>> {
    let positions = Vec::from_iter(axes.positions());
    AxisSet::of(axes, shape)?;
    if positions.is_empty() {
        return Err(Error::invalid(
            "there must be at least one axis to transform",
        ));
    }
    let axis = |position: i128| position.rem_euclid(shape.len() as i128) as usize;
    Ok(positions.into_iter().map(axis).collect())
}

/// The cached plan for a signal of this shape, after leading axes of length 1.
fn plan<T: Scalar>(
    x: &Tensor<impl Arithmetic>,
    shape: &[usize],
    axes: &[usize],
) -> Result<Plan<T, MAX_RANK>> {
    let (mut padded, missing) = ([1; MAX_RANK], MAX_RANK - shape.len());
    padded[missing..].copy_from_slice(shape);
    let options = Options::new().axes(axes.iter().map(|axis| axis + missing));
    shared(x.stream()?, (padded, options.clone()), |stream| {
        Plan::with_options(stream, padded, &options)
    })
}

fn forward<T: Scalar + Arithmetic>(
    x: &Tensor<T>,
    axes: &[usize],
) -> Result<Tensor<Complex<T::Real>>>
where
    Complex<T::Real>: Arithmetic,
{
    let (stream, shape) = (x.stream()?, x.shape()?);
    let plan = plan::<T>(x, shape, axes)?;
    let (signal, bins) = (x.reshape(plan.shape()), plan.spectrum_shape());
    let mut spectrum = Tensor::<Complex<T::Real>>::alloc(stream, bins)?;
    plan.forward(
        stream,
        signal.view::<MAX_RANK>()?,
        spectrum.view_mut::<MAX_RANK>()?,
    )?;
    spectrum.reshape(&bins[MAX_RANK - shape.len()..]).checked()
}

/// The signal, of this shape, whose spectrum is `x`.
fn inverse<T: Scalar + Arithmetic>(
    x: &Tensor<Complex<T::Real>>,
    axes: &[usize],
    shape: &[usize],
) -> Result<Tensor<T>>
where
    Complex<T::Real>: Arithmetic,
{
    let (stream, plan) = (x.stream()?, plan::<T>(x, shape, axes)?);
    let (spectrum, mut signal) = (
        x.reshape(plan.spectrum_shape()),
        Tensor::<T>::alloc(stream, plan.shape())?,
    );
    plan.inverse(
        stream,
        spectrum.view::<MAX_RANK>()?,
        signal.view_mut::<MAX_RANK>()?,
    )?;
    signal.reshape(shape).checked()
}

/// The complex inverse along any number of axes.
fn inverses<R: Real>(x: Tensor<Complex<R>>, axes: &[usize]) -> Result<Tensor<Complex<R>>>
where
    Complex<R>: Scalar<Real = R> + Arithmetic,
{
    (axes.chunks(MAX_AXES)).try_fold(x, |x, axes| inverse(&x, axes, x.shape()?))
}

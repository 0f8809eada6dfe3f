//! Norms and `logsumexp`, whose terms are scaled or shifted so that none overflows.

use super::composite::Reduced;
use crate::tensor::axes::{self, Axes, Keep};
use crate::tensor::{Floating, Operand, Tensor};
use crate::{DType, Error};

impl<T: Floating> Tensor<T> {
    /// The square root of the sum of squares: the Euclidean norm, or a matrix's Frobenius norm. It
    /// overflows or underflows only if the result does.
    #[doc(alias = "vector_norm")]
    #[must_use]
    #[track_caller]
    pub fn norm(&self) -> Self {
        Self::composite("norm", || Ok(self.norm_of(&Reduced::all(self.shape()?))))
    }

    /// [`norm`](Self::norm) along some axes.
    #[must_use]
    #[track_caller]
    pub fn norm_over(&self, axes: impl Axes) -> Self {
        Self::composite("norm_over", || {
            Ok(self.norm_of(&Reduced::over(axes, self.shape()?)?))
        })
    }

    fn norm_of(&self, reduced: &Reduced) -> Self {
        let (x, axes) = (self.cast::<f64>(), reduced.kept());
        // The square of any narrower float fits in `f64`.
        let norm = if T::DTYPE != DType::F64 || reduced.len == 0 {
            x.square().sum_over(axes).sqrt()
        } else {
            let scale = x.scale(axes, 0.0);
            (x * &scale).square().sum_over(axes).sqrt() / scale
        };
        norm.cast::<T>().reshape(&reduced.result)
    }

    /// The finite, nonzero factor that brings the greatest magnitude of each line, or `least` if
    /// that is greater, as near to 1 as possible.
    fn scale(&self, axes: Keep<&[usize]>, least: f64) -> Self {
        let (smallest, largest) = T::DTYPE.normal_range().into_inner();
        let [least, most] = [least.max(smallest), largest].map(T::from_f64);
        self.abs().max_over(axes).clamp(least, most).recip()
    }

    /// `ln(sum(exp(x)))`, with no overflow on the way. It is -∞ if there are no elements.
    #[must_use]
    #[track_caller]
    pub fn logsumexp(&self) -> Self {
        Self::composite("logsumexp", || {
            Ok(self.logsumexp_of(&Reduced::all(self.shape()?)))
        })
    }

    /// [`logsumexp`](Self::logsumexp) along some axes.
    #[must_use]
    #[track_caller]
    pub fn logsumexp_over(&self, axes: impl Axes) -> Self {
        Self::composite("logsumexp_over", || {
            Ok(self.logsumexp_of(&Reduced::over(axes, self.shape()?)?))
        })
    }

    fn logsumexp_of(&self, reduced: &Reduced) -> Self {
        let total: Self = if T::DTYPE == DType::F64 {
            logsumexp(&self.cast::<f64>(), reduced).cast()
        } else {
            logsumexp(&self.cast::<f32>(), reduced).cast()
        };
        total.reshape(&reduced.result)
    }

    /// `x / sqrt(mean(x²) + epsilon) * weight`, with the mean taken along the last axis. `weight`
    /// broadcasts to this shape; pass 1 for none.
    ///
    /// 16-bit floats are computed in `f32`, and rounded once. No square overflows or underflows,
    /// and a row of zeros gives zeros, even if `epsilon` is 0.
    #[doc(alias = "RMSNorm")]
    #[must_use]
    #[track_caller]
    pub fn rms_norm(&self, weight: impl Operand<T>, epsilon: f64) -> Self {
        Self::composite("rms_norm", || {
            let shape = self.shape()?;
            let last = axes::axis(-1, shape)?;
            // `select` makes a tensor of any operand.
            let weight = self.scalar::<bool>(1.0)?.select(weight, T::ZERO);
            let weight = weight.broadcast(shape).checked()?;
            if epsilon.is_nan() || epsilon < 0.0 {
                return Err(Error::invalid(format!(
                    "`epsilon` is {epsilon}, but must be at least 0"
                )));
            }
            Ok(if self.is_empty()? {
                self.clone()
            } else if T::DTYPE == DType::F64 {
                (unit_rms(&self.cast::<f64>(), last, epsilon) * weight.cast()).cast()
            } else {
                (unit_rms(&self.cast::<f32>(), last, epsilon) * weight.cast()).cast()
            })
        })
    }
}

fn logsumexp<T: Floating>(x: &Tensor<T>, reduced: &Reduced) -> Tensor<T> {
    let axes = reduced.kept();
    if reduced.len == 0 {
        return x.sum_over(axes).ln();
    }
    // Subtracting an infinite maximum from itself would give NaN.
    let most = x.max_over(axes);
    let shift = most.is_finite().select(&most, T::ZERO);
    (x - &shift).exp().sum_over(axes).ln() + shift
}

/// `x / sqrt(mean(x²) + epsilon)`, for `f32` or `f64`.
fn unit_rms<T: Floating>(x: &Tensor<T>, axis: usize, epsilon: f64) -> Tensor<T> {
    let (axes, root) = (Keep(&[axis][..]), epsilon.sqrt());
    let scale = x.scale(axes, root);
    let scaled = x * &scale;
    let padded = scaled.square().mean_over(axes) + (scale * T::from_f64(root)).square();
    let least = T::from_f64(*T::DTYPE.normal_range().start());
    scaled * padded.maximum(least).rsqrt()
}

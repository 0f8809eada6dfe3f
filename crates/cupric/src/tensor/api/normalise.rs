//! Softmax and layer norm.

use crate::Error;
use crate::tensor::axes::Position;
use crate::tensor::{Floating, Operand, Tensor};

impl<T: Floating> Tensor<T> {
    /// `exp(x)` divided by its sum along an axis, with no overflow on the way.
    #[must_use]
    #[track_caller]
    pub fn softmax(&self, axis: impl Position) -> Self {
        self.derive("softmax", |value| value.softmax(axis)?.settled())
    }

    /// The logarithm of [`softmax`](Self::softmax), accurate even where the softmax is tiny.
    #[must_use]
    #[track_caller]
    pub fn log_softmax(&self, axis: impl Position) -> Self {
        self.derive("log_softmax", |value| value.log_softmax(axis)?.settled())
    }

    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with the mean and the variance taken along
    /// the last axis. `weight` and `bias` broadcast to this shape; pass 1 and 0 for none. A constant row
    /// gives `bias`, even if `epsilon` is 0.
    #[must_use]
    #[track_caller]
    pub fn layer_norm(&self, weight: impl Operand<T>, bias: impl Operand<T>, epsilon: f64) -> Self {
        self.derive_with(
            "layer_norm",
            [weight.argument(), bias.argument()],
            |value, [weight, bias]| {
                if epsilon.is_nan() || epsilon < 0.0 {
                    return Err(Error::invalid(format!(
                        "`epsilon` is {epsilon}, but must be at least 0"
                    )));
                }
                value.layer_norm([weight, bias], epsilon)?.settled()
            },
        )
    }
}

//! Comparison within a tolerance.

use super::composite::composite;
use crate::tensor::{Floating, Tensor};
use crate::{Error, Result};

impl<T: Floating> Tensor<T> {
    /// Waits, and returns whether `|self - other| <= atol + rtol * |other|` for every element, in
    /// `f64`. An infinity is close only to itself, and a NaN to nothing. NumPy's defaults are
    /// `1e-5` and `1e-8`.
    ///
    /// Fails if a tensor holds an error, the shapes do not broadcast, or a tolerance is negative.
    #[doc(alias = "isclose")]
    #[track_caller]
    pub fn allclose(&self, other: &Self, rtol: f64, atol: f64) -> Result<bool> {
        let are_close = composite("allclose", || {
            self.check_device(other)?;
            if !(rtol >= 0.0 && atol >= 0.0) {
                return Err(Error::invalid(format!(
                    "`rtol` is {rtol} and `atol` is {atol}, but both must be at least 0"
                )));
            }
            let (a, b) = (self.cast::<f64>(), other.cast::<f64>());
            let is_near = (&a - &b).abs().less_equal(b.abs() * rtol + atol);
            (is_near & a.is_finite() & b.is_finite() | a.equal(&b))
                .all()
                .eval()
        });
        are_close?.item()
    }
}

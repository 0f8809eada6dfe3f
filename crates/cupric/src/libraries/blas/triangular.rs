//! Triangular multiplies and solves, after their shapes have been checked.

use super::argument::{Argument, Number, Scratch, Triangular};
use super::kernels::triangular::{
    BLOCK, CONJUGATED, MAX_WIDTH, UNIT, UPPER, multiply_if_nan, substitute_if_unsafe,
};
use super::{Blas, Diagonal, Triangle};
use crate::library::{CallScope, Real, continuing};
use crate::{DType, Result, Stream, View, ViewMut};

impl Blas {
    /// `trmm` or `trsm` with `a` on the left. Without `alpha`, `trmv` or `trsv`.
    pub(super) fn triangular(
        &self,
        name: &'static str,
        form: Triangular,
        alpha: Option<Number<'_>>,
        matrices @ [_, b]: [Argument<'_>; 2],
    ) -> Result<()> {
        let run = || {
            if form.is_inverted {
                self.triangular_whole(name, form, alpha, matrices)
            } else {
                self.split_trmm(name, form, alpha, matrices)
            }
        };
        if self.gpu.is_none() || b.is_empty() {
            return run();
        }
        let alpha = alpha.unwrap_or(Number::constant(b.ty, 1.0));
        run_and_repair(&self.stream, name, form, alpha, matrices, run)
    }

    /// Like [`triangular`](Self::triangular), in a single call to the back end.
    pub(super) fn triangular_whole(
        &self,
        name: &'static str,
        form: Triangular,
        alpha: Option<Number<'_>>,
        [a, b]: [Argument<'_>; 2],
    ) -> Result<()> {
        match alpha {
            Some(alpha) => dispatch!(self, name, trmm(form, alpha, a, b), unless b),
            None => dispatch!(self, name, trmv(form, a, b), unless b),
        }
    }
}

/// Runs `library`, which solves or multiplies in place, and then a kernel that repairs its result.
/// The host waits for neither.
///
/// cuBLAS multiplies by the reciprocals of the diagonal, which may overflow. It also multiplies by
/// the zeros of the other triangle, which turns an infinity into NaNs in rows that do not depend on it.
pub(super) fn run_and_repair(
    stream: &Stream,
    name: &'static str,
    form: Triangular,
    alpha: Number<'_>,
    [a, x]: [Argument<'_>; 2],
    library: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let _scope = CallScope::enter();
    let scratch = Scratch::default();
    let b = scratch.copy_of(stream, x, name)?;
    library()?;
    let (n, columns) = (x.rows(), x.columns());
    let strides = [a, b, x].map(|matrix| [matrix.strides[1], matrix.strides[2]]);
    let flag = |condition: bool, flag: u32| if condition { flag } else { 0 };
    let flags = flag(form.triangle == Triangle::Upper, UPPER)
        | flag(a.is_conjugated, CONJUGATED)
        | flag(form.diagonal == Diagonal::Unit, UNIT);
    macro_rules! launch {
        ($real:ty, [$($part:literal),+]) => {{
            let (on_host, on_device) = ([$(<$real>::from_f64(alpha.on_host()[$part])),+], alpha.on_device());
            let (a, x) = (View::new(a.region), ViewMut::new(x.region));
            if form.is_inverted {
                let width = columns.min(MAX_WIDTH).next_power_of_two();
                let (grid, b) = (stream.grid(columns.div_ceil(width), BLOCK), ViewMut::new(b.region));
                substitute_if_unsafe(grid, [n, columns, width], strides, flags, on_host, on_device, a, b, x)
            } else {
                let (threads, b) = (stream.over(n * columns), View::new(b.region));
                multiply_if_nan(threads, [n, columns], strides, flags, on_host, on_device, a, b, x)
            }
        }};
    }
    continuing(|| match x.ty.scalar() {
        DType::F32 => launch!(f32, [0]),
        DType::F64 => launch!(f64, [0]),
        DType::C32 => launch!(f32, [0, 1]),
        DType::C64 => launch!(f64, [0, 1]),
        other => other.unreachable(),
    })
}

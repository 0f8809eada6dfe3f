//! GEMM, GEMV and GER on the CPU.

use faer::linalg::matmul::dot::inner_prod;
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, MatMut, Par};

use super::loops::scale;
use super::{CpuCall, Field, Input, Work};
use crate::blas::Activation;
use crate::blas::argument::{Argument, Number};
use crate::library::with_scalar;
use crate::{DType, Result};

impl CpuCall<'_> {
    pub(in crate::libraries::blas) fn gemm(
        self,
        factors: [Number<'_>; 2],
        a: Argument<'_>,
        b: Argument<'_>,
        c: Argument<'_>,
    ) -> Result<()> {
        if a.ty == DType::I8 {
            return self.integer_gemm(factors, [a, b, c]);
        }
        if !a.ty.is_scalar() {
            return self.fused(factors, [a, b, c], None, Activation::Identity);
        }
        with_scalar!(a.ty, T => self.run(factors, [a, b], ([c], factors[1].mode()), gemm::<T>))
    }

    pub(in crate::libraries::blas) fn gemv(
        self,
        factors: [Number<'_>; 2],
        a: Argument<'_>,
        x: Argument<'_>,
        y: Argument<'_>,
    ) -> Result<()> {
        self.gemm(factors, a, x, y)
    }

    pub(in crate::libraries::blas) fn ger(
        self,
        alpha: Number<'_>,
        x: Argument<'_>,
        y: Argument<'_>,
        a: Argument<'_>,
    ) -> Result<()> {
        self.gemm([alpha, Number::one()], x, y.t(), a)
    }
}

impl Number<'_> {
    /// The factor 1. It serves any element type, since the CPU back end converts factors.
    pub(super) fn one() -> Self {
        Self::host(1.0f32)
    }
}

fn gemm<T: Field>(work: Work<'_, T, T, 2, 1, 2>) -> Result<()> {
    let (factors, [c]) = (work.factors(), work.outputs);
    multiply(factors, work.inputs, c, work.par);
    Ok(())
}

/// `c = alpha * a * b + beta * c`.
pub(super) fn multiply<T: Field>(
    [alpha, beta]: [T; 2],
    [a, b]: [Input<'_, T>; 2],
    mut c: MatMut<'_, T>,
    par: Par,
) {
    let has_product = alpha != T::ZERO && a.matrix.ncols() > 0;
    let accumulation = if has_product && beta == T::ZERO {
        Accum::Replace
    } else {
        scale(c.as_mut(), beta);
        Accum::Add
    };
    if has_product && c.shape() == (1, 1) {
        // faer's GEMM would treat `a` as columns of one element, and would not use SIMD.
        let term = alpha * inner_prod(a.matrix.row(0), a.conj, b.matrix.col(0), b.conj);
        c[(0, 0)] = if beta == T::ZERO {
            term
        } else {
            c[(0, 0)] + term
        };
    } else if has_product {
        matmul_with_conj(
            c,
            accumulation,
            a.matrix,
            a.conj,
            b.matrix,
            b.conj,
            alpha,
            par,
        );
    }
}

//! The LU factorisation behind a tensor's determinant, for which a pivot of 0 is no error.

use super::blocked::{self, Plan};
use super::{Solver, Task, division};
use crate::{Matrix, Result, Scalar, VectorMut};

impl Solver {
    /// Factors `a`, which is square, finite and not empty. Writes the diagonal of `U`, and for each
    /// row the one that it was swapped with, from 1. Both are unspecified after the first 0.
    pub(crate) fn pivots<T: Scalar>(
        &self,
        a: Matrix<'_, T>,
        diagonal: VectorMut<'_, T>,
        swaps: VectorMut<'_, i64>,
    ) -> Result<()> {
        let (stream, n) = (&self.stream, a.rows());
        let mut pivots = stream.alloc(n)?;
        let factors = if self.gpu.is_some() {
            let plan = Plan::new::<T>(stream.device().properties(), n)?;
            blocked::factor(stream, plan, a, &mut pivots, |a, b, c| {
                self.blas.gemm(-T::ONE, a, b, T::ONE, c)
            })
        } else {
            division::factor(stream, a, &mut pivots, |accesses| {
                // SAFETY: the accesses are those that the task lists.
                unsafe { self.run(Task::Lu { n }, T::DTYPE, accesses) }
            })
        }?;
        stream.copy_strided(factors.view().diagonal(), diagonal)?;
        stream.copy_strided((&pivots).into(), swaps)
    }
}

//! LU with partial pivoting.

use super::blocked::{self, Plan};
use super::columns::{Columns, side, system};
use super::{Solver, Task, division};
use crate::library::{AnyRank, AnyRankMut, CallScope, SameRank};
use crate::memory::argument;
use crate::runtime::capture;
use crate::{Buffer, IntoView, Matrix, Result, Scalar, Vector};

/// The factors of `P a = L U`, made by [`Solver::lu`].
#[derive(Debug)]
pub struct Lu<T: Scalar> {
    solver: Solver,
    factors: Columns<T>,
    /// cuSOLVER does not check these indices, so they are kept in range, and never exposed.
    pivots: Buffer<i64>,
}

impl Solver {
    /// Factors a square matrix, with partial pivoting.
    ///
    /// Fails if `a` is not square, or is too large for the GPU's shared memory to hold a few of its
    /// columns. A pivot of exactly 0 gives an asynchronous
    /// [`Singular`](crate::ErrorKind::Singular) error, and factors that overflow give an
    /// asynchronous error too. So do rows whose sizes differ by more than the type's range, if that
    /// loses an element of `L`.
    #[doc(alias = "cusolverDnXgetrf")]
    #[doc(alias = "getrf")]
    #[doc(alias = "lu_factor")]
    pub fn lu<'a, T: Scalar>(&self, a: impl IntoView<Matrix<'a, T>>) -> Result<Lu<T>> {
        let _scope = CallScope::enter();
        let (stream, a) = (&self.stream, argument!(lu, a));
        let n = side("lu", a)?;
        let mut pivots = if capture::is_capturing() {
            // The pivots must be in range even if the graph is never replayed.
            capture::pause(|| stream.filled(n, 1))
                .inspect(|pivots| pivots.view().region.await_replay())
        } else {
            stream.alloc(n)
        }?;
        let mut factors = if n == 0 {
            Columns::of(stream, a)
        } else if self.gpu.is_some() {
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
        if n > 0 {
            factors.queue_pivot_check(stream, a, (&mut pivots).into())?;
        }
        Ok(Lu {
            solver: self.clone(),
            factors,
            pivots,
        })
    }
}

impl<T: Scalar> Lu<T> {
    /// Solves `a x = b`, for a vector or for each column of a matrix, on the solver's stream.
    ///
    /// Fails unless `b` and `x` have the same shape, with as many rows as `a`.
    #[doc(alias = "cusolverDnXgetrs")]
    #[doc(alias = "getrs")]
    #[doc(alias = "lu_solve")]
    pub fn solve<'a, A: SameRank<B>, B>(
        &self,
        b: impl IntoView<AnyRank<'a, T, A>>,
        x: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (b, x) = system(
            "solve",
            self.factors.shape(),
            argument!(solve, b),
            argument!(solve, x),
        )?;
        let (n, pivots) = (self.pivots.len(), Vector::from(&self.pivots));
        let (stream, factors) = (&self.solver.stream, (&self.factors, Some(&self.pivots)));
        division::solve(stream, factors, b, x, |sides, x| {
            let accesses = [self.factors.read(), pivots.read(), x];
            // SAFETY: the accesses are those that the task lists.
            unsafe { (self.solver).run(Task::LuSolve { n, sides }, T::DTYPE, &accesses) }
        })
    }

    /// `U` on and above the diagonal, and `L` below it. The diagonal of `L` is all ones.
    pub fn factors(&self) -> Matrix<'_, T> {
        self.factors.view()
    }

    /// Returns, for each row of `L U`, the index of the row of `a` that it equals.
    ///
    /// Waits for the factorisation, and fails if that failed.
    pub fn permutation(&self) -> Result<Vec<usize>> {
        let mut rows: Vec<_> = (0..self.pivots.len()).collect();
        for (row, pivot) in self.pivots.to_vec()?.into_iter().enumerate() {
            rows.swap(row, pivot as usize - 1);
        }
        Ok(rows)
    }
}

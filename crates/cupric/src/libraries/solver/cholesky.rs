//! Cholesky factorisation.

use super::columns::{Columns, side, system};
use super::{Solver, Task, Triangle, division};
use crate::library::{AnyRank, AnyRankMut, CallScope, SameRank};
use crate::memory::argument;
use crate::{IntoView, Matrix, Result, Scalar};

/// The factor of `a = L Lᴴ`, made by [`Solver::cholesky`].
#[derive(Debug)]
pub struct Cholesky<T: Scalar> {
    solver: Solver,
    l: Columns<T>,
}

impl Solver {
    /// Factors a symmetric or Hermitian positive definite matrix. Only `triangle` is used, and the
    /// diagonal is taken to be real.
    ///
    /// Fails if `a` is not square. A matrix that is not positive definite gives an asynchronous
    /// [`NotPositiveDefinite`](crate::ErrorKind::NotPositiveDefinite) error.
    #[doc(alias = "cusolverDnXpotrf")]
    #[doc(alias = "potrf")]
    pub fn cholesky<'a, T: Scalar>(
        &self,
        triangle: Triangle,
        a: impl IntoView<Matrix<'a, T>>,
    ) -> Result<Cholesky<T>> {
        let _scope = CallScope::enter();
        let (stream, a) = (&self.stream, argument!(cholesky, a));
        let n = side("cholesky", a)?;
        let mut l = Columns::lower_of(stream, a, triangle)?;
        if n > 0 {
            l.clear_above(stream)?;
            l.queue_finite_check(stream)?;
            // SAFETY: the access is the one that the task lists.
            unsafe { self.run(Task::Cholesky { n }, T::DTYPE, &[l.update()]) }?;
            // cuSOLVER may use the other triangle as workspace.
            l.clear_above(stream)?;
        }
        let solver = self.clone();
        Ok(Cholesky { solver, l })
    }
}

impl<T: Scalar> Cholesky<T> {
    /// Solves `a x = b`, for a vector or for each column of a matrix, on the solver's stream.
    ///
    /// Fails unless `b` and `x` have the same shape, with as many rows as `a`.
    #[doc(alias = "cusolverDnXpotrs")]
    #[doc(alias = "potrs")]
    #[doc(alias = "cholesky_solve")]
    pub fn solve<'a, A: SameRank<B>, B>(
        &self,
        b: impl IntoView<AnyRank<'a, T, A>>,
        x: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (b, x) = system(
            "solve",
            self.l.shape(),
            argument!(solve, b),
            argument!(solve, x),
        )?;
        let n = b.rows();
        division::solve(&self.solver.stream, (&self.l, None), b, x, |sides, x| {
            let task = Task::CholeskySolve { n, sides };
            // SAFETY: the accesses are those that the task lists.
            unsafe { self.solver.run(task, T::DTYPE, &[self.l.read(), x]) }
        })
    }

    /// `L`, with zeros above its diagonal.
    pub fn l(&self) -> Matrix<'_, T> {
        self.l.view()
    }
}

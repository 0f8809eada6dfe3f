//! QR by Householder reflections, and least squares.

use super::Solver;
use super::columns::{Columns, system};
use super::rank::Triangular;
use super::reflectors::Reflectors;
use super::scaling::Exponents;
use crate::library::{AnyRank, AnyRankMut, CallScope, Extents, SameRank};
use crate::memory::argument;
use crate::{Error, IntoView, Matrix, MatrixMut, Result, Scalar};

/// The factors of `a = Q R`, made by [`Solver::qr`].
#[derive(Debug)]
pub struct Qr<T: Scalar> {
    solver: Solver,
    reflectors: Reflectors<T>,
    r: Columns<T>,
    /// Column `j` of `a` was divided by `2^exponents[j]` before it was factored.
    exponents: Exponents,
    /// `R` of the scaled columns, unless `a` is wide.
    scaled_r: Option<Triangular<T>>,
}

impl Solver {
    /// Factors a matrix of any shape and rank, without pivoting.
    ///
    /// NaN or infinity in `a` gives an asynchronous error.
    #[doc(alias = "cusolverDnXgeqrf")]
    #[doc(alias = "geqrf")]
    pub fn qr<'a, T: Scalar>(&self, a: impl IntoView<Matrix<'a, T>>) -> Result<Qr<T>> {
        let _scope = CallScope::enter();
        Qr::new(self, Columns::of(&self.stream, argument!(qr, a))?)
    }

    /// Finds the `x` that minimises `‖a x - b‖`, for a vector or for each column of a matrix. For a
    /// wide `a`, it finds the minimum-norm solution.
    ///
    /// Fails unless `a` is m×n, `b` has m rows, and `x` has n rows and as many columns as `b`.
    ///
    /// `a` must have full rank. A column of a tall `a`, or a row of a wide one, that depends on
    /// earlier ones to within rounding gives an asynchronous
    /// [`Singular`](crate::ErrorKind::Singular) error.
    #[doc(alias = "lstsq")]
    #[doc(alias = "gels")]
    pub fn least_squares<'a, T: Scalar, A: SameRank<B>, B>(
        &self,
        a: impl IntoView<Matrix<'a, T>>,
        b: impl IntoView<AnyRank<'a, T, A>>,
        x: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let a = argument!(least_squares, a);
        let (b, x) = system(
            "least_squares",
            a.shape(),
            argument!(least_squares, b),
            argument!(least_squares, x),
        )?;
        if a.rows() >= a.columns() {
            self.qr(a)?.nearest(b, x)
        } else {
            Qr::new(self, Columns::adjoint_of(&self.stream, a)?)?.shortest(b, x)
        }
    }
}

impl<T: Scalar> Qr<T> {
    fn new(solver: &Solver, mut a: Columns<T>) -> Result<Self> {
        let (stream, [m, n]) = (&solver.stream, a.shape());
        if m.min(n) > 0 {
            a.queue_finite_check(stream)?;
        }
        let exponents = Exponents::of_columns(stream, &a, None, None)?;
        exponents.divide(stream, a.view_mut().flat_mut(), None)?;
        let reflectors = Reflectors::new(solver, a)?;
        let mut r = reflectors.r(stream)?;
        let scaled_r = (m >= n).then(|| Triangular::new(solver, Columns::of(stream, r.view())?, m));
        exponents.multiply(stream, r.view_mut().flat_mut(), None)?;
        Ok(Self {
            solver: solver.clone(),
            reflectors,
            r,
            exponents,
            scaled_r: scaled_r.transpose()?,
        })
    }

    /// `R`, with zeros below its diagonal. For an m×n matrix it has min(m, n) rows.
    pub fn r(&self) -> Matrix<'_, T> {
        self.r.view()
    }

    /// Writes the first columns of `Q`.
    ///
    /// For an m×n matrix, fails unless `q` has m rows, and from min(m, n) to m columns.
    #[doc(alias = "cusolverDnSorgqr")]
    #[doc(alias = "orgqr")]
    #[doc(alias = "ungqr")]
    pub fn form_q<'a>(&self, q: impl IntoView<MatrixMut<'a, T>>) -> Result<()> {
        let _scope = CallScope::enter();
        let (stream, q) = (&self.solver.stream, argument!(form_q, q));
        let ([m, _], [k, _], columns) = (self.reflectors.shape(), self.r.shape(), q.columns());
        if q.rows() != m || !(k..=m).contains(&columns) {
            return Err(Error::invalid(format!(
                "form_q: `q` is {}; it must have {m} rows, and from {k} to {m} columns",
                Extents(&q.shape())
            )));
        }
        let formed = self.reflectors.form_q(&self.solver, columns)?;
        stream.copy_strided(formed.view(), q)
    }

    /// [`Solver::least_squares`], without factoring `a` again.
    ///
    /// Fails if `a` is wide, and otherwise as `least_squares` does.
    pub fn solve<'a, A: SameRank<B>, B>(
        &self,
        b: impl IntoView<AnyRank<'a, T, A>>,
        x: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        self.scaled_r()?;
        let (b, x) = system(
            "solve",
            self.reflectors.shape(),
            argument!(solve, b),
            argument!(solve, x),
        )?;
        self.nearest(b, x)
    }

    fn scaled_r(&self) -> Result<&Triangular<T>> {
        self.scaled_r.as_ref().ok_or_else(|| {
            Error::invalid(format!(
                "solve: `a` is {}, and the QR of a wide matrix does not give the shortest solution; \
                 use `Solver::least_squares`",
                Extents(&self.reflectors.shape())
            ))
        })
    }

    /// The least-squares solution, `x = R⁻¹ Qᴴ b`.
    fn nearest(&self, b: Matrix<'_, T>, x: MatrixMut<'_, T>) -> Result<()> {
        if x.is_empty() {
            return Ok(());
        }
        let (solver, stream, r) = (&self.solver, &self.solver.stream, self.scaled_r()?);
        let mut work = Columns::of(stream, b)?;
        let of_b = Exponents::of_columns(stream, &work, None, Some(r.target()))?;
        of_b.divide(stream, work.view_mut().flat_mut(), None)?;
        self.reflectors.multiply(solver, &mut work, true)?;
        r.solve(solver, &mut work, false)?;
        let mut solution = Columns::of(stream, work.view().slice(0, ..x.rows())?)?;
        of_b.multiply(
            stream,
            solution.view_mut().flat_mut(),
            Some(&self.exponents),
        )?;
        stream.copy_strided(solution.view(), x)
    }

    /// The minimum-norm solution, `x = Q R⁻ᴴ b`, where `self` holds the factors of `aᴴ`.
    fn shortest(&self, b: Matrix<'_, T>, x: MatrixMut<'_, T>) -> Result<()> {
        let (solver, stream, r) = (&self.solver, &self.solver.stream, self.scaled_r()?);
        let mut work = Columns::zeros(stream, x.shape())?;
        if !b.is_empty() {
            stream.copy_strided(b, work.view_mut().slice(0, ..b.rows())?)?;
            let of_rows = Some(&self.exponents);
            let of_b = Exponents::of_columns(stream, &work, of_rows, Some(r.target()))?;
            of_b.divide(stream, work.view_mut().flat_mut(), of_rows)?;
            r.solve(solver, &mut work, true)?;
            self.reflectors.multiply(solver, &mut work, false)?;
            of_b.multiply(stream, work.view_mut().flat_mut(), None)?;
        }
        stream.copy_strided(work.view(), x)
    }
}

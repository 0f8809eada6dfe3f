//! Linear systems and factorisations of the last two axes. The matrices of a batch take turns.

use super::handles::handle;
use crate::command::Extents;
use crate::library::continuing;
use crate::solver::{Extent, Solver, Triangle};
use crate::tensor::api::composite::composite;
use crate::tensor::layout::common_shape;
use crate::tensor::{Arithmetic, Storable, Tensor};
use crate::{Complex64, Error, Matrix, MatrixMut, Real, Result, Scalar, Stream, Vector};

impl<T: Scalar + Storable<Stored = T>> Tensor<T> {
    /// Solves `self @ x = b` by LU. As in NumPy, `b` is a vector if it has one axis, and otherwise
    /// `[.., rows, columns]`. The batch axes broadcast, and a repeated matrix is factored once.
    ///
    /// Fails if a tensor holds an error, their devices or shapes do not agree, or as
    /// [`Solver::new`] and [`Solver::lu`] do. So a singular matrix gives an asynchronous error.
    ///
    /// ```
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let a = cupric::Tensor::from_slice(&stream, &[2.0, 1.0, 4.0, 4.0], [2, 2])?;
    /// let b = cupric::Tensor::from_slice(&stream, &[4.0, 12.0], [2])?;
    /// assert_eq!(a.solve(&b)?.to_vec()?, [1.0, 2.0]);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[track_caller]
    pub fn solve(&self, b: &Self) -> Result<Self> {
        composite("solve", || {
            self.check_device(b)?;
            let (batch, n) = self.squares()?;
            let fits = match b.shape()? {
                [len] => *len == n,
                [outer @ .., rows, _] => *rows == n && common_shape(batch, outer).is_ok(),
                [] => false,
            };
            if !fits {
                return Err(Error::invalid(format!(
                    "the matrix is {} but `b` is {}; `b` must have {n} rows, and the batch axes must broadcast",
                    Extents(self.shape()?),
                    Extents(b.shape()?)
                )));
            }
            match b.shape()? {
                [_] => self.solve_matrices(&b.unsqueeze(1))?.squeeze(-1).checked(),
                _ => self.solve_matrices(b),
            }
        })
    }

    fn solve_matrices(&self, b: &Self) -> Result<Self> {
        let ((own, n), (other, matrix)) = (self.squares()?, b.matrices()?);
        let batch = common_shape(own, other)?;
        // The batch axes along which the matrix repeats become more columns of `b`.
        let is_repeated = |axis: usize| {
            (axis + own.len())
                .checked_sub(batch.len())
                .is_none_or(|at| own[at] == 1)
        };
        let mut order = Vec::from_iter(0..batch.len() + 2);
        order.sort_by_key(|&axis| axis > batch.len() || axis < batch.len() && is_repeated(axis));
        let sides = b.broadcast([&batch[..], &matrix].concat()).permute(&order);
        if sides.is_empty()? {
            return Self::alloc(self.stream()?, [&batch[..], &matrix].concat());
        }
        let count: usize = own.iter().product();
        let columns = sides.len()? / count / n;
        let (b, mut x) = (
            sides.reshape([count, n, columns]),
            Batch::new(self, [n, columns])?,
        );
        let b = b.view::<3>()?;
        self.for_each_matrix(|solver, at, a| solver.lu(a)?.solve(b.matrix(at)?, x.matrix(at)?))?;
        let mut inverse = Vec::from_iter(0..order.len());
        inverse.sort_by_key(|&axis| order[axis]);
        x.all.reshape(sides.shape()?).permute(inverse).checked()
    }

    /// The inverse of each matrix. Fails as [`solve`](Self::solve) does, which is faster and more
    /// accurate than multiplying by an inverse.
    #[doc(alias = "inv")]
    #[track_caller]
    pub fn inverse(&self) -> Result<Self> {
        composite("inverse", || {
            self.solve_matrices(&Self::eye(self.stream()?, self.squares()?.1)?)
        })
    }

    /// The lower triangular `L` with `L Lᴴ` equal to each matrix, whose lower triangle is used.
    ///
    /// Fails if the tensor holds an error, or as [`Solver::new`] and [`Solver::cholesky`] do. So a
    /// matrix that is not positive definite gives an asynchronous error.
    #[track_caller]
    pub fn cholesky(&self) -> Result<Self> {
        composite("cholesky", || {
            let mut l = Batch::new(self, [self.squares()?.1; 2])?;
            self.for_each_matrix(|solver, at, a| {
                l.set(at, solver.cholesky(Triangle::Lower, a)?.l())
            })?;
            l.into_matrices()
        })
    }

    /// The reduced factors `(Q, R)` of each m×n matrix. They are m×k and k×n, where k is the lesser
    /// of m and n.
    ///
    /// Fails if the tensor holds an error or has under two axes, or as [`Solver::new`] and
    /// [`Solver::qr`] do.
    #[track_caller]
    pub fn qr(&self) -> Result<(Self, Self)> {
        composite("qr", || {
            let [m, n] = self.matrices()?.1;
            let (mut q, mut r) = (
                Batch::new(self, [m, m.min(n)])?,
                Batch::new(self, [m.min(n), n])?,
            );
            self.for_each_matrix(|solver, at, a| {
                let factors = solver.qr(a)?;
                factors.form_q(q.matrix(at)?)?;
                r.set(at, factors.r())
            })?;
            Ok((q.into_matrices()?, r.into_matrices()?))
        })
    }

    /// The batch axes, and the number of rows of the square matrices.
    fn squares(&self) -> Result<(&[usize], usize)> {
        match self.shape()? {
            [batch @ .., rows, columns] if rows == columns => Ok((batch, *rows)),
            shape => Err(Error::invalid(format!(
                "the tensor is {}, but its last two axes must form a square matrix",
                Extents(shape)
            ))),
        }
    }

    fn for_each_matrix(
        &self,
        mut work: impl FnMut(&Solver, usize, Matrix<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (batch, [rows, columns]) = self.matrices()?;
        let (count, solver) = (
            batch.iter().product(),
            handle(self.stream()?, Solver::new, Solver::on)?,
        );
        let all = self.reshape([count, rows, columns]);
        let all = all.view::<3>()?;
        (0..count).try_for_each(|at| {
            let mut step = || work(&solver, at, all.matrix(at)?);
            // A later matrix must not clear an earlier one's error from the results that they share.
            let outcome = if at == 0 { step() } else { continuing(step) };
            outcome.map_err(|error| match count {
                1 => error,
                _ => error.note(format_args!("This is matrix {at} of the batch.")),
            })
        })
    }
}

impl<T: Scalar<Real = R> + Storable<Stored = T>, R: Real + Storable<Stored = R>> Tensor<T> {
    /// The factors `(U, S, Vᴴ)` of each matrix, with the singular values `S` in descending order.
    ///
    /// Waits for the stream, so a graph cannot capture it. Fails if the tensor holds an error or
    /// has under two axes, or as [`Solver::new`] and [`Solver::svd`] do.
    #[track_caller]
    pub fn svd(&self, extent: Extent) -> Result<(Self, Tensor<R>, Self)> {
        composite("svd", || {
            let [m, n] = self.matrices()?.1;
            let [left, right] = match extent {
                Extent::Thin => [m.min(n); 2],
                Extent::Full => [m, n],
            };
            let (mut u, mut v) = (Batch::new(self, [m, left])?, Batch::new(self, [right, n])?);
            let mut values = Batch::new(self, [1, m.min(n)])?;
            self.for_each_matrix(|solver, at, a| {
                let svd = solver.svd(extent, a)?;
                u.set(at, svd.u())?;
                v.set(at, svd.v_adjoint())?;
                values.set(at, Vector::from(svd.values()).with_rank())
            })?;
            Ok((
                u.into_matrices()?,
                values.into_matrices()?.squeeze(-2),
                v.into_matrices()?,
            ))
        })
    }

    /// The eigenvalues of each symmetric or Hermitian matrix, in ascending order, and its
    /// eigenvectors as columns. The lower triangle is used.
    ///
    /// Waits for the stream, so a graph cannot capture it. Fails if the tensor holds an error, or
    /// as [`Solver::new`] and [`Solver::hermitian_eigen`] do.
    #[doc(alias = "hermitian_eigen")]
    #[track_caller]
    pub fn eigh(&self) -> Result<(Tensor<R>, Self)> {
        composite("eigh", || {
            let n = self.squares()?.1;
            let (mut values, mut vectors) = (Batch::new(self, [1, n])?, Batch::new(self, [n, n])?);
            self.for_each_matrix(|solver, at, a| {
                let eigen = solver.hermitian_eigen(Triangle::Lower, a)?;
                vectors.set(at, eigen.vectors())?;
                values.set(at, Vector::from(eigen.values()).with_rank())
            })?;
            Ok((
                values.into_matrices()?.squeeze(-2),
                vectors.into_matrices()?,
            ))
        })
    }
}

impl<T: Scalar + Arithmetic> Tensor<T> {
    /// The determinant of each matrix, by LU. It is 0 if a pivot is, and a NaN if an element is not
    /// finite. As in NumPy, the pivots' logarithms are summed, so no partial product overflows.
    ///
    /// Fails if the tensor holds an error or is not square, or as [`Solver::new`] does.
    #[doc(alias = "det")]
    #[track_caller]
    pub fn determinant(&self) -> Result<Self> {
        composite("determinant", || {
            let (batch, n) = self.squares()?;
            if self.is_empty()? {
                return Self::ones(self.stream()?, batch);
            }
            // The solver refuses a matrix that is not finite.
            let is_finite = (self * T::ZERO).equal(T::ZERO);
            let finite = is_finite.select(self, T::ZERO);
            let (mut pivots, mut swaps) =
                (Batch::<T>::new(self, [1, n])?, Batch::new(self, [1, n])?);
            finite.for_each_matrix(|solver, at, a| {
                solver.pivots(a, pivots.matrix(at)?.row(0)?, swaps.matrix(at)?.row(0)?)
            })?;
            let (pivots, axes) = (pivots.into_matrices()?.cast::<Complex64>(), [-2, -1]);
            let is_swapped = swaps.into_matrices()?.not_equal(self.counting(n)? + 1);
            // Negative pivots are counted, so that the angles of real ones are exactly 0.
            let (sizes, is_negative) = (pivots.abs(), pivots.real().less(0.0));
            let angle = is_negative
                .select::<Complex64>(-&pivots, &pivots)
                .angle()
                .sum_over(axes);
            let is_odd = ((is_swapped ^ is_negative).sum_over(axes) & 1).equal(1);
            let size = sizes.ln().sum_over(axes).exp();
            let signed = is_odd.select(-&size, &size);
            let product = Tensor::complex(&(angle.cos() * &signed), angle.sin() * &signed);
            let product = (sizes.equal(0.0).any_over(axes)).select(T::ZERO, product.cast());
            (is_finite
                .all_over(axes)
                .select(product, self.scalar::<T>(f64::NAN)?))
            .checked()
        })
    }
}

/// One result for each matrix of a batch.
struct Batch<'a, T> {
    stream: &'a Stream,
    axes: &'a [usize],
    /// `[matrices, rows, columns]`.
    all: Tensor<T>,
}

impl<'a, T: Storable<Stored = T> + bytemuck::Pod> Batch<'a, T> {
    fn new(input: &'a Tensor<impl Storable>, [rows, columns]: [usize; 2]) -> Result<Self> {
        let (stream, axes) = (input.stream()?, input.matrices()?.0);
        let all = Tensor::alloc(stream, [axes.iter().product(), rows, columns])?;
        Ok(Self { stream, axes, all })
    }

    fn matrix(&mut self, at: usize) -> Result<MatrixMut<'_, T>> {
        self.all.view_mut::<3>()?.matrix(at)
    }

    fn set(&mut self, at: usize, matrix: Matrix<'_, T>) -> Result<()> {
        self.stream.copy_strided(matrix, self.matrix(at)?)
    }

    fn into_matrices(self) -> Result<Tensor<T>> {
        self.all
            .reshape([self.axes, &self.all.shape()?[1..]].concat())
            .checked()
    }
}

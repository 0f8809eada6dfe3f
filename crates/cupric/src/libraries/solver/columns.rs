//! Matrices in column-major order, which both back ends work on.

use super::kernels;
use crate::command::MAX_RANK;
use crate::library::{
    Access, AnyRank, AnyRankMut, Axes, Extents, Triangle, continuing, parts_mut, with_real,
};
use crate::{Array, Error, Matrix, MatrixMut, Result, Scalar, Stream};

/// A contiguous column-major matrix, stored as a row-major array of its transpose.
#[derive(Debug)]
pub(super) struct Columns<T: Scalar>(Array<T, 2>);

impl<T: Scalar> Columns<T> {
    pub(super) fn alloc(stream: &Stream, [rows, columns]: [usize; 2]) -> Result<Self> {
        Array::alloc(stream, [columns, rows]).map(Self)
    }

    pub(super) fn zeros(stream: &Stream, [rows, columns]: [usize; 2]) -> Result<Self> {
        Array::zeros(stream, [columns, rows]).map(Self)
    }

    pub(super) fn identity(stream: &Stream, shape: [usize; 2]) -> Result<Self> {
        let (mut identity, one) = (Self::zeros(stream, shape)?, stream.filled(1, T::ONE)?);
        let diagonal = identity.view_mut().diagonal();
        stream.copy_strided(one.strided(diagonal.shape(), [0])?, diagonal)?;
        Ok(identity)
    }

    pub(super) fn of(stream: &Stream, a: Matrix<'_, T>) -> Result<Self> {
        let mut copy = Self::alloc(stream, a.shape())?;
        stream.copy_strided(a, copy.view_mut()).map(|()| copy)
    }

    pub(super) fn adjoint_of(stream: &Stream, a: Matrix<'_, T>) -> Result<Self> {
        let mut copy = Self::alloc(stream, a.t().shape())?;
        stream.rearrange(a.t(), copy.view_mut(), T::IS_COMPLEX)?;
        Ok(copy)
    }

    /// Copies `a`, or its adjoint, so that `triangle` of a Hermitian matrix becomes the lower
    /// triangle.
    pub(super) fn lower_of(stream: &Stream, a: Matrix<'_, T>, triangle: Triangle) -> Result<Self> {
        match triangle {
            Triangle::Lower => Self::of(stream, a),
            Triangle::Upper => Self::adjoint_of(stream, a),
        }
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.view().shape()
    }

    pub(super) fn view(&self) -> Matrix<'_, T> {
        self.0.view().t()
    }

    pub(super) fn view_mut(&mut self) -> MatrixMut<'_, T> {
        self.0.view_mut().t()
    }

    pub(super) fn read(&self) -> Access<'_> {
        self.view().read()
    }

    pub(super) fn update(&mut self) -> Access<'_> {
        self.view_mut().update()
    }

    /// Zeroes the elements above the diagonal, and the diagonal's imaginary parts.
    pub(super) fn clear_above(&mut self, stream: &Stream) -> Result<()> {
        let ([rows, _], all) = (self.shape(), self.view_mut().flat_mut());
        with_real!(T, R, width => {
            let all = parts_mut::<T, R>(all);
            continuing(|| kernels::clear_above(stream.over(all.len()), rows, width, all))
        })
    }

    pub(super) fn clear_below(&mut self, stream: &Stream) -> Result<()> {
        let ([rows, _], all) = (self.shape(), self.view_mut().flat_mut());
        with_real!(T, R, width => {
            let all = parts_mut::<T, R>(all);
            continuing(|| kernels::clear_below(stream.over(all.len()), rows, width, all))
        })
    }

    /// Makes a square matrix Hermitian, from its lower triangle.
    pub(super) fn mirror_lower(&mut self, stream: &Stream) -> Result<()> {
        let ([n, _], all) = (self.shape(), self.view_mut().flat_mut());
        with_real!(T, R, width => {
            let all = parts_mut::<T, R>(all);
            continuing(|| kernels::mirror_lower(stream.over(n * n), n, width, all))
        })
    }
}

/// Returns `n` for an n×n matrix, and fails for any other shape.
pub(super) fn side<T: Scalar>(call: &str, a: Matrix<'_, T>) -> Result<usize> {
    match a.shape() {
        [rows, columns] if rows == columns => Ok(rows),
        shape => Err(Error::invalid(format!(
            "{call}: `a` is {}; it must be square",
            Extents(&shape)
        ))),
    }
}

/// Checks the shapes of `a x = b`, and returns `b` and `x` as matrices.
pub(super) fn system<'b, 'x, T: Scalar, A, B>(
    call: &str,
    [rows, columns]: [usize; 2],
    b: AnyRank<'b, T, A>,
    x: AnyRankMut<'x, T, B>,
) -> Result<(Matrix<'b, T>, MatrixMut<'x, T>)> {
    let rank = b.shape().len();
    if !(1..=2).contains(&rank) || x.shape().len() != rank {
        return Err(Error::invalid(format!(
            "{call}: `b` has shape {:?} and `x` has shape {:?}; they must be two vectors or two matrices",
            b.shape(),
            x.shape()
        )));
    }
    let upright = |axes: Axes<MAX_RANK>| {
        let (shape, strides) = (
            &axes.shape[MAX_RANK - rank..],
            &axes.strides[MAX_RANK - rank..],
        );
        Axes {
            shape: [shape[0], shape.get(1).copied().unwrap_or(1)],
            strides: [strides[0], strides.get(1).copied().unwrap_or(0)],
        }
    };
    let (of_b, of_x) = (upright(b.padded.axes), upright(x.padded.axes));
    if of_b.shape[0] != rows || of_x.shape != [columns, of_b.shape[1]] {
        return Err(Error::invalid(format!(
            "{call}: `a` is {rows}×{columns}, `b` is {} and `x` is {}; `b` must have {rows} rows, `x` \
             must have {columns}, and their columns must be as many",
            Extents(b.shape()),
            Extents(x.shape())
        )));
    }
    Ok((
        Matrix::new(b.padded.region, 0, of_b),
        MatrixMut::new(x.padded.region, 0, of_x),
    ))
}

//! LU and its solves by division, where the libraries' results cannot be trusted.
//!
//! cuSOLVER and faer multiply by the reciprocals of pivots, which can overflow or underflow where
//! the quotient does not. So a kernel follows each library call. It inspects the result on the
//! device, and usually returns at once.

use num_traits::Float;

use super::columns::Columns;
use super::kernels::{self, EliminationArguments, SubstitutionArguments};
use super::task::RightHandSides;
use crate::library::{Access, Output, continuing, parts, parts_mut, with_real};
use crate::{Buffer, Matrix, MatrixMut, Result, Scalar, Stream, VectorMut};

const THREADS_PER_BLOCK: usize = 256;
/// Each block of a solve needs a column of workspace.
const MAX_BLOCKS: usize = 256;

/// The threads that share a column.
pub(super) fn threads_per_block(stream: &Stream) -> usize {
    if stream.device().is_gpu() {
        THREADS_PER_BLOCK
    } else {
        1
    }
}

/// The CPU's LU. Calls `by_library` to factor a copy of `a`. Then factors `a` again by division if a
/// pivot or its reciprocal is subnormal. No argument is empty.
pub(super) fn factor<T: Scalar>(
    stream: &Stream,
    a: Matrix<'_, T>,
    pivots: &mut Buffer<i64>,
    by_library: impl FnOnce(&[Access<'_>]) -> Result<()>,
) -> Result<Columns<T>> {
    let (n, mut status) = (pivots.len(), stream.zeros(1)?);
    let mut factors = Columns::of(stream, a)?;
    factors.queue_finite_check(stream)?;
    by_library(&[factors.update(), VectorMut::from(&mut *pivots).overwrite()])?;
    continuing(|| kernels::clamp_pivots(stream.over(n), &mut *pivots))?;
    with_real!(T, R, width => {
        let found = parts::<T, R>(factors.view().flat());
        continuing(|| kernels::find_extreme_pivot(stream.over(n), n, width, found, &mut status))?;
        let job = EliminationArguments {
            status: status.view(),
            a: parts::<T, R>(a.flat()),
            strides: a.strides(),
            factors: parts_mut::<T, R>(factors.view_mut().flat_mut()),
            pivots: pivots.view_mut(),
        };
        continuing(|| kernels::factor_by_division(stream.grid(1, 1), width, job))
    })?;
    Ok(factors)
}

/// Solves with LU's factors and pivots, or with Cholesky's factor.
///
/// Copies `b` to `x`, and calls `by_library` on it, through a temporary if `x` is not column-major.
/// Then solves again each column in which the product of a reciprocal and two other numbers may
/// have overflowed or underflowed.
pub(super) fn solve<T: Scalar>(
    stream: &Stream,
    (factors, pivots): (&Columns<T>, Option<&Buffer<i64>>),
    b: Matrix<'_, T>,
    x: MatrixMut<'_, T>,
    by_library: impl FnOnce(RightHandSides, Access<'_>) -> Result<()>,
) -> Result<()> {
    if x.is_empty() {
        return Ok(());
    }
    let ([n, count], [down, across]) = (x.shape(), x.strides());
    let suits = down == 1 && (count == 1 || (n..=i32::MAX as usize).contains(&across));
    let mut output = Output::overwritten(stream, x.t(), suits)?;
    let mut x = output.view_mut().t();
    stream.copy_strided(b, x.view_mut())?;
    let stride = if count == 1 { n } else { x.strides()[1] };
    by_library(RightHandSides { count, stride }, x.update())?;

    let (blocks, threads) = (count.min(MAX_BLOCKS), threads_per_block(stream));
    let limit = T::Real::max_value().into().cbrt();
    with_real!(T, R, width => {
        let mut work = stream.alloc(blocks * n * width)?;
        let job = SubstitutionArguments {
            factors: parts::<T, R>(factors.view().flat()),
            pivots: pivots.map(Buffer::view),
            b: parts::<T, R>(b.flat()),
            strides: b.strides(),
            x: parts_mut::<T, R>(x.flat_mut()),
            sides: [count, stride],
            work: work.view_mut(),
        };
        continuing(|| kernels::solve_by_division(stream.grid(blocks, threads), n, width, limit, job))
    })?;
    output.finish()
}

//! Triangular solves that divide by the diagonal.
//!
//! faer multiplies by the diagonal's reciprocals, which can overflow where the solution does not.

use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::blas::kernels::triangular as kernels;
use crate::library::{Complex64, Field, narrow};

/// A larger triangle is cut in two, which leaves most of the work to GEMM.
const MAX_UNBLOCKED: usize = 8;
/// Up to this size, a triangle is too small for GEMM to use all cores, so the columns of `b` are
/// split among them.
const MAX_SHARED_BY_COLUMNS: usize = 128;
const MIN_COLUMNS_PER_CORE: usize = 32;

/// `b = a⁻¹ * b`, where `a` is lower triangular. For an upper triangle, reverse the rows and
/// columns of `a`, and the rows of `b`.
pub(super) fn solve_lower<T: Field>(
    a: MatRef<'_, T>,
    conj: Conj,
    is_unit: bool,
    b: MatMut<'_, T>,
    par: Par,
) {
    let (n, columns) = b.shape();
    if par.degree() > 1 && n <= MAX_SHARED_BY_COLUMNS && columns >= 2 * MIN_COLUMNS_PER_CORE {
        let (left, right) = b.split_at_col_mut(columns / 2);
        let par = Par::rayon(par.degree().div_ceil(2));
        let solve = |b| solve_lower(a, conj, is_unit, b, par);
        rayon_core::join(|| solve(left), || solve(right));
    } else if n <= MAX_UNBLOCKED {
        solve_unblocked(a, conj, is_unit, b);
    } else {
        let half = (n / 2).next_multiple_of(MAX_UNBLOCKED);
        let (first, _, below, second) = a.split_at(half, half);
        let (mut top, mut bottom) = b.split_at_row_mut(half);
        solve_lower(first, conj, is_unit, top.as_mut(), par);
        let (rest, solved) = (bottom.as_mut(), top.as_ref());
        matmul_with_conj(
            rest,
            Accum::Add,
            below,
            conj,
            solved,
            Conj::No,
            -T::ONE,
            par,
        );
        solve_lower(second, conj, is_unit, bottom, par);
    }
}

fn solve_unblocked<T: Field>(a: MatRef<'_, T>, conj: Conj, is_unit: bool, b: MatMut<'_, T>) {
    let mut rows = [[T::ZERO; MAX_UNBLOCKED]; MAX_UNBLOCKED];
    for (i, row) in rows.iter_mut().enumerate().take(a.nrows()) {
        for (j, element) in row.iter_mut().enumerate().take(i + usize::from(!is_unit)) {
            *element = if conj == Conj::Yes {
                a[(i, j)].conjugate()
            } else {
                a[(i, j)]
            };
        }
    }
    let mut solved = [T::ZERO; MAX_UNBLOCKED];
    for column in b.col_iter_mut() {
        for (i, (row, b)) in rows.iter().zip(column.iter_mut()).enumerate() {
            let terms = row.iter().zip(&solved[..i]);
            let rest = terms.fold(*b, |rest, (a, x)| rest - *a * *x);
            *b = if is_unit { rest } else { divide(rest, row[i]) };
            solved[i] = *b;
        }
    }
}

/// num-complex's division squares the divisor, which overflows early.
#[inline]
fn divide<T: Field>(dividend: T, divisor: T) -> T {
    if !T::IS_COMPLEX {
        return dividend / divisor;
    }
    let widen = |number: T| <[_; 2]>::from(number.parts()).map(Into::<f64>::into);
    let [real, imaginary] = kernels::divide(widen(dividend), widen(divisor));
    narrow(Complex64::new(real, imaginary))
}

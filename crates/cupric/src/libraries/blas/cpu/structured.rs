//! Routines on symmetric, Hermitian and triangular matrices.

use std::ops::Range;

use faer::{Conj, Mat, MatMut, MatRef};

use super::gemm::multiply;
use super::loops::{map, scale};
use super::substitution::solve_lower;
use super::{CpuCall, Field, Input, Work};
use crate::Result;
use crate::blas::argument::{Argument, Number, Symmetry, Triangular};
use crate::blas::{Diagonal, Triangle};
use crate::library::{Mode, with_scalar, zeros};

const DIAGONAL_BLOCK: usize = 32;

impl CpuCall<'_> {
    pub(in crate::libraries::blas) fn symm(
        self,
        symmetry: Symmetry,
        factors: [Number<'_>; 2],
        a: Argument<'_>,
        b: Argument<'_>,
        c: Argument<'_>,
    ) -> Result<()> {
        let output = ([c], factors[1].mode());
        with_scalar!(a.ty.scalar(), T => self.run(factors, [a, b], output, move |work| symm::<T>(work, symmetry)))
    }

    pub(in crate::libraries::blas) fn symv(
        self,
        symmetry: Symmetry,
        factors: [Number<'_>; 2],
        a: Argument<'_>,
        x: Argument<'_>,
        y: Argument<'_>,
    ) -> Result<()> {
        self.symm(symmetry, factors, a, x, y)
    }

    pub(in crate::libraries::blas) fn trmm(
        self,
        form: Triangular,
        alpha: Number<'_>,
        a: Argument<'_>,
        b: Argument<'_>,
    ) -> Result<()> {
        let output = ([b], Mode::Update);
        with_scalar!(a.ty.scalar(), T => {
            let routine = if form.is_inverted { trsm::<T> } else { trmm::<T> };
            self.run([alpha], [a], output, move |work| routine(work, form))
        })
    }

    pub(in crate::libraries::blas) fn trmv(
        self,
        form: Triangular,
        a: Argument<'_>,
        x: Argument<'_>,
    ) -> Result<()> {
        self.trmm(form, Number::one(), a, x)
    }

    pub(in crate::libraries::blas) fn syrk(
        self,
        symmetry: Symmetry,
        factors: [Number<'_>; 2],
        a: Argument<'_>,
        b: Option<Argument<'_>>,
        c: Argument<'_>,
    ) -> Result<()> {
        let (inputs, output, is_double) = ([a, b.unwrap_or(a)], ([c], Mode::Update), b.is_some());
        with_scalar!(a.ty.scalar(), T => {
            self.run(factors, inputs, output, move |work| syrk::<T>(work, symmetry, is_double))
        })
    }

    pub(in crate::libraries::blas) fn syr(
        self,
        symmetry: Symmetry,
        alpha: Number<'_>,
        x: Argument<'_>,
        a: Argument<'_>,
    ) -> Result<()> {
        self.syrk(symmetry, [alpha, Number::one()], x, None, a)
    }
}

/// Visits the row and column ranges of blocks that cover a triangle. Diagonal blocks are small
/// squares, and the other blocks lie wholly inside the triangle.
///
/// faer has its own triangular matmul, but with AVX2 it writes `Complex64` elements outside the
/// triangle.
fn each_block(
    triangle: Triangle,
    all: Range<usize>,
    visit: &mut dyn FnMut(Range<usize>, Range<usize>),
) {
    if all.len() <= DIAGONAL_BLOCK {
        return visit(all.clone(), all);
    }
    let middle = all.start + (all.len() / 2).next_multiple_of(DIAGONAL_BLOCK);
    let (first, second) = (all.start..middle, middle..all.end);
    match triangle {
        Triangle::Lower => visit(second.clone(), first.clone()),
        Triangle::Upper => visit(first.clone(), second.clone()),
    }
    each_block(triangle, first, visit);
    each_block(triangle, second, visit);
}

fn is_in(triangle: Triangle, row: usize, column: usize) -> bool {
    row == column || (row > column) == (triangle == Triangle::Lower)
}

fn real_if<T: Field>(condition: bool, value: T) -> T {
    if condition {
        T::from_real(value.parts().0)
    } else {
        value
    }
}

impl<'a, T: Field> Input<'a, T> {
    fn of(matrix: MatRef<'a, T>) -> Self {
        let conj = Conj::No;
        Self { matrix, conj }
    }

    fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let matrix = self.matrix.get(rows, columns);
        Self { matrix, ..self }
    }

    fn rows(self, rows: Range<usize>) -> Self {
        let columns = 0..self.matrix.ncols();
        self.block(rows, columns)
    }
}

fn symm<T: Field>(work: Work<'_, T, T, 2, 1, 2>, symmetry: Symmetry) -> Result<()> {
    let ([alpha, beta], [a, b], [mut c]) = (work.factors::<T>(), work.inputs, work.outputs);
    let (
        Symmetry {
            triangle,
            is_hermitian,
        },
        n,
    ) = (symmetry, c.nrows());
    scale(c.as_mut(), beta);
    let mut add = |part: Input<'_, T>, rows: Range<usize>, columns| {
        multiply(
            [alpha, T::ONE],
            [part, b.rows(columns)],
            c.as_mut().get_mut(rows, ..),
            work.par,
        );
    };
    each_block(triangle, 0..n, &mut |rows, columns| {
        let stored = a.block(rows.clone(), columns.clone());
        let mirrored = stored.t().conjugate_if(is_hermitian);
        if rows != columns {
            add(stored, rows.clone(), columns.clone());
            return add(mirrored, columns, rows);
        }
        let whole = Mat::from_fn(rows.len(), rows.len(), |i, j| {
            let half = if is_in(triangle, i, j) {
                stored
            } else {
                mirrored
            };
            real_if(is_hermitian && i == j, half.value(half.matrix[(i, j)]))
        });
        add(Input::of(whole.as_ref()), rows, columns);
    });
    Ok(())
}

fn trmm<T: Field>(work: Work<'_, T, T, 1, 1, 1>, form: Triangular) -> Result<()> {
    let ([alpha], [a], [mut b]) = (work.factors::<T>(), work.inputs, work.outputs);
    let mut kept = zeros(b.nrows() * b.ncols())?;
    let mut copy = MatMut::from_column_major_slice_mut(&mut kept, b.nrows(), b.ncols());
    map::<T, T, 0, 2>([], [b.as_mut(), copy.as_mut()], |[], [b, zero]| [zero, b]);
    each_block(form.triangle, 0..b.nrows(), &mut |rows, columns| {
        let stored = a.block(rows.clone(), columns.clone());
        let element = |i, j| {
            if i == j && form.diagonal == Diagonal::Unit {
                T::ONE
            } else if is_in(form.triangle, i, j) {
                stored.value(stored.matrix[(i, j)])
            } else {
                T::ZERO
            }
        };
        let whole = (rows == columns).then(|| Mat::from_fn(rows.len(), rows.len(), element));
        let part = whole
            .as_ref()
            .map_or(stored, |whole| Input::of(whole.as_ref()));
        let (x, mut sums) = (
            Input::of(copy.as_ref()).rows(columns),
            b.as_mut().get_mut(rows, ..),
        );
        if whole.is_none() || x.matrix.is_all_finite() {
            return multiply([alpha, T::ONE], [part, x], sums, work.par);
        }
        // Go row by row, so that the zeros outside the triangle never multiply a NaN or an
        // infinity.
        let n = sums.nrows();
        for i in 0..n {
            let own = match form.triangle {
                Triangle::Lower => 0..i + 1,
                Triangle::Upper => i..n,
            };
            let inputs = [part.block(i..i + 1, own.clone()), x.rows(own)];
            multiply(
                [alpha, T::ONE],
                inputs,
                sums.as_mut().get_mut(i..i + 1, ..),
                work.par,
            );
        }
    });
    Ok(())
}

fn trsm<T: Field>(work: Work<'_, T, T, 1, 1, 1>, form: Triangular) -> Result<()> {
    let ([alpha], [a], [mut b]) = (work.factors::<T>(), work.inputs, work.outputs);
    scale(b.as_mut(), alpha);
    let (lower, b) = match form.triangle {
        Triangle::Lower => (a.matrix, b),
        Triangle::Upper => (a.matrix.reverse_rows_and_cols(), b.reverse_rows_mut()),
    };
    if alpha != T::ZERO {
        solve_lower(lower, a.conj, form.diagonal == Diagonal::Unit, b, work.par);
    }
    Ok(())
}

fn syrk<T: Field>(
    work: Work<'_, T, T, 2, 1, 2>,
    symmetry: Symmetry,
    is_double: bool,
) -> Result<()> {
    let ([alpha, beta], [a, b], [mut c]) = (work.factors::<T>(), work.inputs, work.outputs);
    let Symmetry {
        triangle,
        is_hermitian,
    } = symmetry;
    if alpha == T::ZERO && beta == T::ONE {
        return Ok(());
    }
    let second = if is_hermitian {
        alpha.conjugate()
    } else {
        alpha
    };
    let terms = [([alpha, beta], a, b), ([second, T::ONE], b, a)];
    each_block(triangle, 0..c.nrows(), &mut |rows, columns| {
        let update = |mut block: MatMut<'_, T>| {
            for &(factors, left, right) in &terms[..1 + usize::from(is_double)] {
                let right = right.rows(columns.clone()).t().conjugate_if(is_hermitian);
                multiply(
                    factors,
                    [left.rows(rows.clone()), right],
                    block.as_mut(),
                    work.par,
                );
            }
        };
        let (mut block, n) = (
            c.as_mut().get_mut(rows.clone(), columns.clone()),
            rows.len(),
        );
        if rows != columns {
            return update(block);
        }
        let mut whole = Mat::from_fn(n, n, |i, j| real_if(is_hermitian && i == j, block[(i, j)]));
        update(whole.as_mut());
        for (i, j) in (0..n * n).map(|at| (at % n, at / n)) {
            if is_in(triangle, i, j) {
                block[(i, j)] = real_if(is_hermitian && i == j, whole[(i, j)]);
            }
        }
    });
    Ok(())
}

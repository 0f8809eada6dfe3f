//! NaN, infinity and zero factors.

use cupric::blas::{Diagonal, Side, Triangle};
use cupric::{Array, Complex64, Graph, Result};

use crate::cases::{Case, Field};
use crate::reference::{Dense, is_in};

properties!(an_infinity_stays_on_its_side_of_a_triangle);

/// One element of `b` is infinite or NaN. The elements of the result that do not depend on it are
/// those of a finite `b`, in multiplies and in solves.
fn an_infinity_stays_on_its_side_of_a_triangle<T: Field>(case: &Case<'_>) -> Result<()> {
    let (blas, triangle, diagonal) = (case.blas, case.triangle(), case.diagonal());
    let [is_vector, is_solve, in_graph] = [(); 3].map(|()| case.flag());
    let [m, n] = case.sizes().map(|size| size.max(1));
    let (side, n) = if is_vector {
        (Side::Left, 1)
    } else {
        (case.side(), n)
    };
    let odd_one = [m, n].map(|len| case.choose(&[0, len / 2, len - 1]));
    let value = case.choose(&[f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    let a = case.half::<T>(if side == Side::Left { m } else { n }, triangle)?;
    let ((a, stored), alpha) = (a.operand(case), case.factor::<T>()?);
    let element = |i, j, z| if [i, j] == odd_one { value.into() } else { z };
    let mut b = case.place::<T>([1, m, n], false, element)?;
    let mut run = || match (is_vector, is_solve) {
        (true, false) => blas.trmv(triangle, diagonal, a, b.vector_mut()),
        (true, true) => blas.trsv(triangle, diagonal, a, b.vector_mut()),
        (false, false) => blas.trmm(side, triangle, diagonal, alpha.get(), a, b.matrix_mut()),
        (false, true) => blas.trsm(side, triangle, diagonal, alpha.get(), a, b.matrix_mut()),
    };
    if in_graph {
        Graph::capture(blas.stream().device(), run)?
            .0
            .replay(blas.stream())?;
    } else {
        run()?;
    }

    let alpha = if is_vector {
        Complex64::ONE
    } else {
        alpha.value
    };
    let is_reached = |i, j| {
        alpha != Complex64::ZERO
            && match side {
                Side::Left => j == odd_one[1] && is_in(triangle, i, odd_one[0]),
                Side::Right => i == odd_one[0] && is_in(triangle, odd_one[1], j),
            }
    };
    let finite = |all: &Dense| {
        Dense::new([m, n], |i, j| {
            if is_reached(i, j) {
                Complex64::ZERO
            } else {
                all[[i, j]]
            }
        })
    };
    let (result, stored) = (b.download()?, stored.triangular(triangle, diagonal));
    let [found, expected] = if is_solve {
        [
            stored.beside(side, &finite(&result)),
            &finite(b.host()) * alpha,
        ]
    } else {
        [
            result.clone(),
            &stored.beside(side, &finite(b.host())) * alpha,
        ]
    };
    for (i, j) in (0..m * n).map(|at| (at / n, at % n)) {
        assert_eq!(result[[i, j]].is_finite(), !is_reached(i, j), "[{i}, {j}]");
        if !is_reached(i, j) {
            case.close::<T>(found[[i, j]], expected[[i, j]], || format!("[{i}, {j}]"));
        }
    }
    Ok(())
}

tests! {
    fn the_first_nan_is_the_extreme(blas) {
        for len in [3, 33, 100_001] {
            for at in [0, len / 2, len - 1] {
                let mut x: Vec<_> = (0..len).map(|i| (i % 7) as f32 - 2.0).collect();
                (x[at], x[len - 1]) = (f32::NAN, -f32::NAN);
                let x = blas.stream().upload(&x)?;
                assert_eq!([blas.amax(&x)?, blas.amin(&x)?], [Some(at); 2]);
            }
        }
        Ok(())
    }

    fn the_first_of_equal_extremes_wins(blas) {
        let mut x = vec![1.0f64; 5000];
        (x[700], x[737], x[4000]) = (f64::NEG_INFINITY, f64::INFINITY, f64::INFINITY);
        (x[95], x[96], x[4999]) = (-0.0, 0.0, 0.0);
        let x = blas.stream().upload(&x)?;
        assert_eq!([blas.amax(&x)?, blas.amin(&x)?], [Some(700), Some(95)]);
        assert_eq!(blas.amax(&blas.stream().zeros::<f64>(5000)?)?, Some(0));
        Ok(())
    }

    fn a_triangular_multiply_keeps_an_infinity(blas) {
        // The longer vector is split along K.
        for n in [2, 8200] {
            let ones = blas.stream().filled(2 * n, 1.0f32)?;
            for (triangle, last) in [(Triangle::Lower, n - 1), (Triangle::Upper, 0)] {
                let (mut x, mut expected) = (vec![1.0; n], Vec::from_iter((0..n).map(|i| (n - i.abs_diff(last)) as f32)));
                (x[last], expected[last]) = (f32::INFINITY, f32::INFINITY);
                let mut x = blas.stream().upload(&x)?;
                blas.trmv(triangle, Diagonal::Stored, ones.strided([n, n], [1, 1])?, &mut x)?;
                assert!(x.to_vec()? == expected, "{triangle:?} of {n} rows");
            }
        }
        Ok(())
    }

    fn symmetric_routines_keep_an_infinity(blas) {
        let stream = blas.stream();
        for (n, triangle) in [(2, Triangle::Lower), (37, Triangle::Upper), (70, Triangle::Lower)] {
            let (a, mut b) = (Array::from_slice(stream, &vec![1.0; n * n], [n, n])?, vec![1.0; 2 * n]);
            b[n / 2 * 2] = f64::INFINITY;
            let (b, mut c) = (Array::from_slice(stream, &b, [n, 2])?, Array::alloc(stream, [n, 2])?);
            blas.symm(Side::Left, triangle, 1.0, &a, &b, 0.0, &mut c)?;
            assert_eq!(c.to_vec()?, [f64::INFINITY, n as f64].repeat(n));
            blas.symv(triangle, 1.0, &a, b.view().column(0)?, 0.0, c.view_mut().column(1)?)?;
            assert_eq!(c.to_vec()?, vec![f64::INFINITY; 2 * n]);

            let mut c = Array::from_slice(stream, &vec![0.0; n * n], [n, n])?;
            blas.syrk(triangle, 1.0, &b, 0.0, &mut c)?;
            blas.syr2k(triangle, 1.0, &b, &b, 1.0, &mut c)?;
            blas.syr(triangle, 1.0, b.view().column(0)?, &mut c)?;
            let expected = (0..n * n).map(|at| match [at / n, at % n] {
                [i, j] if !is_in(triangle, i, j) => 0.0,
                index if index.contains(&(n / 2)) => f64::INFINITY,
                _ => 7.0,
            });
            assert_eq!(c.to_vec()?, Vec::from_iter(expected));
        }
        Ok(())
    }

    fn an_update_by_nothing_leaves_the_diagonal(blas) {
        let start = [Complex64::new(1.0, 2.0); 4];
        let mut a = Array::from_slice(blas.stream(), &start, [2, 2])?;
        let x = blas.stream().upload(&start[..2])?;
        blas.her(Triangle::Lower, 0.0, &x, &mut a)?;
        blas.herk(Triangle::Lower, 0.0, x.packed([2, 1])?, 1.0, &mut a)?;
        assert_eq!(a.to_vec()?, start);
        Ok(())
    }
}

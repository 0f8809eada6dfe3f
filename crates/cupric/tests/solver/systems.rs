//! LU, Cholesky, QR and their solves on badly scaled matrices.

use std::cmp::Ordering;

use cupric::solver::{Solver, Triangle};
use cupric::{Complex64, ErrorKind, Result};

use crate::cases::Field;
use crate::measure::{
    Report, by_precision, download, identity, over, poisoned, random, real, upload,
};
use crate::reference::Dense;
use crate::support::fails;

reports!(
    any_scale,
    extreme_diagonals,
    extreme_pivots,
    huge_right_hand_sides,
    q_of_low_rank
);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Lu,
    Cholesky,
    LeastSquares,
}

pub(crate) fn solve<T: Field>(solver: &Solver, way: Way, a: &Dense, b: &Dense) -> Result<Dense> {
    let mut x = poisoned::<T>(solver, [a.shape[1], b.shape[1]])?;
    let (a, b) = (upload::<T>(solver, a)?, upload::<T>(solver, b)?);
    match way {
        Way::Lu => solver.lu(&a)?.solve(&b, &mut x),
        Way::Cholesky => solver.cholesky(Triangle::Lower, &a)?.solve(&b, &mut x),
        Way::LeastSquares => solver.least_squares(&a, &b, &mut x),
    }?;
    download(x.view())
}

/// Well conditioned, and for LU in need of pivoting.
fn regular<T: Field>(way: Way, shape: [usize; 2]) -> Dense {
    let (k, small) = (shape[0].min(shape[1]), over(&random::<T>(shape, 1), 10.0));
    match way {
        Way::Cholesky => {
            small.symmetric(Triangle::Lower, true) + &identity(k) * Complex64::from(3.0)
        }
        _ => small + real(shape, |i, j| 3.0 * f64::from(i < k && j == (i + 3) % k)),
    }
}

fn check_qr<T: Field>(solver: &Solver, report: &mut Report, a: &Dense, scale: f64) -> Result<()> {
    let ([m, n], qr) = (
        a.shape,
        solver.qr(&upload::<T>(solver, &(a * Complex64::from(scale)))?)?,
    );
    let mut q = poisoned::<T>(solver, [m, m.min(n)])?;
    qr.form_q(&mut q)?;
    let (q, r, bound) = (
        download(q.view())?,
        over(&download(qr.r())?, scale),
        32.0 * (m as f64).sqrt(),
    );
    report.close::<T>("Qᴴ Q", bound, &(&q.mirror(true) * &q), &identity(m.min(n)));
    report.close::<T>("Q R", bound, &(&q * &r), a);
    Ok(())
}

fn any_scale<T: Field>(solver: &Solver, report: &mut Report) {
    let far: f64 = by_precision::<T, _>(1e36, 1e300);
    let squares = far.sqrt() * 1e5;
    let scales = [
        (far, far),
        (1.0 / far, 1.0 / far),
        (squares, squares),
        (1.0 / squares, 1.0),
        (far, 1.0),
        (1.0, far),
    ];
    for (way, shape) in [
        (Way::Lu, [40, 40]),
        (Way::Cholesky, [40, 40]),
        (Way::LeastSquares, [40, 17]),
        (Way::LeastSquares, [17, 40]),
    ] {
        let a = regular::<T>(way, shape);
        // In the span of the rows, so that it is the shortest solution.
        let x = over(&(&a.mirror(true) * &random::<T>([shape[0], 3], 2)), 3.0);
        let b = &a * &x;
        for (of_a, of_b) in scales {
            report.case::<T>(
                &format!("{way:?} of {shape:?}, {of_a:e} x = {of_b:e}"),
                |report| {
                    let found = solve::<T>(
                        solver,
                        way,
                        &(&a * Complex64::from(of_a)),
                        &(&b * Complex64::from(of_b)),
                    )?;
                    report.close::<T>("x", 32.0, &over(&found, of_b / of_a), &x);
                    match way {
                        Way::LeastSquares => check_qr::<T>(solver, report, &a, of_a),
                        _ => Ok(()),
                    }
                },
            );
        }
    }
    // The terms of `a x` overflow in single precision, and cancel.
    let (a, b) = (
        real([2, 2], |i, j| far * [[1.0, 1.0], [0.0, 1.0 / 1024.0]][i][j]),
        real([2, 1], |i, _| far * i as f64),
    );
    for way in [Way::Lu, Way::LeastSquares] {
        report.case::<T>(&format!("{way:?} with cancellation"), |report| {
            let x = over(&solve::<T>(solver, way, &a, &b)?, 1024.0);
            report.close::<T>("x", 8.0, &x, &real([2, 1], |i, _| [-1.0, 1.0][i]));
            Ok(())
        });
    }
}

/// A subnormal power of two whose reciprocal overflows.
fn subnormal<T: Field>() -> f64 {
    by_precision::<T, _>(f64::from(f32::MIN_POSITIVE), f64::MIN_POSITIVE) / 1024.0
}

fn extreme_diagonals<T: Field>(solver: &Solver, report: &mut Report) {
    let (far, max) = by_precision::<T, _>((1e36, 3e38), (1e300, 1.7e308));
    for diagonal in [
        [1.0, subnormal::<T>(), 1.0],
        [1.0 / far, 1.0, far],
        [max, 1.0, max],
        [subnormal::<T>(); 3],
    ] {
        for way in [Way::Lu, Way::Cholesky, Way::LeastSquares] {
            report.case::<T>(&format!("{way:?} of {diagonal:?}"), |report| {
                let a = real([3, 3], |i, j| diagonal[i] * f64::from(i == j));
                let x = solve::<T>(
                    solver,
                    way,
                    &a,
                    &real([3, 2], |i, j| diagonal[i] * [1.0, 0.5][j]),
                )?;
                report.close::<T>("x", 4.0, &x, &real([3, 2], |_, j| [1.0, 0.5][j]));
                Ok(())
            });
        }
    }
}

fn extreme_pivots<T: Field>(solver: &Solver, report: &mut Report) {
    let (big, tiny) = (by_precision::<T, _>(1e20, 1e160), subnormal::<T>());
    // The quotient of the first row's elements overflows, and then underflows.
    for (a, b, x) in [
        (
            [[1.0 / big, big], [0.0, 1.0]],
            [2.0, 1.0 / big],
            [big, 1.0 / big],
        ),
        (
            [[big, 1e-9 / big], [0.0, 1.0]],
            [0.0, 1e9 * big],
            [-1.0 / big, 1e9 * big],
        ),
    ] {
        report.case::<T>(&format!("{a:?}"), |report| {
            let found = solve::<T>(
                solver,
                Way::Lu,
                &real([2, 2], |i, j| a[i][j]),
                &real([2, 1], |i, _| b[i]),
            )?;
            let ratios = Dense::new([2, 1], |i, _| found[[i, 0]] / x[i]);
            report.close::<T>("x", 8.0, &ratios, &real([2, 1], |_, _| 1.0));
            Ok(())
        });
    }
    // One column is subnormal, and so is its pivot. Its elements keep ten bits fewer.
    let large = if solver.stream().device().is_gpu() {
        300
    } else {
        40
    };
    for (n, column) in [(5, 0), (5, 4), (large, 21)] {
        report.case::<T>(&format!("column {column} of {n} is subnormal"), |report| {
            let scale = |j| if j == column { tiny } else { 1.0 };
            let (a, x) = (regular::<T>(Way::Lu, [n, n]), random::<T>([n, 2], 3));
            let scaled = Dense::new([n, n], |i, j| a[[i, j]] * scale(j));
            let found = solve::<T>(solver, Way::Lu, &scaled, &over(&(&a * &x), 65536.0))?;
            let found = Dense::new([n, 2], |i, j| found[[i, j]] * scale(i) * 65536.0);
            report.close::<T>("x", 1024.0 * n as f64, &found, &x);
            Ok(())
        });
    }
}

/// Forward substitution overflows in the middle column, though the solution is in range.
fn huge_right_hand_sides<T: Field>(solver: &Solver, report: &mut Report) {
    let sizes = [1.0, by_precision::<T, _>(3e38, 1.5e308), 2.0];
    for (way, a, x) in [
        (Way::Lu, [[1.0, 0.0], [-1.0, 4.0]], [1.0, 0.5]),
        (Way::Cholesky, [[4.0, -4.0], [-4.0, 20.0]], [0.375, 0.125]),
    ] {
        report.case::<T>(&format!("{way:?}"), |report| {
            let (a, b) = (real([2, 2], |i, j| a[i][j]), real([2, 3], |_, j| sizes[j]));
            let found = solve::<T>(solver, way, &a, &b)?;
            let found = Dense::new([2, 3], |i, j| found[[i, j]] / sizes[j]);
            report.close::<T>("x", 8.0, &found, &real([2, 3], |i, _| x[i]));
            Ok(())
        });
    }
}

fn lost_multipliers<T: Field>(solver: &Solver) -> Result<()> {
    let (big, small) = by_precision::<T, _>((1e20, 1e-26), (1e160, 1e-170));
    let solution = |rows: [[f64; 2]; 2]| {
        let b = real([2, 1], |i, _| rows[i][0] + rows[i][1]);
        solve::<T>(solver, Way::Lu, &real([2, 2], |i, j| rows[i][j]), &b)
    };
    let (large, lost) = ([big, big], [small, 2.0 * small]);
    for (rows, row) in [([large, lost], "row 1 "), ([lost, large], "row 0 ")] {
        fails(
            solution(rows),
            ErrorKind::InvalidArgument,
            &["lu: ", row, "underflows"],
        );
        _ = solver.stream().synchronize();
    }
    // A multiplier of exactly 0 loses nothing, nor does one from a negligible element.
    for rows in [[[0.0, small], large], [large, [small, 1.0]]] {
        let x = solution(rows)?;
        assert!(
            x.elements.iter().all(|x| (x - 1.0).norm() < 1e-6),
            "{rows:?}"
        );
    }
    Ok(())
}

/// Each step leaves only the rounding errors of the last, until they underflow.
fn q_of_low_rank<T: Field>(solver: &Solver, report: &mut Report) {
    for (m, value) in [(30, 1.0), (77, 0.1), (150, 0.7)] {
        report.case::<T>(&format!("{m} rows of {value}"), |report| {
            check_qr::<T>(solver, report, &real([m, 24], |_, _| value), 1.0)
        });
    }
}

tests! {
    fn a_subnormal_pivot_is_divided_by(solver) {
        let tiny = subnormal::<f64>();
        let a = real([3, 3], |i, j| [[1.0, 1.0, 0.0], [0.0, tiny, 1.0], [0.0, 2.0 * tiny, 1.0]][i][j]);
        let lu = solver.lu(&upload::<f64>(&solver, &a)?)?;
        assert_eq!(lu.factors().to_vec()?, [1.0, 1.0, 0.0, 0.0, 2.0 * tiny, 1.0, 0.0, 0.5, 0.5]);
        assert_eq!(lu.permutation()?, [0, 2, 1]);

        let a = real([3, 3], |i, j| [tiny, 0.0, 1.0][i] * f64::from(i == j));
        fails(solver.lu(&upload::<f64>(&solver, &a)?)?.permutation(), ErrorKind::Singular { index: 1 }, &[]);
        Ok(())
    }

    #[ignore = "needs a GPU"]
    fn a_large_lu_ends_on_subnormal_numbers_and_on_nan(solver) {
        let (stream, n, tiny) = (solver.stream(), 2048, subnormal::<f64>());
        // Column `j` starts at element `97 j` of one random sequence.
        let mut sequence = Vec::from_iter(random::<f64>([1, 98 * n], 1).elements.iter().map(|z| z.re * tiny));
        let (on_device, mut x) = (stream.upload(&sequence)?, stream.filled(n, f64::NAN)?);
        let a = on_device.strided([n, n], [1, 97])?;
        solver.lu(a)?.solve(a.column(5)?, &mut x)?;
        for (i, x) in x.to_vec()?.into_iter().enumerate() {
            assert!((x - f64::from(i == 5)).abs() < 1e-5, "element {i} is {x}");
        }
        sequence[700] = f64::NAN;
        let lu = solver.lu(stream.upload(&sequence)?.strided([n, n], [1, 97])?)?;
        fails(lu.permutation(), ErrorKind::InvalidArgument, &["NaN"]);
        Ok(())
    }

    #[ignore = "needs a GPU"]
    fn a_large_lu_ends_where_elimination_overflows_or_underflows(solver) {
        // As in Wilkinson's matrix, each of the first steps doubles the later columns.
        let (n, noise) = (2048, random::<f32>([2048, 2048], 1));
        let a = real([n, n], |i, j| match (j < 200, i.cmp(&j)) {
            (true, Ordering::Less) => 0.0,
            (true, Ordering::Equal) => 1.0,
            (true, Ordering::Greater) => -1.0,
            (false, _) => 2.0 + noise.elements[i * n + j].re,
        });
        let lu = solver.lu(&upload::<f32>(&solver, &a)?)?;
        fails(lu.permutation(), ErrorKind::InvalidArgument, &["lu: ", "overflows"]);
        // With reciprocals, each step would leave the rounding errors of the last, until they underflow.
        let equal = solver.stream().filled(n * n, 49.0f64)?;
        fails(solver.lu(equal.packed([n, n])?)?.permutation(), ErrorKind::Singular { index: 1 }, &[]);
        Ok(())
    }

    fn a_multiplier_that_is_lost_to_underflow_is_an_error(solver) {
        lost_multipliers::<f32>(&solver)?;
        lost_multipliers::<f64>(&solver)?;
        lost_multipliers::<cupric::Complex32>(&solver)
    }

    fn factors_that_overflow_are_an_error(solver) {
        let a = real([2, 2], |i, j| if i > j { -3e38 } else { 3e38 });
        let x = solve::<f32>(&solver, Way::Lu, &a, &real([2, 1], |_, _| 1.0));
        fails(x, ErrorKind::InvalidArgument, &["lu: ", "column 1 overflows"]);
        Ok(())
    }
}

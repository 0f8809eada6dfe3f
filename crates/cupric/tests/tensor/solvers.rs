//! The solvers and sparse matmul as methods. Results are multiplied out by loops in `f64`.

use cupric::solver::{CUSOLVER, Extent};
use cupric::sparse::{CUSPARSE, Coo, Csr, Sparse};
use cupric::tensor::Floating;
use cupric::{Complex64, ErrorKind, Graph, Real, Result, Tensor};
use ndarray::{ArrayD, Dimension};

use crate::layers::{at, batched, lacks, random};
use crate::model::{Case, Model, close};
use crate::rearranging::blames;
use crate::support::{fails, stream};
use crate::{for_types, vector};

const BATCHES: [&[usize]; 3] = [&[], &[3], &[2, 1, 2]];

fn values<T: Model>(x: &Tensor<T>) -> ArrayD<f64> {
    x.to_ndarray().unwrap().mapv(T::real)
}

fn sides(a: &ArrayD<f64>) -> [usize; 2] {
    *a.shape().last_chunk().unwrap()
}

fn times(batch: &[usize], a: &ArrayD<f64>, b: &ArrayD<f64>) -> ArrayD<f64> {
    let ([m, k], [_, n]) = (sides(a), sides(b));
    batched(batch, [m, n], |outer, [i, j]| {
        (0..k)
            .map(|l| at(a, outer, &[i, l]) * at(b, outer, &[l, j]))
            .sum()
    })
}

fn diagonal(
    batch: &[usize],
    shape: [usize; 2],
    element: impl Fn(&[usize], usize) -> f64,
) -> ArrayD<f64> {
    batched(
        batch,
        shape,
        |outer, [i, j]| if i == j { element(outer, i) } else { 0.0 },
    )
}

/// Requires `found` to equal `expected`, whose batch axes broadcast, but for rounding to `T`.
#[track_caller]
fn agrees<T: Model>(found: ArrayD<f64>, expected: &ArrayD<f64>) {
    let errors = &found - &expected.broadcast(found.shape()).unwrap();
    assert!(
        errors
            .iter()
            .all(|error| error.abs() < 2000.0 * T::ROUNDING),
        "{found} is not {expected}"
    );
}

#[track_caller]
fn has_orthonormal_columns<T: Model>(batch: &[usize], q: &Tensor<T>) {
    let product = times(batch, &values(&q.t()), &values(q));
    let identity = diagonal(&[], sides(&product), |_, _| 1.0);
    agrees::<T>(product, &identity);
}

/// A well-conditioned matrix, whose LU swaps rows.
fn regular<T: Model + Floating>(case: &mut Case, batch: &[usize], n: usize) -> Result<Tensor<T>> {
    let dominant = Tensor::eye(&case.stream, n)? * T::of(3.0 * n as f64);
    Ok((random::<T>(case, batch, &[n, n]).0 + dominant)
        .copy()
        .flip(-1)
        .t())
}

fn systems<T: Model + Floating + Real>() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(31);
    let batches: [[&[usize]; 3]; 5] = [
        [&[], &[], &[]],
        [&[3], &[3], &[3]],
        [&[], &[2, 2], &[2, 2]],
        [&[2, 3], &[], &[2, 3]],
        [&[2, 1, 2], &[2, 1, 3, 1], &[2, 2, 3, 2]],
    ];
    for [own, other, both] in batches {
        let [n, columns] = [0; 2].map(|_| case.random.usize(1..7));
        let (a, (b, bs)) = (
            regular::<T>(&mut case, own, n)?,
            random(&mut case, other, &[n, columns]),
        );
        let x = a.solve(&b)?;
        assert_eq!(x.shape()?, [both, &[n, columns]].concat());
        agrees::<T>(times(both, &values(&a), &values(&x)), &bs);

        let b = random(&mut case, &[], &[n]).0;
        let x = a.solve(&b)?;
        assert_eq!(x.shape()?, [own, &[n]].concat());
        agrees::<T>(
            times(own, &values(&a), &values(&x.unsqueeze(-1))),
            &values(&b.unsqueeze(1)),
        );
        agrees::<T>(
            times(own, &values(&a), &values(&a.inverse()?)),
            &diagonal(&[], [n, n], |_, _| 1.0),
        );
    }
    Ok(())
}
for_types!(systems: f32 f64);

fn factors<T: Model + Floating + Real>() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(32);
    for (batch, [m, n]) in BATCHES.into_iter().zip([[7, 3], [2, 5], [4, 4]]) {
        let ((a, expected), k) = (random::<T>(&mut case, batch, &[m, n]), m.min(n));
        let (q, r) = a.qr()?;
        assert_eq!(r.shape()?, [batch, &[k, n]].concat());
        assert_eq!(r.to_vec()?, r.triu(0).to_vec()?);
        has_orthonormal_columns(batch, &q);
        agrees::<T>(times(batch, &values(&q), &values(&r)), &expected);

        for (extent, shape) in [(Extent::Thin, [k, k]), (Extent::Full, [m, n])] {
            let (u, s, v) = a.svd(extent)?;
            assert_eq!(s.shape()?, [batch, &[k]].concat());
            has_orthonormal_columns(batch, &u);
            has_orthonormal_columns(batch, &v.t());
            let s = values(&s);
            let scaled = times(
                batch,
                &values(&u),
                &diagonal(batch, shape, |b, i| at(&s, b, &[i])),
            );
            agrees::<T>(times(batch, &scaled, &values(&v)), &expected);
        }

        // Only the lower triangle counts.
        let a =
            random::<T>(&mut case, batch, &[n, n]).0 + Tensor::eye(&case.stream, n)? * T::of(12.0);
        let whole = values(&a);
        let expected = batched(batch, [n, n], |b, [i, j]| {
            at(&whole, b, &[i.max(j), i.min(j)])
        });
        let l = a.cholesky()?;
        assert_eq!(l.to_vec()?, l.tril(0).to_vec()?);
        agrees::<T>(times(batch, &values(&l), &values(&l.t())), &expected);
        let (w, v) = a.eigh()?;
        assert_eq!(w.shape()?, [batch, &[n]].concat());
        has_orthonormal_columns(batch, &v);
        let w = values(&w);
        let scaled = times(
            batch,
            &values(&v),
            &diagonal(batch, [n, n], |b, i| at(&w, b, &[i])),
        );
        agrees::<T>(times(batch, &scaled, &values(&v.t())), &expected);
    }
    Ok(())
}
for_types!(factors: f32 f64);

/// The determinant of the last rows and some columns, by cofactors.
fn cofactors(element: &dyn Fn(usize, usize) -> f64, row: usize, columns: &[usize]) -> f64 {
    let term = |(at, &column): (usize, &usize)| {
        let others = [&columns[..at], &columns[at + 1..]].concat();
        (-1f64).powi(at as i32) * element(row, column) * cofactors(element, row + 1, &others)
    };
    columns
        .iter()
        .enumerate()
        .map(term)
        .reduce(|a, b| a + b)
        .unwrap_or(1.0)
}

fn determinants<T: Model + Floating + Real>() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(33);
    for (batch, n) in BATCHES.into_iter().cycle().zip([1, 2, 3, 4, 5, 5]) {
        let (a, all) = random::<T>(&mut case, batch, &[n, n]);
        let expected = batched(batch, [], |b, []| {
            cofactors(&|i, j| at(&all, b, &[i, j]), 0, &Vec::from_iter(0..n))
        });
        close(&a.determinant()?, &expected, 2000.0 * T::ROUNDING)?;
    }
    let special = [
        [0.0, 1.0, 0.0, 2.0],
        [1.0, 2.0, 2.0, 4.0],
        [0.0, 1.0, 1.0, 0.0],
        [1.0, f64::NAN, 0.0, 1.0],
    ];
    let a = vector(&case.stream, special.as_flattened()).reshape([-1, 2, 2]);
    let found = a.cast::<T>().determinant()?.cast::<f64>().to_vec()?;
    assert!(
        found[..3] == [0.0, 0.0, -1.0] && found[3].is_nan(),
        "{found:?}"
    );

    let ends = vector(&case.stream, &[f64::INFINITY, 1.0])
        .cast::<T>()
        .outer(&vector(&case.stream, &[T::of(1.0); 2]));
    assert!(ends.determinant()?.is_nan().item()?);
    let huge = Tensor::eye(&case.stream, 3)? * T::of(-<T as cupric::kernel::Float>::MAX.real());
    assert_eq!(huge.determinant()?.item()?.real(), f64::NEG_INFINITY);

    // The first two pivots multiply to more than the type holds.
    let big = <T as cupric::kernel::Float>::MAX.real().powf(0.75);
    let scales = vector(&case.stream, &[big, big, 1.0 / big, -2.0 / big]).cast::<T>();
    let found = (Tensor::eye(&case.stream, 4)? * scales).determinant()?;
    close(
        &found,
        &ndarray::arr0(-2.0).into_dyn(),
        1e-12 + 16.0 * T::ROUNDING,
    )?;
    case.stream.synchronize()
}
for_types!(determinants: f32 f64);

#[test]
fn complex_matrices_are_factored() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(36);
    let a = Tensor::complex(
        &regular::<f64>(&mut case, &[2], 3)?,
        random(&mut case, &[2], &[3, 3]).0,
    );
    let product = |a: &Tensor<Complex64>, b: &Tensor<Complex64>| {
        (a.unsqueeze(-1) * b.unsqueeze(-3)).sum_over(-2)
    };
    let (adjoint, identity) = (
        |a: &Tensor<Complex64>| a.t().conj(),
        Tensor::eye(&case.stream, 3)?,
    );
    let gram = product(&a, &adjoint(&a));
    let ((q, r), (u, s, vh), (w, v), l) = (
        a.qr()?,
        a.svd(Extent::Thin)?,
        gram.eigh()?,
        gram.cholesky()?,
    );
    let rule_of_sarrus = |all: &[Complex64]| {
        let term =
            |j: usize, step: usize| all[j] * all[3 + (j + step) % 3] * all[6 + (j + 2 * step) % 3];
        (0..3).map(|j| term(j, 1) - term(j, 2)).sum::<Complex64>()
    };
    let determinants = Vec::from_iter(a.to_vec()?.chunks(9).map(rule_of_sarrus));
    for (found, expected) in [
        (product(&a, &a.inverse()?), &identity),
        (product(&a, &a.solve(&gram)?), &gram),
        (product(&q, &r), &a),
        (product(&(u * s.unsqueeze(-2).cast::<Complex64>()), &vh), &a),
        (
            product(&(&v * w.unsqueeze(-2).cast::<Complex64>()), &adjoint(&v)),
            &gram,
        ),
        (product(&l, &adjoint(&l)), &gram),
        (Tensor::einsum("bij,bkj->bik", &[&a, &a.conj()])?, &gram),
        (
            a.determinant()?,
            &Tensor::from_slice(&case.stream, &determinants, [2])?,
        ),
    ] {
        assert!((found - expected).abs().max().item()? < 1e-10);
    }
    Ok(())
}

#[test]
fn empty_matrices_and_batches_keep_their_shapes() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    for shape in [[2, 0, 0], [0, 3, 3]] {
        let a = Tensor::<f64>::ones(&stream(), shape)?;
        let ((u, s, _), (w, v)) = (a.svd(Extent::Full)?, a.eigh()?);
        for matrices in [a.inverse()?, a.solve(&a)?, a.cholesky()?, a.qr()?.0, u, v] {
            assert_eq!(
                (matrices.shape()?, matrices.to_vec()?),
                (&shape[..], vec![])
            );
        }
        assert_eq!([s.shape()?, w.shape()?], [&shape[..2]; 2]);
        assert_eq!(a.determinant()?.to_vec()?, vec![1.0; shape[0]]);
    }
    Ok(())
}

#[test]
fn one_bad_matrix_fails_its_batch() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let stream = stream();
    for bad in 0..3 {
        let mut a = Tensor::<f32>::eye(&stream, 2)?.tile([3, 1, 1]);
        a.at_mut(0, bad).assign(1.0)?;
        let inverse = a.inverse()?;
        for _ in 0..2 {
            fails(
                inverse.to_vec(),
                ErrorKind::Singular { index: 1 },
                &["singular"],
            );
        }
        _ = stream.synchronize();
        fails(
            a.cholesky()?.to_vec(),
            ErrorKind::NotPositiveDefinite { index: 1 },
            &[],
        );
        _ = stream.synchronize();
        a.at_mut(0, bad).assign(f32::NAN)?;
        blames(
            a.eigh(),
            "eigh",
            &format!("the matrix holds NaN or infinity\nThis is matrix {bad}"),
        );
        assert!(!a.eigh().unwrap_err().to_string().contains("hermitian"));
    }
    Ok(())
}

#[test]
fn solvers_are_captured_unless_they_wait() -> Result<()> {
    if lacks(|| CUSOLVER.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(34);
    let mut a = Tensor::<f64>::zeros(&case.stream, [2, 3, 3])?;
    let all = |a: &Tensor<f64>| {
        let gram = a.matmul(&a.t())?;
        Ok([
            a.solve(&gram)?,
            a.inverse()?,
            a.determinant()?,
            gram.cholesky()?,
            a.qr()?.1,
        ])
    };
    let (graph, results) = Graph::capture(case.stream.device(), || all(&a))?;
    for _ in 0..2 {
        let next = regular(&mut case, &[2], 3)?;
        a.assign(&next)?;
        graph.replay(&case.stream)?;
        for (found, expected) in results.iter().zip(all(&next)?) {
            assert!(found.allclose(&expected, 1e-12, 1e-12)?);
        }
    }
    let captured = Graph::capture(case.stream.device(), || a.svd(Extent::Thin));
    fails(
        captured,
        ErrorKind::InvalidState,
        &["svd at", file!(), "cannot be captured"],
    );
    Ok(())
}

#[test]
fn a_mistake_names_the_method_that_was_called() -> Result<()> {
    let stream = stream();
    let ones = |shape: &[usize]| Tensor::<f32>::ones(&stream, shape).unwrap();
    let (wide, squares) = (ones(&[2, 3]), ones(&[2, 3, 3]));
    let cause = "the tensor is 2×3, but its last two axes must form a square";
    blames(wide.solve(&wide), "solve", cause);
    blames(wide.inverse(), "inverse", cause);
    blames(wide.determinant(), "determinant", cause);
    blames(wide.cholesky(), "cholesky", cause);
    blames(wide.eigh(), "eigh", cause);
    blames(wide.flatten().qr(), "qr", "at least 2 axes");
    blames(wide.sum().svd(Extent::Thin), "svd", "at least 2 axes");
    for b in [&[][..], &[2], &[2, 3], &[4, 3, 1]] {
        blames(
            squares.solve(&ones(b)),
            "solve",
            "the matrix is 2×3×3 but `b` is",
        );
    }
    Ok(())
}

#[test]
fn sparse_matrices_multiply_tensors() -> Result<()> {
    if lacks(|| CUSPARSE.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(35);
    let (dense, a) = case.packed(&[5, 7], |random| {
        f64::draw(random) * f64::from(random.bool())
    });
    let sparse = Sparse::new(&case.stream)?;
    let (csr, coo) = (
        Csr::from_dense(&sparse, &dense)?,
        Coo::from_dense(&sparse, &dense)?,
    );
    let transposed = ArrayD::from_shape_fn(vec![7, 5], |index| a[[index.slice()[1], index[0]]]);
    for batch in BATCHES {
        let ((b, bs), (c, cs)) = (
            random(&mut case, batch, &[7, 3]),
            random(&mut case, batch, &[5, 1]),
        );
        close(&csr.matmul(&b)?, &times(batch, &a, &bs), 1e-14)?;
        close(&coo.t().matmul(&c)?, &times(batch, &transposed, &cs), 1e-14)?;
    }
    let mut x = Tensor::zeros(&case.stream, [7])?;
    let (graph, y) = Graph::capture(case.stream.device(), || coo.matmul(&x))?;
    let (next, xs) = random(&mut case, &[], &[7]);
    x.assign(next)?;
    graph.replay(&case.stream)?;
    close(
        &y,
        &batched(&[], [5], |_, [i]| (0..7).map(|j| a[[i, j]] * xs[[j]]).sum()),
        1e-14,
    )?;
    blames(
        csr.matmul(&dense),
        "matmul",
        "5×7 cannot be multiplied by 5×7",
    );
    blames(coo.matmul(&x.sum()), "matmul", "by a scalar");
    Ok(())
}

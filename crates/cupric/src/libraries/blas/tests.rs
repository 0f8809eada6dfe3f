//! Tests of the GPU's norm and substitution kernels. The CPU back end has its own code for both, so
//! only these tests run the kernels without a GPU.

use super::argument::{Argument, Number, Triangular};
use super::norm::nrm2;
use super::triangular::solve_and_check;
use super::{Diagonal, Triangle};
use crate::library::narrow;
use crate::{Complex32, Complex64, Device, Real, Result, Scalar};

/// Checks when a library's solution, all `found`, is replaced. Elements are small integers times
/// `size`, a power of two, so the arithmetic is exact.
fn solves_again<T: Scalar>(size: f64, found: f64) -> Result<()> {
    let stream = Device::best()?.stream()?;
    for (seed, [n, columns]) in (0..).zip([[1, 1], [2, 3], [5, 9], [37, 8], [260, 1], [3, 17]]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = || {
            narrow::<T>(Complex64::new(
                random.i8(-2..3).into(),
                random.i8(-2..3).into(),
            ))
        };
        let (is_upper, is_conjugated, [size, two, turn, nan]) = (
            seed % 2 == 1,
            seed % 3 == 1,
            [
                size.into(),
                2.0.into(),
                Complex64::new(1.0, -1.0),
                f64::NAN.into(),
            ]
            .map(narrow::<T>),
        );
        let is_in = |i: usize, j: usize| i == j || (i < j) == is_upper;
        let a = Vec::from_iter((0..n * n).map(|at| match (at / n, at % n) {
            (i, j) if i == j => turn * size,
            (i, j) if is_in(i, j) => draw() * size,
            _ => nan,
        }));
        let halves = Vec::from_iter((0..n * columns).map(|_| draw()));
        let b = Vec::from_iter((0..n * columns).map(|at| -> T {
            let (i, column) = (at / columns, at % columns);
            let element = |j| {
                if is_conjugated {
                    T::conjugate(a[i * n + j])
                } else {
                    a[i * n + j]
                }
            };
            (0..n)
                .filter(|&j| is_in(i, j))
                .map(|j| element(j) * halves[j * columns + column])
                .sum()
        }));
        let (a, mut x, on_device) = (
            stream.upload(&a)?,
            stream.upload(&b)?,
            stream.upload(&[two])?,
        );
        let alpha = if seed < 3 {
            Number::host(two)
        } else {
            Number::device(on_device.view())
        };
        let form = Triangular {
            triangle: if is_upper {
                Triangle::Upper
            } else {
                Triangle::Lower
            },
            diagonal: Diagonal::Stored,
            is_inverted: true,
        };
        let matrices = [
            Argument::of(a.packed([n, n])?).conjugate_if(is_conjugated),
            Argument::of_mut(x.packed_mut([n, columns])?),
        ];
        let library = || {
            stream.fill(
                narrow::<T>(found.into()),
                crate::ViewMut::new(matrices[1].region),
            )
        };
        solve_and_check(&stream, "trsm", form, alpha, matrices, library)?;
        let is_kept = size == T::ONE && found.is_finite();
        let expected = halves.iter().map(|half| {
            if is_kept {
                narrow(found.into())
            } else {
                two * *half
            }
        });
        assert_eq!(x.to_vec()?, Vec::from_iter(expected), "{n} by {columns}");
    }
    Ok(())
}

#[test]
fn only_an_unsafe_solution_is_replaced() -> Result<()> {
    for (exponents, found) in [
        ([-140, -1060], 7.0),
        ([100, 900], 7.0),
        ([0; 2], f64::NAN),
        ([0; 2], 7.0),
    ] {
        let [single, double] = exponents.map(|exponent| f64::from(exponent).exp2());
        solves_again::<f32>(single, found)?;
        solves_again::<Complex32>(single, found)?;
        solves_again::<f64>(double, found)?;
        solves_again::<Complex64>(double, found)?;
    }
    Ok(())
}

fn norm_is_exact<T: Scalar>(exponents: [i32; 3]) -> Result<()> {
    let stream = Device::best()?.stream()?;
    for size in exponents.map(|exponent| f64::from(exponent).exp2()) {
        let element = if T::IS_COMPLEX {
            Complex64::new(3.0, -4.0)
        } else {
            5.0.into()
        };
        for (root, stride) in [(1, 1), (3, 0), (7, 3), (50, 1), (41, 2)] {
            let mut all = vec![narrow::<T>(f64::NAN.into()); root * root * stride + 3];
            (0..root * root).for_each(|i| all[i * stride] = narrow(element * size));
            let (all, mut norm) = (stream.upload(&all)?, stream.alloc::<T::Real>(1)?);
            let x = Argument::of(all.strided([root * root], [stride])?);
            nrm2(&stream, x, Argument::of_mut(norm.packed_mut([1])?))?;
            assert_eq!(
                norm.to_vec()?,
                [T::Real::from_f64(5.0 * root as f64 * size)]
            );
        }
    }
    Ok(())
}

#[test]
fn the_kernels_give_norms_of_any_size() -> Result<()> {
    norm_is_exact::<f32>([-149, 0, 118])?;
    norm_is_exact::<Complex32>([-149, 0, 118])?;
    norm_is_exact::<f64>([-1074, 0, 1014])?;
    norm_is_exact::<Complex64>([-1074, -302, 298])
}

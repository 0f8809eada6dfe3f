//! Tests of the GPU's norm and triangular kernels. The CPU back end has its own code for both, so
//! only these tests run the kernels without a GPU.

use super::argument::{Argument, Number, Triangular};
use super::norm::nrm2;
use super::triangular::run_and_repair;
use super::{Diagonal, Triangle};
use crate::library::narrow;
use crate::{Complex32, Complex64, Device, Graph, Real, Result, Scalar, ViewMut};

/// Checks when a library's solution, all `found`, is replaced. Elements are small integers times
/// `size`, a power of two, so the arithmetic is exact.
fn solves_again<T: Scalar>(diagonal: Diagonal, size: f64, found: f64) -> Result<()> {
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
            (i, j) if i == j && diagonal == Diagonal::Unit => nan,
            (i, j) if i == j => turn * size,
            (i, j) if is_in(i, j) => draw() * size,
            _ => nan,
        }));
        let halves = Vec::from_iter((0..n * columns).map(|_| draw()));
        let b = Vec::from_iter((0..n * columns).map(|at| -> T {
            let (i, column) = (at / columns, at % columns);
            let element = |j| {
                if i == j && diagonal == Diagonal::Unit {
                    T::ONE
                } else if is_conjugated {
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
            diagonal,
            is_inverted: true,
        };
        let matrices = [
            Argument::of(a.packed([n, n])?).conjugate_if(is_conjugated),
            Argument::of_mut(x.packed_mut([n, columns])?),
        ];
        let library = || stream.fill(narrow::<T>(found.into()), ViewMut::new(matrices[1].region));
        run_and_repair(&stream, "trsm", form, alpha, matrices, library)?;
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
    for (diagonal, exponents, found) in [
        (Diagonal::Stored, [-140, -1060], 7.0),
        (Diagonal::Stored, [100, 900], 7.0),
        (Diagonal::Stored, [0; 2], f64::NAN),
        (Diagonal::Stored, [0; 2], 7.0),
        (Diagonal::Unit, [0; 2], f64::NAN),
        (Diagonal::Unit, [0; 2], 7.0),
    ] {
        let [single, double] = exponents.map(|exponent| f64::from(exponent).exp2());
        solves_again::<f32>(diagonal, single, found)?;
        solves_again::<Complex32>(diagonal, single, found)?;
        solves_again::<f64>(diagonal, double, found)?;
        solves_again::<Complex64>(diagonal, double, found)?;
    }
    Ok(())
}

/// Checks that the NaNs in a library's product are computed again, and nothing else is. Elements
/// are small integers, so the arithmetic is exact, and `b` has one infinity or NaN.
fn multiplies_again<T: Scalar>() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let [nan, infinity, kept] = [f64::NAN, f64::INFINITY, 7.5].map(|x| narrow::<T>(x.into()));
    let sizes = [[1, 1], [2, 3], [5, 9], [37, 8], [3, 300], [9, 1]];
    // The last two cases have sums of several pieces.
    for (seed, [n, columns]) in (0..).zip([&sizes.repeat(8)[..], &[[2100, 1]; 2]].concat()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [
            is_unit,
            is_conjugated,
            is_transposed,
            is_on_device,
            in_graph,
        ] = [(); 5].map(|()| random.bool());
        let (is_upper, odd_one) = (seed % 2 == seed / 6 % 2, random.usize(..n * columns));
        let is_lost = Vec::from_iter((0..n * columns).map(|_| random.usize(..n / 8 + 4) < 3));
        let mut draw = || {
            narrow::<T>(Complex64::new(
                random.i8(-2..3).into(),
                random.i8(-2..3).into(),
            ))
        };
        let (alpha, is_in) = (draw(), |i: usize, k: usize| i == k || (i < k) == is_upper);
        let is_stored = |i, k| is_in(i, k) && !(i == k && is_unit);
        let a = Vec::from_iter((0..n * n).map(|at| {
            if is_stored(at / n, at % n) {
                draw()
            } else {
                nan
            }
        }));
        let mut b = Vec::from_iter((0..n * columns).map(|_| draw()));
        if n < 2100 {
            b[odd_one] = if seed % 5 == 0 { nan } else { infinity };
        }

        let strides = if is_transposed { [1, n] } else { [columns, 1] };
        let expected = (0..n * columns).map(|at| {
            let (i, column) = if is_transposed {
                (at % n, at / n)
            } else {
                (at / columns, at % columns)
            };
            let term = |k: usize| match (a[i * n + k], b[k * strides[0] + column * strides[1]]) {
                (_, b) if !is_stored(i, k) => b,
                (a, b) if is_conjugated => T::conjugate(a) * b,
                (a, b) => a * b,
            };
            if !is_lost[at] {
                kept
            } else if alpha == T::ZERO {
                T::ZERO
            } else {
                alpha * (0..n).filter(|&k| is_in(i, k)).map(term).sum()
            }
        });

        let found = Vec::from_iter(
            is_lost
                .iter()
                .map(|&is_lost| if is_lost { nan } else { kept }),
        );
        let (found, on_device) = (stream.upload(&found)?, stream.upload(&[alpha])?);
        let (a, mut x) = (stream.upload(&a)?, stream.upload(&b)?);
        let alpha = if is_on_device {
            Number::device(on_device.view())
        } else {
            Number::host(alpha)
        };
        let form = Triangular {
            triangle: if is_upper {
                Triangle::Upper
            } else {
                Triangle::Lower
            },
            diagonal: if is_unit {
                Diagonal::Unit
            } else {
                Diagonal::Stored
            },
            is_inverted: false,
        };
        let matrices = [
            Argument::of(a.packed([n, n])?).conjugate_if(is_conjugated),
            Argument::of_mut(x.strided_mut([n, columns], strides)?),
        ];
        let library = || stream.copy(found.view(), ViewMut::new(matrices[1].region));
        let run = || run_and_repair(&stream, "trmm", form, alpha, matrices, library);
        if in_graph {
            Graph::capture(stream.device(), run)?.0.replay(&stream)?;
        } else {
            run()?;
        }
        for (at, (found, expected)) in x.to_vec()?.into_iter().zip(expected).enumerate() {
            let [found, expected] =
                [found, expected].map(|z| <[_; 2]>::from(z.parts()).map(Into::<f64>::into));
            let is_same = |part: usize| {
                found[part] == expected[part] || found[part].is_nan() && expected[part].is_nan()
            };
            assert!(
                is_same(0) && is_same(1),
                "{found:?}, not {expected:?}, at {at} with seed {seed}"
            );
        }
    }
    Ok(())
}

#[test]
fn only_the_nans_of_a_product_are_computed_again() -> Result<()> {
    multiplies_again::<f32>()?;
    multiplies_again::<f64>()?;
    multiplies_again::<Complex32>()?;
    multiplies_again::<Complex64>()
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

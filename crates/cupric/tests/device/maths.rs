//! The maths functions against correctly rounded ones. `--nocapture` prints their largest errors.

use std::hint::black_box;

use cupric::Result;
use cupric::kernel::{Float, math};
use pxfm::*;

use crate::support;

type Binary<T> = fn(T, T) -> T;

struct Function {
    name: &'static str,
    reference: fn(f64, f64) -> f64,
    /// The CPU's results, which the best device must match bit for bit.
    host: (Binary<f32>, Binary<f64>),
    /// In ulps, for `f32` and `f64`.
    bounds: [f64; 2],
}

macro_rules! functions {
    ($module:ident: $($name:ident($x:ident $(, $y:ident)?) $reference:expr, $bounds:expr;)*) => {
        #[allow(unused_variables, reason = "most functions have one argument")]
        const FUNCTIONS: &[Function] = &[$(Function {
            name: stringify!($name),
            reference: |$x, y| { $(let $y = y;)? $reference },
            host: (
                |$x, y| { $(let $y = y;)? math::$name($x $(, $y)?) },
                |$x, y| { $(let $y = y;)? math::$name($x $(, $y)?) },
            ),
            bounds: $bounds,
        }),*];

        #[cupric::kernels]
        mod $module {
            use cupric::kernel::*;

            fn apply<T: Float>(mut index: usize, x: T, y: T) -> T {
                $(
                    if index == 0 {
                        let $x = x;
                        $(let $y = y;)?
                        return math::$name($x $(, $y)?);
                    }
                    index -= 1;
                )*
                T::from_f32(index as f32)
            }

            #[kernel]
            pub(super) fn single(t: Thread, index: usize, x: &[[f32; 2]], mut z: Out<f32>) {
                z.mine(&t).for_each(|(i, z)| *z = apply(index, x[i][0], x[i][1]));
            }

            #[kernel]
            pub(super) fn double(t: Thread, index: usize, x: &[[f64; 2]], mut z: Out<f64>) {
                z.mine(&t).for_each(|(i, z)| *z = apply(index, x[i][0], x[i][1]));
            }
        }
    };
}

functions! { accurate:
    sin(x) f_sin(x), [2.0, 2.0];
    cos(x) f_cos(x), [2.0, 2.0];
    tan(x) f_tan(x), [4.0, 4.0];
    asin(x) f_asin(x), [3.0, 3.0];
    acos(x) f_acos(x), [2.0, 2.0];
    atan(x) f_atan(x), [2.0, 2.0];
    atan2(x, y) f_atan2(x, y), [3.0, 3.0];
    sinh(x) f_sinh(x), [2.0, 2.0];
    cosh(x) f_cosh(x), [2.0, 2.0];
    tanh(x) f_tanh(x), [2.0, 2.0];
    asinh(x) f_asinh(x), [3.0, 3.0];
    acosh(x) f_acosh(x), [3.0, 3.0];
    atanh(x) f_atanh(x), [3.0, 3.0];
    exp(x) f_exp(x), [1.5, 1.0];
    exp2(x) f_exp2(x), [1.5, 1.0];
    exp_m1(x) f_expm1(x), [2.0, 2.0];
    ln(x) f_log(x), [1.5, 1.0];
    log2(x) f_log2(x), [1.5, 2.0];
    log10(x) f_log10(x), [2.0, 2.0];
    log(x, y) f_log2(x) / f_log2(y), [4.0, 4.0];
    ln_1p(x) f_log1p(x), [2.0, 2.0];
    powf(x, y) f_pow(x, y), [2.0, 2.0];
    cbrt(x) f_cbrt(x), [1.0, 1.0];
    hypot(x, y) x.hypot(y), [1.5, 1.0];
    erf(x) f_erf(x), [1.5, 1.0];
    erfc(x) f_erfc(x), [6.0, 6.0];
    rem_euclid(x, y) x.rem_euclid(y), [0.5, 0.0];
}

#[cupric::kernels]
mod kernels {
    use cupric::kernel::math::fast;
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn exponentials(t: Thread, x: &[[f32; 2]], mut y: Out<[f32; 2]>) {
        y.mine(&t)
            .for_each(|(i, y)| *y = [x[i][0].exp(), x[i][0].exp2()]);
    }

    #[rustfmt::skip]
    pub(super) fn every_method(x: f64) -> [f64; 29] {
        [
            x.sin(), x.cos(), x.sin_cos().0, x.sin_cos().1, x.tan(), x.asin(), x.acos(), x.atan(),
            x.atan2(-2.0), x.sinh(), x.cosh(), x.tanh(), x.asinh(), (x + 1.0).acosh(), x.atanh(),
            x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.log10(), x.log(3.0), x.ln_1p(),
            x.powf(2.5), x.powi(-5), x.cbrt(), x.hypot(2.0), (-x).rem_euclid(0.25), (-x).div_euclid(0.25),
        ]
    }

    #[kernel]
    pub(super) fn methods(t: Thread, x: f64, mut y: Out<[f64; 29]>) {
        y.mine(&t).for_each(|(_, y)| *y = every_method(x));
    }

    #[kernel]
    pub(super) fn approximate(t: Thread, x: &[f32], mut y: Out<[f32; 12]>) {
        use fast::*;
        for (i, y) in y.mine(&t) {
            let (x, a) = (x[i], x[i].abs());
            #[rustfmt::skip]
            let results = [
                sin(x), cos(x), tanh(x), log2(a), ln(a), exp2(x), exp(x), sqrt(a), rsqrt(a),
                recip(x), div(3.0, x), powf(a, 0.75),
            ];
            *y = results;
        }
    }
}

/// Each pair of special values, then numbers of every size.
fn arguments<T: Float>(any: fn(&mut fastrand::Rng) -> T) -> Vec<[T; 2]> {
    let least = T::MIN_POSITIVE * T::EPSILON;
    let plain = [
        0.0, 0.5, 1.0, 2.0, 3.0, 88.7, 89.4, 103.0, 709.7, 710.4, 745.0,
    ];
    let special = [least, T::MIN_POSITIVE, T::MAX, T::INFINITY, T::NAN];
    let special = plain.map(T::from_f64).into_iter().chain(special);
    let special: Vec<T> = special.flat_map(|x| [x, -x]).collect();
    let pairs = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| [x, y]));
    let mut random = fastrand::Rng::with_seed(1);
    let mut draw = || match (random.u8(..8), random.f64() * 2.0 - 1.0) {
        (0, _) => any(&mut random),
        (1, x) => T::from_f64(x * 2f64.powi(random.i32(-30..40))),
        (2, x) => T::from_f64((x * 1e5).round() * std::f64::consts::FRAC_PI_2),
        (3, x) => T::from_f64(1.0 + x.powi(3) / 2.0),
        (kind, x) => T::from_f64(x * [1.0, 5.0, 110.0, 1100.0][kind as usize - 4]),
    };
    let count = if cfg!(debug_assertions) {
        20_000
    } else {
        500_000
    };
    pairs.chain((0..count).map(|_| [draw(), draw()])).collect()
}

fn same<T: Float>(a: T, b: T) -> bool {
    a.to_f64().to_bits() == b.to_f64().to_bits() || (a.is_nan() && b.is_nan())
}

fn ulps<T: Float>(actual: T, exact: f64) -> f64 {
    let near = T::from_f64(exact);
    if !near.is_finite() || !actual.is_finite() || exact == 0.0 {
        return if same(actual, near) {
            0.0
        } else {
            f64::INFINITY
        };
    }
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    (actual.to_f64() - exact).abs() / (binade.max(T::MIN_POSITIVE.to_f64()) * T::EPSILON.to_f64())
}

/// The largest error, and where it is.
fn worst<T: Float>(f: &Function, host: fn(T, T) -> T, x: &[[T; 2]], z: Vec<T>) -> (f64, String) {
    let errors = x.iter().zip(z).map(|(&[x, y], z)| {
        assert!(
            same(z, host(x, y)),
            "{}({x:?}, {y:?}) differs between the devices",
            f.name
        );
        (ulps(z, (f.reference)(x.to_f64(), y.to_f64())), x, y, z)
    });
    let (error, x, y, z) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    (
        error,
        format!("{}({x:?}, {y:?}) = {z:?} is {error} ulps off", f.name),
    )
}

#[test]
fn functions_keep_their_bounds_and_give_the_same_bits_as_the_host() -> Result<()> {
    let stream = support::stream();
    let singles = arguments(|random| f32::from_bits(random.u32(..)));
    let doubles = arguments(|random| f64::from_bits(random.u64(..)));
    let (x32, x64, n) = (
        stream.upload(&singles)?,
        stream.upload(&doubles)?,
        singles.len(),
    );
    let (mut z32, mut z64, mut failures) = (stream.zeros(n)?, stream.zeros(n)?, Vec::new());
    for (index, f) in FUNCTIONS.iter().enumerate() {
        accurate::single(stream.over(n), index, &x32, &mut z32)?;
        accurate::double(stream.over(n), index, &x64, &mut z64)?;
        let errors = [
            worst(f, f.host.0, &singles, z32.to_vec()?),
            worst(f, f.host.1, &doubles, z64.to_vec()?),
        ];
        println!(
            "| `{}` | {:.2} | {} |",
            f.name,
            errors[0].0,
            errors[1].0.ceil()
        );
        let checked = errors.into_iter().zip(f.bounds);
        failures.extend(checked.filter_map(|((error, at), bound)| (error > bound).then_some(at)));
    }
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

#[test]
fn functions_need_no_local_memory() {
    assert!(accurate::ptx().is_some_and(|ptx| !ptx.contains("ld.local")));
}

#[test]
fn methods_agree_with_those_of_std() -> Result<()> {
    let stream = support::stream();
    let mut y = stream.zeros(1)?;
    kernels::methods(stream.over(1), 0.7, &mut y)?;
    let expected = kernels::every_method(black_box(0.7));
    for (index, (y, expected)) in y.to_vec()?[0].into_iter().zip(expected).enumerate() {
        assert!(
            ulps(y, expected) <= 5.0,
            "method {index}: {y}, not {expected}"
        );
    }

    // These two have a form of their own on the GPU.
    let x = arguments(|random| f32::from_bits(random.u32(..)));
    let mut y = stream.zeros(x.len())?;
    kernels::exponentials(stream.over(x.len()), &stream.upload(&x)?, &mut y)?;
    for ([x, _], [exp, exp2]) in x.into_iter().zip(y.to_vec()?) {
        let errors = [ulps(exp, f_exp(x.into())), ulps(exp2, f_exp2(x.into()))];
        assert!(errors[0].max(errors[1]) <= 3.5, "{x}: {errors:?}");
    }
    Ok(())
}

#[test]
fn fast_functions_keep_their_bounds() -> Result<()> {
    let stream = support::stream();
    let x: Vec<f32> = (-3141..3141).map(|i| (i as f32 + 0.5) / 1000.0).collect();
    let mut y = stream.zeros(x.len())?;
    kernels::approximate(stream.over(x.len()), &stream.upload(&x)?, &mut y)?;
    for (x, y) in x.into_iter().map(f64::from).zip(y.to_vec()?) {
        let a = x.abs();
        #[rustfmt::skip]
        let absolute = [
            (x.sin(), 1e-6), (x.cos(), 1e-6), (x.tanh(), 1e-6), (a.log2(), 3e-7), (a.ln(), 4e-7),
        ];
        for (&y, (exact, bound)) in y.iter().zip(absolute) {
            let error = (f64::from(y) - exact).abs() / exact.abs().max(1.0);
            assert!(error <= bound, "at {x}: {y}, not {exact}");
        }
        #[rustfmt::skip]
        let relative = [
            (x.exp2(), 3.0), (x.exp(), 3.0 + 1.5 * a), (a.sqrt(), 2.0), (1.0 / a.sqrt(), 3.0),
            (1.0 / x, 2.0), (3.0 / x, 3.0), (a.powf(0.75), 40.0),
        ];
        for (&y, (exact, bound)) in y[absolute.len()..].iter().zip(relative) {
            assert!(ulps(y, exact) <= bound, "at {x}: {y}, not {exact}");
        }
    }
    Ok(())
}

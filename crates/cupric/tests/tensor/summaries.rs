//! Norms, `logsumexp`, medians, searches and tanh's GELU, against loops in `f64`.

use cupric::algo::Side;
use cupric::kernel::F16;
use cupric::tensor::{Floating, Keep};
use cupric::{Result, Tensor};
use fastrand::Rng;
use ndarray::{ArrayD, Axis};

use crate::model::{Case, Model, close, same};
use crate::rearranging::blames;
use crate::support::stream;
use crate::{for_types, kernels, vector};

const INFINITY: f64 = f64::INFINITY;

/// Applies `summary` to the elements along some axes, which are kept.
fn over<T: Model>(array: &ArrayD<T>, axes: &[usize], summary: fn(Vec<f64>) -> f64) -> ArrayD<f64> {
    let mut shape = array.shape().to_vec();
    axes.iter().for_each(|&axis| shape[axis] = 1);
    ArrayD::from_shape_fn(shape, |index| {
        let mut line = array.view();
        for axis in (0..array.ndim()).filter(|axis| !axes.contains(axis)) {
            line.collapse_axis(Axis(axis), index[axis]);
        }
        summary(line.iter().map(|x| x.real()).collect())
    })
}

fn norm(line: Vec<f64>) -> f64 {
    line.into_iter().fold(0.0, f64::hypot)
}

fn logsumexp(line: Vec<f64>) -> f64 {
    line.into_iter().map(f64::exp).sum::<f64>().ln()
}

fn median(mut line: Vec<f64>) -> f64 {
    line.sort_by(f64::total_cmp);
    (line[(line.len() - 1) / 2] + line[line.len() / 2]) / 2.0
}

fn random_summaries<T: Model + Floating>() -> Result<()> {
    let (mut case, leeway) = (Case::new(11), 256.0 * T::ROUNDING.min(f32::ROUNDING));
    for _ in 0..8 {
        let shape = Vec::from_iter((0..case.random.usize(..=3)).map(|_| case.random.usize(1..=9)));
        let ((x, array), all) = (
            case.strided(&shape, &T::draw),
            Vec::from_iter(0..shape.len()),
        );
        let some = Vec::from_iter(all.iter().copied().filter(|_| case.random.bool()));
        let (kept, dropped) = (Keep(&some[..]), &some[..]);
        let methods: [(_, _, _, fn(_) -> _); 3] = [
            (x.norm(), x.norm_over(kept), x.norm_over(dropped), norm),
            (
                x.logsumexp(),
                x.logsumexp_over(kept),
                x.logsumexp_over(dropped),
                logsumexp,
            ),
            (
                x.median(),
                x.median_over(kept),
                x.median_over(dropped),
                median,
            ),
        ];
        for (whole, kept, dropped, summary) in methods {
            let without = |axes: &[usize]| {
                (axes.iter().rev()).fold(over(&array, axes, summary), |x, &axis| {
                    x.remove_axis(Axis(axis))
                })
            };
            close(&whole, &without(&all), leeway)?;
            close(&kept, &over(&array, &some, summary), leeway)?;
            close(&dropped, &without(&some), leeway)?;
        }
    }
    Ok(())
}
for_types!(random_summaries: F16 Bf16 f32 f64);

/// Powers of two from near the type's least subnormal number to near its greatest number.
fn scales<T: Model>() -> Vec<f64> {
    let fits =
        |scale: &f64| T::of(scale / 16.0).real() > 0.0 && T::of(scale * 16.0).real().is_finite();
    let all = Vec::from_iter(
        (-1074..1024)
            .map(|power| f64::from(power).exp2())
            .filter(fits),
    );
    Vec::from_iter((0..=6).map(|step| all[step * (all.len() - 1) / 6]))
}

fn norms_at_any_scale<T: Model + Floating>() -> Result<()> {
    let (mut case, leeway) = (Case::new(12), 32.0 * T::ROUNDING.min(f32::ROUNDING));
    for scale in scales::<T>() {
        let (x, array) = case.strided(&[3, 37], &|random| T::of(T::draw(random).real() * scale));
        let (weight, weights) = case.strided(&[37], &T::draw);
        // Dividing by a power of two is exact, and keeps the reference in range.
        let units = array.mapv(|x| x.real() / scale);
        let norms = over(&units, &[1], norm);
        let least = scales::<T>()[0] / 16.0;
        close(
            &x.norm_over(Keep(1)),
            &(&norms * scale),
            (16.0 * leeway * scale).max(least),
        )?;
        for epsilon in [0.0, 1e-5] {
            let roots = norms.mapv(|norm| (norm / 37f64.sqrt()).hypot(f64::sqrt(epsilon) / scale));
            let expected = &units / &roots * weights.mapv(T::real);
            close(&x.rms_norm(&weight, epsilon), &expected, leeway.max(least))?;
        }
    }
    Ok(())
}
for_types!(norms_at_any_scale: F16 Bf16 f32 f64);

#[test]
#[ignore = "needs a GPU"]
fn rms_norm_is_one_kernel() -> Result<()> {
    let mut case = Case::new(15);
    let [x, weight] = [&[3, 300][..], &[300]].map(|shape| case.packed(shape, F16::draw).0);
    assert_eq!(kernels(|| x.rms_norm(&weight, 1e-5).eval().map(drop))?, 1);
    Ok(())
}

fn special_values<T: Model + Floating>() -> Result<()> {
    let (stream, nan, big) = (stream(), f64::NAN, T::MAX.real());
    let of = |line: &[f64]| vector(&stream, &Vec::from_iter(line.iter().map(|&x| T::of(x))));
    // The norm, `logsumexp` and the median.
    let cases: [(&[f64], [f64; 3]); 7] = [
        (&[], [0.0, -INFINITY, nan]),
        (&[0.0], [0.0; 3]),
        (&[-INFINITY; 2], [INFINITY, -INFINITY, -INFINITY]),
        (&[INFINITY, -INFINITY, big], [INFINITY, INFINITY, big]),
        (&[1.0, -nan, 2.0, 3.0, INFINITY], [nan; 3]),
        (&[big, big], [INFINITY, big, big]),
        (&[-big, 0.0, 0.0], [big, 2f64.ln(), 0.0]),
    ];
    for (line, expected) in cases {
        let x = of(line);
        for (found, expected) in [x.norm(), x.logsumexp(), x.median()].iter().zip(expected) {
            let found = found.item()?.real();
            let is_near = (found / expected - 1.0).abs() <= 4.0 * T::ROUNDING;
            let is_same = found == expected || found.is_nan() && expected.is_nan();
            assert!(is_near || is_same, "{found}, not {expected}, for {line:?}");
        }
    }
    let one = T::of(1.0);
    assert_eq!(of(&[0.0; 3]).rms_norm(one, 0.0).to_vec()?, [T::of(0.0); 3]);
    assert!(
        of(&[big, -big])
            .rms_norm(one, 1e-5)
            .allclose(&of(&[1.0, -1.0]), 1e-6, 0.0)?
    );
    assert!(of(&[1.0, nan]).rms_norm(one, 1e-5).is_nan().all().item()?);
    assert_eq!(of(&[]).rms_norm(one, 0.0).shape()?, [0]);
    Ok(())
}
for_types!(special_values: F16 f32 f64);

fn gelu_tanh<T: Model + Floating>() -> Result<()> {
    let mut case = Case::new(13);
    let (x, array) = case.packed(&[500], |random| T::of(T::draw(random).real() * 4.0));
    let expected = array.mapv(T::real).mapv(|x| {
        let inner = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3));
        0.5 * x * (1.0 + inner.tanh())
    });
    close(
        &x.gelu_tanh(),
        &expected,
        32.0 * T::ROUNDING.min(f32::ROUNDING),
    )?;
    let ends = vector(&case.stream, &[-INFINITY, INFINITY, f64::NAN]).cast::<T>();
    let expected = ndarray::arr1(&[0.0, INFINITY, f64::NAN]).into_dyn();
    same(&(ends.gelu_tanh().cast(), expected))
}
for_types!(gelu_tanh: Bf16 f32 f64);

fn searches<T: Model>() -> Result<()> {
    let mut case = Case::new(14);
    let draw = |random: &mut Rng| T::of(random.i8(-9..40).into());
    for shape in [&[1][..], &[5, 7], &[]] {
        let (x, array) = case.strided(shape, &draw);
        let mut sorted = Vec::from_iter(array.iter().copied());
        sorted.sort_by(|a, b| a.real().total_cmp(&b.real()));
        let table = vector(&case.stream, &sorted).flip(0).copy().flip(0);
        let (values, keys) = case.strided(&[4, 6], &draw);
        let count = |passes: fn(&T, &T) -> bool| {
            keys.mapv(|key| sorted.iter().filter(|x| passes(x, &key)).count() as i64)
        };
        same(&(table.searchsorted(&values, Side::Left), count(T::lt)))?;
        same(&(table.searchsorted(&values, Side::Right), count(T::le)))?;
        sorted.dedup();
        assert_eq!(x.unique()?.trim()?.to_vec()?, sorted);
    }
    let empty = vector::<T>(&case.stream, &[]);
    assert_eq!(empty.unique()?.trim()?.shape()?, [0]);
    let one = vector(&case.stream, &[T::of(1.0)]);
    assert_eq!(empty.searchsorted(&one, Side::Right).to_vec()?, [0]);
    Ok(())
}
for_types!(searches: u8 i64 f32);

#[test]
fn nans_and_zeros_are_one_value_each() -> Result<()> {
    let x = vector(&stream(), &[f32::NAN, 0.0, 1.0, -f32::NAN, -0.0]);
    let distinct = x.unique()?.trim()?;
    assert_eq!(
        distinct.searchsorted(&x, Side::Left).to_vec()?,
        [2, 0, 1, 2, 0]
    );
    same(&(distinct, ndarray::arr1(&[0.0, 1.0, f32::NAN]).into_dyn()))
}

#[test]
fn closeness_is_numpys() -> Result<()> {
    let stream = stream();
    for (a, b, rtol, atol, expected) in [
        (1.0, 2.0, 0.5, 0.0, true),
        (2.0, 1.0, 0.5, 0.0, false),
        (2.0, 1.0, 0.5, 0.5, true),
        (INFINITY, INFINITY, 0.0, 0.0, true),
        (1.0, INFINITY, 1.0, 1.0, false),
        (-INFINITY, INFINITY, 1.0, 1.0, false),
        (f64::NAN, f64::NAN, 1.0, 1.0, false),
        (6e4, -6e4, 0.0, 1.3e5, true),
    ] {
        let [x, y] = [&[b, a][..], &[b]].map(|line| vector(&stream, line).cast::<F16>());
        assert_eq!(x.allclose(&y, rtol, atol)?, expected, "{a} and {b}");
    }
    Ok(())
}

#[test]
fn a_mistake_names_the_method_that_was_called() -> Result<()> {
    let x = Tensor::<f32>::ones(&stream(), [2, 3])?;
    blames(x.norm_over(2).eval(), "norm_over", "no axis 2");
    blames(x.logsumexp_over([1, 1]).eval(), "logsumexp_over", "twice");
    blames(x.median_over(-3).eval(), "median_over", "no axis -3");
    blames(
        x.rms_norm(x.t(), 0.0).eval(),
        "rms_norm",
        "3×2 cannot be broadcast to 2×3",
    );
    blames(x.rms_norm(1.0, -1.0).eval(), "rms_norm", "`epsilon` is -1");
    blames(x.sum().rms_norm(1.0, 0.0).eval(), "rms_norm", "no axis -1");
    blames(x.rms_norm(&x + x.t(), 0.0).eval(), "`+`", "2×3 and 3×2");
    blames(
        x.searchsorted(&x, Side::Left).eval(),
        "searchsorted",
        "must have 1 axis",
    );
    blames(
        x.allclose(&x.t(), 0.0, 0.0),
        "allclose",
        "2×3 and 3×2 cannot be broadcast",
    );
    blames(x.allclose(&x, f64::NAN, 0.0), "allclose", "at least 0");
    Ok(())
}

//! Long and badly scaled sums, against `f64`.

use cupric::Result;
use cupric::algo::{self, Sum};

use crate::cases::each_way;
use crate::support::stream;

/// The errors that the manual allows, as shares of the sum of the terms' magnitudes.
const REDUCE: f64 = 1e-7;
const SCAN: f64 = 3e-4;

#[track_caller]
fn close(tolerance: f64, found: f32, expected: f64, magnitude: f64) {
    let error = (f64::from(found) - expected).abs();
    assert!(error <= tolerance * magnitude, "{found} is not {expected}");
}

#[test]
fn sums_hold_at_every_scale_and_mean() -> Result<()> {
    each_way(|case| {
        for (scale, mean) in [(1e-36, 0.0), (1e-42, 1.0), (1.0, 1e4), (1e32, 0.5)] {
            let len = case.longest;
            let x = Vec::from_iter((0..len).map(|_| scale * (mean + case.random.f32() - 0.5)));
            let (stream, on_device) = (&case.stream, case.stream.upload(&x)?);
            let (mut sums, mut total) =
                (stream.filled(len, f32::NAN)?, stream.filled(1, f32::NAN)?);
            algo::inclusive_scan(stream, Sum, &on_device, &mut sums)?;
            algo::reduce(stream, Sum, &on_device, &mut total)?;
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for (x, found) in x.iter().zip(sums.to_vec()?) {
                (sum, magnitude) = (sum + f64::from(*x), magnitude + f64::from(x.abs()));
                close(SCAN, found, sum, magnitude);
            }
            close(REDUCE, total.to_vec()?[0], sum, magnitude);
        }
        Ok(())
    })
}

#[test]
fn a_sum_of_f32_overflows_only_if_its_result_does() -> Result<()> {
    each_way(|case| {
        let (stream, big) = (&case.stream, 2f32.powi(127));
        // A lane, a warp and several warps take these.
        for half in [2, 100, 4096, 5000] {
            let x = stream.upload(&[vec![big; half + 1], vec![-big; half]].concat())?;
            let offsets = stream.upload(&[0, 1, 2 * half + 1])?;
            let mut totals = stream.filled(4, f32::NAN)?;
            algo::reduce(stream, Sum, &x, totals.slice_mut(..1)?)?;
            algo::reduce(stream, Sum, x.slice(..half)?, totals.slice_mut(1..2)?)?;
            algo::reduce_segments(stream, Sum, &x, &offsets, totals.slice_mut(2..)?)?;
            assert_eq!(totals.to_vec()?, [big, f32::INFINITY, big, 0.0], "{half}");
        }
        Ok(())
    })
}

#[test]
fn long_sums_of_equal_terms_do_not_drift() -> Result<()> {
    let stream = &stream();
    let len = if stream.device().is_gpu() || !cfg!(debug_assertions) {
        1 << 26
    } else {
        1 << 24
    };
    for term in [0.1f32, 1.0 / 3.0] {
        let sum = |terms: usize| terms as f64 * f64::from(term);
        let (x, offsets) = (stream.filled(len, term)?, stream.upload(&[0, 5, len])?);
        let (mut sums, mut totals) = (stream.filled(len, f32::NAN)?, stream.filled(3, f32::NAN)?);
        algo::inclusive_scan(stream, Sum, &x, &mut sums)?;
        algo::reduce(stream, Sum, &x, totals.slice_mut(..1)?)?;
        algo::reduce_segments(stream, Sum, &x, &offsets, totals.slice_mut(1..)?)?;
        for (found, terms) in totals.to_vec()?.into_iter().zip([len, 5, len - 5]) {
            close(REDUCE, found, sum(terms), sum(terms));
        }
        for (index, found) in sums.to_vec()?.into_iter().enumerate().step_by(4099) {
            close(SCAN, found, sum(index + 1), sum(index + 1));
        }
    }
    Ok(())
}

//! The FFTs as methods, against the definition in `f64`.

use std::f64::consts::TAU;

use cupric::fft::CUFFT;
use cupric::{Complex32, Complex64, Graph, Result, Tensor};
use ndarray::{ArrayD, Axis};

use crate::layers::{lacks, random};
use crate::model::{Case, close};
use crate::rearranging::blames;
use crate::support::stream;

/// The unscaled transform, whose exponents have this sign.
fn dft(x: &ArrayD<Complex64>, axes: &[usize], sign: f64) -> ArrayD<Complex64> {
    axes.iter().fold(x.clone(), |x, &axis| {
        ArrayD::from_shape_fn(x.shape(), |mut index| {
            let (bin, n) = (index[axis], x.shape()[axis]);
            let term = |j| {
                index[axis] = j;
                let (sin, cos) = (sign * TAU * (j * bin % n) as f64 / n as f64).sin_cos();
                x[&index] * Complex64::new(cos, sin)
            };
            (0..n).map(term).sum()
        })
    })
}

#[track_caller]
fn agrees(found: &Tensor<Complex64>, expected: &ArrayD<Complex64>, leeway: f64) -> Result<()> {
    close(&found.real(), &expected.mapv(|z| z.re), leeway)?;
    close(&found.imag(), &expected.mapv(|z| z.im), leeway)
}

#[test]
fn transforms_along_random_axes() -> Result<()> {
    if lacks(|| CUFFT.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(41);
    // There are more plans than the cache holds.
    for rank in [1, 2, 3, 5].into_iter().cycle().take(24) {
        let shape = Vec::from_iter((0..rank).map(|_| case.random.usize(1..=20 / rank)));
        let mut axes = Vec::from_iter(0..rank);
        case.random.shuffle(&mut axes);
        axes.truncate(rank - case.random.usize(..rank.min(3)));
        let (axes, last) = (&axes[..], axes[axes.len() - 1]);
        let points = axes.iter().map(|&axis| shape[axis] as f64).product::<f64>();
        let [(x, xs), (y, ys)] = [0; 2].map(|_| random::<f64>(&mut case, &[], &shape));
        let real = xs.mapv(Complex64::from);
        let zs = &real + &ys.mapv(|y| Complex64::new(0.0, y));
        let z = Tensor::complex(&x, &y)
            .transpose(0, -1)
            .flip(0)
            .copy()
            .flip(0)
            .transpose(0, -1);

        agrees(&z.fft(axes)?, &dft(&zs, axes, -1.0), 1e-12)?;
        agrees(
            &z.cast::<Complex32>().fft(axes)?.cast(),
            &dft(&zs, axes, -1.0),
            1e-4,
        )?;
        agrees(
            &z.ifft(axes)?,
            &dft(&zs, axes, 1.0).mapv(|z| z / points),
            1e-14,
        )?;
        let whole = dft(&real, axes, -1.0);
        agrees(&x.fft(axes)?, &whole, 1e-12)?;
        let half = whole
            .slice_axis(Axis(last), (..shape[last] / 2 + 1).into())
            .to_owned();
        let spectrum = x.rfft(axes)?;
        agrees(&spectrum, &half, 1e-12)?;
        close(&spectrum.irfft(axes, shape[last])?, &xs, 1e-14)?;
        close(
            &x.cast::<f32>().rfft(axes)?.irfft(axes, shape[last])?,
            &xs,
            1e-5,
        )?;
    }
    let empty = Tensor::<f32>::zeros(&case.stream, [0, 6])?;
    assert_eq!(empty.rfft(-1)?.shape()?, [0, 4]);
    assert_eq!(empty.rfft(0)?.irfft(0, 0)?.shape()?, [0, 6]);
    Ok(())
}

#[test]
fn a_graph_outlives_the_cached_plan() -> Result<()> {
    if lacks(|| CUFFT.is_available()) {
        return Ok(());
    }
    let mut case = Case::new(42);
    let mut x = Tensor::<f64>::zeros(&case.stream, [3, 11])?;
    let (graph, y) = Graph::capture(case.stream.device(), || x.fft(-1))?;
    for len in 1..40 {
        Tensor::<f32>::ones(&case.stream, [len])?.rfft(0)?;
    }
    let (next, values) = random(&mut case, &[], &[3, 11]);
    x.assign(next)?;
    graph.replay(&case.stream)?;
    agrees(&y, &dft(&values.mapv(Complex64::from), &[1], -1.0), 1e-13)
}

#[test]
fn a_mistake_names_the_method_that_was_called() -> Result<()> {
    let x = Tensor::<f32>::ones(&stream(), [2, 3])?;
    blames(x.fft(2), "fft", "no axis 2 in 2×3");
    blames(x.ifft([1, -1]), "ifft", "named twice");
    blames(x.rfft([0; 0]), "rfft", "at least one axis");
    blames(
        x.cast::<Complex32>().irfft(1, 6),
        "irfft",
        "length 6 has 4 bins, but axis 1 of 2×3 has 3",
    );
    Ok(())
}

//! Complex tensors, against num-complex in `f64`.

use cupric::tensor::{Floating, Inexact};
use cupric::{Complex, Complex32, Complex64, Graph, Result, Tensor};

use crate::support::stream;
use crate::{for_types, kernels, vector};

trait Part: Floating<Stored = Self> {
    const ULP: f64;
    /// The square of ten to this power overflows.
    const DECADES: i32;
}

impl Part for f32 {
    const ULP: f64 = f32::EPSILON as f64;
    const DECADES: i32 = 30;
}

impl Part for f64 {
    const ULP: f64 = f64::EPSILON;
    const DECADES: i32 = 160;
}

fn random<R: Part>(
    seed: u64,
    shape: [usize; 2],
    scale: f64,
) -> Result<(Tensor<Complex<R>>, Vec<Complex64>)>
where
    Complex<R>: Inexact,
{
    let mut random = fastrand::Rng::with_seed(seed);
    let mut part = || R::from_f64((4.0 * random.f64() - 2.0) * scale);
    let data = Vec::from_iter((0..shape[0] * shape[1]).map(|_| Complex::new(part(), part())));
    Ok((
        Tensor::from_slice(&stream(), &data, shape)?,
        data.into_iter().map(wide).collect(),
    ))
}

fn wide<R: Part>(z: Complex<R>) -> Complex64 {
    Complex::new(z.re.to_f64(), z.im.to_f64())
}

/// Each element is within `8 ε` of the larger of its magnitude and `floor`.
#[track_caller]
fn close<R: Part>(
    found: &Tensor<Complex<R>>,
    expected: impl IntoIterator<Item = Complex64>,
    floor: f64,
) -> Result<()>
where
    Complex<R>: Inexact,
{
    let (found, expected) = (found.to_vec()?, Vec::from_iter(expected));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.into_iter().map(wide).zip(expected) {
        let bound = 8.0 * R::ULP * expected.norm().max(floor);
        assert!(
            (found - expected).norm() <= bound,
            "{found} is not {expected}"
        );
    }
    Ok(())
}

fn arithmetic<R: Part>() -> Result<()>
where
    Complex<R>: Inexact<Magnitude = R>,
{
    let ((a, x), (b, y)) = (random::<R>(1, [7, 31], 1.0)?, random::<R>(2, [7, 31], 1.0)?);
    let pairs = || x.iter().zip(&y);
    let i = Complex::new(R::ZERO, R::ONE);
    close(
        &(&a * &b - a.conj() + i),
        pairs().map(|(x, y)| x * y - x.conj() + Complex::I),
        4.0,
    )?;
    close(&(-&a / &b), pairs().map(|(x, y)| -x / y), 0.0)?;
    close(&a.exp(), x.iter().map(|x| x.exp()), 0.0)?;
    close(&a.ln(), x.iter().map(|x| x.ln()), 1.0)?;
    close(&a.sqrt().square(), x.iter().copied(), 0.0)?;
    close(&a.recip(), x.iter().map(|x| x.inv()), 0.0)?;
    close(
        &Tensor::complex(&a.abs(), a.angle()),
        x.iter().map(|x| Complex::new(x.norm(), x.arg())),
        0.0,
    )?;
    let is_left = a.real().less(b.imag());
    close(
        &is_left.select(&a, &b),
        pairs().map(|(x, y)| if x.re < y.im { *x } else { *y }),
        0.0,
    )?;
    close(
        &a.sum_over(1),
        x.chunks(31).map(|row| row.iter().sum()),
        31.0,
    )?;
    close(&a.mean(), [x.iter().sum::<Complex64>() / 217.0], 1.0)?;
    close(
        &a.cumsum(1).at(1, 1),
        x.chunks(31).map(|row| row[0] + row[1]),
        2.0,
    )?;
    let product = |at: usize| {
        (0..31)
            .map(|k| x[at / 7 * 31 + k] * y[at % 7 * 31 + k])
            .sum()
    };
    close(&a.matmul(&b.t())?, (0..49).map(product), 100.0)?;
    assert!(a.equal(a.conj().conj()).all().item()? && a.not_equal(a.conj()).all().item()?);

    for scale in [10f64.powi(R::DECADES), 10f64.powi(-R::DECADES)] {
        let ((a, x), (b, y)) = (
            random::<R>(3, [1, 50], scale)?,
            random::<R>(4, [1, 50], scale)?,
        );
        close(
            &(&a / &b),
            x.iter()
                .zip(&y)
                .map(|(x, y)| x.unscale(scale) / y.unscale(scale)),
            0.0,
        )?;
        close(
            &a.sqrt(),
            x.iter()
                .map(|x| x.unscale(scale).sqrt().scale(scale.sqrt())),
            0.0,
        )?;
    }
    Ok(())
}
for_types!(arithmetic: f32 f64);

#[test]
fn the_edges_of_functions_are_those_of_c() -> Result<()> {
    let (z, inf) = (Complex32::new, f32::INFINITY);
    let roots = vector(
        &stream(),
        &[z(-4.0, 0.0), z(-4.0, -0.0), z(0.0, 0.0), z(0.0, 2.0)],
    )
    .sqrt();
    assert_eq!(
        roots.to_vec()?,
        [z(0.0, 2.0), z(0.0, -2.0), z(0.0, 0.0), z(1.0, 1.0)]
    );
    let x = vector(&stream(), &[z(inf, 0.0), z(-inf, 0.0)]);
    assert_eq!(x.exp().to_vec()?, [z(inf, 0.0), z(0.0, 0.0)]);
    assert_eq!((2.0 * &x).to_vec()?, [z(inf, 0.0), z(-inf, 0.0)]);
    assert_eq!(
        (vector(&stream(), &[z(1.0, -1.0)]) / z(0.0, 0.0)).item()?,
        z(inf, -inf)
    );
    Ok(())
}

#[test]
fn complex_elements_are_moved_and_written_whole() -> Result<()> {
    let (stream, z) = (stream(), Complex64::new);
    let mut x = vector(&stream, &[z(1.0, 2.0), z(3.0, 4.0), z(5.0, 6.0)]);
    let (before, real) = (x.clone(), x.real());
    x *= Complex64::I;
    x.at_mut(0, 0).assign(z(7.0, 0.0))?;
    assert_eq!(x.to_vec()?, [z(7.0, 0.0), z(-4.0, 3.0), z(-6.0, 5.0)]);
    assert_eq!(real.to_vec()?, [1.0, 3.0, 5.0]);
    assert_eq!(
        (Complex64::ONE - &x / z(2.0, 0.0)).at(0, 1).item()?,
        z(3.0, -1.5)
    );
    let indices = vector(&stream, &[2, 2, 0]);
    x.scatter_add(0, &indices, &before)?;
    assert_eq!(x.to_vec()?, [z(12.0, 6.0), z(-4.0, 3.0), z(-2.0, 11.0)]);
    let joined = Tensor::stack(&[before.take(0, &indices), -before.step(0, -1)], 1);
    assert_eq!(joined.at(0, 1).to_vec()?, [z(5.0, 6.0), z(-3.0, -4.0)]);
    assert_eq!(
        joined
            .t()
            .flatten()
            .cast::<Complex32>()
            .cast::<i32>()
            .to_vec()?,
        [5, 5, 1, -5, -3, -1]
    );
    assert_eq!(
        format!("{:.1}", before.slice(0, ..2).conj()),
        "[1.0-2.0i, 3.0-4.0i]"
    );

    let (graph, squares) = Graph::capture(stream.device(), || Ok(x.square()))?;
    x.assign(z(0.0, 3.0))?;
    graph.replay(&stream)?;
    assert_eq!(squares.to_vec()?, [z(-9.0, 0.0); 3]);
    Ok(())
}

#[test]
fn a_complex_filter_is_one_kernel() -> Result<()> {
    let ((a, _), (b, _)) = (
        random::<f32>(1, [3, 5], 1.0)?,
        random::<f32>(2, [1, 5], 1.0)?,
    );
    let filtered = &a * b.conj() / (b.abs().square() + 0.1).cast();
    assert_eq!(kernels(|| filtered.eval().map(drop))?, 1);
    Ok(())
}

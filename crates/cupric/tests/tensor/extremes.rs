//! Large means, constant rows, and the ends of each type's range, against exact references.

use std::fmt::Display;

use cupric::blas::CUBLAS;
use cupric::kernel::{Bf16, F16};
use cupric::rand::Generator;
use cupric::tensor::Floating;
use cupric::{ErrorKind, Result, Tensor};
use fastrand::Rng;

use crate::model::Model;
use crate::support::{fails, lacks, refused, stream};
use crate::{for_types, vector};

trait Real: Model + Floating {
    /// The least positive number.
    fn least() -> f64 {
        let halves = std::iter::successors(Some(1.0), |x| Some(x / 2.0));
        halves
            .take_while(|&x| Self::of(x).real() > 0.0)
            .last()
            .unwrap()
    }

    /// The relative error of the arithmetic, which is that of `f32` for 16-bit floats.
    fn error() -> f64 {
        Self::ROUNDING.min(f32::ROUNDING)
    }
}

impl<T: Model + Floating> Real for T {}

/// Gathers wrong results, so that one run shows them all.
#[derive(Default)]
struct Wrong(Vec<String>);

impl Wrong {
    /// Each expected number comes with an absolute error, besides which the result is rounded once.
    fn check<T: Real>(
        &mut self,
        what: impl Display,
        tensor: &Tensor<T>,
        expected: impl IntoIterator<Item = (f64, f64)>,
    ) -> Result<()> {
        let (found, expected, least) = (tensor.to_vec()?, Vec::from_iter(expected), T::least());
        assert_eq!(found.len(), expected.len(), "{what}");
        let is_wrong = |&at: &usize| {
            let (found, (exact, error)) = (found[at].real(), expected[at]);
            let bound = error + 2.0 * T::ROUNDING * exact.abs() + least;
            let is_close = exact.is_finite() && exact != 0.0 && (found - exact).abs() <= bound
                || (found - exact).abs() <= error && error.is_finite();
            !(is_close || found == T::of(exact).real() || found.is_nan() && exact.is_nan())
        };
        for at in (0..found.len()).filter(is_wrong).take(2) {
            let (found, expected) = (found[at].real(), expected[at].0);
            (self.0).push(format!(
                "{what}: element {at} is {found:e}, not {expected:e}"
            ));
        }
        Ok(())
    }

    /// Right but for one rounding.
    fn exact<T: Real>(
        &mut self,
        what: impl Display,
        tensor: &Tensor<T>,
        expected: &[f64],
    ) -> Result<()> {
        self.check(what, tensor, expected.iter().map(|&exact| (exact, 0.0)))
    }

    #[track_caller]
    fn none(self) -> Result<()> {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
        Ok(())
    }
}

fn floats<T: Real>(values: &[f64]) -> Tensor<T> {
    vector(&stream(), &Vec::from_iter(values.iter().map(|&x| T::of(x))))
}

/// Neumaier's compensated sums of the first one, two and more terms.
fn running_sums(terms: impl IntoIterator<Item = f64>) -> impl Iterator<Item = f64> {
    terms.into_iter().scan((0.0f64, 0.0), |(sum, lost), term| {
        let next = *sum + term;
        *lost += if sum.abs() >= term.abs() {
            *sum - next + term
        } else {
            term - next + *sum
        };
        *sum = next;
        Some(*sum + *lost)
    })
}

fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    running_sums(terms).last().unwrap()
}

/// Numbers of magnitude below 4, which a tensor holds times a power of two.
struct Row {
    numbers: Vec<f64>,
    scale: f64,
}

impl Row {
    /// For each scale: a random row, a constant one, one with a large mean, and one with an outlier.
    fn all<T: Real>(len: usize, scales: &[f64]) -> Vec<Self> {
        let (mut random, mut rows) = (Rng::with_seed(len as u64), Vec::new());
        for (&scale, kind) in scales
            .iter()
            .flat_map(|scale| [0, 1, 2, 3].map(|kind| (scale, kind)))
        {
            let base = 2.0 + 1.9 * random.f64();
            let number = |at| match kind {
                0 => 7.8 * random.f64() - 3.9,
                1 => -base,
                2 => base + 4.0 * T::ROUNDING * f64::from(random.u8(..3)),
                _ if at == 0 => base,
                _ => random.f64() / 1024.0,
            };
            let numbers = (0..len)
                .map(number)
                .map(|x| T::of(x * scale).real() / scale)
                .collect();
            rows.push(Self { numbers, scale });
        }
        rows
    }

    fn magnitude(&self) -> f64 {
        sum(self.numbers.iter().map(|x| x.abs()))
    }

    /// The distances from the mean, and the variance.
    fn moments(&self) -> (Vec<f64>, f64) {
        let len = self.numbers.len() as f64;
        let centred = |numbers: &[f64]| {
            let mean = sum(numbers.iter().copied()) / len;
            Vec::from_iter(numbers.iter().map(|x| x - mean))
        };
        let distances = centred(&centred(&self.numbers));
        let variance = sum(distances.iter().map(|x| x * x)) / len;
        (distances, variance)
    }
}

/// Checks tensors of rows at every scale: short, long, and too long for a GPU to hold. Some lie transposed.
fn each_tensor<T: Real>(
    check: impl Fn(&mut Wrong, &str, &Tensor<T>, &[Row]) -> Result<()>,
) -> Result<()> {
    let (stream, mut wrong) = (stream(), Wrong::default());
    let (least, most) = (T::least(), (T::MAX.real() / 3.0).log2().floor().exp2());
    let inner = [
        least.sqrt(),
        least.sqrt() / T::ROUNDING,
        1.0,
        4.0 * most.sqrt(),
    ];
    let mut scales = vec![16.0 * least, most, 8.0 * least / T::ROUNDING];
    scales.extend(inner.map(|scale| scale.log2().round().exp2()));
    for (len, scales, is_transposed) in [
        (2, &scales[..], false),
        (7, &scales, true),
        (768, &scales, false),
        (301, &scales, true),
        (4099, &scales[..2], false),
        (33_001, &scales[1..2], false),
    ] {
        let rows = Row::all::<T>(len, scales);
        let elements = rows
            .iter()
            .flat_map(|row| row.numbers.iter().map(|x| T::of(x * row.scale)));
        let mut x = Tensor::from_slice(&stream, &Vec::from_iter(elements), [rows.len(), len])?;
        if is_transposed {
            x = x.t().copy().t();
        }
        check(&mut wrong, &format!("rows of {len}"), &x, &rows)?;
    }
    wrong.none()
}

fn sums_at_every_scale<T: Real>() -> Result<()> {
    each_tensor::<T>(|wrong, name, x, rows| {
        let error = |row: &Row| 32.0 * T::error() * row.magnitude();
        let len = rows[0].numbers.len() as f64;
        for (what, found, divisor) in [("sum", x.sum_over(1), 1.0), ("mean", x.mean_over(1), len)] {
            let total = |row: &Row| {
                [sum(row.numbers.clone()), error(row)]
                    .map(|x| x / divisor * row.scale)
                    .into()
            };
            wrong.check(format!("{what} of {name}"), &found, rows.iter().map(total))?;
        }
        let sums = || {
            rows.iter().flat_map(|row| {
                let error = error(row) * row.scale;
                running_sums(row.numbers.clone()).map(move |sum| (sum * row.scale, error))
            })
        };
        wrong.check(format!("cumsum of {name}"), &x.cumsum(1), sums())?;
        wrong.check(format!("cumsum down {name}"), &x.t().cumsum(0).t(), sums())
    })
}
for_types!(sums_at_every_scale: F16 Bf16 f32 f64);

fn moments_at_every_scale<T: Real>() -> Result<()> {
    each_tensor::<T>(|wrong, name, x, rows| {
        let variances = rows.iter().map(|row| {
            let variance = row.moments().1 * row.scale * row.scale;
            (variance, 32.0 * T::error() * variance)
        });
        wrong.check(
            format!("variance of {name}"),
            &x.variance_over(1, 0),
            variances,
        )?;
        for epsilon in [0.0, 1e-12, 1e-5f64] {
            let normal = rows.iter().flat_map(|row| {
                let (distances, variance) = row.moments();
                // `epsilon` over the square of a tiny scale would overflow.
                let (spread, unit) = (variance.sqrt(), row.scale.min(1.0));
                let (unit, root) = if epsilon > 0.0 {
                    (unit, epsilon.sqrt() / row.scale.max(1.0))
                } else {
                    (1.0, 0.0)
                };
                let deviation = (spread * unit).hypot(root).max(f64::MIN_POSITIVE);
                distances.into_iter().map(move |x| {
                    let error = 48.0 * T::error() * (spread + x.abs());
                    (x / deviation * unit, error / deviation * unit)
                })
            });
            let found = x.layer_norm(T::ONE, T::ZERO, epsilon);
            wrong.check(
                format!("layer_norm with {epsilon:e} of {name}"),
                &found,
                normal,
            )?;
        }
        Ok(())
    })
}
for_types!(moments_at_every_scale: F16 Bf16 f32 f64);

fn softmax_at_every_scale<T: Real>() -> Result<()> {
    each_tensor::<T>(|wrong, name, x, rows| {
        let logarithms = Vec::from_iter(rows.iter().flat_map(|row| {
            let greatest = row.numbers.iter().copied().fold(f64::MIN, f64::max);
            let shifted = row.numbers.iter().map(move |x| (x - greatest) * row.scale);
            let logarithm = sum(shifted.clone().map(f64::exp)).ln();
            shifted.map(move |x| x - logarithm)
        }));
        let error = |x: f64| 16.0 * T::error() * (2.0 + x.abs().min(1e300));
        let chances = logarithms.iter().map(|&x| (x.exp(), x.exp() * error(x)));
        wrong.check(format!("softmax of {name}"), &x.softmax(1), chances)?;
        let logarithms = logarithms
            .iter()
            .map(|&x| (x, error(x).max(16.0 * T::error() * x.abs())));
        wrong.check(
            format!("log_softmax of {name}"),
            &x.log_softmax(1),
            logarithms,
        )
    })
}
for_types!(softmax_at_every_scale: F16 Bf16 f32 f64);

#[test]
fn a_subnormal_chance_is_kept() -> Result<()> {
    let chances = floats::<f32>(&[0.0, -95.0]).softmax(0).to_vec()?;
    assert!(
        (f64::from(chances[1]) / (-95f64).exp() - 1.0).abs() < 1e-3,
        "{chances:?}"
    );
    Ok(())
}

#[test]
fn a_row_is_normalised_alike_whatever_its_neighbours() -> Result<()> {
    let usual = Vec::from_iter((0..24).map(|at| f64::from(at).sin() + 0.3));
    let [alone, among] = [&usual[..], &[1e30; 24]].map(|other| {
        let x = floats::<f32>(&[other, &usual, other].concat()).reshape([3, 24]);
        x.layer_norm(1.0, 0.0, 1e-5).at(0, 1).to_vec()
    });
    assert_eq!(alone?, among?);
    Ok(())
}

#[test]
fn layer_norm_of_constant_and_huge_rows() -> Result<()> {
    let mut wrong = Wrong::default();
    for (value, epsilon) in [(13054.619, 1e-5), (1000.1, 1e-12), (3e38, 1e-5), (0.0, 0.0)] {
        let found = floats::<f32>(&[value; 768]).layer_norm(2.0, 0.0, epsilon);
        wrong.exact(value, &found, &[0.0; 768])?;
    }
    let found = floats::<f32>(&[1e20, -1e20, 2e20, -2e20]).layer_norm(1.0, 0.0, 1e-5);
    wrong.check(
        "1e20",
        &found,
        [1.0, -1.0, 2.0, -2.0].map(|x| (x / 2.5f64.sqrt(), 3e-7)),
    )?;
    for value in [f64::INFINITY, f64::NAN] {
        let found = floats::<f32>(&[1.0, value]).layer_norm(1.0, 0.0, 1e-5);
        wrong.exact(value, &found, &[f64::NAN; 2])?;
    }
    wrong.none()
}

fn variances<T: Real>() -> Result<()> {
    let (mut wrong, large, max) = (Wrong::default(), 1.0 / T::ROUNDING, T::MAX.real());
    wrong.exact(
        "neighbours",
        &floats::<T>(&[large, large + 2.0]).variance(0),
        &[1.0],
    )?;
    // Its square overflows, but the variance does not. For `f32` it is 2e19.
    let (outlier, mut values) = (T::of(1.0842 * max.sqrt()).real(), [0.0; 1000]);
    values[0] = outlier;
    let expected = outlier / 1000.0 * outlier;
    wrong.check(
        "an outlier",
        &floats::<T>(&values).variance(1),
        [(expected, 32.0 * T::error() * expected)],
    )?;
    for (values, expected) in [
        ([max, -max, max], f64::INFINITY),
        ([max; 3], 0.0),
        ([1.0, f64::INFINITY, 1.0], f64::NAN),
        ([1.0, f64::NAN, 1.0], f64::NAN),
    ] {
        wrong.exact(
            format!("{values:?}"),
            &floats::<T>(&values).variance(0),
            &[expected],
        )?;
    }
    wrong.none()
}
for_types!(variances: F16 Bf16 f32 f64);

fn huge_terms_cancel<T: Real>() -> Result<()> {
    let (mut wrong, mut random) = (Wrong::default(), Rng::with_seed(1));
    let (max, infinity) = (T::MAX.real(), f64::INFINITY);
    for (share, half) in [
        (0.2939, 8),
        (0.8816, 8),
        (0.8816, 7),
        (1.0, 1001),
        (0.6, 20_001),
    ] {
        let huge = T::of(share * max).real();
        let mut values = [vec![huge; half], vec![-huge; half]].concat();
        let name = format!("{half} times {huge:e}");
        wrong.exact(
            format!("mean of {name}"),
            &floats::<T>(&vec![huge; 2 * half]).mean(),
            &[huge],
        )?;
        for _ in 0..2 {
            let x = floats::<T>(&values);
            wrong.exact(format!("sum of ±{name}"), &x.sum(), &[0.0])?;
            let counts = running_sums(values.iter().map(|x| x.signum()));
            wrong.check(
                format!("cumsum of ±{name}"),
                &x.cumsum(0),
                counts.map(|count| (count * huge, 0.0)),
            )?;
            if half < 2000 {
                let columns = x.unsqueeze(1).broadcast([2 * half, 37]).copy();
                wrong.exact(
                    format!("columns of ±{name}"),
                    &columns.sum_over(0),
                    &[0.0; 37],
                )?;
            }
            random.shuffle(&mut values);
        }
    }
    for (values, expected) in [
        ([max, max, 1.0], infinity),
        ([max, max, -infinity], -infinity),
        ([infinity, 1.0, -infinity], f64::NAN),
        ([T::least(); 3], 3.0 * T::least()),
    ] {
        let x = floats::<T>(&values);
        wrong.exact(format!("sum of {values:?}"), &x.sum(), &[expected])?;
        wrong.exact(
            format!("cumsum of {values:?}"),
            &x.cumsum(0).at(0, -1),
            &[expected],
        )?;
    }
    wrong.none()
}
for_types!(huge_terms_cancel: F16 Bf16 f32 f64);

/// A row that alternates between two neighbouring numbers.
fn long_row<T: Real>(len: usize) -> Result<()> {
    let (stream, mut wrong, low) = (stream(), Wrong::default(), 1.0 / T::ROUNDING);
    let pairs = vector(&stream, &[T::of(low), T::of(low + 2.0)]).broadcast([len / 2, 2]);
    let (x, total) = (pairs.flatten(), (low + 1.0) * len as f64);
    let error = 32.0 * T::error();
    wrong.check("sum", &x.sum(), [(total, error * total)])?;
    wrong.check("mean", &x.mean(), [(low + 1.0, error * low)])?;
    wrong.check("cumsum", &x.cumsum(0).at(0, -1), [(total, error * total)])?;
    wrong.check("variance", &x.variance(0), [(1.0, error)])?;
    let normal = x.layer_norm(T::ONE, T::ZERO, 0.0).slice(0, -2..);
    wrong.check("layer_norm", &normal, [(-1.0, error), (1.0, error)])?;
    let chance = 2.0 / len as f64 / (1.0 + (-2f64).exp());
    wrong.check(
        "softmax",
        &x.softmax(0).at(0, -1),
        [(chance, 4.0 * error * chance)],
    )?;
    wrong.none()
}

#[test]
fn long_rows() -> Result<()> {
    long_row::<f32>(1 << 17).and(long_row::<f64>(1 << 17))
}

#[test]
#[ignore = "needs a GPU"]
fn the_longest_rows() -> Result<()> {
    long_row::<Bf16>(1 << 26)
        .and(long_row::<f32>(1 << 26))
        .and(long_row::<f64>(1 << 26))
}

#[test]
fn a_long_dot_product_keeps_growing() -> Result<()> {
    if lacks(CUBLAS.find()) {
        return Ok(());
    }
    let stream = stream();
    let ones = Tensor::from_buffer(&stream, stream.filled(1 << 26, 1.0f32)?, [1 << 26])?;
    assert_eq!(ones.matmul(&ones)?.item()?, 2f32.powi(26));
    Ok(())
}

fn products_at_every_scale<T: Real>() -> Result<()> {
    let (mut wrong, most) = (
        Wrong::default(),
        (T::MAX.real() / 512.0).log2().floor().exp2(),
    );
    for [left, right] in [[most, 1.0 / most], [1.0 / most, 1.0], [1.0, most / 16.0]] {
        let [a, b] = [left, right].map(|scale| Row::all::<T>(300, &[scale]));
        let [x, y] = [&a, &b].map(|rows| {
            let elements = rows
                .iter()
                .flat_map(|row| row.numbers.iter().map(|x| x * row.scale));
            floats::<T>(&Vec::from_iter(elements)).reshape([4, 300])
        });
        let product = |at: usize| {
            let terms = a[at / 4]
                .numbers
                .iter()
                .zip(&b[at % 4].numbers)
                .map(|(x, y)| x * y);
            let error = 128.0 * T::error() * sum(terms.clone().map(f64::abs));
            [sum(terms), error].map(|x| x * (left * right)).into()
        };
        wrong.check(
            format!("{left:e} by {right:e}"),
            &x.matmul(&y.t())?,
            (0..16).map(product),
        )?;
    }
    wrong.none()
}
for_types!(products_at_every_scale: F16 Bf16 f32 f64);

/// Adds terms to the first places of some tensor.
fn scattered<T: Real>(
    start: &[f64],
    places: usize,
    indices: &[i32],
    terms: &[f64],
) -> Result<Tensor<T>> {
    let mut x = floats::<T>(&[start, &vec![0.0; places - start.len()]].concat());
    x.scatter_add(0, &vector(&stream(), indices), floats::<T>(terms))?;
    Ok(x.slice(0, ..start.len()))
}

fn scatter_add_keeps_subnormals<T: Real>() -> Result<()> {
    let (mut wrong, least) = (Wrong::default(), T::least());
    let normal = least / T::ROUNDING;
    let start = [
        0.0,
        least,
        least,
        normal + 2.0 * least,
        -0.0,
        -0.0,
        least,
        1.0,
    ];
    let terms = [
        least,
        0.0,
        normal - 2.0 * least,
        -normal,
        0.0,
        -0.0,
        1.0,
        least,
    ];
    let found = scattered::<T>(&start, 8, &[0, 1, 2, 3, 4, 5, 6, 7], &terms)?.to_vec()?;
    let expected = (0..8).map(|at| T::of(start[at] + terms[at]).real().to_bits());
    assert_eq!(
        Vec::from_iter(found.iter().map(|x| x.real().to_bits())),
        Vec::from_iter(expected)
    );
    // Many threads meet at each place, with and without the tensor being widened.
    let indices = Vec::from_iter((0..6144).map(|at| at % 3));
    let terms = Vec::from_iter((0..6144).map(|at| [least, 0.0, 2.0 * least, least][at % 4]));
    for places in [3, 4096] {
        wrong.exact(
            places,
            &scattered::<T>(&[0.0; 3], places, &indices, &terms)?,
            &[2048.0 * least; 3],
        )?;
    }
    wrong.none()
}
for_types!(scatter_add_keeps_subnormals: F16 Bf16 f32 f64);

#[test]
fn a_scatter_add_overflows_only_if_its_result_does() -> Result<()> {
    let big = 2f64.powi(127);
    for (half, places) in [(2, 1), (2, 5000), (500, 1)] {
        let (indices, terms) = (
            vec![0; 2 * half],
            [vec![big; half], vec![-big; half]].concat(),
        );
        let sum = scattered::<f32>(&[big], places, &indices, &terms)?;
        assert_eq!(sum.cast::<f64>().item()?, big);
        let sum = scattered::<Bf16>(&[big], places, &indices, &terms)?;
        assert_eq!(sum.cast::<f64>().item()?, big);
    }
    Ok(())
}

#[test]
fn a_widened_scatter_add_skips_only_its_bad_index() -> Result<()> {
    let stream = stream();
    let mut x = vector(&stream, &[1.0f32, 2.0]);
    x.scatter_add(0, &vector(&stream, &[1, 7, 1]), 0.5)?;
    assert!(x.to_vec().is_err());
    _ = stream.synchronize();
    x.forget_failure()?;
    assert_eq!(x.to_vec()?, [1.0, 3.0]);
    Ok(())
}

#[test]
fn a_long_scatter_add_keeps_growing() -> Result<()> {
    let sum = scattered::<f32>(&[2f64.powi(24)], 2, &[0; 4096], &[1.0; 4096])?;
    assert_eq!(sum.item()?, 2f32.powi(24) + 4096.0);
    // Many terms go to one place of a long axis.
    let (stream, terms) = (stream(), 1 << 17);
    let mut x = Tensor::<f32>::zeros(&stream, [terms])?;
    x.scatter_add(0, &Tensor::<i32>::zeros(&stream, [terms])?, 0.1)?;
    assert_eq!(x.at(0, 0).item()?, 0.1 * terms as f32);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_longest_scatter_add_keeps_growing() -> Result<()> {
    let stream = stream();
    let first = Tensor::<i32>::zeros(&stream, [1 << 25])?;
    for places in [1, 1 << 26] {
        let mut x = Tensor::<f32>::zeros(&stream, [places])?;
        x.scatter_add(0, &first, 1.0)?;
        assert_eq!(x.at(0, 0).item()?, 2f32.powi(25));
    }
    let mut x = Tensor::<f32>::zeros(&stream, [1 << 18])?;
    x.scatter_add(0, &first.slice(0, ..1 << 18), f32::from_bits(1))?;
    assert_eq!(x.at(0, 0).item()?.to_bits(), 1 << 18);
    Ok(())
}

fn activations<T: Real>() -> Result<()> {
    let (mut wrong, max, infinity) = (Wrong::default(), T::MAX.real(), f64::INFINITY);
    let ends = floats::<T>(&[-infinity, -max, max, infinity, f64::NAN]);
    for (name, found, expected) in [
        ("silu", ends.silu(), [0.0, 0.0, max, infinity]),
        ("gelu", ends.gelu(), [0.0, 0.0, max, infinity]),
        ("relu", ends.relu(), [0.0, 0.0, max, infinity]),
        ("sigmoid", ends.sigmoid(), [0.0, 0.0, 1.0, 1.0]),
        ("tanh", ends.tanh(), [-1.0, -1.0, 1.0, 1.0]),
        ("erfc", ends.erfc(), [2.0, 2.0, 0.0, 0.0]),
        (
            "rsqrt",
            ends.abs().rsqrt(),
            [
                0.0,
                1.0 / T::of(max.sqrt()).real(),
                1.0 / T::of(max.sqrt()).real(),
                0.0,
            ],
        ),
    ] {
        wrong.exact(name, &found, &[&expected[..], &[f64::NAN]].concat())?;
    }
    // Here the sigmoid is subnormal or 0, but its product is not.
    let tail = [-8.0, -4.0, 0.0, 2.0].map(|more| T::of(T::least().ln() - more).real());
    let silu = tail.map(|x| x * (x / 2.0).exp() * (x / 2.0).exp() / (1.0 + x.exp()));
    wrong.check(
        "silu's tail",
        &floats::<T>(&tail).silu(),
        silu.map(|x| (x, 8.0 * T::error() * -x)),
    )?;
    wrong.none()
}
for_types!(activations: F16 Bf16 f32 f64);

fn ranges<T: Real>() -> Result<()> {
    let (stream, mut wrong, max, least) = (stream(), Wrong::default(), T::MAX.real(), T::least());
    let half = (max / 1.5).log2().floor().exp2();
    for (first, last, expected) in [
        (-max, max, vec![-max, 0.0, max]),
        (max, -max, vec![max, max / 2.0, 0.0, -max / 2.0, -max]),
        (max, max, vec![max; 3]),
        (-max, max, vec![-max]),
        (
            0.0,
            14.0 * least,
            Vec::from_iter((0..=100).map(|at| 0.14 * f64::from(at) * least)),
        ),
    ] {
        let found = Tensor::linspace(&stream, T::of(first), T::of(last), expected.len())?;
        let error = 2.0 * f64::ROUNDING * max * f64::from(expected.len() == 5) + least;
        wrong.check(
            format!("linspace to {last:e}"),
            &found,
            expected.iter().map(|&x| (x, error)),
        )?;
    }
    for ([start, end, step], expected) in [
        ([0.0, least, max], vec![0.0]),
        ([0.0, -least, -max], vec![0.0]),
        ([0.0, -least, max], vec![]),
        ([1.0, 1.0, max], vec![]),
        ([-max, max, max], vec![-max, 0.0]),
        ([-half, max, half], vec![-half, 0.0, half]),
        ([0.0, 3.0 * least, least], vec![0.0, least, 2.0 * least]),
    ] {
        let found = Tensor::arange(&stream, T::of(start), T::of(end), T::of(step))?;
        wrong.exact(format!("arange to {end:e} by {step:e}"), &found, &expected)?;
    }
    refused(
        Tensor::linspace(&stream, T::ZERO, T::of(f64::INFINITY), 3),
        &["linspace at", "finite"],
    );
    wrong.none()
}
for_types!(ranges: F16 Bf16 f32 f64);

#[test]
fn ranges_reach_the_ends_of_their_types() -> Result<()> {
    let stream = stream();
    assert_eq!(
        Tensor::linspace(&stream, -1e308, 1e308, 3)?.to_vec()?,
        [-1e308, 0.0, 1e308]
    );
    assert_eq!(
        Tensor::arange(&stream, 0.0, 1e-200, 1e200)?.to_vec()?,
        [0.0]
    );
    fails(
        Tensor::arange(&stream, 0.0, 1.0, 5e-324),
        ErrorKind::Overflow,
        &["arange at"],
    );
    let [start, end, step] = [1e-10, 258.0, 1.0].map(Bf16::of);
    assert_eq!(Tensor::arange(&stream, start, end, step)?.len()?, 257);
    assert_eq!(
        Tensor::arange(&stream, F16::of(0.0), F16::of(2049.0), F16::of(1.0))?.len()?,
        2048
    );
    macro_rules! check {
        ($($ty:ident)+) => {$(
            for step in [$ty::MAX, $ty::MAX / 3, $ty::MAX / 100] {
                let steps = |start: $ty, step: $ty| std::iter::successors(Some(start), move |x| x.checked_add(step));
                let up = Vec::from_iter(steps($ty::MIN, step).filter(|&x| x != $ty::MAX));
                assert_eq!(Tensor::arange(&stream, $ty::MIN, $ty::MAX, step)?.to_vec()?, up);
                assert!(Tensor::arange(&stream, $ty::MAX, $ty::MIN, step)?.is_empty()?);
                if let Some(step) = step.checked_neg().map(|step| step - 1) {
                    let down = Vec::from_iter(steps($ty::MAX, step).filter(|&x| x != $ty::MIN));
                    assert_eq!(Tensor::arange(&stream, $ty::MAX, $ty::MIN, step)?.to_vec()?, down);
                }
            }
        )+};
    }
    check!(u8 i8 i32 u32 i64);
    fails(
        Tensor::arange(&stream, i64::MIN, i64::MAX, 1),
        ErrorKind::Overflow,
        &["arange at"],
    );
    Ok(())
}

/// Draws from a row with a weight of 1, and many that together weigh `rest`.
fn share_of_the_rest(choices: usize, rest: f32, draws: usize) -> Result<f64> {
    let stream = stream();
    let mut weights = Tensor::filled(&stream, [choices], rest / choices as f32)?;
    weights.at_mut(0, 0).assign(1.0)?;
    let drawn = weights.categorical(&mut Generator::new(&stream, 1)?, draws);
    Ok(drawn.greater(0).sum().item()? as f64 / draws as f64)
}

#[test]
fn a_long_row_of_weights_keeps_its_shares() -> Result<()> {
    let share = share_of_the_rest((1 << 18) + 1, 1.0, 10_000)?;
    assert!((0.48..0.52).contains(&share), "{share}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn many_tiny_weights_add_up() -> Result<()> {
    let share = share_of_the_rest(1 << 26, 5e-4, 1 << 22)?;
    assert!((4.5e-4..5.5e-4).contains(&share), "{share}");
    Ok(())
}

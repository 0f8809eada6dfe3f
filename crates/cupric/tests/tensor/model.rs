//! Tensors beside the arrays that they must equal, and random views of both.

use cupric::kernel::{Bf16, F16, Float};
use cupric::tensor::{Element, Number};
use cupric::{Result, Stream, Tensor};
use fastrand::Rng;
use ndarray::{ArrayD, Axis, Slice};

use crate::support::stream;

/// A number with Rust's own arithmetic, which wraps.
pub(crate) trait Model: Number {
    /// The relative error of one rounding, or 0 for an integer.
    const ROUNDING: f64;

    fn draw(random: &mut Rng) -> Self;
    fn of(value: f64) -> Self;
    fn real(self) -> f64;
    fn arithmetic(self, sign: char, other: Self) -> Self;
}

macro_rules! integers {
    ($($ty:ident)+) => {$(
        impl Model for $ty {
            const ROUNDING: f64 = 0.0;

            fn draw(random: &mut Rng) -> Self {
                random.$ty(..) >> random.u32(..Self::BITS)
            }

            fn of(value: f64) -> Self {
                value as Self
            }

            fn real(self) -> f64 {
                self as f64
            }

            fn arithmetic(self, sign: char, other: Self) -> Self {
                match sign {
                    '+' => self.wrapping_add(other),
                    '-' => self.wrapping_sub(other),
                    '*' => self.wrapping_mul(other),
                    '/' => self.wrapping_div(other),
                    _ => self.wrapping_rem(other),
                }
            }
        }
    )+};
}

macro_rules! floats {
    ($($ty:ident $bits:literal)+) => {$(
        impl Model for $ty {
            const ROUNDING: f64 = 1.0 / (1u64 << $bits) as f64;

            fn draw(random: &mut Rng) -> Self {
                Self::of(4.0 * random.f64() - 2.0)
            }

            fn of(value: f64) -> Self {
                Float::from_f64(value)
            }

            fn real(self) -> f64 {
                Float::to_f64(self)
            }

            // `f64` has over twice the bits of each narrower type, so rounding twice changes nothing.
            fn arithmetic(self, sign: char, other: Self) -> Self {
                let (a, b) = (self.real(), other.real());
                Self::of(match sign {
                    '+' => a + b,
                    '-' => a - b,
                    '*' => a * b,
                    '/' => a / b,
                    _ => a % b,
                })
            }
        }
    )+};
}

integers!(u8 i8 u16 i16 i32 u32 i64 u64);
floats!(F16 11 Bf16 8 f32 24 f64 53);

pub(crate) type Pair<T> = (Tensor<T>, ArrayD<T>);

pub(crate) struct Case {
    pub(crate) stream: Stream,
    pub(crate) random: Rng,
}

impl Case {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            stream: stream(),
            random: Rng::with_seed(seed),
        }
    }

    /// Of up to about 3000 elements.
    pub(crate) fn shape(&mut self, least_rank: usize) -> Vec<usize> {
        let rank = if self.random.u8(..12) == 0 {
            7
        } else {
            self.random.usize(least_rank..=4)
        };
        let most = [1, 3000, 75, 20, 9, 0, 0, 3][rank];
        (0..rank).map(|_| self.random.usize(1..=most)).collect()
    }

    pub(crate) fn packed<T: Element>(
        &mut self,
        shape: &[usize],
        mut draw: impl FnMut(&mut Rng) -> T,
    ) -> Pair<T> {
        let array = ArrayD::from_shape_simple_fn(shape, || draw(&mut self.random));
        (Tensor::from_ndarray(&self.stream, &array).unwrap(), array)
    }

    /// Random elements under up to three random views.
    pub(crate) fn strided<T: Element>(
        &mut self,
        shape: &[usize],
        draw: &dyn Fn(&mut Rng) -> T,
    ) -> Pair<T> {
        let views = self.random.u8(..4);
        self.under_views(views, shape, draw)
    }

    fn under_views<T: Element>(
        &mut self,
        views: u8,
        shape: &[usize],
        draw: &dyn Fn(&mut Rng) -> T,
    ) -> Pair<T> {
        match views {
            0 => self.packed(shape, draw),
            _ => self.view(shape, &mut |case, shape| {
                case.under_views(views - 1, shape, draw)
            }),
        }
    }

    /// A random view, in this shape, of what `source` makes.
    pub(crate) fn view<T: Element>(
        &mut self,
        shape: &[usize],
        source: &mut dyn FnMut(&mut Self, &[usize]) -> Pair<T>,
    ) -> Pair<T> {
        let (rank, len, mut from) = (shape.len(), shape.iter().product::<usize>(), shape.to_vec());
        let axis = self.random.usize(..rank.max(1));
        let sliced = |array: ArrayD<T>, slice| array.slice_axis(Axis(axis), slice).to_owned();
        match self.random.u8(..7) {
            0 | 1 => {
                let mut order = Vec::from_iter(0..rank);
                self.random.shuffle(&mut order);
                order
                    .iter()
                    .zip(shape)
                    .for_each(|(&axis, &len)| from[axis] = len);
                let (tensor, array) = source(self, &from);
                (tensor.permute(&order), array.permuted_axes(order))
            }
            2 if rank > 0 => {
                let start = self.random.usize(..3);
                from[axis] += start + self.random.usize(..3);
                let ((tensor, array), range) = (source(self, &from), start..start + shape[axis]);
                (
                    tensor.slice(axis, range.clone()),
                    sliced(array, range.into()),
                )
            }
            3 if rank > 0 => {
                let step: isize = self.random.choice([-2, -1, 2]).unwrap();
                from[axis] *= step.unsigned_abs();
                let (tensor, array) = source(self, &from);
                (
                    tensor.step(axis, step),
                    sliced(array, Slice::new(0, None, step)),
                )
            }
            4 if rank < 8 => {
                from.insert(axis, 2);
                let (tensor, array) = source(self, &from);
                (tensor.at(axis, -1), array.index_axis_move(Axis(axis), 1))
            }
            5 if rank > 0 => {
                from[axis] = 1;
                let (tensor, array) = source(self, &from[usize::from(axis == 0)..]);
                (
                    tensor.broadcast(shape),
                    array.broadcast(shape).unwrap().to_owned(),
                )
            }
            _ => {
                let first = (1..=7).rfind(|first| len % first == 0).unwrap();
                let (tensor, array) = source(self, &[first, len / first]);
                (
                    tensor.reshape(shape),
                    array.to_shape(shape).unwrap().to_owned(),
                )
            }
        }
    }
}

/// Any NaN equals any other.
#[track_caller]
pub(crate) fn same<T: Element>((tensor, array): &Pair<T>) -> Result<()> {
    assert_eq!(tensor.shape()?, array.shape());
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    for (at, (found, expected)) in tensor.to_vec()?.iter().zip(array).enumerate() {
        let is_same = found == expected || is_nan(found) && is_nan(expected);
        assert!(
            is_same,
            "element {at} of {tensor:?} is {found:?}, not {expected:?}"
        );
    }
    Ok(())
}

/// Equal but for one rounding of the result, and an absolute error.
#[track_caller]
pub(crate) fn close<T: Model>(
    tensor: &Tensor<T>,
    expected: &ArrayD<f64>,
    leeway: f64,
) -> Result<()> {
    assert_eq!(tensor.shape()?, expected.shape());
    for (at, (found, expected)) in tensor.to_vec()?.iter().zip(expected).enumerate() {
        let is_close = (found.real() - expected).abs() <= T::ROUNDING * expected.abs() + leeway;
        assert!(
            is_close,
            "element {at} of {tensor:?} is {found:?}, not {expected:?}"
        );
    }
    Ok(())
}

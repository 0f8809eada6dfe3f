//! Constructors. Tensors that follow a formula, such as `zeros` and `arange`, take no memory until
//! they are needed.

use std::sync::Arc;

use bytemuck::Pod;

use crate::command::{Extents, element_count};
use crate::kernel::{Bf16, F16, Float};
use crate::rand::Generator;
use crate::tensor::layout::{Layout, Shape, shape_of};
use crate::tensor::program::Op;
use crate::tensor::scalar::Scalar;
use crate::tensor::storage::{Load, Storage};
use crate::tensor::stream_state::StreamState;
use crate::tensor::value::{Argument, Value};
use crate::tensor::{Floating, Number, Storable, Tensor, element, with_call_site};
use crate::{Buffer, DType, Error, Result, Stream, ViewMut};

impl<T: Storable> Tensor<T> {
    #[track_caller]
    pub(super) fn create(
        name: &str,
        stream: &Stream,
        shape: &[usize],
        make: impl FnOnce(&Arc<StreamState>, Shape) -> Result<Value>,
    ) -> Result<Self> {
        let value = element_count::<T>(shape)
            .and_then(|_| make(&StreamState::of(stream)?, shape_of(shape)?));
        with_call_site(name, value).map(|value| Self::of(Ok(value)))
    }

    /// Allocates a contiguous tensor, and has `fill` write its elements.
    #[track_caller]
    pub(in crate::tensor) fn written(
        name: &str,
        stream: &Stream,
        shape: &[usize],
        fill: impl FnOnce(ViewMut<'_, T::Stored>) -> Result<()>,
    ) -> Result<Self> {
        Self::create(name, stream, shape, |stream_state, shape| {
            let place = stream_state.allocate(T::DTYPE, &shape)?;
            fill(place.flat_mut(shape.iter().product()))?;
            Ok(Value::new(stream_state, shape, place))
        })
    }

    /// Copies host data, which is in row-major order, to a new tensor.
    ///
    /// Fails if `data` does not have the shape's number of elements, or as [`alloc`](Self::alloc)
    /// does.
    #[doc(alias = "asarray")]
    #[track_caller]
    pub fn from_slice(stream: &Stream, data: &[T], shape: impl AsRef<[usize]>) -> Result<Self> {
        with_call_site("from_slice", check_len(data.len(), shape.as_ref()))?;
        Self::from_bytes(
            "from_slice",
            stream,
            bytemuck::cast_slice(data),
            shape.as_ref(),
        )
    }

    #[track_caller]
    fn from_bytes(name: &str, stream: &Stream, bytes: &[u8], shape: &[usize]) -> Result<Self> {
        Self::written(name, stream, shape, |to| {
            stream.upload_into(bytes, ViewMut::new(to.region))
        })
    }

    /// A tensor with unspecified contents, for an output that will be wholly written.
    ///
    /// Fails if the shape has more than 8 axes, its size overflows, or memory runs out.
    #[doc(alias = "empty")]
    #[track_caller]
    pub fn alloc(stream: &Stream, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::written("alloc", stream, shape.as_ref(), |_| Ok(()))
    }

    /// A tensor with every element equal to `value`.
    ///
    /// Fails if the shape has more than 8 axes, or its size overflows.
    #[doc(alias = "full")]
    #[track_caller]
    pub fn filled(stream: &Stream, shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        Self::constant("filled", stream, shape.as_ref(), element::constant(value))
    }

    /// A tensor of zeros, or of `false`. Fails as [`filled`](Self::filled) does.
    #[track_caller]
    pub fn zeros(stream: &Stream, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::constant(
            "zeros",
            stream,
            shape.as_ref(),
            Scalar::for_dtype(T::DTYPE, 0.0).into(),
        )
    }

    /// A tensor of ones, or of `true`. Fails as [`filled`](Self::filled) does.
    #[track_caller]
    pub fn ones(stream: &Stream, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::constant(
            "ones",
            stream,
            shape.as_ref(),
            Scalar::for_dtype(T::DTYPE, 1.0).into(),
        )
    }

    #[track_caller]
    fn constant(name: &str, stream: &Stream, shape: &[usize], value: Argument<'_>) -> Result<Self> {
        Self::create(name, stream, shape, |stream_state, shape| {
            Value::spread(stream_state, shape, T::DTYPE, value)
        })
    }

    /// The `size`×`size` identity matrix. Fails if its size in bytes overflows.
    #[doc(alias = "identity")]
    #[track_caller]
    pub fn eye(stream: &Stream, size: usize) -> Result<Self> {
        Self::create("eye", stream, &[size, size], |stream_state, shape| {
            let [rows, columns] = [0, 1].map(|axis| Value::indices(stream_state, &shape, axis));
            rows.binary(Op::Eq, &columns)?.cast(T::DTYPE)
        })
    }
}

impl<T: Storable<Stored = T> + Pod> Tensor<T> {
    /// Takes over a buffer, without a copy.
    ///
    /// Fails if the buffer does not have the shape's number of elements, or the stream's device
    /// cannot access it.
    #[track_caller]
    pub fn from_buffer(
        stream: &Stream,
        buffer: Buffer<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Self::create(
            "from_buffer",
            stream,
            shape.as_ref(),
            |stream_state, shape| {
                check_len(buffer.len(), &shape)?;
                stream.reach("the buffer", buffer.view().region)?;
                let storage = Some(Storage::new(stream_state, buffer, true));
                let layout = Layout::packed(&shape);
                Ok(Value::keeping(
                    stream_state,
                    shape,
                    Load {
                        storage,
                        ty: T::DTYPE,
                        layout,
                    },
                ))
            },
        )
    }
}

impl<T: Number> Tensor<T> {
    /// `start`, `start + step` and so on, up to but excluding `end`.
    ///
    /// Fails if `step` is 0, or an argument is not finite.
    #[track_caller]
    pub fn arange(stream: &Stream, start: T, end: T, step: T) -> Result<Self> {
        let ty = T::DTYPE.widest();
        let [start, end, step] = [start, end, step].map(|number| Scalar::of(number).widest());
        let len = if ty.is_float() {
            count_floats(T::DTYPE, [start, end, step].map(Scalar::wide))
        } else {
            let [start, end, step] = [start, end, step].map(|number| number.integer());
            (end - start + step - step.signum())
                .checked_div(step)
                .map(|len| len.max(0) as usize)
        };
        let len = len.ok_or_else(|| {
            Error::invalid("the ends and the step must be finite, and the step cannot be 0")
        });
        Self::create(
            "arange",
            stream,
            &[with_call_site("arange", len)?],
            |stream_state, shape| {
                let indices = Value::indices(stream_state, &shape, 0);
                let elements = if ty.is_float() {
                    let unit = halving_unit(start.wide(), end.wide());
                    indices.progression(
                        [start, step].map(|number| number.wide::<f64>() / unit),
                        unit,
                    )?
                } else {
                    indices.binary(Op::Mul, step)?.binary(Op::Add, start)?
                };
                elements.cast(T::DTYPE)
            },
        )
    }
}

impl<T: Floating> Tensor<T> {
    /// `len` evenly spaced numbers from `first` to `last` inclusive. Fails unless both are finite.
    #[track_caller]
    pub fn linspace(stream: &Stream, first: T, last: T, len: usize) -> Result<Self> {
        let (first, last, steps) = (first.to_f64(), last.to_f64(), len.max(2) - 1);
        Self::create("linspace", stream, &[len], |stream_state, shape| {
            if !first.is_finite() || !last.is_finite() {
                return Err(Error::invalid("the ends must be finite"));
            }
            // A subnormal step would have too few digits.
            let unit = if first.abs().max(last.abs()) < 1e-200 {
                f64::MIN_POSITIVE
            } else {
                halving_unit(first, last)
            };
            let indices = Value::indices(stream_state, &shape, 0);
            let step = (last / unit - first / unit) / steps as f64;
            let others = indices.progression([first / unit, step], unit)?;
            let is_last = indices.binary(Op::Eq, Scalar::of(steps as i64))?;
            is_last
                .select(DType::F64, Scalar::of(last), &others)?
                .cast(T::DTYPE)
        })
    }

    /// Uniform random numbers in `[0, 1)`, on the generator's stream.
    ///
    /// Fails as [`alloc`](Self::alloc) and [`Generator::uniform`] do.
    #[doc(alias = "rand")]
    #[track_caller]
    pub fn uniform(generator: &mut Generator, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::written(
            "uniform",
            &generator.stream().clone(),
            shape.as_ref(),
            |to| generator.uniform(to),
        )
    }

    /// Normal random numbers with mean 0 and standard deviation 1, on the generator's stream.
    ///
    /// Fails as [`alloc`](Self::alloc) and [`Generator::normal`] do.
    #[doc(alias = "randn")]
    #[track_caller]
    pub fn normal(generator: &mut Generator, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::written(
            "normal",
            &generator.stream().clone(),
            shape.as_ref(),
            |to| generator.normal(T::ZERO, T::ONE, to),
        )
    }
}

/// The divisor, 1 or 2, that keeps `last - first` from overflowing.
fn halving_unit(first: f64, last: f64) -> f64 {
    if (last - first).is_finite() { 1.0 } else { 2.0 }
}

/// The length of an `arange` of floats, or `None` if a number is not finite or the step is 0.
fn count_floats(ty: DType, [start, end, step]: [f64; 3]) -> Option<usize> {
    let unit = halving_unit(start, end);
    // The quotient can underflow to 0, though `start` lies before `end`.
    let len = ((end / unit - start / unit) / (step / unit))
        .ceil()
        .max(1.0);
    // Rounding to `ty` can make the last elements reach `end`, and those are left out.
    let is_before = |index: usize| {
        let exact = (index as f64 * (step / unit) + start / unit) * unit;
        let rounded = match ty {
            DType::F16 => F16::from_f64(exact).to_f64(),
            DType::Bf16 => Bf16::from_f64(exact).to_f64(),
            DType::F32 => (exact as f32).into(),
            _ => exact,
        };
        (end - rounded) * step.signum() > 0.0
    };
    let are_finite = [start, end, step].iter().all(|number| number.is_finite());
    (are_finite && step != 0.0).then(|| count_passing(len as usize, is_before))
}

/// Counts the indices below `len` that pass `test`, by binary search. Those that pass must come
/// first.
fn count_passing(len: usize, test: impl Fn(usize) -> bool) -> usize {
    let extend = |count: usize, bit: u32| {
        let more = count | 1 << bit;
        if more <= len && test(more - 1) {
            more
        } else {
            count
        }
    };
    (0..usize::BITS).rev().fold(0, extend)
}

pub(super) fn check_len(len: usize, shape: &[usize]) -> Result<()> {
    if element_count::<u8>(shape)? == len {
        Ok(())
    } else {
        Err(Error::invalid(format!(
            "{len} elements cannot be shaped as {}",
            Extents(shape)
        )))
    }
}

impl Value {
    /// `(start + index * step) * unit` in `f64`, where `self` holds the indices.
    fn progression(&self, [start, step]: [f64; 2], unit: f64) -> Result<Self> {
        let numbers = (self.cast(DType::F64)?.binary(Op::Mul, Scalar::of(step))?)
            .binary(Op::Add, Scalar::of(start))?;
        if unit == 1.0 {
            Ok(numbers)
        } else {
            numbers.binary(Op::Mul, Scalar::of(unit))
        }
    }

    /// Each element's index along an axis.
    pub(super) fn indices(stream_state: &Arc<StreamState>, shape: &Shape, axis: usize) -> Self {
        let layout = Layout::along(shape, axis);
        Self::new(stream_state, shape.clone(), Load::counting(layout))
    }
}

//! NumPy-style arrays whose element-wise operations are fused into single kernels.
//!
//! ```
//! use cupric::{Device, Tensor};
//!
//! fn main() -> cupric::Result<()> {
//!     let stream = Device::best()?.stream()?;
//!     let a = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
//!     let b = a.matmul(&a.transpose(0, 1))?;
//!     let loss = (&b * 2.0 - &a).relu().mean(); // one kernel
//!     assert_eq!(loss.item()?, 23.5);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Make one | [`from_slice`](Tensor::from_slice), [`zeros`](Tensor::zeros), [`arange`](Tensor::arange), [`normal`](Tensor::normal) |
//! | Read it | [`to_vec`](Tensor::to_vec), [`item`](Tensor::item), `Display` |
//! | Look at a part, or in another shape | [`slice`](Tensor::slice), [`reshape`](Tensor::reshape), [`permute`](Tensor::permute), [`copy`](Tensor::copy) |
//! | Compute | the operators, [`exp`](Tensor::exp), [`sum_over`](Tensor::sum_over), [`matmul`](Tensor::matmul) |
//! | Sort, pick or draw | [`sort`](Tensor::sort), [`top_k`](Tensor::top_k), [`masked`](Tensor::masked), [`categorical`](Tensor::categorical) |
//! | Change it | [`assign`](Tensor::assign), [`slice_mut`](Tensor::slice_mut), [`scatter`](Tensor::scatter), `+=` |
//! | Pass it to a kernel or a library | [`flat`](Tensor::flat), [`view`](Tensor::view) |
//! | Share it with PyTorch and others | [`DlPack`] |

mod api;
mod axes;
mod check;
mod class;
mod codegen;
mod cpu;
mod cuda;
mod element;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod files;
mod functions;
mod fusion;
mod graph;
mod kernels;
mod layout;
mod lowering;
mod plan;
mod program;
mod scalar;
mod storage;
mod stream_state;
mod value;

use std::marker::PhantomData;
use std::panic::Location;

#[cfg(feature = "dnn")]
pub use self::api::Convolution1d;
pub use self::api::{AnyTensor, DlPack, NewShape, Pad, Part, Picked, eval};
pub use self::axes::{Axes, Keep, Position, Span};
pub use self::element::{
    Arithmetic, Bitwise, Element, Floating, Inexact, Integer, Number, Operand, Storable,
};
#[cfg(feature = "npy")]
pub use self::files::Npz;
#[cfg(feature = "safetensors")]
pub use self::files::SafeTensors;
use self::stream_state::StreamState;
pub use self::stream_state::{Statistics, statistics};
use self::value::{Argument, Value};
use crate::command::Extents;
use crate::{Error, Result, Stream};

/// An array of up to 8 axes on a device.
///
/// A tensor is a value: a write goes through `&mut`, and changes no other tensor. Clones and views
/// share memory until one is written, so they cost nothing. Operations are lazy: when a result is
/// needed, they are fused into few kernels, on the stream of their first operand.
///
/// Most operations do not return a `Result`. If one fails, its result *holds the error*, and so
/// does every tensor computed from that result. The next call that returns a `Result` reports the
/// error, with the line that caused it.
#[doc(alias = "ndarray")]
pub struct Tensor<T> {
    value: Result<Value>,
    /// The previous contents, if an error in `+=` or another compound assignment replaced them.
    displaced: Option<Value>,
    element: PhantomData<T>,
}

/// Adds the operation's name and its caller's line to an error.
#[track_caller]
fn with_call_site<R>(name: &str, outcome: Result<R>) -> Result<R> {
    let place = Location::caller();
    outcome
        .map_err(|error| error.context(format_args!("{name} at {}:{}", place.file(), place.line())))
}

impl<T> Tensor<T> {
    fn of(value: Result<Value>) -> Self {
        Self {
            value,
            displaced: None,
            element: PhantomData,
        }
    }

    fn value(&self) -> Result<&Value> {
        self.value.as_ref().map_err(Error::clone)
    }

    fn value_mut(&mut self) -> Result<&mut Value> {
        self.value.as_mut().map_err(|error| error.clone())
    }

    /// Runs `work` and names the call in its error. An error that the tensor already holds is
    /// returned unchanged.
    #[track_caller]
    fn attempt<'a, R>(
        &'a self,
        name: &str,
        work: impl FnOnce(&'a Value) -> Result<R>,
    ) -> Result<R> {
        with_call_site(name, work(self.value()?))
    }

    #[track_caller]
    fn derive<U>(&self, name: &str, work: impl FnOnce(&Value) -> Result<Value>) -> Tensor<U> {
        Tensor::of(self.attempt(name, work))
    }

    #[track_caller]
    fn derive_with<U, const N: usize>(
        &self,
        name: &str,
        others: [Result<Argument<'_>>; N],
        work: impl FnOnce(&Value, [Argument<'_>; N]) -> Result<Value>,
    ) -> Tensor<U> {
        if let (Ok(_), Some(Err(error))) = (&self.value, others.iter().find(|other| other.is_err()))
        {
            return Tensor::of(Err(error.clone()));
        }
        self.derive(name, |value| {
            work(value, others.map(|other| other.unwrap_or(value.into())))
        })
    }
}

impl<T: Storable> Tensor<T> {
    /// The length of each axis. Fails if the tensor holds an error.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(self.value()?.shape())
    }

    /// The number of elements. Fails if the tensor holds an error.
    #[doc(alias = "numel")]
    #[doc(alias = "size")]
    pub fn len(&self) -> Result<usize> {
        Ok(self.value()?.len())
    }

    /// Whether there are no elements. Fails if the tensor holds an error.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The stream that this tensor's operations run on. Fails if the tensor holds an error.
    pub fn stream(&self) -> Result<&Stream> {
        Ok(&self.value()?.stream_state().stream)
    }

    /// Queues the tensor's pending operations, without waiting for them, and returns a clone.
    ///
    /// Fails if the tensor holds an error, or its memory cannot be allocated.
    #[track_caller]
    pub fn eval(&self) -> Result<Self> {
        let evaluated = |value: &Value| Ok(value.sibling(value.place()?));
        self.attempt("eval", evaluated)
            .map(|value| Self::of(Ok(value)))
    }

    /// The same elements on another stream. They are copied if the stream is on another device.
    ///
    /// Fails if the tensor holds an error, or the copy cannot be allocated or queued.
    #[track_caller]
    pub fn to(&self, stream: &Stream) -> Result<Self> {
        let moved = |value: &Value| {
            let (stream_state, shape) = (StreamState::of(stream)?, value.shape().clone());
            if stream_state.check_device(value.stream_state()).is_ok() {
                return value.on(&stream_state);
            }
            let (from, to, len) = (
                value.packed()?,
                stream_state.allocate(T::DTYPE, &shape)?,
                value.len(),
            );
            stream.copy(from.flat::<T::Stored>(len), to.flat_mut(len))?;
            Ok(Value::new(&stream_state, shape, to))
        };
        self.attempt("to", moved).map(|value| Self::of(Ok(value)))
    }

    /// Waits for the elements, and copies them to the host in row-major order.
    ///
    /// Fails if the tensor holds an error, or the work that computes it fails.
    #[doc(alias = "tolist")]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (value, stream) = (self.value()?, self.stream()?);
        stream.device().check_live()?;
        let stored = stream.download(value.packed()?.flat::<T::Stored>(value.len()))?;
        Ok(stored.into_iter().map(T::from_stored).collect())
    }

    /// Waits for the only element, and returns it.
    ///
    /// Fails as [`to_vec`](Self::to_vec) does, or unless there is exactly one element.
    #[track_caller]
    pub fn item(&self) -> Result<T> {
        self.attempt("item", |value| match value.len() {
            1 => Ok(()),
            _ => Err(Error::invalid(format!(
                "{} is not one element",
                Extents(value.shape())
            ))),
        })?;
        Ok(self.to_vec()?[0])
    }
}

/// A clone shares the tensor's memory, so no elements are copied.
impl<T> Clone for Tensor<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.derive("clone", |value| value.on(value.stream_state()))
    }
}

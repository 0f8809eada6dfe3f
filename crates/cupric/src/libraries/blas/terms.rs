//! Options and scalar arguments of the routines.

use std::fmt;

use bytemuck::Pod;

use crate::library::Deferred;
use crate::{Array, Buffer, View};

/// The diagonal of a triangular matrix.
#[doc(alias = "cublasDiagType_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// The diagonal is read from the matrix.
    Stored,
    /// The diagonal is assumed to be all ones.
    Unit,
}

/// The side from which the square matrix multiplies.
#[doc(alias = "cublasSideMode_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `a * b`, where `a` is the square matrix.
    Left,
    /// `b * a`, where `a` is the square matrix.
    Right,
}

/// Whether a GPU may add with atomics.
#[doc(alias = "cublasAtomicsMode_t")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Atomics {
    /// Results are the same from run to run.
    #[default]
    Forbidden,
    /// `symv` and `hemv` are faster, and their last bits may vary.
    Allowed,
}

/// A scalar such as `alpha`, on the host or the device. A value converts to one, and so does a view,
/// `&buffer`, `&array` or `&tensor` of one element.
#[doc(alias = "cublasPointerMode_t")]
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Factor<'a, T> {
    /// A value that is fixed when the call is queued.
    Host(T),
    /// One element of device memory, which is read when the work runs.
    Device(View<'a, T>),
    /// A tensor. Making its view can fail, which `From` cannot report.
    #[doc(hidden)]
    Tensor(&'a dyn Deferred<T, 1>),
}

impl<T: Pod + fmt::Debug> fmt::Debug for Factor<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(value) => f.debug_tuple("Host").field(value).finish(),
            Self::Device(view) => f.debug_tuple("Device").field(view).finish(),
            Self::Tensor(_) => f.write_str("Tensor"),
        }
    }
}

impl<T: Pod> From<T> for Factor<'_, T> {
    #[inline]
    fn from(value: T) -> Self {
        Self::Host(value)
    }
}

impl<'a, T: Pod> From<View<'a, T>> for Factor<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self::Device(view)
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Factor<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::Device(buffer.view())
    }
}

impl<'a, T: Pod, const RANK: usize> From<&'a Array<T, RANK>> for Factor<'a, T> {
    fn from(array: &'a Array<T, RANK>) -> Self {
        array.buffer().into()
    }
}

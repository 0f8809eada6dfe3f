//! Code shared by the bindings of NVIDIA's libraries: finding an installation, and the scalar
//! types.
//!
//! Each library is a cargo feature and a module, with a [`Library`] that says what is installed. The
//! CPU device needs none of them.

// How a library's call is written. The public method checks its arguments once, returns early if
// there is nothing to do, and then picks a back end:
//
//     library!(/** cuBLAS. */ CUBLAS: Cublas, "cuBLAS", cublasGetProperty);
//     statuses!(cublasStatus_t: ALLOC_FAILED => OutOfMemory, NOT_SUPPORTED => Unsupported);
//
//     let cublas: &Cublas = CUBLAS.load(Cublas::load, Cublas::load_major)?;
//     let create = || output(|raw| call!(cublas.cublasCreate_v2(raw)));
//     let handle = Handle::new(stream, create, move |raw| call!(cublas.cublasDestroy_v2(*raw)))?;
//
//     // A view that the library cannot take is copied to scratch, and an output is copied back.
//     let x = Input::new(stream, x, x.strides()[0] > 0)?;
//     let mut y = Output::updated(stream, y, true)?;
//     let (raw, len) = (handle.raw(), x.view().len());
//     let accesses = [x.view().read(), y.view_mut().update(), handle.access(Mode::Read)];
//     stream.call("axpy", &accesses, move |call| {
//         let raw = raw.lock();
//         call!(cublas.cublasSetStream_v2(*raw, call.stream()))?;
//         call!(cublas.cublasSaxpy(*raw, len, &alpha, call.pointer(0), 1, call.pointer(1), 1))
//     })?;
//     y.finish()
//
// The CPU back end uses `stream.call` too, with `call.slice(0)` and `call.slice_mut(1)`. An `Err`
// from its closure is an asynchronous error. To raise one on a GPU, see `Stream::call_with_status`.
//
// List a workspace among the accesses with `Mode::Overwrite`, so that streams and a graph's
// branches take turns with it. Queue a step within `continuing` if it updates what an earlier step
// of the call wrote. Hold a `CallScope` if the call uses an argument in more than one step, so that
// no replay comes between them.
//
// In a graph the closure runs later, on a capturing stream, and again after each rebinding.

#![cfg_attr(
    not(all(
        feature = "blas",
        feature = "dnn",
        feature = "fft",
        feature = "rand",
        feature = "solver",
        feature = "sparse"
    )),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        reason = "each library uses a part"
    )
)]

pub(crate) mod activation;
mod any_rank;
mod deferred;
mod epilogue;
mod handle;
mod installation;
mod operand;
mod options;
mod parts;
mod scalar;
mod status;

use std::fmt::Display;
use std::sync::Arc;

pub use activation::Activation;
#[cfg(feature = "tensor")]
pub(crate) use any_rank::DynamicRank;
pub(crate) use any_rank::{AnyRank, AnyRankMut, SameRank};
pub(crate) use deferred::{Deferred, IntoTerm, Term};
pub use epilogue::Epilogue;
pub(crate) use epilogue::Terms;
pub(crate) use handle::Handle;
pub(crate) use installation::library;
pub use installation::{Installation, Library};
pub use num_complex::{Complex, Complex32, Complex64};
pub(crate) use operand::{Input, Output};
pub use options::{Math, Operand, Triangle};
pub(crate) use parts::{parts, parts_mut, with_real};
#[cfg(any(feature = "blas", feature = "solver"))]
pub(crate) use scalar::Field;
pub use scalar::{Real, Scalar};
pub(crate) use scalar::{narrow, with_scalar};
pub(crate) use status::{Status, call, check, fit, output, statuses};

use crate::backend::cpu;
pub(crate) use crate::command::Call;
use crate::command::CallKind;
pub(crate) use crate::command::{Axes, Extents, element_count};
pub(crate) use crate::runtime::CallScope;
use crate::runtime::capture;
pub(crate) use crate::runtime::continuing;
pub(crate) use crate::runtime::{Access, Mode};
use crate::{Error, ErrorKind, Result, Stream};

/// Allocates zeroed host memory. Returns an error where `vec!` would abort.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let refused = |()| crate::command::out_of_memory("the host", bytes, cpu::free_memory());
    bytemuck::try_zeroed_vec(len).map_err(refused)
}

/// Reserves room for `more` bytes. Returns an error where `Vec::reserve` would abort.
#[cfg(feature = "jpeg")]
pub(crate) fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    let asked = bytes.len().saturating_add(more);
    let refused = |_| crate::command::out_of_memory("the host", asked, cpu::free_memory());
    bytes.try_reserve(more).map_err(refused)
}

/// Fails if this thread is capturing a graph. `reason` should end with what to do instead.
pub(crate) fn refuse_capture(what: impl Display, reason: &str) -> Result<()> {
    if capture::is_capturing() {
        Err(Error::new(
            ErrorKind::InvalidState,
            format!("{what} cannot be captured in a graph, since {reason}"),
        ))
    } else {
        Ok(())
    }
}

impl Stream {
    /// Like [`call`](Self::call), for a function that may use [`Call::fail_unless_zero`].
    ///
    /// # Safety
    /// As for `call`.
    pub(crate) unsafe fn call_with_status(
        &self,
        name: &'static str,
        accesses: &[Access<'_>],
        function: impl Fn(&Call<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.library_call(name, accesses, CallKind::WithStatus, Arc::new(function)) }
    }
}

//! Runs a library's call on a GPU's stream.

use std::any::Any;

use cupric_sys::driver::CUstream;

use super::Stream;
use crate::command::{Call, KERNEL_NUMBER_BITS, LibraryCall, status};
use crate::{Error, Result};

impl LibraryCall {
    /// # Safety
    /// The memory that it names stays valid until its work has run, and nothing races with it.
    pub(crate) unsafe fn issue(&self, stream: &Stream) -> Result<()> {
        (self.function)(&Call {
            library_call: self,
            gpu_stream: Some(stream),
        })
    }
}

#[allow(dead_code, reason = "the libraries are optional")]
impl<'a> Call<'a> {
    /// The GPU's stream, or `None` on the CPU device.
    #[inline]
    pub(crate) fn gpu(&self) -> Option<&'a Stream> {
        <dyn Any>::downcast_ref(self.gpu_stream?)
    }

    /// The stream to queue work on. Under a graph it is not the caller's.
    #[inline]
    pub(crate) fn stream(&self) -> CUstream {
        self.gpu().map_or(std::ptr::null_mut(), Stream::raw)
    }

    /// The address of the panic record that the call's status goes to, and the call's tag there.
    pub(crate) fn status_record(&self) -> (u64, u64) {
        let Some((error_slot, launch)) = &self.library_call.error_target else {
            unreachable!("only a call with asynchronous errors has a status")
        };
        let tag = launch << KERNEL_NUMBER_BITS | status::KERNEL_NUMBER as u64;
        (error_slot.address(), tag)
    }

    /// Has the GPU check a status once the work so far has run. Unless it is 0, the call fails
    /// asynchronously with `explain(status)`, as a kernel that panics does.
    ///
    /// # Safety
    /// The status is in one of the call's accesses, and the call has `has_async_errors` set.
    pub(crate) unsafe fn fail_unless_zero(
        &self,
        status: *const i32,
        explain: fn(i32) -> Error,
    ) -> Result<()> {
        let stream = self.gpu().expect("only a GPU's call has a status");
        // SAFETY: the caller's promise, and the error slot outlives the work that reports to it.
        unsafe { stream.check_status(status, self.status_record(), explain) }
    }
}

//! A library call, or other work that is not a kernel launch.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::ErrorSlot;
use crate::Result;

pub(crate) type CallFunction = dyn Fn(&Call<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct LibraryCall {
    pub(crate) name: &'static str,
    pub(crate) function: Arc<CallFunction>,
    /// The address and the size of each access.
    pub(crate) places: SmallVec<[(u64, usize); 6]>,
    pub(crate) has_async_errors: bool,
    pub(crate) kind: CallKind,
    pub(crate) error_target: Option<(Arc<ErrorSlot>, u64)>,
}

/// The argument that a library call's function gets each time it runs.
pub(crate) struct Call<'a> {
    pub(crate) library_call: &'a LibraryCall,
    /// On a GPU, the CUDA back end's stream. Only that back end knows its type.
    pub(crate) gpu_stream: Option<&'a (dyn Any + Sync)>,
}

#[allow(dead_code, reason = "the libraries are optional")]
impl Call<'_> {
    /// The start of the access at an index.
    #[inline]
    pub(crate) fn pointer<T>(&self, access: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.library_call.places[access].0 as usize)
    }

    /// The size of the access at an index.
    #[inline]
    pub(crate) fn bytes(&self, access: usize) -> usize {
        self.library_call.places[access].1
    }

    /// # Safety
    /// This is the CPU, and the access is to elements of this type that no `&mut` refers to.
    pub(crate) unsafe fn slice<T>(&self, access: usize) -> &[T] {
        let len = self.bytes(access) / size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.pointer(access), len) }
    }

    /// # Safety
    /// This is the CPU, and the access writes elements of this type that nothing else refers to.
    #[allow(clippy::mut_from_ref, reason = "each access is a place of its own")]
    pub(crate) unsafe fn slice_mut<T>(&self, access: usize) -> &mut [T] {
        let len = self.bytes(access) / size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(access), len) }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "the libraries are optional")]
pub(crate) enum CallKind {
    Plain,
    /// It can report an asynchronous error on a GPU too.
    WithStatus,
    /// It waits for other streams. On the CPU it runs on its stream's thread, where it holds up no
    /// other stream's work.
    Waiting,
    /// It needs one core for a short time. On the CPU it runs on its stream's thread, since waking
    /// the pool would take longer.
    Brief,
}

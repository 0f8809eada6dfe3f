//! The GPU back end: owners of the driver's handles.

/// Calls a driver function, and turns its status into an [`Error`](crate::Error) that names it.
macro_rules! call {
    ($driver:ident.$name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::status::check(stringify!($name), $driver.$name($($argument),*))
    };
}

mod builtin;
mod constants;
mod context;
mod event;
mod function;
#[cfg(feature = "tensor")]
mod generated;
mod graph;
mod kernels;
mod library_call;
mod maps;
mod memory;
mod module;
mod occupancy;
mod panics;
mod peer;
mod pool;
mod rearrange;
mod repeat;
mod specialised;
#[cfg(feature = "fft")]
mod spectrum;
mod stack;
mod staging;
mod status;
mod status_check;
mod stream;

pub(crate) use context::{Context, count};
pub(crate) use event::Event;
pub(crate) use function::Function;
#[cfg(feature = "tensor")]
pub(crate) use generated::Generated;
pub(crate) use graph::Graph;
#[cfg(feature = "library")]
pub(crate) use graph::between_captures;
pub(crate) use kernels::{Dispatch, MIN_WIDE_ELEMENTS};
pub(crate) use memory::Memory;
pub(crate) use module::Module;
pub(crate) use pool::Pool;
pub(crate) use specialised::{GraphEntries, Need};
#[cfg(feature = "fft")]
pub(crate) use spectrum::Bins;
pub(crate) use staging::{CHUNK_BYTES, release_chunks, with_chunk};
pub(crate) use stream::Stream;

use crate::Result;
use crate::command::Entries;
use crate::command::Handle;

/// The value that a call writes through a pointer.
#[inline]
fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

//! Work for a stream, as plain data that either back end can run, and the way that it reports a failure.

mod axes;
#[cfg(feature = "library")]
pub(crate) mod dtype;
mod error_slot;
mod executable;
mod handle;
mod host_call;
mod kernel;
mod launch;
mod library_call;
mod memory;
mod panic;
mod properties;
mod rearrangement;
pub(crate) mod status;
pub(crate) mod tensor_map;

use std::sync::Arc;

use cupric_sys::driver::{CUctx_st, CUdevice};

#[allow(unused_imports, reason = "the libraries are optional")]
pub(crate) use self::axes::{Axes, Extents, element_count};
pub(crate) use self::error_slot::ErrorSlot;
pub(crate) use self::executable::Executable;
pub(crate) use self::handle::{Handle, OwnedHandle};
pub(crate) use self::host_call::HostCall;
pub use self::kernel::{CpuEntries, Kernel, KernelId, Module, Stack};
pub(crate) use self::kernel::{KERNEL_NUMBER_BITS, MAX_STACK_BYTES, parse_once};
pub(crate) use self::launch::{
    Arguments, Code, Entries, ForeignLaunch, KernelLaunch, Start, set_error_slot, word_at,
};
pub(crate) use self::library_call::{Call, CallFunction, CallKind, LibraryCall};
pub use self::memory::MemoryKind;
pub(crate) use self::memory::{ALIGNMENT, byte_size, out_of_memory, overlap, shortage};
pub(crate) use self::panic::{GpuRecord, Panic, first_panic, panic_message, shown, stack_overflow};
pub(crate) use self::properties::{MAX_BLOCK_SIZE, MAX_BLOCK_THREADS, MAX_GRID_SIZE};
pub use self::properties::{Properties, Version};
pub(crate) use self::rearrangement::{Axis, MAX_AXES, MAX_RANK, Rearrangement};
pub(crate) use self::tensor_map::Map;
use crate::process::Deferred;

/// One unit of work for a stream. Its addresses are those of the stream's device.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub(crate) enum Command {
    /// Only orders the stream after the memory's other users.
    Nothing,
    Kernel(KernelLaunch),
    /// Stores a word `count` times.
    Set {
        to: u64,
        count: usize,
        word: Word,
    },
    /// Repeats the first `period` of these bytes through the rest.
    Repeat {
        to: u64,
        period: usize,
        bytes: usize,
    },
    /// Stores bytes that the command owns.
    Write {
        to: u64,
        data: Arc<[u8]>,
    },
    Copy {
        from: u64,
        to: u64,
        bytes: usize,
    },
    /// Copies `rows` runs of `width` bytes. The pitches are `from`'s and `to`'s.
    CopyRows {
        from: u64,
        to: u64,
        pitches: [usize; 2],
        width: usize,
        rows: usize,
    },
    /// Copies between GPUs that need not reach each other's memory.
    CopyAcross {
        from: u64,
        to: u64,
        bytes: usize,
        contexts: [OwnedHandle<CUctx_st>; 2],
    },
    /// Moves unified memory to a GPU, or to the host.
    Prefetch {
        at: u64,
        bytes: usize,
        to: Option<CUdevice>,
    },
    Foreign(ForeignLaunch),
    Host(HostCall),
    LibraryCall(LibraryCall),
    /// Replays a graph. The `u64` is the replay's number.
    Graph(Arc<Executable>, u64),
}

impl Command {
    /// Whether the command can fail asynchronously, and so must be given an error slot by
    /// `set_error_slot`.
    #[inline]
    pub(crate) fn can_panic(&self) -> bool {
        match self {
            Self::LibraryCall(library_call) => library_call.has_async_errors,
            other => matches!(other, Self::Kernel(_) | Self::Host(_)),
        }
    }

    /// Gives the command the error slot to report a panic to, and its launch number.
    #[inline]
    pub(crate) fn set_error_slot(&mut self, error_slot: &Arc<ErrorSlot>, number: u64) {
        match self {
            Self::Kernel(launch) => launch.set_error_slot(error_slot, number),
            Self::Host(call) => {
                call.error_target = Some((Deferred::new(error_slot.clone()), number))
            }
            Self::LibraryCall(library_call) => {
                library_call.error_target = Some((error_slot.clone(), number))
            }
            _ => {}
        }
    }

    /// Points the command's `index`th access at a new address. For a launch, `argument` is the
    /// offset of that address in the arguments.
    pub(crate) fn relocate(&mut self, index: usize, argument: usize, address: u64) {
        match self {
            Self::Kernel(KernelLaunch { arguments, .. })
            | Self::Foreign(ForeignLaunch { arguments, .. }) => {
                arguments[argument..][..size_of::<u64>()].copy_from_slice(&address.to_ne_bytes());
            }
            Self::Copy { from, to, .. }
            | Self::CopyRows { from, to, .. }
            | Self::CopyAcross { from, to, .. } => {
                *[from, to][index] = address;
            }
            Self::Set { to, .. }
            | Self::Repeat { to, .. }
            | Self::Write { to, .. }
            | Self::Prefetch { at: to, .. }
            | Self::Host(HostCall { data: to, .. }) => *to = address,
            Self::LibraryCall(library_call) => library_call.places[index].0 = address,
            Self::Nothing | Self::Graph(..) => {}
        }
    }

    pub(crate) fn uses_constants(&self) -> bool {
        matches!(self, Self::Kernel(launch) if !launch.constants.is_empty())
    }
}

/// One, two or four bytes: what a GPU can set without a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub(crate) bits: u32,
    pub(crate) width: usize,
}

impl Word {
    /// The word that repeats as `pattern` does from `address` on, if there is one.
    pub(crate) fn of(pattern: &[u8], address: u64) -> Option<Self> {
        let repeats = |&width: &usize| {
            address.is_multiple_of(width as u64)
                && pattern
                    .chunks(width)
                    .all(|part| Some(part) == pattern.get(..width))
        };
        let width = [4, 2, 1].into_iter().find(repeats)?;
        let mut bits = [0; 4];
        bits[..width].copy_from_slice(&pattern[..width]);
        Some(Self {
            bits: u32::from_le_bytes(bits),
            width,
        })
    }
}

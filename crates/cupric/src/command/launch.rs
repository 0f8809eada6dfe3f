//! A kernel's launch, once it has been checked.

use std::mem::offset_of;
use std::sync::Arc;

use cupric_kernel::entry::{self, Header};
use cupric_ptx::specialise::BufferArgument;
use cupric_sys::driver::CUfunc_st;
use smallvec::SmallVec;

use super::{ErrorSlot, Handle, KERNEL_NUMBER_BITS, Kernel, Map, OwnedHandle};

/// How a launch's blocks start: as usual, cooperatively, or as a programmatic dependent launch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Usual,
    Cooperative,
    Early,
}

/// A launch that has been checked.
#[derive(Clone)]
pub(crate) struct KernelLaunch {
    pub(crate) kernel: &'static Kernel,
    pub(crate) code: Code,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    /// The kernel's fixed shared memory, plus what the launch adds.
    pub(crate) shared_bytes: usize,
    pub(crate) start: Start,
    pub(crate) arguments: Arguments,
    /// Each thread of a lower rank owns exactly one element of every `Out`, at an index that is in
    /// bounds for every slice too.
    pub(crate) single_below: usize,
    /// Whether the launch has a thread for each element of every `Out2`.
    pub(crate) covers_out2: bool,
    /// The length of every `Out` if the launch may take the wide (vectorised) entry, or else 0.
    pub(crate) wide_len: usize,
    /// The buffers of the `Constant`s.
    pub(crate) constants: Vec<BufferArgument>,
    /// Every buffer, unless a GPU runs a kernel that it never specialises.
    pub(crate) buffers: Vec<BufferArgument>,
    pub(crate) maps: Vec<Map>,
}

/// A launch's argument bytes: a [`Header`], then the kernel's own arguments.
pub(crate) type Arguments = SmallVec<[u8; 256]>;

#[derive(Clone, Copy)]
pub(crate) enum Code {
    Cpu(entry::cpu::Entry),
    Cuda(Entries),
}

impl KernelLaunch {
    /// Writes the error slot and the launch's number into the header, for reporting a panic.
    #[inline]
    pub(crate) fn set_error_slot(&mut self, error_slot: &ErrorSlot, number: u64) {
        set_error_slot(&mut self.arguments, self.kernel, error_slot, number);
    }

    pub(crate) fn number(&self) -> u64 {
        word_at(&self.arguments, offset_of!(Header, tag)) >> KERNEL_NUMBER_BITS
    }
}

#[inline(always)]
pub(crate) fn set_error_slot(
    arguments: &mut [u8],
    kernel: &'static Kernel,
    error_slot: &ErrorSlot,
    number: u64,
) {
    let (record, tag) = (error_slot.address(), ErrorSlot::tag(number, kernel));
    let header = Header {
        record,
        tag,
        split: 0,
    };
    arguments[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
}

pub(crate) fn word_at(arguments: &[u8], offset: usize) -> u64 {
    bytemuck::pod_read_unaligned(&arguments[offset..][..size_of::<u64>()])
}

/// A kernel's functions in one GPU's context.
#[derive(Clone, Copy)]
pub(crate) struct Entries {
    pub(crate) plain: Handle<CUfunc_st>,
    pub(crate) wide: Option<Handle<CUfunc_st>>,
}

/// A launch of a function that the user loaded, from PTX or a cubin.
#[derive(Clone)]
pub(crate) struct ForeignLaunch {
    pub(crate) function: OwnedHandle<CUfunc_st>,
    pub(crate) name: Arc<str>,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) start: Start,
    pub(crate) arguments: Arguments,
    /// The offset of each argument.
    pub(crate) starts: SmallVec<[u16; 16]>,
}

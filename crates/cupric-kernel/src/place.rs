//! What every handle in a kernel knows of its thread: nothing on the GPU, and on the CPU the way to
//! the block's scheduler and to the checker.

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use crate::entry::cpu::Place;

/// What a thread does to memory that others may use too.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum Touch {
    Read,
    Write,
    AtomicRead { is_block_scope: bool },
    AtomicWrite { is_block_scope: bool },
    AtomicUpdate { is_block_scope: bool },
}

#[cfg(target_arch = "nvptx64")]
#[derive(Clone, Copy)]
pub(crate) struct Place<'a>(pub(crate) core::marker::PhantomData<&'a ()>);

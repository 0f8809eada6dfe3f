//! Work for a stream, as data that either device can run.

use std::sync::Arc;

use crate::launch::KernelLaunch;

/// Addresses are those of the stream's device.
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

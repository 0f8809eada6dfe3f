use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::Panic;
use crate::cuda::PanicSlot;
use crate::device::Backend;
use crate::launch::generated::{KERNEL_NUMBER_BITS, Kernel};
use crate::{Device, Error, Result};

/// Learns which of a stream's launches panic. It keeps one message, so a stream takes a new witness
/// once it has reported that.
pub(crate) struct Witness {
    record: Record,
    /// The launches up to this one have ended without a panic.
    cleared: AtomicU64,
    is_reported: AtomicBool,
}

enum Record {
    Cuda(PanicSlot),
    Cpu {
        first: OnceLock<(u64, Panic)>,
        last: AtomicU64,
    },
}

impl Witness {
    pub(crate) fn new(device: &Device) -> Result<Arc<Self>> {
        let record = match device.backend() {
            Backend::Cuda(gpu) => Record::Cuda(PanicSlot::new(&gpu.context)?),
            Backend::Cpu(_) => Record::Cpu {
                first: OnceLock::new(),
                last: AtomicU64::new(0),
            },
        };
        Ok(Arc::new(Self {
            record,
            cleared: AtomicU64::new(0),
            is_reported: AtomicBool::new(false),
        }))
    }

    /// What names a launch to a witness. Launches count from 1.
    #[inline]
    pub(crate) fn tag(launch: u64, kernel: &'static Kernel) -> u64 {
        launch << KERNEL_NUMBER_BITS | kernel.number() as u64
    }

    /// Where a GPU thread reports.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        match &self.record {
            Record::Cuda(slot) => slot.address,
            Record::Cpu { .. } => 0,
        }
    }

    /// How the CPU device reports.
    pub(crate) fn hear(&self, tag: u64, panic: Panic) {
        if let Record::Cpu { first, last } = &self.record {
            last.store(tag, Release);
            first.get_or_init(|| (tag, panic));
        }
    }

    fn tags(&self) -> (u64, u64) {
        match &self.record {
            Record::Cuda(slot) => slot.tags(),
            Record::Cpu { first, last } => {
                (first.get().map_or(0, |first| first.0), last.load(Acquire))
            }
        }
    }

    #[inline]
    pub(super) fn cleared(&self) -> u64 {
        self.cleared.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_reported(&self) -> bool {
        self.is_reported.load(Relaxed)
    }

    /// Fails if one of some launches, which have ended, may have panicked.
    pub(super) fn check(&self, from: u64, to: u64) -> Result<(), Error> {
        let (first_tag, last_tag) = self.tags();
        let [first, last] =
            [first_tag, last_tag.max(first_tag)].map(|tag| tag >> KERNEL_NUMBER_BITS);
        if first == 0 || to < first {
            self.cleared.fetch_max(to, Relaxed);
            return Ok(());
        }
        if last < from {
            return Ok(());
        }
        self.is_reported.store(true, Relaxed);
        let kernel = Kernel::numbered(first_tag as usize % (1 << KERNEL_NUMBER_BITS));
        Err(match &self.record {
            Record::Cuda(slot) => slot.panic().error(kernel),
            Record::Cpu { first, .. } => first.wait().1.error(kernel),
        })
    }
}

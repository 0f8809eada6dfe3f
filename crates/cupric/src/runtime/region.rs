//! Bytes of an allocation, and what a command does to them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use cupric_ptx::specialise::BufferArgument;

use super::Queue;
use super::history::Availability;
use super::{Allocation, PendingErrors, capture};
use crate::{Device, Error, MemoryKind, Result};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) mode: Mode,
    /// The offset of the region's address in a launch's arguments, so that a graph can rebind it.
    pub(crate) argument: u16,
}

impl Access<'_> {
    /// The access as one of a kernel's buffers.
    #[inline]
    pub(crate) fn as_argument(&self) -> BufferArgument {
        BufferArgument {
            offset: self.argument.into(),
            bytes: self.region.len,
            is_written: self.mode != Mode::Read,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Read,
    /// Reads and writes.
    Update,
    /// Writes every byte.
    Overwrite,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn device(&self) -> &'a Device {
        &self.allocation.device
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.allocation.address + self.start as u64
    }

    #[inline]
    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    #[inline]
    pub(crate) fn access(self, mode: Mode) -> Access<'a> {
        Access {
            region: self,
            mode,
            argument: 0,
        }
    }

    /// Like [`access`](Self::access), for a region that may be a whole module. Once a module has
    /// given out a variable as a buffer, each launch counts as writing the module, even one
    /// captured before.
    #[inline]
    pub(crate) fn access_now(self, mode: Mode) -> Access<'a> {
        let is_written = self.len == usize::MAX && self.allocation.has_lent_variables.load(SeqCst);
        self.access(if is_written { Mode::Update } else { mode })
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Region<'_>) -> bool {
        let [start, other_start] = [self.address(), other.address()];
        start.max(other_start) < (start + self.len as u64).min(other_start + other.len as u64)
    }

    /// The `len` bytes that start `skipped` bytes into this region.
    #[inline]
    pub(crate) fn part(self, skipped: usize, len: usize) -> Self {
        Self {
            start: self.start + skipped,
            len,
            ..self
        }
    }

    pub(crate) fn kind(&self) -> MemoryKind {
        self.allocation.kind
    }

    pub(crate) fn is_gpu_memory(&self) -> bool {
        self.device().is_gpu() && self.kind() == MemoryKind::Device
    }

    #[inline]
    pub(crate) fn is_reached_by(&self, device: &Device) -> bool {
        self.device() == device || self.is_reached_from_afar(device)
    }

    #[cold]
    fn is_reached_from_afar(&self, device: &Device) -> bool {
        let is_on_host = self.kind() != MemoryKind::Device;
        self.device().is_gpu() && (is_on_host || device.has_peer_access(self.device()))
    }

    #[inline]
    pub(crate) fn check_reach(&self, device: &Device, name: &str) -> Result<()> {
        if self.is_reached_by(device) {
            Ok(())
        } else {
            Err(self.out_of_reach(device, name))
        }
    }

    #[cold]
    pub(crate) fn out_of_reach(&self, device: &Device, name: &str) -> Error {
        let (there, remedy) = match self.device() {
            there if there.is_gpu() && device.is_gpu() => {
                (there, "copy it over, or enable peer access")
            }
            there => (there, "copy it over"),
        };
        Error::invalid(format!(
            "{name} is on {there}, but the stream is on {device}; {remedy}"
        ))
    }

    /// Fails unless the memory is pinned or unified. The CPU device checks this too, so that a
    /// program tested there runs on a GPU.
    pub(crate) fn check_on_host(&self, call: &str) -> Result<()> {
        match self.kind() {
            MemoryKind::Device => Err(Error::invalid(format!(
                "{call}: the buffer is in device memory; allocate it as pinned or unified"
            ))),
            _ => Ok(()),
        }
    }

    /// Blocks the host until all work on the allocation has run.
    pub(crate) fn wait_for_users(&self) -> Result<()> {
        self.device().check_usable()?;
        let users: Vec<_> = self.allocation.history.lock().users().cloned().collect();
        // A lost GPU's error must not cut short the wait for the CPU device.
        let outcomes = Vec::from_iter(users.iter().map(crate::runtime::Stamp::wait));
        outcomes.into_iter().collect()
    }

    /// Whether all work on the allocation has run. Does not block.
    #[cfg(feature = "solver")]
    pub(crate) fn is_idle(&self) -> bool {
        let users: Vec<_> = self.allocation.history.lock().users().cloned().collect();
        users.iter().all(|stamp| {
            _ = stamp.poll();
            stamp.is_completed()
        })
    }

    /// Refuses all later work on the allocation.
    pub(crate) fn expire(&self) {
        self.allocation.history.lock().availability = Availability::Expired;
    }

    /// Refuses reads of the allocation until some work writes it.
    pub(crate) fn await_replay(&self) {
        self.allocation.history.lock().await_replay();
    }

    /// Fails as a read would after [`await_replay`](Self::await_replay).
    #[cfg(feature = "tensor")]
    pub(crate) fn check_replayed(&self) -> Result<()> {
        if self.allocation.history.lock().availability == Availability::AwaitsReplay {
            return Err(Error::state(super::history::NOT_REPLAYED));
        }
        Ok(())
    }

    /// Undoes [`await_replay`](Self::await_replay).
    pub(crate) fn note_written(&self) {
        self.allocation.history.lock().note_written(self.range());
    }

    /// Notes that the host has written every byte.
    pub(crate) fn accept_contents(&self) -> Result<()> {
        self.device().check_usable()?;
        let mut history = self.allocation.history.lock();
        history.note_written(self.range());
        for segment in history.segments(self.range()) {
            segment.pending_errors = PendingErrors::default();
        }
        Ok(())
    }

    /// The launches that the contents depend on.
    pub(crate) fn pending_errors(&self) -> Result<PendingErrors> {
        self.device().check_usable()?;
        let mut pending_errors = PendingErrors::default();
        for segment in self.allocation.history.lock().segments(self.range()) {
            pending_errors.extend(&segment.pending_errors);
        }
        Ok(pending_errors)
    }

    pub(crate) fn forget_failure(&self) -> Result<()> {
        self.device().check_usable()?;
        for segment in self.allocation.history.lock().segments(self.range()) {
            segment.pending_errors.forget_reported();
        }
        Ok(())
    }

    /// The queue that last wrote the region's first byte, or a new queue if that one is another
    /// device's.
    pub(crate) fn writer(&self) -> Result<Arc<Queue>> {
        self.device().check_usable()?;
        let queue = self
            .allocation
            .history
            .lock()
            .writer(self.start)
            .queue
            .clone();
        if queue.device == *self.device() {
            Ok(queue)
        } else {
            self.device().new_queue(0)
        }
    }

    /// Records the fences that the next user would, so that they do not cover work queued after now.
    pub(crate) fn mark(&self) -> Result<()> {
        self.device().check_usable()?;
        if capture::is_capturing() {
            return Ok(());
        }
        let history = self.allocation.history.lock();
        let mut unfinished = history.users().filter(|stamp| !stamp.is_completed());
        unfinished.try_for_each(|stamp| stamp.marker().map(drop))
    }
}

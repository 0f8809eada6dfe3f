//! Bytes of an allocation, and what a command does to them.

use std::ops::Range;
use std::sync::Arc;

use super::allocation::Allocation;
use crate::failure::Lineage;
use crate::process::lock;
use crate::{Device, Result, Stream};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(super) allocation: &'a Arc<Allocation>,
    pub(super) start: usize,
    pub(crate) len: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) mode: Mode,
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
        Access { region: self, mode }
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Region<'_>) -> bool {
        let [start, other_start] = [self.address(), other.address()];
        start.max(other_start) < (start + self.len as u64).min(other_start + other.len as u64)
    }

    /// The launches that the contents depend on.
    pub(crate) fn lineage(&self) -> Result<Lineage> {
        self.device().check_usable()?;
        let mut lineage = Lineage::default();
        for segment in lock(&self.allocation.history).segments(self.range()) {
            lineage.extend(&segment.lineage);
        }
        Ok(lineage)
    }

    pub(super) fn forget_failure(&self) -> Result<()> {
        self.device().check_usable()?;
        for segment in lock(&self.allocation.history).segments(self.range()) {
            segment.lineage.forget_reported();
        }
        Ok(())
    }

    /// The stream that last wrote the start.
    pub(super) fn writer(&self) -> Result<Stream> {
        self.device().check_usable()?;
        Ok(Stream::of(
            lock(&self.allocation.history)
                .writer(self.start)
                .queue
                .clone(),
        ))
    }

    /// Records the fences that the next user would, so that they do not cover work queued after now.
    pub(super) fn mark(&self) -> Result<()> {
        self.device().check_usable()?;
        let history = lock(&self.allocation.history);
        let mut unfinished = history.users().filter(|stamp| !stamp.is_completed());
        unfinished.try_for_each(|stamp| stamp.marker().map(drop))
    }
}

//! Detects spin-waits that can never end, and tells them from threads that poll while they work.
//!
//! Reading the same values again proves nothing: a long loop may check a stop flag. A launch is
//! stuck only if its threads' stacks repeat, and the memory that it can write stays the same.

use std::ops::Range;
use std::ptr::with_exposed_provenance;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use super::launch::Run;
use crate::command::word_at;

/// After finding that threads make progress, skip this many turns before hashing their stacks
/// again.
const TRUSTED_TURNS: u32 = 64;

/// Tracks whether a core's threads repeat the same state, and since when all other cores' have too.
pub(super) struct Stall<'a> {
    run: &'a Run,
    trusted_turns: u32,
    /// A digest of the stacks and the shared memory, at the last turn.
    threads: Option<u64>,
    /// A digest of the launch's buffers, halfway through the wait.
    buffers: Option<u64>,
    since: Option<Instant>,
}

impl<'a> Stall<'a> {
    pub(super) fn new(run: &'a Run) -> Self {
        Self {
            run,
            trusted_turns: 0,
            threads: None,
            buffers: None,
            since: None,
        }
    }

    #[inline]
    pub(super) fn end(&mut self) {
        if self.since.take().is_some() {
            self.run.busy_cores.fetch_add(1, Relaxed);
            self.buffers = None;
        }
    }

    /// Notes a turn in which threads only polled unchanging values, and lets other cores run.
    /// Returns true once the launch counts as deadlocked.
    ///
    /// # Safety
    /// `state` is readable memory: the stacks of those threads, and their shared memory.
    pub(super) unsafe fn is_deadlocked(
        &mut self,
        state: impl Iterator<Item = Range<usize>>,
    ) -> bool {
        if self.trusted_turns > 0 {
            self.trusted_turns -= 1;
            return false;
        }
        // SAFETY: the caller's promise.
        let threads = unsafe { digest(state) };
        match self.threads.replace(threads) {
            Some(last) if last == threads => {}
            Some(_) => {
                (self.threads, self.trusted_turns) = (None, TRUSTED_TURNS);
                self.end();
                return false;
            }
            None => return false,
        }
        thread::yield_now();
        let since = *self.since.get_or_insert_with(|| {
            self.run.busy_cores.fetch_sub(1, Relaxed);
            Instant::now()
        });
        if self.run.busy_cores.load(Relaxed) > 0 {
            (self.since, self.buffers) = (Some(Instant::now()), None);
        } else if self.buffers.is_none() && since.elapsed() > self.run.stall_timeout / 2 {
            self.buffers = Some(self.digest_buffers());
        } else if since.elapsed() > self.run.stall_timeout {
            self.since = Some(Instant::now());
            return self.buffers.take() == Some(self.digest_buffers());
        }
        false
    }

    fn digest_buffers(&self) -> u64 {
        let launch = &self.run.launch;
        let buffers = launch
            .buffers
            .iter()
            .filter(|one| one.is_written)
            .map(|buffer| {
                let start = word_at(&launch.arguments, buffer.offset) as usize;
                start..start + buffer.bytes
            });
        // SAFETY: a launch's buffers are valid while it runs.
        unsafe { digest(buffers) }
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

pub(super) fn mix(digest: u64, value: u64) -> u64 {
    (digest.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// # Safety
/// The ranges are readable.
unsafe fn digest(ranges: impl Iterator<Item = Range<usize>>) -> u64 {
    // SAFETY: the caller's promise. Any value will do for a byte that is unwritten or being written.
    let byte = |address| unsafe { with_exposed_provenance::<u8>(address).read_volatile() };
    (ranges.flatten()).fold(0, |digest, address| mix(digest, byte(address).into()))
}

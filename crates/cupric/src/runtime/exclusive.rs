//! The fast path for the usual launch: on memory that no other stream has work on. It needs no wait
//! and no lock ordering.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::history::History;
use super::{Access, ErrorTracker, Mode, Queue};

pub(crate) struct Exclusive<'a, const BUFFERS: usize>([Option<MutexGuard<'a, History>>; BUFFERS]);

impl<'a, const BUFFERS: usize> Exclusive<'a, BUFFERS> {
    /// Locks the buffers' histories. `None` if the fast path does not apply, or another thread has
    /// locked one of them.
    #[inline(always)]
    pub(crate) fn try_lock(queue: &Arc<Queue>, accesses: &[Access<'a>; BUFFERS]) -> Option<Self> {
        let mut histories = [const { None }; BUFFERS];
        for (history, access) in histories.iter_mut().zip(accesses) {
            let allocation = access.region.allocation;
            // Memory that is not from a pool may overlap another argument.
            if !allocation.is_pooled() || allocation.device != queue.device {
                return None;
            }
            if !history
                .insert(allocation.history.try_lock()?)
                .is_exclusive(access, queue)
            {
                return None;
            }
        }
        Some(Self(histories))
    }

    /// Records the launch that `errors` has begun.
    #[inline(always)]
    pub(super) fn record(
        mut self,
        accesses: &[Access<'a>; BUFFERS],
        (queue, tick): (&Arc<Queue>, u64),
        errors: &mut ErrorTracker,
    ) {
        for (history, access) in self.0.iter_mut().flatten().zip(accesses) {
            match history.whole(access) {
                Some(segment) => errors.inherit(&mut segment.pending_errors, access.mode),
                None => inherit_from_part(history, access, errors),
            }
        }
        let errors = errors.end();
        for (history, access) in self.0.iter_mut().flatten().zip(accesses) {
            match history.whole(access) {
                Some(segment) => segment.touch(access.mode, queue, tick, errors),
                None => history.touch_part(access, queue, tick, errors),
            }
        }
    }
}

/// The segments may reach past the access, so their errors are only read.
#[inline(never)]
fn inherit_from_part(history: &mut History, access: &Access<'_>, errors: &mut ErrorTracker) {
    if access.mode != Mode::Overwrite {
        for segment in history.part() {
            errors.inherit(&mut segment.pending_errors, Mode::Read);
        }
    }
}

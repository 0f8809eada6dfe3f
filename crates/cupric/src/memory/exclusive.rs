//! The usual command: on whole buffers that no other stream has work on. It needs no wait, no
//! splitting of histories and no order among their locks, which is most of a launch's cost.

use std::mem;
use std::sync::{Arc, MutexGuard};

use arrayvec::ArrayVec;

use super::history::History;
use super::{Access, Mode};
use crate::failure::Lineage;
use crate::stream::Queue;

const MOST_BUFFERS: usize = 16;

#[derive(Default)]
pub(crate) struct Exclusive<'a> {
    histories: ArrayVec<(MutexGuard<'a, History>, Mode), MOST_BUFFERS>,
    /// The output whose lineage is extended in place.
    heir: Option<usize>,
}

impl<'a> Exclusive<'a> {
    /// False if the command is not of this kind, or another thread is busy with one of its buffers.
    #[inline]
    pub(crate) fn try_lock(&mut self, queue: &Arc<Queue>, accesses: &[Access<'a>]) -> bool {
        accesses.iter().all(|access| {
            if access.mode != Mode::Read {
                self.heir = Some(self.histories.len());
            }
            *access.region.device() == queue.device
                && access
                    .region
                    .allocation
                    .history
                    .try_lock()
                    .is_ok_and(|history| {
                        history.is_exclusive(access, queue)
                            && self.histories.try_push((history, access.mode)).is_ok()
                    })
        })
    }

    /// The lineage of what the command reads.
    #[inline]
    pub(crate) fn take_lineage(&mut self) -> Lineage {
        let mut lineage = Lineage::default();
        if let Some((history, Mode::Update)) = self.heir.map(|heir| &mut self.histories[heir]) {
            mem::swap(&mut lineage, &mut history.first().lineage);
            lineage.forget_reported();
        }
        for (history, mode) in &mut self.histories {
            let segment = history.first();
            if !segment.lineage.is_empty() {
                segment.bequeath(*mode, &mut lineage);
            }
        }
        lineage
    }

    #[inline]
    pub(crate) fn record(&mut self, queue: &Arc<Queue>, tick: u64, lineage: Lineage) {
        for (index, (history, mode)) in self.histories.iter_mut().enumerate() {
            let segment = history.first();
            segment.touch(*mode, queue, tick);
            if *mode != Mode::Read && Some(index) != self.heir {
                segment.lineage.replace(&lineage);
            }
        }
        if let Some(heir) = self.heir {
            self.histories[heir].0.first().lineage = lineage;
        }
    }
}

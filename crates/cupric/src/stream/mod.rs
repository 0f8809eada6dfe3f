mod checkpoint;
mod command;
mod engine;
mod event;
mod queue;
mod transfer;

use std::fmt;
use std::sync::Arc;

use cupric_sys::driver::CUstream;

use checkpoint::Checkpoint;
pub(crate) use checkpoint::Retired;
pub(crate) use command::{Command, Word};
pub(crate) use engine::Engine;
pub use event::Event;
pub(crate) use queue::{Queue, Stamp};

use crate::{Device, Result};

/// A queue of work on a device, run in order while the host goes on.
///
/// Work on different streams may overlap. When they use the same buffer, each waits for the other
/// as far as it must, in the order of the host's calls. Clones are the same stream, and any thread
/// may use one.
#[derive(Clone)]
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
}

impl Stream {
    pub(crate) fn of(queue: Arc<Queue>) -> Self {
        Self { queue }
    }

    /// The device that runs the work.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.queue.device
    }

    /// The driver's handle, valid while this stream lives. `None` on the CPU.
    pub fn as_raw(&self) -> Option<CUstream> {
        match &self.queue.engine {
            Engine::Cpu(_) => None,
            Engine::Cuda(stream) => Some(stream.raw()),
        }
    }

    /// Waits for all that has been queued.
    ///
    /// It reports, once, a kernel that panicked on this stream or whose output this stream read.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    /// Whether all that has been queued has run. If so, it reports what
    /// [`synchronize`](Self::synchronize) would.
    pub fn is_done(&self) -> Result<bool> {
        let checkpoint = Checkpoint::of(&self.queue)?;
        match self.queue.engine.is_done()? {
            true => checkpoint.pass(&self.queue).map(|()| true),
            false => Ok(false),
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", self.device())
            .finish_non_exhaustive()
    }
}

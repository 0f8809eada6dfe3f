//! [`Stream`], and the work on it that needs no buffer.

mod callback;
mod event;
mod future;
mod library_call;

use std::fmt;
use std::sync::Arc;

use cupric_sys::driver::CUstream;

pub use self::event::Event;
pub use self::future::Pending;
use crate::backend::Engine;
use crate::process::Deferred;
use crate::runtime::{Checkpoint, Queue};
use crate::{Device, Result};

/// A queue of work on a device, run in order and asynchronously to the host.
///
/// Work on different streams may overlap. When they use the same buffer, conflicting accesses run
/// in the order of the host's calls. Clones are the same stream, and any thread may use one.
#[derive(Clone)]
pub struct Stream {
    pub(crate) queue: Deferred<Arc<Queue>>,
}

impl Device {
    /// Creates a stream of the lowest priority. Fails if the driver cannot create it.
    #[doc(alias("cudaStreamCreate", "cuStreamCreate"))]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(0)
    }

    /// Creates a stream whose pending blocks are scheduled before those of a lower priority. Unlike
    /// in CUDA, a higher number is more urgent. It is clamped to
    /// [`max_priority`](crate::Properties::max_priority). Fails if the driver cannot create the
    /// stream.
    #[doc(alias("cudaStreamCreateWithPriority", "cuStreamCreateWithPriority"))]
    pub fn stream_with_priority(&self, priority: u32) -> Result<Stream> {
        self.new_queue(priority).map(Stream::of)
    }
}

impl Stream {
    pub(crate) fn of(queue: Arc<Queue>) -> Self {
        Self {
            queue: Deferred::new(queue),
        }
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

    /// The stream's priority, from 0 (lowest) to the device's
    /// [`max_priority`](crate::Properties::max_priority). Fails if the driver's query does.
    #[doc(alias = "cudaStreamGetPriority")]
    pub fn priority(&self) -> Result<u32> {
        match &self.queue.engine {
            Engine::Cpu(_) => Ok(0),
            Engine::Cuda(stream) => stream.priority(),
        }
    }

    /// Waits for all the work queued so far.
    ///
    /// Fails, once, if a kernel panicked on this stream or this stream read such a kernel's output.
    /// Also fails during a capture.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    /// Whether all the queued work has run. If so, fails as [`synchronize`](Self::synchronize)
    /// would.
    #[doc(alias("cudaStreamQuery", "cuStreamQuery", "query"))]
    pub fn is_done(&self) -> Result<bool> {
        let checkpoint = Checkpoint::of(&self.queue)?;
        if self.queue.engine.is_done()? {
            checkpoint.complete(&self.queue).map(|()| true)
        } else {
            Ok(false)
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

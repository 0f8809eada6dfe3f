use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::engine::Fence;
use super::{Checkpoint, Queue, Stream};
use crate::process::lock;
use crate::{Device, Error, Result};

/// A point in a stream's work, made by [`Stream::record`].
///
/// Buffers order their own use across streams. An event is for timing, and for waiting for less
/// than all that the other stream has queued.
#[derive(Clone)]
pub struct Event(Arc<Point>);

struct Point {
    queue: Arc<Queue>,
    checkpoint: Checkpoint,
    fence: Fence,
}

impl Stream {
    /// Marks the point after all that has been queued.
    pub fn record(&self) -> Result<Event> {
        let queue = self.queue.clone();
        let checkpoint = Checkpoint::of(&queue)?;
        let fence = queue.engine.fence(true)?;
        Ok(Event(Arc::new(Point {
            queue,
            checkpoint,
            fence,
        })))
    }

    /// Makes later work on this stream wait for an event, which may be another device's.
    ///
    /// The host does not wait, except when a GPU's stream is given an event of the CPU device.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let Point {
            queue: other,
            checkpoint,
            fence,
        } = &*event.0;
        self.device()
            .check_usable()
            .and(other.device.check_usable())?;
        self.queue
            .follow_fence(&mut lock(&self.queue.state), other, checkpoint.tick, fence)
    }
}

impl Event {
    /// The device of the stream that recorded it.
    pub fn device(&self) -> &Device {
        &self.0.queue.device
    }

    /// Waits for the work before the event, and reports a failure in it.
    pub fn synchronize(&self) -> Result<()> {
        self.device().check_usable()?;
        self.0.fence.wait()?;
        self.0.checkpoint.pass(&self.0.queue)
    }

    /// Whether the work before the event has run. If so, it reports a failure in it.
    pub fn is_done(&self) -> Result<bool> {
        self.device().check_usable()?;
        match self.0.fence.is_done()? {
            true => self.0.checkpoint.pass(&self.0.queue).map(|()| true),
            false => Ok(false),
        }
    }

    /// Waits for both events, and gives the device's time from `start` to this one.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        let (here, there) = (self.device(), start.device());
        if here != there {
            let message = format!(
                "elapsed_since: the events are on {here} and {there}, which share no clock"
            );
            return Err(Error::invalid(message));
        }
        start.synchronize().and(self.synchronize())?;
        self.0.fence.since(&start.0.fence)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("device", self.device())
            .finish_non_exhaustive()
    }
}

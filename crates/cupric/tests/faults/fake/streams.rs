//! Streams and events.

use std::thread;

use super::contexts::FIRST_CONTEXT;
use super::order::{Clock, Stamp};
use super::state::{Data, Kind, State};
use super::{NOT_READY, Status};

/// Like a real one, a stream takes some of the GPU's memory.
const STREAM_BYTES: usize = 1 << 20;
const PER_THREAD: usize = 2;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

impl State {
    /// The stream that a handle names on this thread.
    fn resolve(&mut self, stream: usize) -> Status<usize> {
        if stream != PER_THREAD {
            return Ok(stream);
        }
        let key = (thread::current().id(), self.current()?);
        if !self.default_streams.contains_key(&key) {
            let stream = self.create(Kind::Stream, 0, Data::default())?;
            self.object(stream).data.is_the_drivers = true;
            self.default_streams.insert(key, stream);
        }
        Ok(self.default_streams[&key])
    }

    /// Adds a piece of work to a stream, and gives all that it comes after.
    pub(super) fn enqueue(&mut self, stream: usize) -> Status<(Stamp, Clock)> {
        let (stream, host) = (self.resolve(stream)?, self.order.host.clone());
        let clock = &mut self.own(Kind::Stream, stream)?.data.clock;
        clock.join(&host);
        Ok((clock.advance(stream), clock.clone()))
    }

    fn clock(&mut self, kind: Kind, handle: usize) -> Status<Clock> {
        let handle = self.resolve(handle)?;
        Ok(self.own(kind, handle)?.data.clock.clone())
    }

    fn synchronize(&mut self, kind: Kind, handle: usize) -> Status {
        let clock = self.clock(kind, handle)?;
        self.order.wait(&clock);
        Ok(())
    }

    fn query(&mut self, kind: Kind, handle: usize) -> Status {
        let clock = self.clock(kind, handle)?;
        self.order.poll(&clock).then_some(()).ok_or(NOT_READY)
    }
}

exports!(
    fn cuCtxGetStreamPriorityRange(s: &mut State, least: &mut i32, greatest: &mut i32) -> Status {
        s.current().map(|_| (*least, *greatest) = (0, -5))
    }

    fn cuStreamCreateWithPriority(s: &mut State, stream: &mut usize, flags: u32) -> Status {
        s.require(
            flags == NON_BLOCKING,
            "the fake has no legacy stream to block",
        )?;
        *stream = s.create(Kind::Stream, STREAM_BYTES, Data::default())?;
        Ok(())
    }

    fn cuStreamGetCtx(s: &mut State, stream: usize, context: &mut usize) -> Status {
        let stream = s.resolve(stream)?;
        *context = FIRST_CONTEXT + s.live(Kind::Stream, stream)?.gpu;
        Ok(())
    }

    fn cuStreamDestroy_v2(s: &mut State, stream: usize) -> Status {
        s.release(Kind::Stream, stream)
    }

    fn cuStreamSynchronize(s: &mut State, stream: usize) -> Status {
        s.synchronize(Kind::Stream, stream)
    }

    fn cuStreamQuery(s: &mut State, stream: usize) -> Status {
        s.query(Kind::Stream, stream)
    }

    fn cuStreamWaitEvent(s: &mut State, stream: usize, event: usize, _flags: u32) -> Status {
        let clock = s.live(Kind::Event, event)?.data.clock.clone();
        let stream = s.resolve(stream)?;
        s.own(Kind::Stream, stream)?.data.clock.join(&clock);
        Ok(())
    }

    fn cuEventCreate(s: &mut State, event: &mut usize, flags: u32) -> Status {
        *event = s.create(Kind::Event, 0, Data::default())?;
        s.object(*event).data.flags = flags;
        Ok(())
    }

    fn cuEventDestroy_v2(s: &mut State, event: usize) -> Status {
        s.release(Kind::Event, event)
    }

    fn cuEventRecord(s: &mut State, event: usize, stream: usize) -> Status {
        s.own(Kind::Event, event)?.data.clock = s.clock(Kind::Stream, stream)?;
        Ok(())
    }

    fn cuEventSynchronize(s: &mut State, event: usize) -> Status {
        s.synchronize(Kind::Event, event)
    }

    fn cuEventQuery(s: &mut State, event: usize) -> Status {
        s.query(Kind::Event, event)
    }

    fn cuEventElapsedTime(s: &mut State, time: &mut f32, start: usize, end: usize) -> Status {
        for event in [start, end] {
            s.query(Kind::Event, event)?;
            let is_timed = s.object(event).data.flags & DISABLE_TIMING == 0;
            s.require(is_timed, "the event keeps no time")?;
        }
        *time = 1.0;
        Ok(())
    }
);

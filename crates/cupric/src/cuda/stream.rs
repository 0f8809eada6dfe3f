use std::sync::Arc;

use cupric_sys::driver::{CUstream, CUstream_flags, CUstream_st};

use super::kernels::Dispatch;
use super::status::is_done;
use super::{Context, Event, Handle, output};
use crate::Result;
use crate::stream::Command;

pub(crate) struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) raw: Handle<CUstream_st>,
}

impl Stream {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let driver = context.bind()?;
        let flags = CUstream_flags::NON_BLOCKING.0;
        // SAFETY: the pointer is valid for one write.
        let raw = Handle(output(|raw| unsafe {
            call!(driver.cuStreamCreate(raw, flags))
        })?);
        let context = context.clone();
        Ok(Self { context, raw })
    }

    pub(crate) fn raw(&self) -> CUstream {
        self.raw.0
    }

    /// # Safety
    /// The memory that the command names stays valid until it has run, and nothing races with it.
    #[inline]
    pub(crate) unsafe fn enqueue(&self, command: &Command) -> Result<()> {
        let (driver, stream) = (self.context.bind()?, self.raw.0);
        // SAFETY: the caller's promise.
        unsafe {
            let launch = |dispatch: Dispatch<'_>| dispatch.launch(&driver, stream);
            match *command {
                Command::Nothing => Ok(()),
                Command::Kernel(ref kernel) => Dispatch::each_of(kernel, launch),
                Command::Repeat { to, period, bytes } => {
                    self.context.repeat(to, period, bytes, launch)
                }
                Command::Set { to, count, word } => match word.width {
                    1 => call!(driver.cuMemsetD8Async(to, word.bits as u8, count, stream)),
                    2 => call!(driver.cuMemsetD16Async(to, word.bits as u16, count, stream)),
                    _ => call!(driver.cuMemsetD32Async(to, word.bits, count, stream)),
                },
                Command::Write { to, ref data } => {
                    call!(driver.cuMemcpyHtoDAsync_v2(to, data.as_ptr().cast(), data.len(), stream))
                }
                Command::Copy { from, to, bytes } => {
                    call!(driver.cuMemcpyAsync(to, from, bytes, stream))
                }
            }
        }
    }

    /// Makes later work wait for an event, which may be another GPU's.
    pub(crate) fn follow(&self, event: &Event) -> Result<()> {
        let driver = self.context.bind()?;
        // SAFETY: both handles are alive.
        unsafe { call!(driver.cuStreamWaitEvent(self.raw.0, event.raw.0, 0)) }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let driver = self.context.bind()?;
        // SAFETY: the stream is alive.
        unsafe { call!(driver.cuStreamSynchronize(self.raw.0)) }
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        let driver = self.context.bind()?;
        // SAFETY: the stream is alive.
        is_done(unsafe { call!(driver.cuStreamQuery(self.raw.0)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. The driver lets its queued work finish.
        self.context
            .release(|driver| unsafe { call!(driver.cuStreamDestroy_v2(self.raw.0)) });
    }
}

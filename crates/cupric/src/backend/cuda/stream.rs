use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cupric_sys::driver::{
    CU_STREAM_PER_THREAD, CUDA_MEMCPY2D, CUevent_st, CUfunc_st, CUmemorytype, CUresult, CUstream,
    CUstream_flags, CUstream_st, Driver,
};

use super::event::untimed;
use super::kernels::Dispatch;
use super::specialised::GraphEntries;
use super::status::{is, is_done};
use super::{Context, Event, Handle, output};
use crate::command::{Command, HostCall, Kernel, Start};
use crate::process::{Deferred, lock};
use crate::{Error, Result};

pub(crate) struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) raw: Handle<CUstream_st>,
    /// Set if this stream stands in for the per-thread default stream; the event orders the two.
    /// That handle names a different stream on each thread, so events could not be recorded on it
    /// on demand.
    shadow: Option<Mutex<Handle<CUevent_st>>>,
    /// The owner that keeps a foreign stream alive.
    lender: Option<Deferred<Box<dyn Send + Sync>>>,
    /// Set if this stream only captures a graph.
    pub(super) graph: Option<Mutex<GraphEntries>>,
}

impl Stream {
    pub(crate) fn new(context: &Arc<Context>, priority: u32) -> Result<Self> {
        let driver = context.bind()?;
        let (flags, priority) = (CUstream_flags::NON_BLOCKING.0, -(priority as i32));
        // SAFETY: the pointer is valid for one write.
        let raw = output(|raw| unsafe {
            call!(driver.cuStreamCreateWithPriority(raw, flags, priority))
        })?;
        Ok(Self {
            context: context.clone(),
            raw: Handle(raw),
            shadow: None,
            lender: None,
            graph: None,
        })
    }

    /// # Safety
    /// The stream is valid for as long as the lender lives.
    pub(crate) unsafe fn foreign(
        context: &Arc<Context>,
        raw: CUstream,
        lender: Box<dyn Send + Sync>,
    ) -> Result<Self> {
        let driver = context.bind()?;
        if raw == CU_STREAM_PER_THREAD {
            let mut stream = Self::new(context, 0)?;
            stream.shadow = Some(Mutex::new(untimed(&driver)?));
            stream.lender = Some(Deferred::new(lender));
            return Ok(stream);
        }
        // SAFETY: the caller's promise, and the pointer is valid for one write.
        if output(|found| unsafe { call!(driver.cuStreamGetCtx(raw, found)) })? != context.raw.0 {
            let message = format!(
                "the stream is not in the primary context of GPU {}",
                context.index
            );
            return Err(Error::invalid(message));
        }
        Ok(Self {
            context: context.clone(),
            raw: Handle(raw),
            shadow: None,
            lender: Some(Deferred::new(lender)),
            graph: None,
        })
    }

    pub(crate) fn raw(&self) -> CUstream {
        self.raw.0
    }

    pub(crate) fn priority(&self) -> Result<u32> {
        let driver = self.context.bind()?;
        // SAFETY: the stream is alive, and the pointer is valid for one write.
        output(|priority| unsafe { call!(driver.cuStreamGetPriority(self.raw.0, priority)) })
            .map(i32::unsigned_abs)
    }

    /// # Safety
    /// The memory that the command names stays valid until it has run, and nothing races with it.
    pub(crate) unsafe fn enqueue(&self, command: &Command) -> Result<()> {
        let driver = &*self.context.bind()?;
        let uses_constants = match command {
            Command::Graph(graph, _) => graph.uses_constants,
            other => other.uses_constants(),
        };
        // SAFETY: the caller's promise.
        let issue = || unsafe { self.issue(driver, command) };
        self.wait_for_default_stream(driver)?;
        let outcome = if uses_constants {
            self.with_constants(driver, issue)
        } else {
            issue()
        };
        outcome.and(self.make_default_stream_wait(driver))
    }

    /// A loaded kernel's plain entry, if [`launch`](Self::launch) can take it on this stream.
    #[inline]
    pub(crate) fn known_function(&self, kernel: &'static Kernel) -> Option<Handle<CUfunc_st>> {
        let entries = self.context.known_entries(kernel)?;
        self.lender.is_none().then_some(entries.plain)
    }

    /// Launches without checking which context is current, which would add 2% to a launch. The
    /// driver takes the context from the stream. A driver that does not refuses the launch, which
    /// is then retried with the context bound.
    ///
    /// # Safety
    /// As for `enqueue`.
    #[inline(always)]
    pub(crate) unsafe fn launch(&self, dispatch: Dispatch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            dispatch
                .launch(&*self.context.unbound()?, self.raw.0)
                .or_else(|error| self.relaunch(dispatch, error))
        }
    }

    #[cold]
    unsafe fn relaunch(&self, dispatch: Dispatch<'_>, error: Error) -> Result<()> {
        if !is(&error, CUresult::ERROR_INVALID_CONTEXT)
            && !is(&error, CUresult::ERROR_INVALID_HANDLE)
        {
            return Err(error);
        }
        // SAFETY: the promise of `launch`'s caller.
        unsafe { dispatch.launch(&*self.context.bind()?, self.raw.0) }
    }

    /// Makes only the driver calls of the command itself, so that a graph can capture them.
    ///
    /// # Safety
    /// As for `enqueue`.
    pub(super) unsafe fn issue(&self, driver: &Driver, command: &Command) -> Result<()> {
        let stream = self.raw.0;
        // SAFETY: the caller's promise.
        unsafe {
            let launch = |dispatch: Dispatch<'_>| dispatch.launch(driver, stream);
            match *command {
                Command::Nothing => Ok(()),
                Command::Kernel(ref kernel) => {
                    let each = |run: &dyn Fn(Dispatch<'_>) -> Result<()>| {
                        let run = |dispatch: Dispatch<'_>, module| {
                            self.copy_constants(driver, kernel, module)?;
                            run(dispatch)
                        };
                        Dispatch::each_of(kernel, |dispatch| {
                            self.specialised(kernel.kernel, dispatch, &kernel.buffers, &run)
                        })
                    };
                    if kernel.start == Start::Usual && kernel.kernel.maps == 0 {
                        return each(&launch);
                    }
                    let maps = self.context.encode_maps(driver, kernel)?;
                    each(&|dispatch| {
                        let starts = Dispatch::starts(kernel.kernel);
                        dispatch.launch_with_pointers(driver, stream, starts, &maps, kernel.start)
                    })
                }
                Command::Repeat { to, period, bytes } => {
                    self.context.repeat(to, period, bytes, launch)
                }
                Command::Set { to, count, word } => match word.width {
                    1 => call!(driver.cuMemsetD8Async(to, word.bits as u8, count, stream)),
                    2 => call!(driver.cuMemsetD16Async(to, word.bits as u16, count, stream)),
                    _ => call!(driver.cuMemsetD32Async(to, word.bits, count, stream)),
                },
                Command::Write { to, ref data } => {
                    call!(driver.cuMemcpyAsync(
                        to,
                        data.as_ptr().expose_provenance() as u64,
                        data.len(),
                        stream
                    ))
                }
                Command::Copy { from, to, bytes } => {
                    call!(driver.cuMemcpyAsync(to, from, bytes, stream))
                }
                Command::CopyRows {
                    from,
                    to,
                    pitches,
                    width,
                    rows,
                } => {
                    let copy = CUDA_MEMCPY2D {
                        srcMemoryType: CUmemorytype::UNIFIED,
                        srcDevice: from,
                        srcPitch: pitches[0],
                        dstMemoryType: CUmemorytype::UNIFIED,
                        dstDevice: to,
                        dstPitch: pitches[1],
                        WidthInBytes: width,
                        Height: rows,
                        ..Default::default()
                    };
                    call!(driver.cuMemcpy2DAsync_v2(&copy, stream))
                }
                Command::CopyAcross {
                    from,
                    to,
                    bytes,
                    contexts: [ref source, ref target],
                } => {
                    call!(driver.cuMemcpyPeerAsync(
                        to,
                        target.raw.0,
                        from,
                        source.raw.0,
                        bytes,
                        stream
                    ))
                }
                Command::Prefetch { at, bytes, to } => self.context.prefetch(at, bytes, to, stream),
                Command::Foreign(ref foreign) => foreign.launch(driver, stream),
                Command::LibraryCall(ref library_call) => library_call.issue(self),
                Command::Host(ref call) => {
                    unsafe extern "C" fn run(call: *mut c_void) {
                        // SAFETY: the driver passes the box below, once.
                        unsafe { Box::from_raw(call.cast::<HostCall>()) }.run_once();
                    }
                    let call = Box::into_raw(Box::new(call.clone()));
                    call!(driver.cuLaunchHostFunc(stream, Some(run), call.cast()))
                        .inspect_err(|_| drop(Box::from_raw(call)))
                }
                Command::Graph(ref graph, _) => (graph.on_gpu.iter())
                    .try_for_each(|graph| call!(driver.cuGraphLaunch(graph.raw.0, stream))),
            }
        }
    }

    /// Makes later work wait for an event, which may be another GPU's.
    pub(crate) fn follow(&self, event: &Event) -> Result<()> {
        let driver = self.context.bind()?;
        // SAFETY: both handles are alive.
        unsafe { call!(driver.cuStreamWaitEvent(self.raw.0, event.raw.0, 0)) }?;
        self.make_default_stream_wait(&driver)
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let driver = self.context.bind()?;
        self.wait_for_default_stream(&driver)?;
        // SAFETY: the stream is alive.
        unsafe { call!(driver.cuStreamSynchronize(self.raw.0)) }
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        let driver = self.context.bind()?;
        // SAFETY: the stream is alive.
        let is_idle = |stream| is_done(unsafe { call!(driver.cuStreamQuery(stream)) });
        Ok(is_idle(self.raw.0)? && (self.shadow.is_none() || is_idle(CU_STREAM_PER_THREAD)?))
    }

    /// Makes this stand-in and the calling thread's default stream wait for each other.
    pub(crate) fn order_with_default_stream(&self) -> Result<()> {
        if self.shadow.is_none() {
            return Ok(());
        }
        let driver = self.context.bind()?;
        self.wait_for_default_stream(&driver)?;
        self.make_default_stream_wait(&driver)
    }

    /// If this stream is a stand-in, makes it wait for the calling thread's default stream.
    #[inline]
    pub(super) fn wait_for_default_stream(&self, driver: &Driver) -> Result<()> {
        self.chain(driver, CU_STREAM_PER_THREAD, self.raw.0)
    }

    /// If this stream is a stand-in, makes the calling thread's default stream wait for it.
    #[inline]
    pub(super) fn make_default_stream_wait(&self, driver: &Driver) -> Result<()> {
        self.chain(driver, self.raw.0, CU_STREAM_PER_THREAD)
    }

    #[inline]
    fn chain(&self, driver: &Driver, first: CUstream, second: CUstream) -> Result<()> {
        let Some(event) = self.shadow.as_ref().map(lock) else {
            return Ok(());
        };
        // SAFETY: the handles are alive.
        unsafe {
            call!(driver.cuEventRecord(event.0, first))?;
            call!(driver.cuStreamWaitEvent(second, event.0, 0))
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.lender.is_some() && self.shadow.is_none() {
            return;
        }
        // SAFETY: the handles are ours. The driver lets their queued work finish.
        self.context.release(|driver| unsafe {
            let shadow = self.shadow.as_ref().map_or(Ok(()), |event| {
                call!(driver.cuEventDestroy_v2(lock(event).0))
            });
            shadow.and(call!(driver.cuStreamDestroy_v2(self.raw.0)))
        });
    }
}

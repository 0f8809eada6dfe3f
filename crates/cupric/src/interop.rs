//! Memory and streams that belong to other code.

use std::any::type_name;
use std::sync::Arc;

use bytemuck::Pod;
use cupric_sys::driver::CUstream;

use crate::backend::{Engine, cuda};
use crate::command::{Command, byte_size};
use crate::runtime::{Allocation, Owner};
use crate::{Arguments, Buffer, Device, Error, MemoryKind, Result, Stream, View, ViewMut};

impl Device {
    /// Wraps another library's stream, which must be in this GPU's primary context. cupric's work
    /// is queued in that stream's order, and synchronising waits for that library's work too.
    ///
    /// The null and legacy default streams are accepted. With the per-thread default stream, each
    /// call is ordered with the calling thread's default stream, at the cost of two events.
    ///
    /// Fails on the CPU device, or if the stream belongs to another context.
    ///
    /// # Safety
    /// The stream must stay valid while the result lives, and while any buffer or event that was
    /// used with it lives. [`adopt_stream`](Self::adopt_stream) can ensure that.
    pub unsafe fn borrow_stream(&self, raw: CUstream) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe { self.adopt_stream(raw, ()) }
    }

    /// Like [`borrow_stream`](Self::borrow_stream), and keeps `owner` until the stream's last use.
    ///
    /// # Safety
    /// The stream must stay valid while `owner` lives, whose `drop` must not use cupric.
    pub unsafe fn adopt_stream(
        &self,
        raw: CUstream,
        owner: impl Send + Sync + 'static,
    ) -> Result<Stream> {
        let context = self.gpu_for("a CUDA stream")?;
        // SAFETY: the caller's promise.
        let stream = unsafe { cuda::Stream::foreign(context, raw, Box::new(owner)) }?;
        self.queue_on(Engine::Cuda(stream)).map(Stream::of)
    }
}

impl Stream {
    /// Wraps another library's memory as a buffer, with the contents that it has after the work
    /// queued on this stream so far.
    ///
    /// Dropping the buffer makes this stream wait for all of cupric's work on it, so the owner can
    /// continue on this stream.
    ///
    /// Fails if `start` is null or misaligned, or if the driver knows of no such allocation on this
    /// GPU.
    ///
    /// # Safety
    /// The memory must hold `len` elements on this device until the buffer is dropped, and while a
    /// graph uses it. Meanwhile its owner may touch it only inside [`external`](Self::external), or
    /// on this stream if no other cupric stream uses it.
    pub unsafe fn borrow_raw<T: Pod>(&self, start: *mut T, len: usize) -> Result<Buffer<T>> {
        self.foreign_memory(start, len, Owner::Lender(Arc::clone(&self.queue)))
            .map(Buffer::new)
    }

    /// Like [`borrow_raw`](Self::borrow_raw), but dropping the buffer waits for all of our work on it,
    /// and then drops `owner`.
    ///
    /// # Safety
    /// As for `borrow_raw`, while `owner` lives.
    pub unsafe fn adopt_raw<T: Pod>(
        &self,
        start: *mut T,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        self.foreign_memory(start, len, Owner::Held(Box::new(owner)))
            .map(Buffer::new)
    }

    fn foreign_memory<T>(
        &self,
        start: *const T,
        len: usize,
        owner: Owner,
    ) -> Result<Arc<Allocation>> {
        let (address, bytes) = (start.expose_provenance() as u64, byte_size::<T>(len)?);
        self.device().check_usable()?;
        if bytes == 0 {
            return Ok(Allocation::empty(&self.queue, MemoryKind::Device, 1));
        }
        if start.is_null() || !start.is_aligned() {
            return Err(Error::invalid(format!(
                "{address:#x} is null, or not aligned for `{}`",
                type_name::<T>()
            )));
        }
        let kind = (self.device().context())
            .map_or(Ok(MemoryKind::Device), |gpu| gpu.describe(address, bytes))?;
        let ((), tick) = self.queue.step([], Engine::order_with_caller)?;
        Ok(Allocation::new(
            (&self.queue, tick),
            (address, bytes),
            kind,
            owner,
        ))
    }

    /// Runs `work`, which queues on this stream's [raw handle](Self::as_raw), and orders that work
    /// like a kernel that was given `buffers`, such as `(&x, &mut y)`.
    ///
    /// Fails during a graph capture, or if this device cannot access one of the buffers.
    pub fn external<R>(&self, mut buffers: impl Arguments, work: impl FnOnce() -> R) -> Result<R> {
        self.device().check_live()?;
        let accesses = buffers.pack_all()?.accesses;
        // SAFETY: nothing is touched.
        let note = || unsafe { self.queue.submit(&mut Command::Nothing, &accesses) };
        note()?;
        let result = work();
        note().map(|()| result)
    }

    /// Lets work read a host slice in place, without a copy, and waits for that work before
    /// returning.
    ///
    /// The CPU device takes any slice. On a GPU this fails unless the slice is in pinned or unified
    /// memory, such as from a [`HostAllocator`](crate::HostAllocator). It also fails during a
    /// capture.
    pub fn lend<T: Pod, R>(
        &self,
        data: &[T],
        work: impl FnOnce(View<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let loan = Loan::new(self, data.as_ptr(), data.len())?;
        loan.settle(work(View::new(loan.0.whole())))
    }

    /// Like [`lend`](Self::lend), for work that writes. It reports a panic in that work.
    pub fn lend_mut<T: Pod, R>(
        &self,
        data: &mut [T],
        work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let loan = Loan::new(self, data.as_mut_ptr(), data.len())?;
        loan.settle(work(ViewMut::new(loan.0.whole())))
    }
}

/// Borrows a host slice until the work on it has run, even if the borrower unwinds.
struct Loan(Arc<Allocation>);

impl Loan {
    fn new<T>(stream: &Stream, start: *const T, len: usize) -> Result<Self> {
        stream.device().check_live()?;
        if let Some(gpu) = stream.device().context().filter(|_| len > 0)
            && !gpu.reaches_host(start.addr() as u64, len * size_of::<T>())?
        {
            return Err(Error::invalid(
                "lend: a GPU cannot reach ordinary host memory; upload it, or use a `HostAllocator`",
            ));
        }
        stream.foreign_memory(start, len, Owner::Nobody).map(Self)
    }

    fn end(&self) -> Result<()> {
        self.0.whole().expire();
        self.0
            .whole()
            .wait_for_users()
            .or_else(|error| self.0.device.wait_idle().and(Err(error)))
    }

    fn settle<R>(&self, outcome: Result<R>) -> Result<R> {
        let ended = self
            .end()
            .and_then(|()| self.0.whole().pending_errors()?.check());
        outcome.and_then(|result| ended.map(|()| result))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        _ = self.end();
    }
}

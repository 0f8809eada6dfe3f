//! Library calls, and other work that is not a kernel launch, in stream order.

use std::sync::Arc;

use crate::command::{Call, CallFunction, CallKind, Command, LibraryCall};
use crate::runtime::{Access, Mode};
use crate::{Error, Result, Stream};

impl Stream {
    /// Queues a function that works on the memory in `accesses`. It must take every address from
    /// its [`Call`], since a graph can rebind them.
    ///
    /// On a GPU the function runs now, or whenever a graph is built, with the context current. It
    /// queues work on [`Call::stream`], and neither waits nor uses cupric's handles. If it runs out
    /// of memory, which must be before it changes anything, it is retried after the pools are
    /// trimmed.
    ///
    /// On the CPU the function runs later, inside a rayon pool of all cores. Its error or panic is
    /// reported by this stream and by whatever reads its output.
    ///
    /// # Safety
    /// The function and its work touch only what `accesses` say, and what the function owns.
    #[inline]
    pub(crate) unsafe fn call(
        &self,
        name: &'static str,
        accesses: &[Access<'_>],
        function: impl Fn(&Call<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.library_call(name, accesses, CallKind::Plain, Arc::new(function)) }
    }

    /// Like [`call`](Self::call), for a function on the CPU that waits for other streams.
    ///
    /// # Safety
    /// As for `call`.
    #[cfg(feature = "nccl")]
    pub(crate) unsafe fn call_that_waits(
        &self,
        name: &'static str,
        accesses: &[Access<'_>],
        function: impl Fn(&Call<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.library_call(name, accesses, CallKind::Waiting, Arc::new(function)) }
    }

    /// # Safety
    /// As for [`call`](Self::call).
    pub(crate) unsafe fn library_call(
        &self,
        name: &'static str,
        accesses: &[Access<'_>],
        kind: CallKind,
        function: Arc<CallFunction>,
    ) -> Result<()> {
        if overlap(accesses) {
            let message = format!("{name}: an output overlaps another argument");
            return Err(Error::invalid(message));
        }
        let place = |access: &Access<'_>| (access.region.address(), access.region.len);
        let mut command = Command::LibraryCall(LibraryCall {
            name,
            function,
            places: accesses.iter().map(place).collect(),
            has_async_errors: kind == CallKind::WithStatus || !self.device().is_gpu(),
            kind,
            error_target: None,
        });
        // SAFETY: the caller's promise.
        let submit = || unsafe { self.queue.submit(&mut command, accesses) };
        (self.device().with_memory(submit)).map_err(|error| error.context(name))
    }
}

/// Whether an output overlaps another argument through memory that is not from a pool, which can be
/// aliased. Borrows keep pooled arguments apart, though their ranges can interleave, as LU's blocks do.
fn overlap(accesses: &[Access<'_>]) -> bool {
    let is_aliasable = |(_, one): &(usize, &Access<'_>)| !one.region.allocation.is_pooled();
    accesses
        .iter()
        .enumerate()
        .filter(is_aliasable)
        .any(|(index, one)| {
            accesses.iter().enumerate().any(|(at, other)| {
                at != index
                    && (one.mode != Mode::Read || other.mode != Mode::Read)
                    && one.region.overlaps(&other.region)
            })
        })
}

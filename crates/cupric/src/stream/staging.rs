//! Large copies of ordinary host memory, through pinned chunks on several threads.
//!
//! The driver stages such memory itself, but on one thread, which is several times slower than the bus.

use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{ptr, thread};

use super::{Command, Stream};
use crate::Result;
use crate::cuda::{self, Context};
use crate::memory::{Access, Mode};
use crate::process::lock;

/// Below this, starting threads costs more than they gain.
pub(super) const FEWEST_STAGED_BYTES: usize = 4 << 20;
const CHUNK_BYTES: usize = 4 << 20;
const SMALLEST_PIECE: usize = 1 << 20;
/// For the whole process: 128 MiB.
const MOST_CHUNKS: usize = 32;
const MOST_THREADS: usize = 12;

/// Chunks are taken for one piece at a time, in the order of asking, so callers share them fairly.
struct Chunks {
    free: Vec<cuda::Memory>,
    asked: usize,
    returned: usize,
}

static CHUNKS: Mutex<Chunks> = Mutex::new(Chunks {
    free: Vec::new(),
    asked: 0,
    returned: 0,
});
static RETURNED: Condvar = Condvar::new();

fn with_chunk(context: &Arc<Context>, run: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    let mut chunks = lock(&CHUNKS);
    let turn = chunks.asked;
    chunks.asked += 1;
    let chunks = RETURNED.wait_while(chunks, |chunks| turn >= chunks.returned + MOST_CHUNKS);
    let free = { chunks }
        .unwrap_or_else(PoisonError::into_inner)
        .free
        .pop();
    let chunk = free.map_or_else(|| cuda::Memory::pinned(context, CHUNK_BYTES), Ok);
    // After a failure even the wait may have failed, so the chunk is freed and not reused.
    let used = chunk.and_then(|chunk| run(chunk.address).map(|()| chunk));

    let mut chunks = lock(&CHUNKS);
    chunks.returned += 1;
    RETURNED.notify_all();
    used.map(|chunk| chunks.free.push(chunk))
}

/// Unpins the idle chunks, which would keep a closed GPU's context alive.
pub(crate) fn release_chunks() {
    let free = std::mem::take(&mut lock(&CHUNKS).free);
    drop(free);
}

impl Stream {
    /// Reads a region into host memory, or overwrites it from there, and waits.
    ///
    /// # Safety
    /// The host memory has the region's size, and may be used in that way.
    pub(super) unsafe fn stage(
        &self,
        context: &Arc<Context>,
        access: Access<'_>,
        host: u64,
    ) -> Result<()> {
        // On a stream of its own, and after the region's other users, no chunk waits behind a kernel.
        let (side, region) = (self.device().stream()?, access.region);
        // SAFETY: nothing is touched.
        unsafe { side.queue.submit(&mut Command::Nothing, &[access]) }?;
        side.queue.wait_idle()?;

        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores
            .min(MOST_THREADS)
            .min(region.len / SMALLEST_PIECE)
            .max(1);
        let piece = (region.len / threads)
            .next_multiple_of(4096)
            .min(CHUNK_BYTES);
        let move_piece = |start: usize, chunk: u64| {
            let bytes = piece.min(region.len - start);
            let (host, device) = (host + start as u64, region.address() + start as u64);
            let pointer = |address| ptr::with_exposed_provenance_mut::<u8>(address as usize);
            // SAFETY: the piece is within the host memory and the chunk, and only this thread has it.
            let on_host =
                |from, to| unsafe { pointer(from).copy_to_nonoverlapping(pointer(to), bytes) };
            let over_bus = |from, to| {
                // SAFETY: as above, and the chunk is kept until the copy has run.
                unsafe {
                    side.queue
                        .submit(&mut Command::Copy { from, to, bytes }, &[access])
                }?;
                side.queue.engine.fence(false)?.wait()
            };
            if access.mode == Mode::Read {
                return over_bus(device, chunk).map(|()| on_host(chunk, host));
            }
            on_host(host, chunk);
            over_bus(chunk, device)
        };
        let (next, failure) = (AtomicUsize::new(0), std::sync::OnceLock::new());
        let work = || {
            while let start = next.fetch_add(piece, Relaxed)
                && start < region.len
                && failure.get().is_none()
            {
                // A copy that was queued before the failure still uses the chunk.
                let wait = |_: &_| _ = side.queue.wait_idle();
                let run = |chunk| move_piece(start, chunk).inspect_err(wait);
                if let Err(error) = with_chunk(context, run) {
                    _ = failure.set(error);
                }
            }
        };
        thread::scope(|scope| {
            // A thread that cannot start leaves its pieces to the others.
            (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
        failure
            .into_inner()
            .map_or(Ok(()), Err)
            .and(side.synchronize())
    }
}

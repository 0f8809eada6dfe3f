//! A `StreamState` is the state that the tensors of one stream share. It lives as long as any of
//! them does.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::cuda::Kernels;
use super::layout::{Layout, Shape};
use super::plan::Group;
use super::storage::{Load, Storage};
use super::{cpu, cuda};
use crate::blas::Blas;
use crate::command::element_count;
use crate::runtime::capture;
use crate::{Buffer, DType, Error, ErrorKind, Result, Stream};

const MAX_SPARES: usize = 16;
/// Limit on cached buffers on a GPU. Even a pooled allocation is slow next to a small kernel.
const MAX_SPARE_GPU_BYTES: usize = 4 << 20;
/// Limit on cached buffers on the CPU, where fresh memory costs a fault for each page.
const MAX_SPARE_CPU_BYTES: usize = 256 << 20;

/// The live states, by the id of the stream's queue.
static STREAM_STATES: Mutex<BTreeMap<u64, Weak<StreamState>>> = Mutex::new(BTreeMap::new());

/// The shared BLAS handles, by GPU index, with `None` for the CPU.
static DEVICE_BLAS: Mutex<BTreeMap<Option<usize>, Weak<MaybeBlas>>> = Mutex::new(BTreeMap::new());

/// `None` on a GPU without cuBLAS.
type MaybeBlas = OnceLock<Option<Blas>>;

thread_local! {
    static STATISTICS: Cell<Statistics> = const { Cell::new(Statistics { kernels: 0, generated: 0 }) };
}

/// Counts of the tensor kernels that this thread has queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of fused kernels queued. Matmuls, cumulative sums and random numbers do not
    /// count.
    pub kernels: u64,
    /// How many of those kernels needed their code generated first. The CPU device generates none.
    pub generated: u64,
}

/// Counts the tensor kernels that this thread has queued so far.
pub fn statistics() -> Statistics {
    STATISTICS.get()
}

pub(super) fn count(change: impl FnOnce(&mut Statistics)) {
    let mut statistics = STATISTICS.get();
    change(&mut statistics);
    STATISTICS.set(statistics);
}

pub(super) struct StreamState {
    pub(super) stream: Stream,
    /// Buffers of dropped tensors, cached for reuse, with the latest last.
    spares: Mutex<VecDeque<Buffer<u8>>>,
    pub(super) kernels: Kernels,
    pub(super) blas: MaybeBlas,
    /// A handle is slow to make, so a device's streams share one, until the last of them is
    /// dropped.
    pub(super) device_blas: Arc<MaybeBlas>,
    pub(super) handles: super::api::Handles,
}

impl StreamState {
    pub(super) fn of(stream: &Stream) -> Result<Arc<Self>> {
        stream.device().check_usable()?;
        let mut states = STREAM_STATES.lock();
        let known = states.entry(stream.queue.id).or_default();
        Ok(known.upgrade().unwrap_or_else(|| {
            let mut handles = DEVICE_BLAS.lock();
            let shared = handles.entry(stream.device().gpu_index()).or_default();
            let device_blas = shared.upgrade().unwrap_or_default();
            *shared = Arc::downgrade(&device_blas);
            let stream_state = Arc::new(Self {
                stream: stream.clone(),
                spares: Mutex::default(),
                kernels: Kernels::default(),
                blas: OnceLock::new(),
                device_blas,
                handles: Default::default(),
            });
            *known = Arc::downgrade(&stream_state);
            stream_state
        }))
    }

    pub(super) fn check_device(&self, other: &Self) -> Result<()> {
        let (here, there) = (self.stream.device(), other.stream.device());
        if here == there {
            Ok(())
        } else {
            Err(Error::invalid(format!(
                "one tensor is on {here} but another is on {there}; move it with `to`"
            )))
        }
    }

    /// Allocates a contiguous place with unspecified contents.
    pub(super) fn allocate(self: &Arc<Self>, ty: DType, shape: &[usize]) -> Result<Load> {
        let bytes = match ty.size() {
            1 => element_count::<u8>(shape),
            2 => element_count::<u16>(shape),
            4 => element_count::<u32>(shape),
            8 => element_count::<u64>(shape),
            _ => element_count::<u128>(shape),
        }? * ty.size();
        Ok(Load {
            storage: Some(Storage::new(self, self.take(bytes)?, true)),
            ty,
            layout: Layout::packed(shape),
        })
    }

    fn take(&self, bytes: usize) -> Result<Buffer<u8>> {
        self.stream.device().check_usable()?;
        let spare = (!capture::is_capturing()).then(|| {
            let mut spares = self.spares.lock();
            let found = spares.iter().rposition(|spare| spare.len() == bytes)?;
            spares.remove(found)
        });
        if let Some(spare) = spare.flatten() {
            spare.view().region.accept_contents()?;
            return Ok(spare);
        }
        self.stream.alloc(bytes).or_else(|error| {
            let spares = std::mem::take(&mut *self.spares.lock());
            if error.kind() != ErrorKind::OutOfMemory || spares.is_empty() {
                return Err(error);
            }
            drop(spares);
            self.stream.alloc(bytes)
        })
    }

    pub(super) fn give_back(&self, buffer: Buffer<u8>) {
        let (device, allocation) = (self.stream.device(), buffer.view().region.allocation);
        let max_bytes = if device.is_gpu() {
            MAX_SPARE_GPU_BYTES
        } else {
            MAX_SPARE_CPU_BYTES
        };
        let is_plain =
            allocation.is_from(device.pool_state()) && Arc::strong_count(allocation) == 1;
        if !is_plain || buffer.len() > max_bytes || device.check_usable().is_err() {
            return;
        }
        let mut spares = self.spares.lock();
        spares.push_back(buffer);
        while spares.len() > MAX_SPARES || spares.iter().map(Buffer::len).sum::<usize>() > max_bytes
        {
            spares.pop_front();
        }
    }

    /// Copies elements to a new, contiguous place.
    pub(super) fn copy(self: &Arc<Self>, shape: &Shape, from: &Load) -> Result<Load> {
        let target = self.allocate(from.ty, shape)?;
        self.run(&Group::copying(shape, from, &target))
            .map(|()| target)
    }

    pub(super) fn run(&self, group: &Group) -> Result<()> {
        if group.shape.contains(&0) {
            return Ok(());
        }
        count(|statistics| statistics.kernels += 1);
        // SAFETY: a group's layouts lie within their storage, and no element that it writes is read
        // for another.
        unsafe {
            if self.stream.device().is_gpu() {
                cuda::submit(self, group)
            } else {
                cpu::submit(&self.stream, group)
            }
        }
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if self.stream.device().is_in_this_process() {
            let (mut states, id) = (STREAM_STATES.lock(), self.stream.queue.id);
            if states
                .get(&id)
                .is_some_and(|stream_state| stream_state.strong_count() == 0)
            {
                states.remove(&id);
            }
        }
    }
}

//! A block of memory, freed once every stream is past it.

use std::sync::{Arc, Mutex, PoisonError};

use super::history::History;
use super::{ALIGNMENT, shortage};
use crate::device::Backend;
use crate::stream::{Engine, Queue, Stamp};
use crate::{Device, ErrorKind, Result, cpu};

pub(crate) struct Allocation {
    pub(super) address: u64,
    pub(super) history: Mutex<History>,
    owner: Owner,
    pub(super) device: Device,
}

/// What must be done to free the memory.
enum Owner {
    Nobody,
    Cpu(cpu::Memory),
    Pool,
}

impl Allocation {
    /// Memory that is ready once the queue has got this far.
    pub(super) fn new(queue: &Arc<Queue>, bytes: usize) -> Result<Arc<Self>> {
        let device = &queue.device;
        let allocate = |engine: &Engine| match (device.backend(), engine) {
            _ if bytes == 0 => Ok((ALIGNMENT as u64, Owner::Nobody)),
            (Backend::Cuda(gpu), Engine::Cuda(stream)) => {
                Ok((gpu.pool.allocate(bytes, stream)?, Owner::Pool))
            }
            _ => cpu::Memory::new(bytes).map(|memory| (memory.address(), Owner::Cpu(memory))),
        };
        let allocated = device.with_memory(|| queue.step([], allocate));
        let ((address, owner), tick) = allocated.map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => error.context(shortage(
                device,
                bytes,
                device.free_memory_bytes().unwrap_or(0),
            )),
            _ => error,
        })?;
        Ok(Arc::new(Self {
            address,
            history: Mutex::new(History::new(
                bytes,
                Stamp {
                    queue: queue.clone(),
                    tick,
                },
            )),
            owner,
            device: device.clone(),
        }))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let history = self
            .history
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        // If the free cannot be ordered, leaking is all that is safe.
        let owner = std::mem::ManuallyDrop::new(std::mem::replace(&mut self.owner, Owner::Nobody));
        // A stream that is still using the memory is not held up by waiting for itself.
        let Some(last) = history.users().max_by_key(|stamp| !stamp.is_completed()) else {
            return;
        };
        _ = last.queue.step(history.users(), |engine| {
            match (
                std::mem::ManuallyDrop::into_inner(owner),
                self.device.backend(),
                engine,
            ) {
                // SAFETY: the address is the pool's, and the stream has waited for every user.
                (Owner::Pool, Backend::Cuda(gpu), Engine::Cuda(stream)) => unsafe {
                    gpu.pool.free(self.address, stream)
                },
                (Owner::Cpu(memory), _, Engine::Cpu(worker)) => worker.free(memory),
                _ => {}
            }
            Ok(())
        });
    }
}

mod properties;
mod select;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub(crate) use properties::{MAX_BLOCK_SIZE, MAX_BLOCK_THREADS, MAX_GRID_SIZE};
pub use properties::{Properties, Version};

use crate::process::{Generation, lock};
use crate::stream::{Queue, Retired};
use crate::{ErrorKind, Result, Stream, cpu, cuda};

/// A GPU, or the CPU in a GPU's role.
///
/// It is a cheap handle that any thread may use. A GPU is used through its primary context, which
/// the runtime API and other libraries share.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    backend: Backend,
    generation: Generation,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// What dropped streams left running.
    retired: Mutex<Vec<Retired>>,
}

pub(crate) enum Backend {
    Cpu(&'static cpu::Cores),
    Cuda(Gpu),
}

pub(crate) struct Gpu {
    pub(crate) context: Arc<cuda::Context>,
    pub(crate) pool: cuda::Pool,
}

impl Device {
    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.gpu_index().is_some()
    }

    /// A GPU's number, as [`Device::gpu`] takes it.
    pub fn gpu_index(&self) -> Option<usize> {
        match self.backend() {
            Backend::Cpu(_) => None,
            Backend::Cuda(gpu) => Some(gpu.context.index),
        }
    }

    /// Its name, size and limits.
    #[inline]
    pub fn properties(&self) -> &Properties {
        match self.backend() {
            Backend::Cpu(cores) => &cores.properties,
            Backend::Cuda(gpu) => &gpu.context.properties,
        }
    }

    /// The memory that no program holds.
    pub fn free_memory_bytes(&self) -> Result<usize> {
        match self.backend() {
            Backend::Cpu(_) => Ok(cpu::free_memory()),
            Backend::Cuda(gpu) => gpu.context.free_memory(),
        }
    }

    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        self.check_usable()?;
        let queue = Arc::new(self.with_memory(|| Queue::new(self))?);
        let mut queues = lock(&self.0.queues);
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
        }
        queues.push(Arc::downgrade(&queue));
        Ok(Stream::of(queue))
    }

    /// Waits for every stream of this device, dropped ones too, and reports the first failure.
    pub fn synchronize(&self) -> Result<()> {
        self.check_usable()?;
        let queues = self.queues();
        let outcome = queues
            .iter()
            .map(|queue| queue.synchronize())
            .fold(Ok(()), Result::and);
        let retired = std::mem::take(&mut *lock(&self.0.retired));
        retired
            .iter()
            .map(Retired::synchronize)
            .fold(outcome, Result::and)
    }

    fn new(backend: Backend) -> Self {
        Self(Arc::new(Inner {
            backend,
            generation: Generation::current(),
            queues: Mutex::default(),
            retired: Mutex::default(),
        }))
    }

    fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.0.queues)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    #[inline]
    pub(crate) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    /// Must come before any lock is taken.
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        self.0.generation.check()
    }

    pub(crate) fn retire(&self, stream: Retired) {
        let mut retired = lock(&self.0.retired);
        // A failure stays for `synchronize` to report, but one is enough.
        let mut has_failure = false;
        retired.retain(|old| match old.outcome() {
            None => true,
            Some(outcome) => outcome.is_err() && !std::mem::replace(&mut has_failure, true),
        });
        retired.push(stream);
    }

    /// Tries something that needs memory, and once more after giving back what has been freed.
    #[inline]
    pub(crate) fn with_memory<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.reclaim().and_then(|()| attempt())
            }
            outcome => outcome,
        }
    }

    #[cold]
    fn reclaim(&self) -> Result<()> {
        self.queues()
            .iter()
            .try_for_each(|queue| queue.wait_idle())?;
        let retired = lock(&self.0.retired).clone();
        retired.iter().try_for_each(Retired::wait)?;
        match self.backend() {
            Backend::Cpu(_) => Ok(()),
            Backend::Cuda(gpu) => gpu.pool.trim(),
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Work on a GPU uses the context's modules and panic records. The CPU's owns all it needs.
        if let Backend::Cuda(_) = self.backend {
            for stream in self
                .retired
                .get_mut()
                .unwrap_or_else(PoisonError::into_inner)
            {
                _ = stream.wait();
            }
        }
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// Such as `cuda:0 (NVIDIA H100)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.properties().name;
        match self.gpu_index() {
            Some(index) => write!(f, "cuda:{index} ({name})"),
            None => write!(f, "cpu ({name})"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

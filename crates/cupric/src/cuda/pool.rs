//! Device memory, allocated and freed in stream order.

use std::sync::Arc;

use cupric_sys::driver::{
    CUdevice_attribute, CUmemAllocationType, CUmemLocationType, CUmemPool_attribute,
    CUmemPoolHandle_st, CUmemPoolProps,
};

use super::{Context, Handle, Stream, output};
use crate::Result;

/// A pool of our own, so that its settings disturb no other library.
pub(crate) struct Pool {
    context: Arc<Context>,
    /// `None` on a GPU without pools, such as some virtual ones.
    raw: Option<Handle<CUmemPoolHandle_st>>,
}

impl Pool {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut pool = Self {
            context: context.clone(),
            raw: None,
        };
        if context.attribute(CUdevice_attribute::MEMORY_POOLS_SUPPORTED)? == 0 {
            return Ok(pool);
        }
        let mut properties = CUmemPoolProps {
            allocType: CUmemAllocationType::PINNED,
            ..Default::default()
        };
        properties.location.type_ = CUmemLocationType::DEVICE;
        properties.location.anon1.id = context.device;
        // By default every wait gives freed memory back, and the next allocation pays to map it again.
        let (attribute, mut keep) = (CUmemPool_attribute::RELEASE_THRESHOLD, u64::MAX);
        let driver = context.bind()?;
        // SAFETY: the pointers are valid, and this attribute is a `u64`.
        unsafe {
            let raw = output(|raw| call!(driver.cuMemPoolCreate(raw, &properties)))?;
            pool.raw = Some(Handle(raw));
            call!(driver.cuMemPoolSetAttribute(raw, attribute, (&raw mut keep).cast()))?;
        }
        Ok(pool)
    }

    pub(crate) fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        let driver = self.context.bind()?;
        // SAFETY: the handles are alive, and the pointer is valid for one write.
        output(|address| unsafe {
            match self.raw {
                Some(pool) => {
                    call!(driver.cuMemAllocFromPoolAsync(address, bytes, pool.0, stream.raw.0))
                }
                None => call!(driver.cuMemAlloc_v2(address, bytes)),
            }
        })
    }

    /// # Safety
    /// The address came from `allocate`, and the stream is past its every use.
    pub(crate) unsafe fn free(&self, address: u64, stream: &Stream) {
        // SAFETY: the caller's promise.
        self.context.release(|driver| unsafe {
            match self.raw {
                Some(_) => call!(driver.cuMemFreeAsync(address, stream.raw.0)),
                None => stream
                    .wait()
                    .and_then(|()| call!(driver.cuMemFree_v2(address))),
            }
        });
    }

    /// Gives back the memory whose free the host has waited for.
    pub(crate) fn trim(&self) -> Result<()> {
        let driver = self.context.bind()?;
        // SAFETY: the pool is alive.
        self.raw.map_or(Ok(()), |pool| unsafe {
            call!(driver.cuMemPoolTrimTo(pool.0, 0))
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(pool) = self.raw {
            // SAFETY: the pool is ours. The driver keeps it until its queued frees have run.
            self.context
                .release(|driver| unsafe { call!(driver.cuMemPoolDestroy(pool.0)) });
        }
    }
}

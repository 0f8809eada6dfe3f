//! Devices, their primary contexts, each thread's stack of those, and peer access.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::state::{Gpu, State};
use super::{
    INVALID_DEVICE, NO_DEVICE, PEER_ACCESS_ALREADY_ENABLED, PEER_ACCESS_NOT_ENABLED,
    PEER_ACCESS_UNSUPPORTED, Status,
};

/// The handle of GPU 0's context. The others follow it.
pub(super) const FIRST_CONTEXT: usize = 0x100;

thread_local! {
    /// Never dropped, since other thread-locals may call the driver as they are.
    pub(super) static STACK: RefCell<ManuallyDrop<Vec<usize>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn top() -> usize {
    STACK.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

impl State {
    /// The GPU whose context is current.
    pub(super) fn current(&mut self) -> Status<usize> {
        self.gpu_of(top())
    }

    pub(super) fn is_current(&self, gpu: usize) -> bool {
        top() == FIRST_CONTEXT + gpu
    }

    pub(super) fn gpu_of(&mut self, context: usize) -> Status<usize> {
        let index = context.wrapping_sub(FIRST_CONTEXT);
        let is_open = self.gpus.get(index).is_some_and(|gpu| gpu.references > 0);
        self.require(is_open, format_args!("{context:#x} is no open context"))?;
        Ok(index)
    }

    pub(super) fn can_be_peers(&self, a: usize, b: usize) -> bool {
        a != b && self.gpus[a].bus == self.gpus[b].bus
    }

    /// Requires that a GPU's work on another's memory is over, before the access is taken away.
    pub(super) fn require_no_visit(&mut self, here: usize, there: usize) -> Status {
        let mut visits = self.gpus[here].visits.iter();
        let is_over = visits.all(|&(work, to)| to != there || self.order.host.covers(work));
        self.require(is_over, "work that needs the access may still be running")
    }

    pub(super) fn device(&mut self, device: i32) -> Status<&mut Gpu> {
        self.gpus.get_mut(device as usize).ok_or(INVALID_DEVICE)
    }
}

exports!(
    fn cuInit(s: &mut State, _flags: u32) -> Status {
        s.gpus.first().map(drop).ok_or(NO_DEVICE)
    }

    fn cuDriverGetVersion(s: &mut State, version: &mut i32) -> Status {
        *version = s.version;
        Ok(())
    }

    fn cuDeviceGetCount(s: &mut State, count: &mut i32) -> Status {
        *count = s.gpus.len() as i32;
        Ok(())
    }

    fn cuDeviceGet(s: &mut State, device: &mut i32, index: i32) -> Status {
        s.device(index).map(|_| *device = index)
    }

    fn cuDeviceGetName(s: &mut State, name: &mut [u8; 9], len: i32, device: i32) -> Status {
        s.require(len >= 9, "no room for the name")?;
        s.device(device).map(|_| *name = *b"Fake GPU\0")
    }

    fn cuDeviceGetUuid_v2(s: &mut State, uuid: &mut [u8; 16], device: i32) -> Status {
        s.device(device).map(|_| *uuid = [device as u8 + 1; 16])
    }

    fn cuDeviceTotalMem_v2(s: &mut State, bytes: &mut usize, device: i32) -> Status {
        s.device(device).map(|gpu| *bytes = gpu.total_bytes)
    }

    fn cuDeviceGetAttribute(s: &mut State, value: &mut i32, which: u32, device: i32) -> Status {
        let gpu = s.device(device)?;
        *value = match which {
            16 => 4,                        // MULTIPROCESSOR_COUNT
            75 => gpu.capability / 10,      // COMPUTE_CAPABILITY_MAJOR
            76 => gpu.capability % 10,      // COMPUTE_CAPABILITY_MINOR
            89 => gpu.is_concurrent.into(), // CONCURRENT_MANAGED_ACCESS
            97 => 96 << 10,                 // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
            115 => gpu.has_pools.into(),    // MEMORY_POOLS_SUPPORTED
            _ => 0,
        };
        Ok(())
    }

    fn cuDevicePrimaryCtxRetain(s: &mut State, context: &mut usize, device: i32) -> Status {
        s.device(device)?.references += 1;
        *context = FIRST_CONTEXT + device as usize;
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(s: &mut State, device: i32) -> Status {
        let index = s.gpu_of(FIRST_CONTEXT + device as usize)?;
        s.gpus[index].references -= 1;
        if s.gpus[index].references == 0 {
            // Peer access ends with either context.
            s.gpus[index].peers.clear();
            for gpu in &mut s.gpus {
                gpu.peers.remove(&index);
            }
        }
        Ok(())
    }

    fn cuCtxGetCurrent(_s: &mut State, context: &mut usize) -> Status {
        *context = top();
        Ok(())
    }

    fn cuCtxSetCurrent(s: &mut State, context: usize) -> Status {
        STACK.with_borrow_mut(|stack| stack.pop());
        if context != 0 {
            s.gpu_of(context)?;
            STACK.with_borrow_mut(|stack| stack.push(context));
        }
        Ok(())
    }

    fn cuCtxPushCurrent_v2(s: &mut State, context: usize) -> Status {
        s.gpu_of(context)?;
        STACK.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }

    fn cuCtxPopCurrent_v2(s: &mut State, context: Option<&mut usize>) -> Status {
        let popped = STACK.with_borrow_mut(|stack| stack.pop());
        if let (Some(context), Some(popped)) = (context, popped) {
            *context = popped;
        }
        s.require(popped.is_some(), "no context is current")
    }

    fn cuDeviceCanAccessPeer(s: &mut State, can: &mut i32, device: i32, peer: i32) -> Status {
        s.device(device)?;
        s.device(peer)?;
        *can = s.can_be_peers(device as usize, peer as usize).into();
        Ok(())
    }

    fn cuCtxEnablePeerAccess(s: &mut State, peer: usize, _flags: u32) -> Status {
        let (here, there) = (s.current()?, s.gpu_of(peer)?);
        if !s.can_be_peers(here, there) {
            return Err(PEER_ACCESS_UNSUPPORTED);
        }
        let is_new = s.gpus[here].peers.insert(there);
        is_new.then_some(()).ok_or(PEER_ACCESS_ALREADY_ENABLED)
    }

    fn cuCtxDisablePeerAccess(s: &mut State, peer: usize) -> Status {
        let (here, there) = (s.current()?, s.gpu_of(peer)?);
        s.require_no_visit(here, there)?;
        let was_enabled = s.gpus[here].peers.remove(&there);
        was_enabled.then_some(()).ok_or(PEER_ACCESS_NOT_ENABLED)
    }
);

//! Memory and pools, and the check that every access is in bounds and in order.

use std::collections::BTreeSet;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use super::order::{Clock, Stamp};
use super::state::{Data, Kind, State};
use super::{INVALID_DEVICE, INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY, Status};

/// Set in a GPU's addresses, so that the host faults if it follows one.
const ON_GPU: u64 = 1 << 54;
const ALIGNMENT: usize = 256;
/// Pinned for every context.
const PORTABLE: u32 = 1;

pub(super) struct Block {
    pub(super) handle: usize,
    pub(super) len: usize,
    accesses: Vec<(Stamp, Mode, Range<u64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Read,
    Write,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Freed bytes, which stay until the pool is trimmed.
    kept: Vec<(Stamp, usize)>,
    /// The other GPUs that may use its memory.
    peers: BTreeSet<usize>,
}

fn on_host(address: u64) -> *mut u8 {
    with_exposed_provenance_mut((address & !ON_GPU) as usize)
}

impl State {
    /// `charged` is how much of it is taken from the GPU's free memory.
    pub(super) fn allocate(&mut self, kind: Kind, len: usize, charged: usize) -> Status<u64> {
        self.require(len > 0, "the size is 0")?;
        let handle = self.create(kind, charged, Data::default())?;
        // Leaked, so that no address is reused and a late access can be told.
        let start = vec![0u8; len + ALIGNMENT].leak().as_mut_ptr();
        let start = start.expose_provenance().next_multiple_of(ALIGNMENT) as u64;
        let address = start | if kind == Kind::Memory { ON_GPU } else { 0 };
        let block = Block {
            handle,
            len,
            accesses: Vec::new(),
        };
        self.blocks.insert(address, block);
        Ok(address)
    }

    /// Frees a block once the work in `after` is over.
    fn free(&mut self, kind: Kind, address: u64, after: &Clock) -> Status<usize> {
        self.require(self.blocks.contains_key(&address), "no block starts here")?;
        let block = &self.blocks[&address];
        let is_ordered = block.accesses.iter().all(|used| after.covers(used.0));
        let handle = block.handle;
        self.release(kind, handle)?;
        self.require(is_ordered, "the free is not ordered after a use")?;
        Ok(handle)
    }

    /// The start of the block that holds an address.
    pub(super) fn block_at(&self, address: u64) -> Option<u64> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address < start + block.len as u64).then_some(start)
    }

    /// The GPU that holds an address.
    fn home(&mut self, address: u64) -> Option<usize> {
        let start = self.block_at(address).filter(|start| start & ON_GPU != 0)?;
        Some(self.object(self.blocks[&start].handle).gpu)
    }

    /// Requires that a kernel of the current context can follow an address.
    pub(super) fn reach(&mut self, work: Stamp, address: u64) -> Status {
        let here = self.current()?;
        let memory = self.object(self.blocks[&self.block_at(address).unwrap()].handle);
        let (there, flags, pool) = (memory.gpu, memory.data.flags, memory.data.parent);
        let is_mapped = match memory.kind {
            _ if here == there => true,
            Kind::Unified => true,
            Kind::Pinned => flags & PORTABLE != 0,
            _ => {
                self.gpus[here].visits.push((work, there));
                // Peer access between contexts does not extend to pools.
                match pool {
                    Some(pool) => self.object(pool).data.pool.peers.contains(&here),
                    None => self.gpus[here].peers.contains(&there),
                }
            }
        };
        self.require(is_mapped, format_args!("GPU {here} cannot reach {there}"))
    }

    pub(super) fn access(
        &mut self,
        (stamp, after): &(Stamp, Clock),
        mode: Mode,
        address: u64,
        len: usize,
    ) -> Status {
        let Some(start) = self.block_at(address) else {
            return self.require(address & ON_GPU == 0, "no block has this address");
        };
        let (block, bytes) = (&self.blocks[&start], address..address + len as u64);
        let is_inside = bytes.end <= start + block.len as u64;
        let races = block.accesses.iter().any(|(other, other_mode, used)| {
            (mode, *other_mode) != (Mode::Read, Mode::Read)
                && used.start.max(bytes.start) < used.end.min(bytes.end)
                && !after.covers(*other)
        });
        let is_live = self.object(block.handle).is_live;
        self.require(is_live, "the memory has been freed")?;
        self.require(is_inside, "the access is out of bounds")?;
        self.require(
            !races,
            format_args!("a {mode:?} is not ordered after a use"),
        )?;
        let block = self.blocks.get_mut(&start).unwrap();
        block.accesses.push((*stamp, mode, bytes));
        Ok(())
    }

    fn copy(&mut self, to: u64, from: u64, len: usize, stream: usize) -> Status {
        let work = self.enqueue(stream)?;
        self.access(&work, Mode::Read, from, len)?;
        self.access(&work, Mode::Write, to, len)?;
        // SAFETY: blocks were checked and are never unmapped. The caller vouches for other memory.
        let copy = move || unsafe { on_host(to).copy_from(on_host(from), len) };
        self.order.defer(work.0, copy);
        Ok(())
    }

    fn set<T: Copy + Send + 'static>(
        &mut self,
        to: u64,
        word: T,
        count: usize,
        stream: usize,
    ) -> Status {
        let work = self.enqueue(stream)?;
        let is_valid = self.block_at(to).is_some() && on_host(to).cast::<T>().is_aligned();
        self.require(is_valid, "the address is the host's, or misaligned")?;
        self.reach(work.0, to)?;
        self.access(&work, Mode::Write, to, count * size_of::<T>())?;
        self.order.defer(work.0, move || {
            // SAFETY: the words are aligned, and inside a block.
            unsafe { std::slice::from_raw_parts_mut(on_host(to).cast(), count) }.fill(word);
        });
        Ok(())
    }

    /// Gives the GPU back the pool's bytes whose free is in `after`.
    fn trim(&mut self, pool: usize, after: &Clock) -> Status {
        let pool = self.own(Kind::Pool, pool)?;
        let kept = &mut pool.data.pool.kept;
        let freed = kept.extract_if(.., |(free, _)| after.covers(*free));
        let (bytes, gpu) = (freed.map(|(_, bytes)| bytes).sum::<usize>(), pool.gpu);
        pool.bytes -= bytes;
        self.gpus[gpu].free_bytes += bytes;
        Ok(())
    }
}

exports!(
    fn cuMemGetInfo_v2(s: &mut State, free: &mut usize, total: &mut usize) -> Status {
        let gpu = s.current()?;
        (*free, *total) = (s.gpus[gpu].free_bytes, s.gpus[gpu].total_bytes);
        Ok(())
    }

    fn cuMemAlloc_v2(s: &mut State, address: &mut u64, len: usize) -> Status {
        *address = s.allocate(Kind::Memory, len, len)?;
        Ok(())
    }

    fn cuMemFree_v2(s: &mut State, address: u64) -> Status {
        let is_on_gpu = address & ON_GPU != 0;
        let kind = if is_on_gpu {
            Kind::Memory
        } else {
            Kind::Unified
        };
        s.free(kind, address, &s.order.host.clone()).map(drop)
    }

    fn cuMemHostAlloc(s: &mut State, address: &mut u64, len: usize, flags: u32) -> Status {
        *address = s.allocate(Kind::Pinned, len, 0)?;
        s.object(s.blocks[address].handle).data.flags = flags;
        s.pinned_bytes += len;
        s.most_pinned_bytes = s.most_pinned_bytes.max(s.pinned_bytes);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(s: &mut State, mapped: &mut u64, address: u64) -> Status {
        *mapped = address;
        s.require(s.block_at(address).is_some(), "the memory is not pinned")
    }

    fn cuMemFreeHost(s: &mut State, address: u64) -> Status {
        s.free(Kind::Pinned, address, &s.order.host.clone())?;
        s.pinned_bytes -= s.blocks[&address].len;
        Ok(())
    }

    fn cuPointerGetAttribute(s: &mut State, value: *mut u8, which: u32, address: u64) -> Status {
        s.current()?;
        let start = s.block_at(address).ok_or(INVALID_VALUE)?;
        let (len, memory) = (s.blocks[&start].len, s.object(s.blocks[&start].handle));
        memory.is_live.then_some(()).ok_or(INVALID_VALUE)?;
        let (answer, bytes) = match which {
            2 => (2 - u64::from(memory.kind == Kind::Pinned), 4), // MEMORY_TYPE
            3 => (address, 8),                                    // DEVICE_POINTER
            8 => (u64::from(memory.kind == Kind::Unified), 4),    // IS_MANAGED
            9 => (memory.gpu as u64, 4),                          // DEVICE_ORDINAL
            11 => (start, 8),                                     // RANGE_START_ADDR
            12 => (len as u64, 8),                                // RANGE_SIZE
            _ => return s.require(false, "the fake lacks this attribute"),
        };
        // SAFETY: the driver's caller passes room for the attribute.
        unsafe { value.copy_from(answer.to_le_bytes().as_ptr(), bytes) };
        Ok(())
    }

    fn cuMemPoolCreate(s: &mut State, pool: &mut usize, properties: &[u32; 4]) -> Status {
        let (gpu, [.., location]) = (s.current()?, *properties);
        s.require(location as usize == gpu, "the pool is for another GPU")?;
        s.gpus[gpu].has_pools.then_some(()).ok_or(NOT_SUPPORTED)?;
        *pool = s.create(Kind::Pool, 0, Data::default())?;
        Ok(())
    }

    fn cuMemPoolDestroy(s: &mut State, pool: usize) -> Status {
        s.release(Kind::Pool, pool)
    }

    fn cuMemPoolSetAttribute(s: &mut State, pool: usize) -> Status {
        s.own(Kind::Pool, pool).map(drop)
    }

    fn cuMemPoolSetAccess(s: &mut State, pool: usize, access: &[u32; 3], count: usize) -> Status {
        s.require(count == 1, "the fake takes one GPU at a time")?;
        let (home, [_, peer, flags]) = (s.live(Kind::Pool, pool)?.gpu, *access);
        let can = s.can_be_peers(peer as usize, home);
        can.then_some(()).ok_or(INVALID_DEVICE)?;
        if flags == 0 {
            s.require_no_visit(peer as usize, home)?;
        }
        let peers = &mut s.object(pool).data.pool.peers;
        match flags {
            0 => peers.remove(&(peer as usize)),
            _ => peers.insert(peer as usize),
        };
        Ok(())
    }

    fn cuMemPoolTrimTo(s: &mut State, pool: usize, _keep: usize) -> Status {
        s.trim(pool, &s.order.host.clone())
    }

    fn cuMemAllocFromPoolAsync(
        s: &mut State,
        address: &mut u64,
        len: usize,
        pool: usize,
        stream: usize,
    ) -> Status {
        let (gpu, work) = (s.current()?, s.enqueue(stream)?);
        // The pool grows only by what it cannot reuse in this stream's order.
        let kept = &s.own(Kind::Pool, pool)?.data.pool.kept;
        let reusable = kept.iter().filter(|(free, _)| work.1.covers(*free));
        let reused = len.min(reusable.map(|(_, bytes)| bytes).sum());
        if len - reused > s.gpus[gpu].free_bytes {
            return Err(OUT_OF_MEMORY);
        }
        let (from, mut left) = (s.object(pool), reused);
        from.bytes -= reused;
        for (free, bytes) in &mut from.data.pool.kept {
            let taken = if work.1.covers(*free) {
                left.min(*bytes)
            } else {
                0
            };
            (*bytes, left) = (*bytes - taken, left - taken);
        }
        *address = s.allocate(Kind::Memory, len, len - reused)?;
        let memory = s.object(s.blocks[address].handle);
        (memory.bytes, memory.data.parent) = (len, Some(pool));
        s.access(&work, Mode::Write, *address, len)
    }

    fn cuMemFreeAsync(s: &mut State, address: u64, stream: usize) -> Status {
        let (stamp, after) = s.enqueue(stream)?;
        let memory = s.free(Kind::Memory, address, &after)?;
        let (len, pool) = (s.blocks[&address].len, s.object(memory).data.parent);
        if let Some(pool) = pool.map(|pool| s.object(pool)).filter(|pool| pool.is_live) {
            pool.data.pool.kept.push((stamp, len));
            pool.bytes += len;
            let gpu = pool.gpu;
            s.gpus[gpu].free_bytes -= len;
        }
        Ok(())
    }

    fn cuMemcpyAsync(s: &mut State, to: u64, from: u64, len: usize, stream: usize) -> Status {
        s.copy(to, from, len, stream)
    }

    fn cuMemcpyPeerAsync(
        s: &mut State,
        to: u64,
        to_context: usize,
        from: u64,
        from_context: usize,
        len: usize,
        stream: usize,
    ) -> Status {
        for (address, context) in [(to, to_context), (from, from_context)] {
            let is_there = s.home(address) == Some(s.gpu_of(context)?);
            s.require(is_there, "the memory is not of the context named")?;
        }
        s.copy(to, from, len, stream)
    }

    fn cuMemsetD8Async(s: &mut State, to: u64, word: u8, count: usize, stream: usize) -> Status {
        s.set(to, word, count, stream)
    }

    fn cuMemsetD16Async(s: &mut State, to: u64, word: u16, count: usize, stream: usize) -> Status {
        s.set(to, word, count, stream)
    }

    fn cuMemsetD32Async(s: &mut State, to: u64, word: u32, count: usize, stream: usize) -> Status {
        s.set(to, word, count, stream)
    }
);

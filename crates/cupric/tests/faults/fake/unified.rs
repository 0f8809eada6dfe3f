//! Unified memory, and hints about it in their old and new forms.

use super::memory::Mode;
use super::state::{Kind, State};
use super::{INVALID_DEVICE, Status};

const HOST_DEVICE: i32 = -1;

#[repr(C)]
struct Location {
    kind: u32,
    id: i32,
}

impl State {
    /// The device that the old calls would take.
    fn locate(&mut self, location: Location) -> Status<i32> {
        self.require(self.version >= 12_020, "the function came with CUDA 12.2")?;
        match location {
            Location { kind: 1, id: 0.. } => Ok(location.id),
            Location { kind: 2, .. } => Ok(HOST_DEVICE),
            _ => self.require(false, "the location is invalid").map(|()| 0),
        }
    }

    fn hint(&mut self, what: &str, address: u64, len: usize, device: i32) -> Status {
        self.current()?;
        let start = self.block_at(address);
        self.require(start.is_some(), "no block has this address")?;
        let (skipped, block) = (address - start.unwrap(), &self.blocks[&start.unwrap()]);
        let (bytes, handle) = (skipped as usize..skipped as usize + len, block.handle);
        self.require(len > 0 && bytes.end <= block.len, "the range is invalid")?;
        self.live(Kind::Unified, handle)?;
        let place = match device {
            HOST_DEVICE => "host".into(),
            _ if self.device(device)?.is_concurrent => format!("GPU {device}"),
            _ => return Err(INVALID_DEVICE),
        };
        self.hints.push(format!("{what}, {bytes:?}, {place}"));
        Ok(())
    }

    fn prefetch(&mut self, address: u64, len: usize, device: i32, stream: usize) -> Status {
        self.hint("prefetch", address, len, device)?;
        let work = self.enqueue(stream)?;
        self.access(&work, Mode::Read, address, len)
    }
}

exports!(
    fn cuMemAllocManaged(s: &mut State, address: &mut u64, len: usize, flags: u32) -> Status {
        s.require(flags == 1, "the memory is not attached to every stream")?;
        *address = s.allocate(Kind::Unified, len, 0)?;
        Ok(())
    }

    fn cuMemAdvise(s: &mut State, address: u64, len: usize, advice: u32, device: i32) -> Status {
        s.hint(&format!("advice {advice}"), address, len, device)
    }

    fn cuMemAdvise_v2(
        s: &mut State,
        address: u64,
        len: usize,
        advice: u32,
        to: Location,
    ) -> Status {
        let device = s.locate(to)?;
        s.hint(&format!("advice {advice}"), address, len, device)
    }

    fn cuMemPrefetchAsync(
        s: &mut State,
        address: u64,
        len: usize,
        to: i32,
        stream: usize,
    ) -> Status {
        s.prefetch(address, len, to, stream)
    }

    fn cuMemPrefetchAsync_v2(
        s: &mut State,
        address: u64,
        len: usize,
        to: Location,
        flags: u32,
        stream: usize,
    ) -> Status {
        s.require(flags == 0, "the flags must be 0")?;
        let device = s.locate(to)?;
        s.prefetch(address, len, device, stream)
    }
);

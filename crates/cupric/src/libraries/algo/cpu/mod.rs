//! The CPU device's algorithms, on all cores.

mod combine;
mod find;
mod sort;

use bytemuck::Pod;

pub(super) use self::combine::{combine, queue_reduction};
pub(super) use self::find::{histogram, search, select, select_passing};
pub(super) use self::sort::sort;
use crate::library::{Call, Mode};
use crate::runtime::Region;
use crate::{Result, Stream};

/// The number of elements worth handing to another core. It fixes the order in which floats are
/// combined, so it must not depend on the machine.
const CHUNK: usize = 1 << 14;

/// Queues `work` on the bytes of the inputs and outputs. An absent argument becomes an empty slice.
fn queue<'a, const INPUTS: usize, const OUTPUTS: usize>(
    stream: &Stream,
    name: &'static str,
    inputs: [Option<Region<'a>>; INPUTS],
    outputs: [Option<(Region<'a>, Mode)>; OUTPUTS],
    work: impl Fn([&[u8]; INPUTS], [&mut [u8]; OUTPUTS]) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let mut accesses = Vec::new();
    let mut add = |argument: Option<(Region<'a>, Mode)>| {
        let (region, mode) = argument.filter(|(region, _)| region.len > 0)?;
        accesses.push(region.access(mode));
        Some(accesses.len() - 1)
    };
    let inputs = inputs.map(|input| add(input.map(|region| (region, Mode::Read))));
    let outputs = outputs.map(add);
    let function = move |call: &Call<'_>| {
        // SAFETY: this is the CPU, each access is taken once, and an output overlaps no other.
        unsafe {
            work(
                inputs.map(|access| access.map_or(&[][..], |access| call.slice(access))),
                outputs.map(|access| access.map_or(&mut [][..], |access| call.slice_mut(access))),
            )
        }
    };
    // SAFETY: the function touches only its accesses.
    unsafe { stream.call(name, &accesses, function) }
}

/// Casts bytes to elements. An empty slice need not be aligned.
fn elements<T: Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() {
        &[]
    } else {
        bytemuck::cast_slice(bytes)
    }
}

fn elements_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() {
        &mut []
    } else {
        bytemuck::cast_slice_mut(bytes)
    }
}

/// Splits up to `len` elements off the start of `rest`.
fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len.min(rest.len()))
        .unwrap_or_default()
}

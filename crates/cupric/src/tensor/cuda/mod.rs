//! Launches fused kernels on a GPU. A kernel is generated once for each structure. Lengths, strides,
//! addresses and scalars are its arguments.

mod forms;
mod geometry;
mod launch_plan;

use smallvec::SmallVec;

pub(super) use self::forms::longest_row;
use self::geometry::Geometry;
pub(super) use self::launch_plan::Kernels;
use super::codegen::Word;
use super::plan::{Accesses, Group};
use super::stream_state::StreamState;
use crate::Result;
use crate::library::{Call, Mode};

/// A kernel argument that the launch plan leaves open. Its value is `number`, plus the address of
/// `access` if there is one.
struct ArgSlot {
    position: u16,
    access: Option<u8>,
    number: u64,
}

/// # Safety
/// The group's layouts lie within their storage, and no element that it writes is read for another.
pub(super) unsafe fn submit(stream_state: &StreamState, group: &Group) -> Result<()> {
    let stream = &stream_state.stream;
    let (launch_plan, function) = stream_state.kernels.launch_plan(stream, group)?;
    let Geometry {
        structure,
        partials,
        ..
    } = &launch_plan.geometry;
    let partials = (*partials > 0)
        .then(|| stream.alloc::<u64>(*partials))
        .transpose()?;

    let (mut accesses, mut slots) = (Accesses::new(), SmallVec::<[ArgSlot; 6]>::new());
    let mut fill = |word, access, number| {
        slots.push(ArgSlot {
            position: structure.position(word) as u16,
            access,
            number,
        });
    };
    for (number, operand) in group.operands(&mut accesses).enumerate() {
        let offset = operand.offset * structure.operands[number].scale() as isize;
        fill(Word::Start(number), operand.access, offset as u64);
    }
    for (number, scalar) in group.scalars.iter().enumerate() {
        fill(Word::Scalar(number), None, scalar.bits);
    }
    for (number, check) in group.checks.iter().enumerate() {
        fill(Word::Failure(number), None, check.status);
    }
    if let Some(partials) = &partials {
        // With `Mode::Update`, the counters would pass one kernel's error on to the next.
        let counters = stream_state.kernels.counters(stream)?;
        let regions = [partials.view().region, counters.view().region];
        for (word, region) in [Word::Partials, Word::Counters].into_iter().zip(regions) {
            fill(word, Some(accesses.len() as u8), 0);
            accesses.push(region.access(Mode::Overwrite));
        }
    }

    let is_checked = !group.checks.is_empty();
    let launch = move |call: &Call<'_>| {
        let (Some(gpu), geometry) = (call.gpu(), &launch_plan.geometry) else {
            unreachable!("the stream is a GPU's")
        };
        let mut words = SmallVec::<[u64; 32]>::from_slice(&geometry.words);
        for slot in &slots {
            let address = slot
                .access
                .map_or(0, |access| call.pointer::<u8>(access.into()).addr());
            words[usize::from(slot.position)] = slot.number.wrapping_add(address as u64);
        }
        if is_checked {
            let (record, tag) = call.status_record();
            words[geometry.structure.position(Word::Record)] = record;
            words[geometry.structure.position(Word::Tag)] = tag;
        }
        // SAFETY: the words are those that the structure reads, and the record outlives the work
        // that reports to it.
        unsafe { gpu.launch_generated(&function, geometry.grid, &words) }
    };
    // SAFETY: the caller's promise, and the partial totals and counters have the sizes of the grid.
    unsafe {
        if is_checked {
            stream.call_with_status(group.name(), &accesses, launch)
        } else {
            stream.call(group.name(), &accesses, launch)
        }
    }
}

//! Fused groups on the CPU: an interpreter runs the steps on cache-sized pieces, on all cores.

mod machine;
mod memory;
mod operations;
mod reduce;
mod schedule;
mod totals;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use self::machine::Machine;
use self::memory::Memory;
use super::plan::{Anchor, Group, LoopPlan, count};
use crate::command::{Call, CallKind};
use crate::libraries::cpu::vectorised;
use crate::{Result, Stream};

/// Elements in a piece. At this size the registers of a short program fit in the L1 cache.
const PIECE: usize = 1024;
/// The number of elements in one core's task.
const TASK: usize = 32 * PIECE;
/// The longest row whose steps' results are kept from one reduction to the next.
pub(super) const LONGEST_ROW: usize = 16 * PIECE;
/// The fewest consecutive elements that a core takes of a scatter's rows.
const MIN_SCATTERED: usize = 64;

/// # Safety
/// The group's layouts lie within their storage, and no element that it writes is read for another.
pub(super) unsafe fn submit(stream: &Stream, group: &Group) -> Result<()> {
    let ((plan, accesses), is_scatter) = (LoopPlan::of(group), group.is_scatter());
    let run = move |call: &Call<'_>| {
        // SAFETY: the caller's promise.
        let memory = unsafe { Memory::new(&plan, call) };
        match plan.anchor {
            Anchor::None if is_scatter => scatter(&memory),
            Anchor::None => each(&memory),
            Anchor::Totals(_) | Anchor::Rows(_) => reduce::run(&memory),
        }
        let failure = memory.failure.into_inner();
        failure.map_or(Ok(()), |(check, numbers)| {
            let check = plan.checks[usize::from(check)];
            let error = check.fault.error(numbers);
            // A call with a single check has that check's name already.
            Err(if plan.checks.len() > 1 {
                error.context(check.name)
            } else {
                error
            })
        })
    };
    let is_brief = group.shape.iter().product::<usize>() <= TASK;
    let kind = if is_brief {
        CallKind::Brief
    } else {
        CallKind::Plain
    };
    // SAFETY: the caller's promise.
    unsafe { stream.library_call(group.name(), &accesses, kind, Arc::new(run)) }
}

/// Consecutive ranges of `len` indices, or fewer at the end.
fn ranges(all: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = all.end;
    all.step_by(len)
        .map(move |start| start..end.min(start + len))
}

/// Maps consecutive ranges of `task` of the indices below `len`, each with a state that is made
/// once for several. A single range stays on this thread, as waking another would take longer.
fn in_parallel<S, R: Send>(
    len: usize,
    task: usize,
    state: impl Fn() -> S + Sync + Send,
    work: impl Fn(&mut S, Range<usize>) -> R + Sync + Send,
) -> Vec<R> {
    // A brief call runs outside the pool.
    if len <= task || rayon::current_thread_index().is_none() {
        let mut state = state();
        return ranges(0..len, task)
            .map(|range| work(&mut state, range))
            .collect();
    }
    let range = |number: usize| number * task..len.min((number + 1) * task);
    let tasks = (0..len.div_ceil(task)).into_par_iter().map(range);
    tasks.map_init(state, work).collect()
}

fn each(memory: &Memory<'_>) {
    let (plan, len) = (memory.plan, count(&memory.plan.axes));
    let steps = Vec::from_iter(0..plan.steps.len());
    let outputs = Vec::from_iter(0..plan.outputs.len());
    let machine = || Machine::new(memory, &plan.axes, None, PIECE);
    in_parallel(len, TASK, machine, |machine, task| {
        for piece in ranges(task, PIECE) {
            machine.move_to(piece);
            machine.compute_and_store(&steps, &outputs);
        }
    });
}

/// A scatter may write one element several times, so the cores divide an axis along which the
/// target moves. Each element then gets its terms in the same order as on one core.
fn scatter(memory: &Memory<'_>) {
    let (plan, target) = (memory.plan, memory.plan.loads());
    let moving = (plan.axes.iter().enumerate()).filter(|(_, axis)| axis.strides[target] != 0);
    let divided = moving.max_by_key(|(_, axis)| axis.len);
    let (number, task) = divided.map_or((0, plan.axes[0].len), |(number, axis)| {
        let shortest = MIN_SCATTERED.div_ceil(axis.strides[target].unsigned_abs());
        let task = (TASK * axis.len).div_ceil(count(&plan.axes)).max(shortest);
        (
            number,
            task.max(axis.len.div_ceil(
                rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads()),
            )),
        )
    });
    let steps = Vec::from_iter(0..plan.steps.len());
    in_parallel(
        plan.axes[number].len,
        task,
        || (),
        |(), indices| {
            let mut axes = plan.axes.clone();
            axes[number].len = indices.len();
            let mut machine = Machine::new(memory, &axes, Some((number, indices.start)), PIECE);
            for piece in ranges(0..count(&axes), PIECE) {
                machine.move_to(piece);
                machine.compute(&steps);
            }
        },
    );
}

/// Prefetches bytes into the L2 cache. Stable Rust can do so only on x86.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(start: *const u8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it faults at no address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(line).cast()) };
    }
}

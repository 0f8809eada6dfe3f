//! Every limit on fusion. None of them changes how a step rounds, but a sum's 64-bit additions
//! follow the loop of the kernel that it is in.

use crate::DType;
use crate::Device;
use crate::tensor::graph::Summary;
use crate::tensor::plan::{Group, LoopPlan, count};
use crate::tensor::program::{CALL_COST, Op, Reduce};
use crate::tensor::{cpu, cuda};

/// A node is computed before it becomes an input if it is deeper than this, or reads more storage
/// than [`MAX_LOADS`]. So no loop builds a graph, or keeps memory, without bound.
const MAX_DEPTH: usize = 48;
/// An input that exceeds one of these three is computed, rather than inlined.
pub(super) const MAX_COST: usize = 48;
pub(super) const MAX_LOADS: usize = 8;
pub(super) const MAX_USES: u32 = 5;
/// The highest cost of an input that is fused into a softmax. Layer norm's limit is lower, as it has
/// more steps of its own.
pub(in crate::tensor) const MAX_SOFTMAX_INPUT_COST: usize = 16;
pub(in crate::tensor) const MAX_NORM_INPUT_COST: usize = 6;
/// A costly input that would be broadcast to this many elements or more is computed first.
const MIN_REPEATED: usize = 1 << 16;
/// The most results of one kernel.
pub(super) const MAX_OUTPUTS: usize = 16;
/// How far ahead results that can share a kernel are looked for.
pub(super) const MAX_SEARCHED: usize = 64;
/// The most parts of a concatenation that are fused into what follows it.
pub(super) const MAX_PIECES: usize = 4;
/// With this many rows, the CPU's cores are busy though each takes whole rows.
const MIN_CPU_ROWS: usize = 16;

/// Whether a node must be computed before another takes it as an input.
pub(in crate::tensor) fn is_too_large(summary: &Summary, max_cost: usize) -> bool {
    // The steps of a softmax or a norm, which has a limit on cost, need room above their input.
    let max_depth = MAX_DEPTH.min(max_cost.saturating_add(4));
    summary.depth > max_depth || summary.storages.len() > MAX_LOADS || summary.cost > max_cost
}

/// Whether an input of `len` elements would be computed too often, in a loop over `repeated`.
pub(super) fn is_repeated_too_often(cost: usize, len: usize, repeated: usize) -> bool {
    cost > CALL_COST && repeated >= MIN_REPEATED && repeated / 4 >= len
}

/// Whether a device keeps a row of this length at hand from one reduction to the next.
pub(in crate::tensor) fn holds_row(device: &Device, ty: DType, len: usize) -> bool {
    len <= if device.is_gpu() {
        cuda::longest_row(ty)
    } else {
        cpu::LONGEST_ROW
    }
}

/// Whether one kernel that takes whole rows beats a kernel for each reduction.
pub(super) fn suits_rows(device: &Device, group: &Group) -> bool {
    let reductions = || group.steps.iter().filter(|step| step.op.is_reduction());
    // Lowering has chosen these rows, which are along one axis.
    if reductions().any(|step| step.op == Op::Reduce(Reduce::QuickSum)) {
        return group.anchor.axes().len(&group.shape) > 1;
    }
    let plan = LoopPlan::without_accesses(group);
    let [row] = &plan.axes[plan.split..] else {
        return false;
    };
    let min_rows = if device.is_gpu() {
        device.properties().multiprocessors / 2
    } else {
        MIN_CPU_ROWS
    };
    let is_held = reductions().all(|step| holds_row(device, step.ty, row.len));
    row.len > 1
        && !plan.reduces_across()
        && (is_held || count(&plan.axes[..plan.split]) >= min_rows)
}

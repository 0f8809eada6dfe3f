//! Chooses a plan's [`Structure`]: its form, and how many elements a thread handles at once.

use crate::tensor::codegen::{
    Form, MIN_VECTOR, Operand, REGISTERS, Reach, RowForm, Structure, held_registers,
};
use crate::tensor::plan::{Anchor, LoopPlan};
use crate::tensor::program::{Op, Reduce, cost};
use crate::{DType, Properties};

const THREADS: usize = 256;
const MAX_THREADS: usize = 1024;
/// Minimum axis length for tiling. Shorter axes would leave most of a tile empty.
const MIN_TILED_LEN: usize = 16;
/// A costlier program is not unrolled: each thread takes one short vector.
const MAX_UNROLLED_COST: usize = 32;
/// The most elements that a thread takes at once, unless it holds a row.
const MAX_UNROLLED: usize = 16;
/// The bytes that a thread loads at once, to keep the memory busy. A thread that loops must load
/// more, since it waits for memory many times.
const LOADED_BYTES: usize = 32;
const LOOP_LOADED_BYTES: usize = 64;
/// Limit on the terms that a thread has for its reductions at once, since they stay in registers.
const MAX_TERM_BYTES: usize = 128;
/// The most vectors of a row that a thread holds.
const MAX_HELD: usize = 8;
/// Limit on a held row's cost for each element times its passes, since all of them are unrolled.
const MAX_HELD_COST: usize = 512;

/// The longest row that one block can hold in registers.
pub(in crate::tensor) fn longest_row(ty: DType) -> usize {
    MAX_THREADS * MAX_HELD * MIN_VECTOR * 4 / ty.wide().size()
}

/// The number of threads that share a row, and the number of vectors that each takes. These set
/// the order of a `Reduce::QuickSum`, so they depend on nothing but the length.
pub(super) fn divide_row(len: usize) -> (usize, usize) {
    let vectors = len.div_ceil(MIN_VECTOR);
    // Eight neighbouring threads read a whole cache line.
    let lanes = match vectors {
        ..=1024 => vectors.div_ceil(4).max(vectors.min(8)),
        _ => vectors.div_ceil(MAX_HELD).min(MAX_THREADS),
    }
    .next_power_of_two();
    match vectors.div_ceil(lanes) {
        share @ ..=MAX_HELD => (lanes, share),
        share => (lanes, share.next_multiple_of(4)),
    }
}

pub(super) fn structure(plan: &mut LoopPlan, gpu: &Properties) -> Structure {
    let is_scatter = plan.steps.iter().any(|step| step.op.is_scatter());
    let is_tiled = plan.anchor == Anchor::None && !is_scatter && arrange_tiles(plan);
    let form = match plan.anchor {
        Anchor::Totals(_) => Form::Totals {
            is_across: plan.reduces_across(),
        },
        _ if is_tiled => Form::Tiles,
        // Rows get their form below. It has the same vector axis.
        Anchor::None | Anchor::Rows(_) => Form::Each,
    };
    let mut structure = Structure {
        steps: std::mem::take(&mut plan.steps),
        outputs: plan.outputs.clone(),
        operands: Default::default(),
        scalars: plan.scalars.len() as u8,
        checks: plan.checks.len() as u8,
        form,
        rank: plan.axes.len() as u8,
        split: plan.split as u8,
        threads: THREADS as u16,
        vector: MIN_VECTOR as u8,
        passes: MIN_VECTOR as u8,
        is_ragged: false,
        is_sm80: (gpu.compute_capability).is_some_and(|capability| capability.major >= 8),
    };
    let axis = structure.vector_axis();
    let operand = |number: usize| Operand {
        ty: plan.operands[number].ty,
        reach: reach(plan, form, axis, number),
        is_stored: plan.operands[number].access.is_some(),
        is_uniform: plan.anchor != Anchor::None && plan.is_uniform(number),
    };
    structure.operands = (0..plan.operands.len()).map(operand).collect();
    structure.is_ragged = form != Form::Tiles && !keeps_alignment(plan, &structure, MIN_VECTOR);
    match form {
        _ if matches!(plan.anchor, Anchor::Rows(_)) => {
            arrange_rows(&mut structure, plan.axes[axis].len);
        }
        Form::Each | Form::Totals { is_across: false } => {
            if !is_scatter {
                structure.vector = vector(plan, &structure) as u8;
            }
            let is_loop = form != Form::Each;
            let bytes = if is_loop {
                LOOP_LOADED_BYTES
            } else {
                LOADED_BYTES
            };
            structure.passes = passes(&structure, bytes) as u8;
        }
        // Across, a sum's groups of four elements are a thread's passes.
        Form::Totals { .. } if !has_float_sum(&structure) => {
            structure.passes = passes(&structure, LOOP_LOADED_BYTES) as u8;
        }
        _ => {}
    }
    structure
}

fn has_float_sum(structure: &Structure) -> bool {
    let mut steps = structure.steps.iter().filter(|step| step.ty.is_float());
    steps.any(|step| matches!(step.op, Op::Reduce(Reduce::Sum | Reduce::QuickSum)))
}

fn reach(plan: &LoopPlan, form: Form, axis: usize, operand: usize) -> Reach {
    match plan.axes[axis].strides[operand] {
        // An axis of length 1 counts as contiguous, whatever its stride.
        _ if plan.axes[axis].len == 1 => Reach::Along,
        1 => Reach::Along,
        0 => Reach::Same,
        _ if form == Form::Tiles && plan.axes[axis - 1].strides[operand] == 1 => Reach::Across,
        2 => pair(plan, operand).map_or(Reach::Strided, Reach::Paired),
        _ => Reach::Strided,
    }
}

/// An operand and the one whose elements alternate with its own, the lower one first.
fn pair(plan: &LoopPlan, operand: usize) -> Option<[u8; 2]> {
    let partner = |number: usize| {
        let own = plan.operands[number];
        (0..plan.operands.len()).find(|&other| {
            let theirs = plan.operands[other];
            (number < plan.loads()) == (other < plan.loads())
                && (own.ty, own.access, own.offset ^ 1) == (theirs.ty, theirs.access, theirs.offset)
                && (plan.axes.iter()).all(|axis| axis.strides[number] == axis.strides[other])
        })
    };
    let other = partner(operand).filter(|&other| partner(other) == Some(operand))?;
    let mut pair = [operand, other];
    pair.sort_by_key(|&number| plan.operands[number].offset);
    (plan.operands[operand].access).map(|_| pair.map(|number| number as u8))
}

/// The operands whose vectors take memory traffic, with their numbers.
fn moving(structure: &Structure) -> impl Iterator<Item = (usize, &Operand)> {
    let all = structure.operands.iter().enumerate();
    all.filter(|(_, operand)| operand.is_stored && operand.reach != Reach::Same)
}

/// Whether the contiguous operands' strides along all other axes are multiples of `len`.
fn keeps_alignment(plan: &LoopPlan, structure: &Structure, len: usize) -> bool {
    let mut contiguous = moving(structure).filter(|(_, operand)| operand.reach == Reach::Along);
    contiguous.all(|(number, _)| {
        let mut axes = plan.axes.iter().enumerate();
        axes.all(|(at, axis)| {
            at == structure.vector_axis() || axis.strides[number] % len as isize == 0
        })
    })
}

/// Lengthens vectors of small elements towards 16 bytes, as long as they stay aligned.
fn vector(plan: &LoopPlan, structure: &Structure) -> usize {
    let fits = |&len: &usize| {
        len <= plan.axes[structure.vector_axis()].len
            && moving(structure)
                .all(|(_, one)| one.reach == Reach::Along && len * one.ty.size() <= 16)
            && keeps_alignment(plan, structure, len)
    };
    let is_cheap = cost(&structure.steps) <= MAX_UNROLLED_COST;
    let can_grow = is_cheap && moving(structure).next().is_some();
    let longer = [16, 8].into_iter().filter(|_| can_grow).find(fits);
    longer.unwrap_or(MIN_VECTOR)
}

/// The number of passes in which a thread loads about `wanted` bytes. It is 1, 2 or 4.
fn passes(structure: &Structure, wanted: usize) -> usize {
    if cost(&structure.steps) > MAX_UNROLLED_COST {
        return 1;
    }
    let loads = moving(structure).filter(|(number, _)| *number < structure.loads());
    let bytes: usize = loads.map(|(_, operand)| operand.ty.size()).sum();
    let reductions = structure.steps.iter().filter(|step| step.op.is_reduction());
    let terms: usize = reductions
        .map(|step| structure.steps[step.argument(0)].ty.wide().size())
        .sum();
    let passes = (wanted / bytes.max(1)).min(MAX_TERM_BYTES / terms.max(1)) / structure.vector();
    (passes.clamp(1, MAX_UNROLLED / structure.vector())).next_power_of_two()
}

/// Holds rows in registers if what they keep between reductions fits.
fn arrange_rows(structure: &mut Structure, len: usize) {
    let (lanes, share) = divide_row(len);
    let threads = lanes.max(THREADS);
    let steps = structure.steps.iter().zip(structure.uniform_steps());
    let varying = Vec::from_iter(
        steps
            .filter(|(_, is_uniform)| !is_uniform)
            .map(|(step, _)| *step),
    );
    let held = held_registers(structure) * share * MIN_VECTOR;
    // Besides its part of the row, a thread needs at least 32 registers to work with.
    let registers = [(32, 64), (80, 128)]
        .into_iter()
        .find(|&(most, registers)| held <= most && registers * threads <= REGISTERS);
    let registers = registers
        .filter(|_| share <= MAX_HELD && (share == 1 || cost(&varying) * share <= MAX_HELD_COST));
    let passes = match registers {
        Some(_) => share,
        // The passes must divide the share, since a loop checks only the row's end within them.
        None => 1 << (share | passes(structure, LOOP_LOADED_BYTES)).trailing_zeros(),
    };
    structure.form = Form::Rows(RowForm {
        pitch: if share == 1 { 32 } else { lanes.min(32) as u8 },
        is_held: registers.is_some(),
        is_long: share > MAX_HELD,
        registers: registers.map_or(64, |(_, registers)| registers as u8),
    });
    (structure.threads, structure.passes) = (threads as u16, passes as u8);
}

/// If a load is contiguous along an axis other than the last, as in a transpose, makes that axis
/// the second last and returns `true`.
fn arrange_tiles(plan: &mut LoopPlan) -> bool {
    let [others @ .., last] = &plan.axes[..] else {
        return false;
    };
    let is_crossing =
        |load: usize| plan.operands[load].access.is_some() && last.strides[load].unsigned_abs() > 1;
    let crossed = others.iter().rposition(|axis| {
        axis.len.min(last.len) >= MIN_TILED_LEN
            && (0..plan.loads()).any(|load| is_crossing(load) && axis.strides[load] == 1)
    });
    let end = others.len();
    crossed
        .map(|axis| plan.axes[axis..end].rotate_left(1))
        .is_some()
}

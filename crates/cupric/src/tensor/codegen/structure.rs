//! Everything that a generated kernel's code depends on, and the layout of its arguments, which
//! supply the rest.

use smallvec::SmallVec;

use crate::DType;
use crate::tensor::program::{Op, Steps, uniform_steps};

/// The usual length of a vector: the consecutive elements that a thread handles at once. Vectors of
/// 8-bit and 16-bit elements can be longer.
pub(in crate::tensor) const MIN_VECTOR: usize = 4;
/// The length of a block's tile along both of its axes.
const TILE: usize = 64;
/// The number of registers that an SM has, which is also the most that a block can have.
pub(in crate::tensor) const REGISTERS: usize = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::tensor) struct Structure {
    pub(in crate::tensor) steps: Steps,
    /// The step of each output.
    pub(in crate::tensor) outputs: SmallVec<[u8; 4]>,
    /// The loads, and then the target of each output.
    pub(in crate::tensor) operands: SmallVec<[Operand; 4]>,
    pub(in crate::tensor) scalars: u8,
    pub(in crate::tensor) checks: u8,
    pub(in crate::tensor) form: Form,
    pub(in crate::tensor) rank: u8,
    /// The index of the first reduced axis.
    pub(in crate::tensor) split: u8,
    pub(in crate::tensor) threads: u16,
    /// The number of elements in a vector.
    pub(in crate::tensor) vector: u8,
    /// The number of vectors that a thread handles at once. Each is called a pass.
    pub(in crate::tensor) passes: u8,
    /// Whether rows start at addresses that are not aligned to a vector.
    pub(in crate::tensor) is_ragged: bool,
    /// Whether the GPU has the instructions that came with `sm_80`, such as those for `Bf16`.
    pub(in crate::tensor) is_sm80: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::tensor) struct Operand {
    pub(in crate::tensor) ty: DType,
    pub(in crate::tensor) reach: Reach,
    /// If false, the operand has no memory, and each element's value is its offset.
    pub(in crate::tensor) is_stored: bool,
    /// Whether the operand's strides along the reduced axes are all 0.
    pub(in crate::tensor) is_uniform: bool,
}

/// How a vector's elements lie in an operand's memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::tensor) enum Reach {
    /// Contiguous.
    Along,
    /// Broadcast: all at one address.
    Same,
    /// Transposed: each element is next to the same element of the next pass.
    Across,
    /// At every second place, and probably interleaved with those of another operand, as the parts
    /// of complex numbers are. The operands' numbers are in the order of their addresses.
    Paired([u8; 2]),
    Strided,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::tensor) enum Form {
    /// Element-wise: vectors lie along the last axis, and threads take them in order.
    Each,
    /// Transposing: a block takes a square tile of the last two axes, and a thread's passes follow
    /// the second last.
    Tiles,
    /// Row-wise, as for softmax: some neighbouring threads of one block share each row.
    Rows(RowForm),
    /// Reductions in which several threads, or blocks, share each total. Vectors lie along the last
    /// reduced axis, or along the last kept axis if `is_across`.
    Totals { is_across: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::tensor) struct RowForm {
    /// The number of vectors from one of a thread's passes to the next.
    pub(in crate::tensor) pitch: u8,
    /// Whether the passes cover the row, and their values stay in registers. Otherwise a loop reads
    /// the row again for each stage of reductions.
    pub(in crate::tensor) is_held: bool,
    /// Whether a thread has too many elements to sum them in `f32`.
    pub(in crate::tensor) is_long: bool,
    /// The most registers that a thread may have.
    pub(in crate::tensor) registers: u8,
}

/// One of a kernel's 64-bit arguments.
#[derive(Clone, Copy)]
pub(in crate::tensor) enum Word {
    /// The number of work units (vectors, tiles or elements) in the kept axes. `ReducedUnits`
    /// counts those in the reduced axes.
    Units,
    ReducedUnits,
    /// How many low bits of a thread's index select its position along the vector axis.
    LowBits,
    /// The number of a row's vectors that each of its threads takes.
    Share,
    Partials,
    Counters,
    /// The address of the record that a failed check reports to, and the launch's tag there.
    Record,
    Tag,
    Len(usize),
    /// The number of work units along an axis. `Reciprocal` is `u64::MAX` divided by that.
    Extent(usize),
    Reciprocal(usize),
    /// An operand's address. `Stride` is its stride along an axis, in bytes.
    Start(usize),
    Stride(usize, usize),
    Scalar(usize),
    /// The status that a check reports.
    Failure(usize),
}

impl Structure {
    pub(in crate::tensor) fn rank(&self) -> usize {
        self.rank.into()
    }

    pub(in crate::tensor) fn vector(&self) -> usize {
        self.vector.into()
    }

    pub(in crate::tensor) fn passes(&self) -> usize {
        self.passes.into()
    }

    pub(in crate::tensor) fn threads(&self) -> usize {
        self.threads.into()
    }

    /// The number of loads, which is also the number of the first target among the operands.
    pub(in crate::tensor) fn loads(&self) -> usize {
        self.operands.len() - self.outputs.len()
    }

    pub(in crate::tensor) fn uniform_steps(&self) -> Vec<bool> {
        uniform_steps(&self.steps, |load| self.operands[load].is_uniform)
    }

    /// The steps that `results` depend on, in order. The search stops before those that are known.
    pub(super) fn needed(
        &self,
        results: impl IntoIterator<Item = usize>,
        is_known: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut is_wanted, mut needed) = (vec![false; self.steps.len()], Vec::new());
        results.into_iter().for_each(|step| is_wanted[step] = true);
        for (number, step) in self.steps.iter().enumerate().rev() {
            if is_wanted[number] && !is_known(number) {
                step.arguments().for_each(|at| is_wanted[at] = true);
                needed.push(number);
            }
        }
        needed.reverse();
        needed
    }

    /// The operand that a step loads, if it is an `Op::Load`.
    pub(super) fn load_of(&self, step: usize) -> Option<usize> {
        match self.steps[step].op {
            Op::Load(load) => Some(load.into()),
            _ => None,
        }
    }

    pub(in crate::tensor) fn vector_axis(&self) -> usize {
        match self.form {
            Form::Totals { is_across: true } => usize::from(self.split) - 1,
            _ => self.rank() - 1,
        }
    }

    /// The number of indices of an axis in one work unit.
    pub(in crate::tensor) fn unit(&self, axis: usize) -> usize {
        match self.form {
            Form::Tiles if axis + 2 >= self.rank() => TILE,
            _ if axis == self.vector_axis() => self.vector(),
            _ => 1,
        }
    }

    #[inline]
    pub(in crate::tensor) fn position(&self, word: Word) -> usize {
        let (axes, rank) = (8, self.rank());
        let operand = |number: usize| axes + 3 * rank + number * (1 + rank);
        match word {
            Word::Units => 0,
            Word::ReducedUnits => 1,
            Word::LowBits => 2,
            Word::Share => 3,
            Word::Partials => 4,
            Word::Counters => 5,
            Word::Record => 6,
            Word::Tag => 7,
            Word::Len(axis) => axes + 3 * axis,
            Word::Extent(axis) => axes + 3 * axis + 1,
            Word::Reciprocal(axis) => axes + 3 * axis + 2,
            Word::Start(number) => operand(number),
            Word::Stride(number, axis) => operand(number) + 1 + axis,
            Word::Scalar(number) => operand(self.operands.len()) + number,
            Word::Failure(number) => {
                operand(self.operands.len()) + usize::from(self.scalars) + number
            }
        }
    }

    /// The number of the kernel's arguments.
    pub(in crate::tensor) fn words(&self) -> usize {
        self.position(Word::Failure(self.checks.into()))
    }
}

impl Operand {
    /// The factor that converts offsets to bytes, or 1 if the operand has no memory.
    pub(in crate::tensor) fn scale(self) -> usize {
        if self.is_stored { self.ty.size() } else { 1 }
    }
}

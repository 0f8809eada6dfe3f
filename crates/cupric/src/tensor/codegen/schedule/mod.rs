//! Scheduling: which thread handles which elements, and in what order. Each [`Form`] has a file.

mod checks;
mod cursor;
mod each;
mod indexed;
mod memory;
mod reductions;
mod rows;
mod steps;
mod team;
mod totals;

use std::cell::Cell;

pub(in crate::tensor) use self::reductions::partial_words;
pub(in crate::tensor) use self::rows::held_registers;
use super::builder::Builder;
use super::ir::{IntoValue, Kernel, Operation, Special, Type, Value};
use super::structure::{Form, REGISTERS, Structure, Word};

struct Scheduler<'a> {
    structure: &'a Structure,
    ir: &'a Builder,
    /// The thread's index in its block.
    thread: Value,
    shared_bytes: Cell<usize>,
}

/// A step whose results are stored, and the operand that receives them.
#[derive(Clone, Copy)]
struct Output {
    step: usize,
    target: usize,
}

pub(super) fn kernel(structure: &Structure) -> Kernel {
    let ir = Builder::default();
    let scheduler = Scheduler {
        structure,
        ir: &ir,
        thread: ir.special(Special::Thread),
        shared_bytes: Cell::new(0),
    };
    match structure.form {
        Form::Each => scheduler.each(),
        Form::Tiles => scheduler.tiles(),
        Form::Rows(form) => scheduler.rows(form),
        Form::Totals { is_across } => scheduler.totals(is_across),
    }
    let min_blocks = match structure.form {
        // While one block reduces a row, another on the same SM must keep the memory busy.
        Form::Rows(form) => REGISTERS / usize::from(form.registers) / structure.threads(),
        _ => 1,
    };
    let shared_bytes = scheduler.shared_bytes.get();
    let (body, registers) = ir.finish();
    Kernel {
        body,
        registers,
        argument_bytes: 8 * structure.words(),
        shared_bytes,
        threads: structure.threads(),
        min_blocks,
        architecture: if structure.is_sm80 { 80 } else { 70 },
    }
}

fn outputs(structure: &Structure) -> Vec<Output> {
    let all = structure.outputs.iter().zip(structure.loads()..);
    all.map(|(&step, target)| Output {
        step: step.into(),
        target,
    })
    .collect()
}

impl Scheduler<'_> {
    fn word(&self, word: Word) -> Value {
        self.argument(Type::U64, word)
    }

    /// The low bytes of a word.
    fn argument(&self, ty: Type, word: Word) -> Value {
        let offset = 8 * self.structure.position(word);
        self.ir.value(ty, Operation::Argument(offset), &[])
    }

    /// `each` times the block's index along the grid's x axis, plus `own`, in 64 bits.
    fn unit(&self, each: impl IntoValue, own: Value) -> Value {
        let ir = self.ir;
        ir.mul_add(
            ir.special(Special::BlockX),
            each,
            ir.convert(Type::U64, own),
        )
    }

    fn is_below(&self, number: Value, end: Word) -> Value {
        self.ir.lt(number, self.word(end))
    }
}

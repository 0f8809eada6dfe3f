//! Generates the GPU kernel of a fused group.
//!
//! `schedule` turns a [`Structure`] into a small typed IR (`ir`, written through `builder`), and
//! `printer` turns that into PTX.

mod builder;
mod elements;
mod ir;
mod maths;
mod printer;
mod schedule;
mod structure;
#[cfg(test)]
mod tests;

use cupric_ptx::{Module, passes};

pub(super) use self::printer::NAME;
pub(super) use self::schedule::{held_registers, partial_words};
pub(super) use self::structure::{
    Form, MIN_VECTOR, Operand, REGISTERS, Reach, RowForm, Structure, Word,
};

pub(super) fn generate(structure: &Structure) -> Module {
    let mut module = printer::module(&schedule::kernel(structure));
    passes::avoid_assembler_faults(&mut module);
    module
}

//! Moves the cost of a possible panic from every thread to those that panic.

use super::snippet;
use crate::{Instruction, Module, Statement};

/// The shared variable in which an entry saves what the panic handler needs.
const LAUNCH: &str = "cupric_launch";

/// A global access that never runs. If an entry's first one comes after a branch to a call, `ptxas`
/// keeps the memory descriptor in a thread's registers, and copies it again for every access.
const FIRST_ACCESS: &str = "{
    .reg .u32 size;
    .reg .u64 null;
    .reg .pred never;
    mov.u32 size, %dynamic_smem_size;
    mov.u64 null, 0;
    setp.eq.u32 never, size, -1;
    @never st.global.b32 [null], size;
}";

/// Rewrites the entries that call nothing but panics.
pub fn make_panics_cheap(module: &mut Module) {
    let returning = module
        .functions()
        .filter(|one| one.instructions().any(|one| one.is("ret")));
    let returning = Vec::from_iter(returning.map(|function| function.name.clone()));
    let names_launch = |one: &&Instruction| one.names().contains(&LAUNCH);
    for entry in module.functions_mut().filter(|function| function.is_entry) {
        let mut calls = entry
            .instructions()
            .filter_map(Instruction::call)
            .peekable();
        let only_panics = calls.peek().is_some()
            && calls.all(|call| !returning.iter().any(|name| name == call.callee));
        drop(calls);
        let uses = Vec::from_iter(entry.instructions().filter(names_launch).cloned());
        let ([save], true) = (&uses[..], only_panics) else {
            continue;
        };
        entry.replace(|statement| match statement.instruction()? {
            one if one == save => Some(snippet(FIRST_ACCESS)),
            one if one.is("call") => Some(vec![Statement::from(save.clone()), statement.clone()]),
            _ => None,
        });
    }
}

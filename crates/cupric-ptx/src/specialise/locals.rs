//! Moves local memory into registers, if unrolling has made all of its addresses constants.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::ir::Sign::{Signed, Unsigned};
use super::ir::{Access, Code, Inst, Int, Op, Source, Value};
use super::ssa;

/// The most bytes that are read, so that the kernel keeps its occupancy.
const MAX_BYTES: usize = 384;

/// A load or a store at a constant offset in the frame.
pub(super) struct FrameAccess {
    pub(super) offset: i64,
    pub(super) access: Access,
    pub(super) is_load: bool,
}

/// Returns whether it moved the memory.
pub(super) fn promote_locals(old: &mut Code) -> bool {
    let Some((frame, width)) =
        frame_address(old).and_then(|frame| Some((frame, width(old, frame)?)))
    else {
        return false;
    };
    let code = &mut old.clone();
    let (mut cells, mut blocks) = (BTreeMap::new(), take(&mut code.blocks));
    for block in &mut blocks {
        for inst in take(&mut block.insts) {
            match frame_access(code, &inst, frame) {
                Some(access) => replace(code, &inst, &access, width, &mut cells, &mut block.insts),
                None => block.insts.push(inst),
            }
        }
    }
    code.blocks = blocks;
    ssa::construct(code);
    // If nothing uses the frame's address now, then nothing else could reach its memory.
    let is_moved = !code.insts().any(|inst| names_frame(code, inst));
    if is_moved {
        *old = take(code);
    }
    is_moved
}

fn names_frame(code: &Code, inst: &Inst) -> bool {
    let names = code.instruction(inst.op).map(|one| one.names());
    let mut variables = code.variables.iter();
    names.is_some_and(|names| variables.any(|variable| names.contains(&&*variable.name)))
}

/// The address of the function's variable, if it has just one.
pub(super) fn frame_address(code: &Code) -> Option<Value> {
    let is_address = |inst: &&Inst| {
        code.other(inst.op)
            .is_some_and(|one| one.source == Some(Source::Local))
    };
    let address = code.insts().find(is_address);
    Some(address.filter(|_| code.variables.len() == 1)?.results[0])
}

/// The bytes in the narrowest access to the frame, if what is read of it fits in registers.
fn width(code: &Code, frame: Value) -> Option<usize> {
    let accesses = Vec::from_iter(
        code.insts()
            .filter_map(|inst| frame_access(code, inst, frame)),
    );
    let width = accesses.iter().map(|one| one.access.size).min()?;
    let loads = accesses.iter().filter(|one| one.is_load);
    let read: BTreeSet<_> = loads
        .flat_map(|one| (one.offset..).take(one.access.size * one.access.count))
        .collect();
    // A narrow cell still takes a whole register.
    (read.len() * (4 / width).max(1) <= MAX_BYTES).then_some(width)
}

pub(super) fn frame_access(code: &Code, inst: &Inst, frame: Value) -> Option<FrameAccess> {
    let (Op::Other(_, offset), instruction) = (inst.op, code.instruction(inst.op)?) else {
        return None;
    };
    let (access, is_load) = (code.other(inst.op)?.access?, instruction.is("ld.local"));
    let is_plain = (is_load || instruction.is("st.local"))
        && inst.operands[0] == frame
        && inst.results.len() + inst.operands.len() == 1 + access.count
        && offset % access.size as i64 == 0;
    is_plain.then_some(FrameAccess {
        offset,
        access,
        is_load,
    })
}

/// Appends the copies that replace an access. Each `width` bytes of the frame have a register.
fn replace(
    code: &mut Code,
    inst: &Inst,
    &FrameAccess {
        offset,
        access,
        is_load,
    }: &FrameAccess,
    width: usize,
    cells: &mut BTreeMap<i64, Value>,
    out: &mut Vec<Inst>,
) {
    let cell_bits = (8 * width as u32).max(16);
    let is_signed = code
        .instruction(inst.op)
        .is_some_and(|one| one.types().any(crate::Type::is_signed));
    let elements = if is_load {
        &inst.results
    } else {
        &inst.operands[1..]
    };
    for (&element, offset) in elements.iter().zip((offset..).step_by(access.size)) {
        let bits = code.bits(element);
        let mut loaded = code.constant(bits, 0);
        for byte in (0..access.size as i64).step_by(width) {
            let cell = *cells
                .entry(offset + byte)
                .or_insert_with(|| code.register(cell_bits));
            let shift = code.constant(32, 8 * byte);
            if is_load {
                let part = code.push(out, Int::Convert(Unsigned), bits, &[cell]);
                let part = code.push(out, Int::Shl, bits, &[part, shift]);
                loaded = code.push(out, Int::Or, bits, &[loaded, part]);
            } else {
                let part = code.push(out, Int::Shr(Unsigned), bits, &[element, shift]);
                let part = code.push(out, Int::Convert(Unsigned), cell_bits, &[part]);
                let mask = code.constant(cell_bits, (1i128 << (8 * width)) - 1);
                out.push(Inst::new(Int::And, cell, &[part, mask]));
            }
        }
        if is_load {
            let spare = code.constant(
                32,
                if is_signed {
                    bits - 8 * access.size as u32
                } else {
                    0
                },
            );
            let raised = code.push(out, Int::Shl, bits, &[loaded, spare]);
            out.push(Inst::new(Int::Shr(Signed), element, &[raised, spare]));
        }
    }
}

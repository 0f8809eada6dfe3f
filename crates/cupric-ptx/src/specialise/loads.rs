//! Read-only loads: when one is safe to run early, and when it can be cheaper.

use super::addresses::{local_again, split_address};
use super::ir::Sign::{Signed, Unsigned};
use super::ir::{Access, Code, Effect, HOLE, Inst, Int, Op, Other, Source, Value};
use super::ranges::Ranges;
use super::rewrite::Emitter;
use crate::{Instruction, Operand, Statement, Type};

/// A read-only load's address, offset and shape.
pub(super) fn read_only(code: &Code, inst: &Inst) -> Option<(Value, i64, Access)> {
    match (inst.op, code.effect(inst.op)) {
        (Op::Other(index, offset), Effect::ReadOnly) => {
            Some((*inst.operands.first()?, offset, code.others[index].access?))
        }
        _ => None,
    }
}

/// Splits an access's address, and then makes a load as cheap as that shows it can be.
pub(super) fn simplify_access(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<Value> {
    split_address(emitter, inst);
    make_read_only(emitter, inst);
    cheapen_load(emitter, inst).or_else(|| local_again(emitter, inst))
}

/// Marks a plain load from a buffer that the launch does not write. LLVM loses track of the buffer in
/// a copy, or in a long chain of additions.
fn make_read_only(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<()> {
    let (Op::Other(index, offset), code) = (inst.op, &mut *emitter.code) else {
        return None;
    };
    let Access { size, count } = code.others[index].access?;
    let buffer = buffer_around(code, emitter.ranges, inst.operands[0], offset, size * count)?;
    matches!(
        buffer,
        Source::Buffer {
            is_written: false,
            ..
        }
    )
    .then_some(())?;

    let mut other = code.others[index].clone();
    let Statement::Instruction(load) = &mut other.template else {
        return None;
    };
    let shape = (["ld.global.", "ld."].iter()).find_map(|start| load.opcode.strip_prefix(start))?;
    let is_shape = |word| ["v2", "v4"].contains(&word) || Type::named(word).is_some();
    load.opcode = shape
        .split('.')
        .all(is_shape)
        .then(|| format!("ld.global.nc.{shape}"))?;
    other.effect = Effect::ReadOnly;
    inst.op = code.intern(other, offset);
    Some(())
}

/// The buffer that holds `size` bytes at an offset from an address, if they are aligned.
pub(super) fn buffer_around(
    code: &Code,
    ranges: &Ranges,
    address: Value,
    offset: i64,
    size: usize,
) -> Option<Source> {
    let (offset, size) = (i128::from(offset), size as i128);
    let around = |start: Value, min: i128, max: i128| {
        ranges
            .definitions
            .source(code, start)
            .filter(|source| match *source {
                Source::Buffer { bytes, .. } => {
                    min + offset >= 0 && max + offset + size <= bytes as i128
                }
                _ => false,
            })
    };
    let around_sum = |start, distance| {
        let distance = ranges.get(code, distance).view(Signed);
        around(start, distance.min, distance.max)
    };
    let range = ranges.get(code, address);
    (((range.min + offset) % size, range.step % size) == (0, 0)).then_some(())?;
    match ranges.definitions.int(address) {
        Some((Int::Add, &[a, b])) => around_sum(a, b).or_else(|| around_sum(b, a)),
        _ => around(address, 0, 0),
    }
}

/// Replaces a load from a constant table by its value, and a load of 8 or 16 bits by a part of a
/// 32-bit load, which its neighbours share. `ptxas` merges only loads of whole words.
fn cheapen_load(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<Value> {
    let (address, offset, Access { size, count }) = read_only(emitter.code, inst)?;
    let is_signed = emitter
        .code
        .instruction(inst.op)?
        .types()
        .any(Type::is_signed);
    let bits = emitter.code.bits(
        *inst
            .results
            .first()
            .filter(|_| count == 1 && size <= 8 && !is_signed)?,
    );
    if let Some(Source::Table(table)) = emitter.ranges.definitions.source(emitter.code, address) {
        let bytes = emitter.code.tables[table]
            .bytes
            .get(usize::try_from(offset).ok()?..)?
            .get(..size)?;
        let value = bytes
            .iter()
            .rfold(0, |high, &byte| high << 8 | u64::from(byte));
        return Some(emitter.code.constant(bits, value));
    }

    let within = (emitter.range(address).min + i128::from(offset)).rem_euclid(4) as i64;
    let is_in_word = size < 4 && within as usize + size <= 4;
    buffer_around(emitter.code, emitter.ranges, address, offset - within, 4)
        .filter(|_| is_in_word)?;
    let load = Instruction::new("ld.global.nc.b32", [HOLE.into(), Operand::address(HOLE, 0)]);
    let load = Other {
        access: Some(Access { size: 4, count: 1 }),
        ..Other::new(load, Effect::ReadOnly)
    };
    let word = Inst {
        op: emitter.code.intern(load, offset - within),
        results: vec![emitter.code.register(32)],
        ..inst.clone()
    };
    let word = emitter.reuse(word);
    let shifted = emitter.with_constant(Int::Shr(Unsigned), word, 8 * within);
    let part = emitter.with_constant(Int::And, shifted, (1 << (8 * size)) - 1);
    Some(emitter.emit(Int::Convert(Unsigned), bits, &[part]))
}

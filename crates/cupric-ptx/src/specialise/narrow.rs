//! Computes in 32 bits the 64-bit integers whose ranges allow it, and moves and compares 16-bit
//! ones in 32 bits too. A GPU's registers and integer units have no other width.

use super::division::by_constant;
use super::ir::Sign::{Signed, Unsigned};
use super::ir::{Code, Inst, Int, Op, Sign, Value};
use super::rewrite::{Emitter, rewrite};
use crate::Statement;

pub(super) fn narrow(code: &mut Code) {
    let (ranges, incoming) = (rewrite(code, narrowed), code.incoming());
    for (block, edges) in incoming.iter().enumerate() {
        for (at, param) in code.blocks[block].params.clone().into_iter().enumerate() {
            let range = ranges
                .get(&param)
                .filter(|range| matches!(range.bits, 16 | 64));
            let Some(sign) = range.and_then(|&range| match range.bits {
                16 => Some(Unsigned),
                _ => Sign::fitting(&[range]),
            }) else {
                continue;
            };
            let (op, short) = (Int::Convert(sign), code.register(32));
            code.blocks[block].params[at] = short;
            code.blocks[block]
                .insts
                .insert(0, Inst::new(op, param, &[short]));
            for &(from, index) in edges {
                let (low, from) = (code.register(32), &mut code.blocks[from]);
                let argument = std::mem::replace(&mut from.edges[index].arguments[at], low);
                from.insts.push(Inst::new(op, low, &[argument]));
            }
        }
    }
}

fn narrowed(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<Value> {
    let Op::Int(op) = inst.op else {
        narrow_conversion_to_float(emitter, inst);
        return None;
    };
    let operands = &inst.operands;
    in_32_bits(emitter, op, operands)
        .or_else(|| widened(emitter, op, operands))
        .or_else(|| by_constant(emitter, op, operands))
}

/// `ptxas` would mask a 16-bit operand again at each comparison.
fn widened(emitter: &mut Emitter<'_>, op: Int, operands: &[Value]) -> Option<Value> {
    use Int::{Eq, Lt, Max, Min, Select};
    let is_short = emitter.code.bits(*operands.last()?) == 16;
    (is_short
        && matches!(
            op,
            Select | Eq | Lt(Unsigned) | Min(Unsigned) | Max(Unsigned)
        ))
    .then_some(())?;
    let wide = Vec::from_iter(operands.iter().map(|&one| {
        let bits = if emitter.code.bits(one) == 1 { 1 } else { 32 };
        emitter.emit(Int::Convert(Unsigned), bits, &[one])
    }));
    if matches!(op, Eq | Lt(_)) {
        return Some(emitter.emit(op, 1, &wide));
    }
    let result = emitter.emit(op, 32, &wide);
    Some(emitter.emit(Int::Convert(Unsigned), 16, &[result]))
}

fn in_32_bits(emitter: &mut Emitter<'_>, op: Int, operands: &[Value]) -> Option<Value> {
    let ranges = Vec::from_iter(
        operands
            .iter()
            .map(|&one| emitter.ranges.recompute(emitter.code, one)),
    );
    ranges.iter().find(|range| range.bits == 64)?;
    let (op, sign) = match op {
        // One instruction multiplies a 32-bit index, widens the product and adds it to an address.
        Int::Mul if ranges[1].step == 0 => {
            let (sign, low) = (Sign::fitting(&ranges)?, low(emitter, operands[0]));
            let index = emitter.emit(Int::Convert(sign), 64, &[low]);
            return Some(emitter.binary(op, index, operands[1]));
        }
        // The low half of these results depends only on the low halves of the operands.
        Int::Add | Int::Sub | Int::Mul | Int::And | Int::Or | Int::Xor | Int::Shl | Int::Select => {
            (
                op,
                Sign::fitting(&[emitter.ranges.evaluate(emitter.code, op, 64, operands)])?,
            )
        }
        Int::Copy | Int::Convert(_) | Int::MulHi => return None,
        _ => match (Sign::fitting(&ranges)?, op) {
            (Unsigned, _) => (op.unsigned(), Unsigned),
            // Sign extension keeps the unsigned order too.
            (Signed, Int::Eq | Int::Lt(_) | Int::Min(_) | Int::Max(_) | Int::Shr(Signed)) => {
                (op, Signed)
            }
            (Signed, Int::Div(Signed) | Int::Rem(Signed))
                if ranges[0].view(Signed).min > i32::MIN.into() =>
            {
                (op, Signed)
            }
            (Signed, _) => return None,
        },
    };
    let lows = Vec::from_iter(operands.iter().map(|&operand| low(emitter, operand)));
    if matches!(op, Int::Eq | Int::Lt(_)) {
        return Some(emitter.emit(op, 1, &lows));
    }
    let result = by_constant(emitter, op, &lows).unwrap_or_else(|| emitter.emit(op, 32, &lows));
    Some(emitter.emit(Int::Convert(sign), 64, &[result]))
}

/// A value's low 32 bits, or the value itself if it is no wider.
fn low(emitter: &mut Emitter<'_>, value: Value) -> Value {
    let bits = emitter.code.bits(value).min(32);
    emitter.emit(Int::Convert(Unsigned), bits, &[value])
}

fn narrow_conversion_to_float(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<()> {
    let opcode = &emitter.code.instruction(inst.op)?.opcode;
    let (start, from) = opcode
        .rsplit_once('.')
        .filter(|_| opcode.starts_with("cvt.rn.f"))?;
    let range = emitter.range(*inst.operands.first()?);
    // A conversion from 16 bits takes a slower unit than one from 32.
    if let ("u16" | "s16", 16) = (from, range.bits) {
        let sign = if from == "s16" { Signed } else { Unsigned };
        let opcode = format!("{start}.{}32", &from[..1]);
        inst.operands[0] = emitter.emit(Int::Convert(sign), 32, &inst.operands[..1]);
        return set_opcode(emitter, inst, opcode);
    }
    let opcode = match (from, Sign::fitting(&[range])?) {
        ("u64" | "s64", Unsigned) => format!("{start}.u32"),
        ("s64", Signed) => format!("{start}.s32"),
        _ => return None,
    };
    inst.operands[0] = low(emitter, inst.operands[0]);
    set_opcode(emitter, inst, opcode)
}

fn set_opcode(emitter: &mut Emitter<'_>, inst: &mut Inst, opcode: String) -> Option<()> {
    let mut other = emitter.code.other(inst.op)?.clone();
    if let Statement::Instruction(instruction) = &mut other.template {
        instruction.opcode = opcode;
    }
    inst.op = emitter.code.intern(other, 0);
    Some(())
}

//! Rewrites each address as a buffer's start, plus an index times a scale, plus a constant offset.
//!
//! The index can then be computed in 32 bits, and neighbouring accesses differ only in their offsets,
//! which cost nothing and let `ptxas` merge them into vector accesses.

use super::ir::Sign::Signed;
use super::ir::{Inst, Int, Op, Sign, Source, Value};
use super::linear::Linear;
use super::range::{Range, gcd};
use super::rewrite::Emitter;

/// The most operations that are taken apart for one address.
const MAX_OPERATIONS: u32 = 48;

/// A value as `start + scale * index + offset`, in its own width.
#[derive(Clone, Copy, Default)]
struct Parts {
    start: Option<Value>,
    index: Option<Value>,
    scale: i64,
    offset: i64,
}

pub(super) fn split_address(emitter: &mut Emitter<'_>, inst: &mut Inst) -> Option<()> {
    let Op::Other(other, offset) = &mut inst.op else {
        return None;
    };
    emitter.code.others[*other].access?;
    let parts = emitter.parts(inst.operands[0], &mut { MAX_OPERATIONS });
    let scaled = (parts.index).map(|index| emitter.with_constant(Int::Mul, index, parts.scale));
    let base =
        (parts.start.into_iter().chain(scaled)).reduce(|a, b| emitter.binary(Int::Add, a, b))?;
    let total = parts.offset.wrapping_add(*offset);
    let total = Range::single(emitter.code.bits(base), total.into()).min as i64;
    (inst.operands[0], *offset) = match i32::try_from(total) {
        Ok(_) => (base, total),
        Err(_) => (emitter.with_constant(Int::Add, base, total), 0),
    };
    Some(())
}

/// The local address that a conversion from a generic one gives back.
pub(super) fn local_again(emitter: &mut Emitter<'_>, inst: &Inst) -> Option<Value> {
    let (code, definitions) = (&*emitter.code, &emitter.ranges.definitions);
    let is = |op, opcode| code.instruction(op).is_some_and(|one| one.opcode == opcode);
    let generic = inst
        .operands
        .first()
        .filter(|_| is(inst.op, "cvta.to.local.u64"))?;
    let Linear {
        terms, constant, ..
    } = Linear::of(code, definitions, *generic);
    let &[(start, 1)] = &Vec::from_iter(terms)[..] else {
        return None;
    };
    let (_, local) = definitions
        .other(start)
        .filter(|one| is(one.0, "cvta.local.u64"))?;
    let local = *local.first()?;
    Some(emitter.with_constant(Int::Add, local, constant))
}

impl Emitter<'_> {
    fn parts(&mut self, value: Value, operations: &mut u32) -> Parts {
        let source = self.ranges.definitions.source(self.code, value);
        let mut parts = Parts::default();
        if let Some(constant) = self.code.as_signed(value) {
            parts.offset = constant as i64;
        } else if matches!(
            source,
            Some(Source::Buffer { .. } | Source::Table(_) | Source::Local)
        ) {
            parts.start = Some(value);
        } else if let Some(inner) = self.inner_parts(value, operations) {
            parts = inner;
        } else {
            (parts.index, parts.scale) = (Some(value), 1);
        }
        parts
    }

    fn inner_parts(&mut self, value: Value, operations: &mut u32) -> Option<Parts> {
        *operations = operations.checked_sub(1)?;
        let (op, operands) = self.definition(value)?;
        let mut of = |at: usize| self.parts(operands[at], operations);
        match op {
            Int::Add | Int::Sub => {
                let (a, b) = (of(0), of(1));
                self.sum(a, if op == Int::Add { b } else { b.times(-1)? })
            }
            Int::Mul => match (of(0), of(1)) {
                (a, b) if b.start.or(b.index).is_none() => a.times(b.offset),
                _ => None,
            },
            Int::Convert(sign) => {
                let inner = Some(of(0)).filter(|inner| inner.start.is_none())?;
                self.converted(inner, sign, operands[0], self.code.bits(value))
            }
            _ => None,
        }
    }

    fn sum(&mut self, a: Parts, b: Parts) -> Option<Parts> {
        let (index, scale) = match (a.index, b.index) {
            _ if a.start.and(b.start).is_some() => return None,
            (Some(x), Some(y)) => {
                let scale = i64::try_from(gcd(a.scale.into(), b.scale.into()))
                    .ok()?
                    .max(1);
                let x = self.with_constant(Int::Mul, x, a.scale / scale);
                let y = self.with_constant(Int::Mul, y, b.scale / scale);
                (Some(self.binary(Int::Add, x, y)), scale)
            }
            (Some(_), None) => (a.index, a.scale),
            (None, _) => (b.index, b.scale),
        };
        Some(Parts {
            start: a.start.or(b.start),
            index,
            scale,
            offset: a.offset.wrapping_add(b.offset),
        })
    }

    /// The parts of `source` after a conversion to `bits`.
    fn converted(&mut self, parts: Parts, sign: Sign, source: Value, bits: u32) -> Option<Parts> {
        let (index, from) = (parts.index?, self.code.bits(source));
        let [scale, offset] =
            [parts.scale, parts.offset].map(|part| Range::single(from, part.into()).min);
        if bits > from {
            // The sum of the parts, taken without wrapping, is congruent to the source. So the two
            // are equal if they cannot be a whole modulus apart.
            let (index, actual) = (
                self.range(index).view(Signed),
                self.range(source).view(sign),
            );
            let is_near =
                |sum: i128| (sum - actual.min).abs().max((sum - actual.max).abs()) >> from == 0;
            [index.min, index.max]
                .iter()
                .all(|end| is_near(scale * end + offset))
                .then_some(())?;
        }
        Some(Parts {
            start: None,
            index: Some(self.emit(Int::Convert(Signed), bits, &[index])),
            scale: scale as i64,
            offset: offset as i64,
        })
    }
}

impl Parts {
    fn times(self, factor: i64) -> Option<Self> {
        self.start.is_none().then_some(Self {
            scale: self.scale.wrapping_mul(factor),
            offset: self.offset.wrapping_mul(factor),
            ..self
        })
    }
}

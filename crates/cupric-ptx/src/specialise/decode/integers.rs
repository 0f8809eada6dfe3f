//! Reads integer instructions.

use super::{Decoder, bits_of};
use crate::specialise::ir::Sign::{Signed, Unsigned};
use crate::specialise::ir::{Int, Sign, Value};
use crate::{Instruction, Operand, Type};

fn sign_of(ty: Type) -> Sign {
    if ty.is_signed() { Signed } else { Unsigned }
}

impl Decoder<'_> {
    /// Emits an integer instruction's computation. Returns the register that it writes, and the
    /// value. `None` for any other instruction.
    pub(super) fn integer(&mut self, instruction: &Instruction) -> Option<(Value, Value)> {
        let (destination, sources) = instruction.operands.split_first()?;
        let (register, types) = (
            self.register(destination)?,
            Vec::from_iter(instruction.types()),
        );
        let words = instruction
            .opcode
            .split('.')
            .filter(|word| Type::named(word).is_none());
        let words = Vec::from_iter(words);
        let only_moves = matches!(words[..], ["mov" | "selp"]);
        if !only_moves && types.iter().any(|ty| ty.is_float()) {
            return None;
        }
        let value = match (&words[..], &types[..], sources) {
            (["cvt"], &[to, from], [source]) => self.conversion(to, from, source)?,
            (_, &[ty], _) if matches!(bits_of(ty), 1 | 16 | 32 | 64) => {
                self.operation(&words, ty, sources)?
            }
            _ => return None,
        };
        (self.code.bits(value) == self.code.bits(register)).then_some((register, value))
    }

    /// `words` is the opcode without its type.
    fn operation(&mut self, words: &[&str], ty: Type, sources: &[Operand]) -> Option<Value> {
        let (bits, sign) = (bits_of(ty), sign_of(ty));
        let (a, zero) = (
            self.operand(sources.first()?, bits)?,
            self.code.constant(bits, 0),
        );
        let mut source = |at: usize, bits| self.operand(sources.get(at)?, bits);
        let op = match (words, sources.len()) {
            // Global memory has the same addresses in the generic space.
            (["mov"] | ["cvta", "to", "global"] | ["cvta", "global"], 1) => return Some(a),
            (["not"], 1) => return Some(self.not(a)),
            (["neg"], 1) => return Some(self.compute(Int::Sub, bits, &[zero, a])),
            (["selp"], 3) => {
                let operands = [source(2, 1)?, a, source(1, bits)?];
                return Some(self.compute(Int::Select, bits, &operands));
            }
            (["setp", test], 2) => {
                let b = source(1, bits)?;
                return self.comparison(test, sign, a, b);
            }
            (["mul", half @ ("lo" | "wide")], 2) | (["mad", half @ ("lo" | "wide")], 3) => {
                let wide = if *half == "wide" { 2 * bits } else { bits };
                let (b, c) = (source(1, bits)?, source(2, wide));
                let factors = [a, b].map(|one| self.compute(Int::Convert(sign), wide, &[one]));
                let product = self.compute(Int::Mul, wide, &factors);
                return match sources.len() {
                    2 => Some(product),
                    _ => Some(self.compute(Int::Add, wide, &[product, c?])),
                };
            }
            (["bfe"], 3) if sign == Unsigned => {
                let (&Operand::Integer(start @ 0..64), &Operand::Integer(len @ 0..64)) =
                    (&sources[1], &sources[2])
                else {
                    return None;
                };
                let (start, mask) = (
                    self.code.constant(32, start),
                    self.code.constant(bits, (1i128 << len) - 1),
                );
                let shifted = self.compute(Int::Shr(Unsigned), bits, &[a, start]);
                return Some(self.compute(Int::And, bits, &[shifted, mask]));
            }
            // With these selectors, `prmt` takes one byte of its first operand and zeros.
            (["prmt"], 3) => {
                let (Operand::Integer(0), &Operand::Integer(selector @ 0x7770..=0x7773)) =
                    (&sources[1], &sources[2])
                else {
                    return None;
                };
                let [start, mask] =
                    [8 * (selector & 3), 0xff].map(|value| self.code.constant(32, value));
                let shifted = self.compute(Int::Shr(Unsigned), bits, &[a, start]);
                return Some(self.compute(Int::And, bits, &[shifted, mask]));
            }
            (["add"], 2) => Int::Add,
            (["sub"], 2) => Int::Sub,
            (["mul", "hi"], 2) if sign == Unsigned => Int::MulHi,
            (["and"], 2) => Int::And,
            (["or"], 2) => Int::Or,
            (["xor"], 2) => Int::Xor,
            (["shl"], 2) => Int::Shl,
            (["shr"], 2) => Int::Shr(sign),
            (["div"], 2) => Int::Div(sign),
            (["rem"], 2) => Int::Rem(sign),
            (["min"], 2) => Int::Min(sign),
            (["max"], 2) => Int::Max(sign),
            _ => return None,
        };
        let b = source(
            1,
            if matches!(op, Int::Shl | Int::Shr(_)) {
                32
            } else {
                bits
            },
        )?;
        Some(self.compute(op, bits, &[a, b]))
    }

    fn comparison(&mut self, test: &str, sign: Sign, a: Value, b: Value) -> Option<Value> {
        let (op, operands, is_negated) = match test {
            "eq" | "ne" => (Int::Eq, [a, b], test == "ne"),
            "lt" | "ge" => (Int::Lt(sign), [a, b], test == "ge"),
            "gt" | "le" => (Int::Lt(sign), [b, a], test == "le"),
            _ => return None,
        };
        let result = self.compute(op, 1, &operands);
        Some(if is_negated { self.not(result) } else { result })
    }

    /// The source of a `cvt` may be the low part of a wider register.
    fn conversion(&mut self, to: Type, from: Type, source: &Operand) -> Option<Value> {
        let mut value = self
            .register(source)
            .filter(|_| to.size() > 1 && from != Type::S8)?;
        value = self.compute(Int::Convert(Unsigned), bits_of(from).max(16), &[value]);
        if from.size() == 1 {
            let mask = self.code.constant(16, 0xff);
            value = self.compute(Int::And, 16, &[value, mask]);
        }
        Some(self.compute(Int::Convert(sign_of(from)), bits_of(to), &[value]))
    }
}

//! Algebraic identities of integer operations. Some hold only for the operands' ranges.

use super::ir::Sign::{Signed, Unsigned};
use super::ir::{Int, Sign, Source, Value};
use super::linear::Linear;
use super::range::limits;
use super::rewrite::Emitter;

impl Int {
    pub(super) fn is_commutative(self) -> bool {
        use Int::{Add, And, Eq, Max, Min, Mul, MulHi, Or, Xor};
        matches!(
            self,
            Add | Mul | MulHi | And | Or | Xor | Min(_) | Max(_) | Eq
        )
    }

    pub(super) fn unsigned(self) -> Self {
        match self {
            Self::Shr(_) => Self::Shr(Unsigned),
            Self::Div(_) => Self::Div(Unsigned),
            Self::Rem(_) => Self::Rem(Unsigned),
            Self::Min(_) => Self::Min(Unsigned),
            Self::Max(_) => Self::Max(Unsigned),
            Self::Convert(_) => Self::Convert(Unsigned),
            Self::Lt(_) => Self::Lt(Unsigned),
            other => other,
        }
    }
}

impl Emitter<'_> {
    /// A simpler way to an operation's result. A constant operand of a commutative one is second.
    pub(super) fn simplified(&mut self, op: Int, bits: u32, operands: &[Value]) -> Option<Value> {
        if op != op.unsigned()
            && operands
                .iter()
                .all(|&one| self.range(one).is_non_negative())
        {
            return Some(self.emit(op.unsigned(), bits, operands));
        }
        match (op, operands) {
            (Int::Copy, &[a]) => Some(a),
            (Int::Convert(sign), &[a]) => self.conversion(sign, bits, a),
            (Int::Select, &[condition, a, b]) => self.selection(condition, a, b),
            (Int::Min(sign) | Int::Max(sign), &[a, b]) => {
                let (x, y) = (self.range(a).view(sign), self.range(b).view(sign));
                let sorted = if x.max <= y.min || a == b {
                    [a, b]
                } else {
                    (y.max <= x.min).then_some([b, a])?
                };
                Some(sorted[usize::from(op == Int::Max(sign))])
            }
            (_, &[a, b]) => match self.code.as_constant(b) {
                Some(constant) => self.by_constant(op, a, b, constant.into()),
                None => self.of_related(op, a, b),
            },
            _ => None,
        }
    }

    fn by_constant(&mut self, op: Int, a: Value, b: Value, constant: i128) -> Option<Value> {
        let (range, is_power) = (self.range(a), constant.count_ones() == 1);
        let (inner, set_bits) = (self.definition(a), range.known_bits().1);
        Some(match op {
            Int::Add | Int::Or | Int::Xor | Int::Shr(_) if constant == 0 => a,
            Int::Mul if constant == 1 => a,
            Int::And if set_bits & !constant == 0 => a,
            Int::Or if set_bits & constant == 0 && range.bits > 1 => self.binary(Int::Add, a, b),
            Int::Sub => self.with_constant(Int::Add, a, -constant),
            Int::Shl if constant < range.bits.into() => {
                self.with_constant(Int::Mul, a, 1i128 << constant)
            }
            Int::Div(Unsigned) if is_power => {
                self.with_constant(Int::Shr(Unsigned), a, constant.trailing_zeros())
            }
            Int::Rem(Unsigned) if is_power => self.with_constant(Int::And, a, constant - 1),
            Int::Rem(Unsigned) if range.view(Unsigned).max < constant => a,
            Int::Add | Int::Mul | Int::Xor => {
                let (_, operands) = inner.filter(|inner| inner.0 == op)?;
                self.code.as_constant(operands[1])?;
                let both = self.binary(op, operands[1], b);
                self.binary(op, operands[0], both)
            }
            // An enum's tag is a select between constants, which is compared at once.
            Int::Eq => {
                let (_, operands) = inner.filter(|inner| inner.0 == Int::Select)?;
                self.code
                    .as_constant(operands[1])
                    .and(self.code.as_constant(operands[2]))?;
                let [x, y] = [1, 2].map(|side| self.code.constant(1, operands[side] == b));
                self.emit(Int::Select, 1, &[operands[0], x, y])
            }
            _ => return None,
        })
    }

    /// Simplifies an operation on two values that differ by a constant, such as a slice's ends.
    fn of_related(&mut self, op: Int, a: Value, b: Value) -> Option<Value> {
        match op {
            Int::And | Int::Or => return (a == b).then_some(a),
            Int::Eq if self.is_null_and_local(a, b) || self.is_null_and_local(b, a) => {
                return Some(self.code.constant(1, 0));
            }
            Int::Lt(Unsigned) if self.is_past_covered(a, b) => {
                return Some(self.code.constant(1, 0));
            }
            Int::Sub | Int::Eq | Int::Lt(_) if self.code.as_constant(a).is_none() => {}
            _ => return None,
        }
        let (definitions, bits) = (&self.ranges.definitions, self.code.bits(a));
        let difference = Linear::difference(self.code, definitions, a, b).as_constant()?;
        Some(match op {
            Int::Sub => self.code.constant(bits, difference),
            // `b + d < b` holds exactly when the sum passes the type's greatest value.
            Int::Lt(sign) => {
                let last =
                    (self.code).constant(bits, limits(bits, sign).1 - i128::from(difference));
                self.emit(op, 1, &[last, b])
            }
            _ => self.code.constant(1, difference == 0),
        })
    }

    /// Whether `index` is at least the launch's threads along an axis, and `len` is at most those. That
    /// ends a grid-stride loop after one iteration.
    fn is_past_covered(&self, index: Value, len: Value) -> bool {
        let len = self.unextended(len).unwrap_or(len);
        let Some(Source::Argument { offset, size }) =
            self.ranges.definitions.source(self.code, len)
        else {
            return false;
        };
        let mut axes = self
            .code
            .covered
            .iter()
            .filter(|one| one.0 == (offset, size));
        axes.any(|&(_, axis, threads)| self.has_blocks(index, axis, threads.into()))
    }

    /// Whether a value is at least `times` the number of blocks along an axis.
    fn has_blocks(&self, value: Value, axis: usize, times: u64) -> bool {
        let sum = Linear::of(self.code, &self.ranges.definitions, value);
        let most = |(&term, &factor): (&Value, &u64)| {
            (self.range(term).view(Unsigned).max).saturating_mul(factor.into())
        };
        let most = (sum.terms.iter().map(most)).fold(sum.constant.into(), i128::saturating_add);
        // A sum that cannot wrap is at least each of its terms.
        most >> sum.bits == 0
            && sum
                .terms
                .iter()
                .any(|(&term, &factor)| match self.unextended(term) {
                    Some(inner) => self.has_blocks(inner, axis, times.div_ceil(factor)),
                    None => {
                        let source = self.ranges.definitions.source(self.code, term);
                        source == Some(Source::Blocks { axis }) && factor >= times
                    }
                })
    }

    /// The value that this one extends with zeros.
    fn unextended(&self, value: Value) -> Option<Value> {
        let (Int::Convert(Unsigned), &[inner]) = self.ranges.definitions.int(value)? else {
            return None;
        };
        (self.code.bits(inner) < self.code.bits(value)).then_some(inner)
    }

    /// Whether these are a null pointer and an address in the frame, as the two cases of an `Option`.
    fn is_null_and_local(&self, null: Value, local: Value) -> bool {
        let (code, definitions) = (&*self.code, &self.ranges.definitions);
        let is_null = definitions.other(null).is_some_and(|(op, operands)| {
            code.instruction(op)
                .is_some_and(|one| one.is("cvta.to.local"))
                && operands
                    .iter()
                    .map(|&one| code.as_constant(one))
                    .eq([Some(0)])
        });
        is_null && {
            let Linear {
                terms, constant, ..
            } = Linear::of(code, definitions, local);
            let terms = terms
                .iter()
                .map(|(&term, &factor)| (definitions.source(code, term), factor));
            terms.eq([(Some(Source::Local), 1)])
                && code
                    .variables
                    .iter()
                    .all(|frame| constant <= frame.size() as u64)
        }
    }

    fn conversion(&mut self, sign: Sign, bits: u32, a: Value) -> Option<Value> {
        let from = self.code.bits(a);
        if bits == from {
            return Some(a);
        } else if bits < from && sign == Signed {
            return Some(self.emit(Int::Convert(Unsigned), bits, &[a]));
        }
        let (op, operands) = self.definition(a)?;
        let (inner, inner_bits) = (operands[0], self.code.bits(operands[0]));
        match op {
            Int::Convert(first) if bits < from => {
                Some(self.emit(Int::Convert(first), bits, &[inner]))
            }
            Int::Convert(first) if inner_bits < from && (first == sign || first == Unsigned) => {
                Some(self.emit(op, bits, &[inner]))
            }
            Int::Convert(_) if inner_bits > from && self.range(inner).fits(from, sign) => {
                Some(self.emit(Int::Convert(sign), bits, &[inner]))
            }
            Int::Mul if bits < from && self.code.as_constant(operands[1]).is_some() => {
                self.definition(inner)
                    .filter(|inner| matches!(inner.0, Int::Convert(_)))?;
                let [a, b] =
                    [0, 1].map(|at| self.emit(Int::Convert(sign), bits, &operands[at..=at]));
                Some(self.binary(Int::Mul, a, b))
            }
            _ => None,
        }
    }

    fn selection(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        match self.code.as_constant(condition) {
            Some(side) => Some(if side == 1 { a } else { b }),
            None if a == b => Some(a),
            // PTX has no select between predicates.
            None if self.code.bits(a) == 1 => {
                let negated = self.with_constant(Int::Xor, condition, 1);
                let a = self.binary(Int::And, condition, a);
                let b = self.binary(Int::And, negated, b);
                Some(self.binary(Int::Or, a, b))
            }
            None => {
                let (_, operands) = self.definition(condition).filter(|one| one.0 == Int::Xor)?;
                self.code
                    .as_constant(operands[1])
                    .filter(|&mask| mask == 1)?;
                Some(self.emit(Int::Select, self.code.bits(a), &[operands[0], b, a]))
            }
        }
    }
}

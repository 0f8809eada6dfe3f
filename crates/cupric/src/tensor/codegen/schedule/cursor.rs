//! Finds a thread's elements: their addresses, and which of them are in bounds.

use std::ops::Range;

use super::Scheduler;
use crate::tensor::codegen::ir::{IntoValue, Operation, Type, Value};
use crate::tensor::codegen::structure::{Reach, Word};

/// The position of one of a thread's vectors.
#[derive(Clone)]
pub(super) struct Cursor {
    /// For each operand, the address of the element `skipped` places before the vector's first.
    pub(super) addresses: Vec<Value>,
    /// `left - skipped` is the number of elements from the vector's first to the end of the axis.
    /// It is less than 1 if the vector is out of bounds.
    pub(super) left: Value,
    /// A multiple of `len`. Cursors that differ only in this share their registers.
    pub(super) skipped: usize,
    /// The number of elements in the vector.
    pub(super) len: usize,
}

impl Scheduler<'_> {
    pub(super) fn starts(&self) -> Vec<Value> {
        let operands = 0..self.structure.operands.len();
        operands.map(|at| self.word(Word::Start(at))).collect()
    }

    /// An operand's address, advanced `by` indices along an axis.
    fn moved(&self, operand: usize, address: Value, axis: usize, by: impl IntoValue) -> Value {
        let own = self.structure.operands[operand];
        let stride = match (own.reach, axis == self.structure.vector_axis()) {
            (Reach::Same, true) => return address,
            (Reach::Along, true) => own.scale().typed(Type::S64),
            (Reach::Paired(_), true) => (2 * own.scale()).typed(Type::S64),
            _ => self.word(Word::Stride(operand, axis)),
        };
        self.ir.mul_add(by.typed(Type::S64), stride, address)
    }

    pub(super) fn advance(
        &self,
        addresses: &[Value],
        axis: usize,
        by: impl IntoValue,
    ) -> Vec<Value> {
        let moved = |(operand, &address)| self.moved(operand, address, axis, by);
        addresses.iter().enumerate().map(moved).collect()
    }

    /// Advances the addresses to work unit number `unit` of `axes`. Also returns the unit's first
    /// index along each axis, last axis first.
    pub(super) fn locate(
        &self,
        addresses: &[Value],
        axes: Range<usize>,
        mut unit: Value,
    ) -> (Vec<Value>, Vec<Value>) {
        let (mut addresses, mut indices) = (addresses.to_vec(), Vec::new());
        for axis in axes.clone().rev() {
            let mut digit = unit;
            if axis > axes.start {
                (unit, digit) = self.divide(unit, axis);
            }
            let index = self.ir.shl(digit, self.structure.unit(axis).ilog2());
            addresses = self.advance(&addresses, axis, index);
            indices.push(index);
        }
        (addresses, indices)
    }

    /// The quotient and remainder of `number` by an axis's extent. Multiplying by the reciprocal
    /// gives a quotient that is at most 1 too small.
    fn divide(&self, number: Value, axis: usize) -> (Value, Value) {
        let (ir, extent) = (self.ir, self.word(Word::Extent(axis)));
        let quotient = ir.mul_high(number, self.word(Word::Reciprocal(axis)));
        let rest = ir.sub(number, ir.mul(quotient, extent));
        ir.guarded(ir.ge(rest, extent), || {
            ir.run(Operation::Add, &[quotient], &[quotient, 1.typed(Type::U64)]);
            ir.run(Operation::Sub, &[rest], &[rest, extent]);
        });
        (quotient, rest)
    }

    /// A cursor for the vector at `index` of the vector axis. It is empty if `exists` is false.
    pub(super) fn cursor(&self, addresses: Vec<Value>, index: Value, exists: Value) -> Cursor {
        let (ir, len) = (self.ir, Word::Len(self.structure.vector_axis()));
        let left = ir.min(ir.sub(self.argument(Type::S64, len), index), i32::MAX);
        Cursor {
            addresses,
            left: ir.select(exists, ir.convert(Type::S32, left), 0),
            skipped: 0,
            len: self.structure.vector(),
        }
    }

    /// A cursor for a single element.
    pub(super) fn scalar_cursor(&self, addresses: Vec<Value>, exists: Value) -> Cursor {
        Cursor {
            addresses,
            left: self.ir.select(exists, 1.typed(Type::S32), 0),
            skipped: 0,
            len: 1,
        }
    }

    pub(super) fn exists(&self, cursor: &Cursor, element: usize) -> Value {
        self.ir.gt(cursor.left, cursor.skipped + element)
    }

    pub(super) fn address(&self, operand: usize, cursor: &Cursor, element: usize) -> Value {
        let first = cursor.addresses[operand];
        match cursor.skipped + element {
            0 => first,
            by => self.moved(operand, first, self.structure.vector_axis(), by),
        }
    }
}

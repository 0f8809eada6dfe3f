//! Gathers and scatters.

use std::ops::Range;

use super::Scheduler;
use super::cursor::Cursor;
use super::memory::Vector;
use super::steps::Scope;
use crate::DType;
use crate::tensor::codegen::ir::{Access, Atomic, IntoValue, Operation, Type, Unroll, Value};
use crate::tensor::codegen::structure::Reach;
use crate::tensor::program::{Op, Step};

/// An `f32` this large rounds a subnormal addend away, and no sum with it is subnormal.
const MIN_FLUSHING_TERM: f64 = 1e-30;

impl Scheduler<'_> {
    /// The results of an `Op::Fetch`.
    pub(super) fn fetch(
        &self,
        scope: &Scope,
        step: &Step,
        operand: usize,
        passes: Range<usize>,
    ) -> Vec<Vector> {
        let ir = self.ir;
        let has_one_index = |pass| {
            let indices = scope.vector(step.argument(0), pass);
            indices.iter().all(|&index| index == indices[0])
        };
        // When rows are taken, a whole vector moves by one index, and is then an ordinary load.
        // That does not hold for a transposed load, which would need one index for all passes.
        let is_transposed = self.structure.operands[operand].reach == Reach::Across;
        if !is_transposed && passes.clone().all(has_one_index) {
            let moved = |pass: usize| {
                let (cursor, arguments) = (&scope.cursors[pass], scope.arguments(step, pass, 0));
                let mut addresses = cursor.addresses.clone();
                addresses[operand] =
                    self.indexed(step.ty, self.address(operand, cursor, 0), &arguments);
                let left = ir.sub(cursor.left, cursor.skipped);
                Cursor {
                    addresses,
                    left: ir.select(ir.ge(arguments[0], 0), left, 0),
                    skipped: 0,
                    len: cursor.len,
                }
            };
            let cursors = passes.map(moved);
            return self.load(&[operand], &Vec::from_iter(cursors)).remove(0);
        }
        let load = |pass: usize, element| {
            let arguments = scope.arguments(step, pass, element);
            let (address, is_valid) =
                self.place(operand, &scope.cursors[pass], element, &arguments);
            ir.widen(step.ty, self.load_one(step.ty, address, is_valid))
        };
        let elements = 0..scope.cursors[0].len;
        (passes.map(|pass| elements.clone().map(|at| load(pass, at)).collect())).collect()
    }

    /// Runs an `Op::Put` or an `Op::PutAdd`.
    pub(super) fn put(&self, scope: &Scope, step: &Step, passes: Range<usize>) {
        let (ir, target) = (self.ir, self.structure.loads());
        for pass in passes {
            let cursor = &scope.cursors[pass];
            for element in 0..cursor.len {
                let arguments = scope.arguments(step, pass, element);
                let (address, is_valid) = self.place(target, cursor, element, &arguments[1..]);
                let stored = ir.pack(step.ty, arguments[0]);
                match (step.op, step.ty) {
                    (Op::Put, _) => self.store_one(step.ty, address, is_valid, stored),
                    (_, DType::F32) => self.add_f32(address, is_valid, stored),
                    (_, DType::F64) => self.add_atomically(address, is_valid, stored),
                    _ => self.add_atomically(address, is_valid, stored.unsigned()),
                }
            }
        }
    }

    /// The address that an index and a stride select for an element, and whether it may be used.
    fn place(
        &self,
        operand: usize,
        cursor: &Cursor,
        element: usize,
        by: &[Value],
    ) -> (Value, Value) {
        let (ir, ty) = (self.ir, self.structure.operands[operand].ty);
        let is_valid = ir.and(ir.ge(by[0], 0), self.exists(cursor, element));
        (
            self.indexed(ty, self.address(operand, cursor, element), by),
            is_valid,
        )
    }

    /// An address, moved by an index times a stride.
    fn indexed(&self, ty: DType, address: Value, by: &[Value]) -> Value {
        (self.ir).mul_add(by[0], self.ir.mul(by[1], ty.size()), address)
    }

    fn add_atomically(&self, address: Value, exists: Value, term: Value) {
        let add = Operation::Atomic(Atomic::Add, Access::global(term.ty, 0));
        (self.ir).guarded(exists, || self.ir.run(add, &[], &[address, term]));
    }

    /// Adds an `f32` atomically. `red` would flush a subnormal term, old value or sum to 0.
    fn add_f32(&self, address: Value, exists: Value, term: Value) {
        let (ir, access, bits) = (self.ir, Access::global(Type::B32, 0), term.unsigned());
        // Adding -0 changes no float.
        let nothing = (-0.0).typed(Type::F32).unsigned();
        let is_tiny = ir.lt(ir.abs(term), MIN_FLUSHING_TERM);
        self.add_atomically(address, ir.and(ir.not(is_tiny), exists), term);
        // Zeros are common, and can change only the sign of a zero.
        ir.guarded(ir.and(ir.eq(bits, 0), exists), || {
            let arguments = [address, nothing, 0.typed(Type::U32)];
            ir.atomic(Atomic::CompareExchange, access, &arguments);
        });

        // The thread swaps the value out, adds its term, and swaps the sum back in. Whatever other
        // threads left there meanwhile becomes its next term. Unlike a `cas` loop, no iteration's
        // work is lost.
        let is_rare = ir.and(ir.and(ir.ne(bits, 0), is_tiny), exists);
        let carried = ir.select(is_rare, bits, nothing);
        ir.repeat(Unroll::Allowed, || {
            ir.break_if(ir.eq(carried, nothing));
            let taken = ir.atomic(Atomic::Exchange, access, &[address, nothing]);
            let sum = ir.add(taken.typed(Type::F32), carried);
            ir.assign(
                carried,
                ir.atomic(Atomic::Exchange, access, &[address, sum]),
            );
        });
    }
}

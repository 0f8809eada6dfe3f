//! Steps that can fail. A failure goes straight to the record where kernels report panics, so a
//! check costs no launch of its own.

use std::mem::offset_of;
use std::ops::Range;

use cupric_kernel::entry::PanicRecord;

use super::Scheduler;
use super::memory::Vector;
use super::steps::Scope;
use crate::command::status::STATUS_OFFSET;
use crate::tensor::codegen::ir::{Access, Atomic, IntoValue, Ordering, Type, Value, Values};
use crate::tensor::codegen::structure::Word;
use crate::tensor::program::{Op, Step};

/// Whether an element has failed a check, and the index and the length to report if so.
struct Outcome {
    has_failed: Value,
    details: [Value; 2],
}

impl Scheduler<'_> {
    /// The results of an `Op::NonZero` or an `Op::Within`.
    pub(super) fn check(
        &self,
        scope: &Scope,
        step: &Step,
        check: u8,
        passes: Range<usize>,
    ) -> Vec<Vector> {
        let (mut vectors, mut outcomes) = (Vec::new(), Vec::new());
        for pass in passes {
            let (cursor, first) = (&scope.cursors[pass], scope.arguments(step, pass, 0));
            let mut vector = Vector::new();
            for element in 0..cursor.len {
                let arguments = scope.arguments(step, pass, element);
                // The first element exists if any does, so its check can stand for the others'.
                if element > 0 && arguments == first {
                    vector.push(vector[0]);
                    continue;
                }
                let (result, outcome) =
                    self.test(step.op, &arguments, self.exists(cursor, element));
                vector.push(result);
                outcomes.push(outcome);
            }
            vectors.push(vector);
        }
        self.report(check, &outcomes);
        vectors
    }

    fn test(&self, op: Op, arguments: &Values, exists: Value) -> (Value, Outcome) {
        let ir = self.ir;
        let (is_wrong, result, substitute, details) = match (op, &arguments[..]) {
            (Op::NonZero(_), &[value, index, len]) => (ir.eq(value, 0), value, 1, [index, len]),
            (Op::Within(_), &[index, len]) => {
                let resolved = ir.select(ir.lt(index, 0), ir.add(index, len), index);
                (ir.ge(resolved.unsigned(), len), resolved, -1, [index, len])
            }
            _ => unreachable!("{op:?} is not a check"),
        };
        let has_failed = ir.and(is_wrong, exists);
        let outcome = Outcome {
            has_failed,
            details,
        };
        let result = ir.select(has_failed, substitute.typed(result.ty), result);
        (result, outcome)
    }

    /// Reports the first of a thread's failures, if it has any. Of all threads the first to report
    /// wins, so a failure that only follows from another is never the one reported.
    fn report(&self, check: u8, outcomes: &[Outcome]) {
        let (ir, all) = (self.ir, outcomes.iter());
        let any = all.map(|one| one.has_failed).reduce(|a, b| ir.or(a, b));
        ir.when(any.expect("a vector has elements"), || {
            let (record, tag) = (self.word(Word::Record), self.word(Word::Tag));
            let [first, last] = [
                offset_of!(PanicRecord, first),
                offset_of!(PanicRecord, last),
            ];
            let field = |ty, offset| Access::global(ty, offset).ordered(Ordering::Relaxed);
            // The record is in host memory, where atomics from every thread would be very slow.
            let is_free = ir.eq(ir.load(field(Type::U64, first), record), 0);
            let is_older = ir.lt(ir.load(field(Type::U64, last), record), tag);
            ir.when(ir.or(is_free, is_older), || {
                ir.atomic(Atomic::Max, field(Type::U64, last), &[record, tag]);
                let claim = [record, 0.typed(Type::U64), tag];
                let before = ir.atomic(Atomic::CompareExchange, field(Type::B64, first), &claim);
                ir.when(ir.eq(before, 0), || self.describe(record, check, outcomes));
            });
        });
    }

    /// Writes a check's status and the details of the first failure.
    fn describe(&self, record: Value, check: u8, outcomes: &[Outcome]) {
        let ir = self.ir;
        let [index, len] = [0, 1].map(|at| {
            let (last, others) = outcomes.split_last().expect("a vector has elements");
            (others.iter()).rfold(last.details[at], |later, one| {
                ir.select(one.has_failed, one.details[at], later)
            })
        });
        let words = [self.word(Word::Failure(check.into())), index, len];
        for (number, half) in words.into_iter().flat_map(|one| ir.split(one)).enumerate() {
            let access = Access::global(Type::B32, STATUS_OFFSET + 4 * number);
            ir.store(access, record, &[half]);
        }
    }
}

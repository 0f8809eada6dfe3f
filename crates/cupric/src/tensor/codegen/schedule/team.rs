//! Combines the totals of a block's threads, and of several blocks.

use std::ops::Range;

use super::Scheduler;
use super::reductions::{Reduction, parts};
use crate::tensor::codegen::ir::{
    Access, Atomic, Condition, IntoValue, Operation, Ordering, Special, Type, Unroll, Value,
};
use crate::tensor::codegen::structure::Word;

/// The most shared memory that an exchange of totals uses at once.
const MAX_SHARED_BYTES: usize = 16 << 10;

/// A thread's role in a block reduction. The block computes `members` results, each shared by
/// `lanes` threads. All fields are `u32`.
pub(super) struct Team {
    pub(super) lane: Value,
    pub(super) lanes: Value,
    /// Which of the block's results is this thread's.
    member: Value,
    members: Value,
    /// The bits of a thread's index that give its lane, as the masks of the first bit and of the
    /// one after the last.
    bits: Range<Value>,
}

/// A thread's work unit in the kept axes.
pub(super) struct Member {
    pub(super) addresses: Vec<Value>,
    /// The index along the last kept axis.
    pub(super) index: Value,
    pub(super) exists: Value,
}

impl Scheduler<'_> {
    /// Assigns threads to results. Neighbouring threads share a result, or work on neighbouring
    /// results if `is_across`.
    pub(super) fn team(&self, is_across: bool) -> Team {
        let (ir, bits) = (self.ir, self.argument(Type::U32, Word::LowBits));
        let [one, all] = [1, self.structure.threads()].map(|count| count.typed(Type::U32));
        let (lows, highs) = (ir.shl(one, bits), ir.shr(all, bits));
        let (low, high) = (
            ir.and(self.thread, ir.sub(lows, 1)),
            ir.shr(self.thread, bits),
        );
        if is_across {
            Team {
                lane: high,
                lanes: highs,
                member: low,
                members: lows,
                bits: lows..all,
            }
        } else {
            Team {
                lane: low,
                lanes: lows,
                member: high,
                members: highs,
                bits: one..lows,
            }
        }
    }

    pub(super) fn member(&self, team: &Team) -> Member {
        let (starts, unit) = (self.starts(), self.unit(team.members, team.member));
        let (addresses, indices) = self.locate(&starts, 0..self.structure.split.into(), unit);
        Member {
            addresses,
            index: indices[0],
            exists: self.is_below(unit, Word::Units),
        }
    }

    /// Butterfly reduction: combines the totals of a result's lanes, and leaves the outcome in each
    /// of them. All of the block's threads must take part.
    pub(super) fn butterfly(&self, reductions: &[Reduction], team: &Team) {
        let (ir, parts) = (self.ir, parts(reductions));
        let others = Vec::from_iter(parts.iter().map(|part| ir.register(part.ty)));
        let bit = ir.variable(team.bits.start);
        ir.repeat(Unroll::Never, || {
            ir.break_if(Condition::uniform(ir.ge(bit, team.bits.end)));
            let shuffle = || {
                for (&part, &other) in parts.iter().zip(&others) {
                    ir.assign(other, ir.shuffle(part, bit));
                }
            };
            let is_near = Condition::uniform(ir.lt(bit, 32));
            ir.either(is_near, shuffle, || self.exchange(&parts, &others, bit));
            self.merge(reductions, &others);
            ir.assign(bit, ir.shl(bit, 1));
        });
    }

    /// Sets `others` to the `parts` of the thread whose index differs in `bit`, through shared
    /// memory. The closing barrier frees that memory for the next exchange.
    fn exchange(&self, parts: &[Value], others: &[Value], bit: Value) {
        let (ir, row) = (self.ir, 8 * self.structure.threads());
        let (start, at_once) = (ir.special(Special::Shared), MAX_SHARED_BYTES / row);
        let threads = [self.thread, ir.xor(self.thread, bit)];
        let [own, partner] = threads.map(|thread| ir.mul_add(thread, 8, start));
        for (parts, others) in parts.chunks(at_once).zip(others.chunks(at_once)) {
            (self.shared_bytes).update(|bytes| bytes.max(row * parts.len()));
            let access = |number: usize| Access::shared(parts[number].ty, number * row);
            for (number, &part) in parts.iter().enumerate() {
                ir.store(access(number), own, &[part]);
            }
            ir.barrier();
            for (number, &other) in others.iter().enumerate() {
                ir.assign(other, ir.load(access(number), partner));
            }
            ir.barrier();
        }
    }

    /// Combines the totals of the blocks along the grid's y axis. Only the last block to arrive
    /// continues, and it combines them in a fixed order, so results are deterministic.
    pub(super) fn across_blocks(&self, reductions: &[Reduction], team: &Team) {
        let (ir, parts) = (self.ir, parts(reductions));
        let [group, split, splits] =
            [Special::BlockX, Special::BlockY, Special::BlocksY].map(|one| ir.special(one));
        let slot = |split| {
            let slot = ir.mul_add(ir.mul_add(group, splits, split), team.members, team.member);
            ir.mul_add(slot, 8 * parts.len(), self.word(Word::Partials))
        };
        let access = |number: usize| Access::global(parts[number].ty, 8 * number);
        ir.when(Condition::uniform(ir.ne(splits, 1)), || {
            let own = slot(split);
            ir.guarded(ir.eq(team.lane, 0), || {
                for (number, &part) in parts.iter().enumerate() {
                    ir.store(access(number), own, &[part]);
                }
                ir.run(Operation::Fence, &[], &[]);
            });
            ir.barrier();
            ir.exit_unless(self.is_last_block(group, splits));

            for reduction in reductions {
                for total in &reduction.totals {
                    for (&part, &identity) in total.iter().zip(&reduction.identity) {
                        ir.assign(part, identity);
                    }
                }
            }
            let next = ir.variable(team.lane);
            ir.repeat(Unroll::Allowed, || {
                ir.break_if(ir.ge(next, splits));
                let theirs = slot(next);
                let load = |number| ir.load(access(number).ordered(Ordering::Relaxed), theirs);
                self.merge(reductions, &Vec::from_iter((0..parts.len()).map(load)));
                ir.assign(next, ir.add(next, team.lanes));
            });
            self.butterfly(reductions, team);
        });
    }

    /// Counts this block among a group's `splits` blocks, and tells whether it is the last.
    fn is_last_block(&self, group: Value, splits: Value) -> Value {
        let ir = self.ir;
        let counter = ir.mul_add(group, 4, self.word(Word::Counters));
        let (last, before) = (ir.sub(splits, 1), ir.variable(0.typed(Type::U32)));
        let access = Access::global(Type::U32, 0).ordered(Ordering::AcquireRelease);
        // The last block's increment wraps the counter back to 0.
        ir.guarded(ir.eq(self.thread, 0), || {
            ir.run(
                Operation::Atomic(Atomic::Increment, access),
                &[before],
                &[counter, last],
            );
        });
        ir.barrier_any(ir.eq(before, last))
    }
}

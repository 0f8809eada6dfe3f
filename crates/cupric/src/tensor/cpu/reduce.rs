//! Plans that reduce. A row is the elements of one result. The order of a row's terms depends only
//! on the shape and the layout, and not on what is fused with it.

use std::ops::Range;

use bytemuck::Pod;

use super::machine::Machine;
use super::memory::Memory;
use super::operations::with_class;
use super::schedule::{Pass, passes};
use super::totals::Totals;
use super::{LONGEST_ROW, PIECE, TASK, in_parallel, ranges};
use crate::tensor::plan::{Anchor, count};
use crate::tensor::program::Op;

/// Minimum number of rows for vectorising across rows rather than along them.
const MIN_ACROSS: usize = 32;
/// A bound on the partial totals that are held at once.
const MAX_PARTS: usize = 256;
/// Short rows are taken several at a time, up to this many elements, since each uniform step costs
/// as much for one row as for many.
const ROWS_PIECE: usize = 4 * PIECE;

/// How the elements of the rows are walked.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// A piece is some whole rows, and its results last for all the passes.
    Held,
    /// A piece is a part of one row, and the cores share the row.
    Long,
    /// A piece is one element of each of many rows, or several if those are all the rows.
    Across,
}

struct Rows<'a> {
    memory: &'a Memory<'a>,
    way: Way,
    count: usize,
    len: usize,
    /// The number of rows that are taken at once.
    batch: usize,
}

/// Interpreters for a batch of rows: one with an element for each row, and one for all their elements.
struct Machines<'a> {
    rows: Machine<'a>,
    elements: Machine<'a>,
}

pub(super) fn run(memory: &Memory<'_>) {
    let plan = memory.plan;
    let (count, len) = (
        count(&plan.axes[..plan.split]),
        count(&plan.axes[plan.split..]),
    );
    let (way, batch) = match plan.anchor {
        Anchor::Totals(_) if plan.reduces_across() && count >= MIN_ACROSS => (Way::Across, PIECE),
        _ if len <= LONGEST_ROW => (Way::Held, (ROWS_PIECE / len).max(1)),
        _ => (Way::Long, 1),
    };
    let rows = Rows {
        memory,
        way,
        count,
        len,
        batch,
    };

    let outputs = 0..plan.outputs.len();
    let (of_rows, of_elements): (Vec<_>, Vec<_>) =
        outputs.partition(|output| plan.is_uniform(plan.loads() + output));
    let steps_of = |outputs: &[usize]| {
        Vec::from_iter(
            outputs
                .iter()
                .map(|&output| usize::from(plan.outputs[output])),
        )
    };
    let all = passes(
        plan,
        &steps_of(&of_rows),
        &steps_of(&of_elements),
        way == Way::Held,
    );
    let last = plan.steps[usize::from(plan.outputs[0])];
    let usual = (last.op == Op::Fallback && way == Way::Held).then(|| {
        let [condition, usual] = [0, 1].map(|position| last.argument(position));
        (condition, usual, passes(plan, &[condition], &[usual], true))
    });

    let task = batch * (TASK / (batch * len)).max(1);
    in_parallel(
        count,
        task,
        || rows.machines(),
        |machines, task| {
            for batch in ranges(task, batch) {
                if let Some((condition, usual, passes)) = &usual {
                    let last = rows.reduce_all(passes, machines, &batch);
                    if !machines.rows.result_of::<i32>(*condition).contains(&0) {
                        let spread = rows.spread(last, &machines.rows);
                        rows.begin(last, &spread, &mut machines.elements);
                        machines.elements.compute(&last.varying);
                        machines.elements.store(*usual, plan.loads());
                        continue;
                    }
                }
                let last = rows.reduce_all(&all, machines, &batch);
                machines.rows.compute_and_store(&[], &of_rows);
                if !of_elements.is_empty() {
                    rows.visit(
                        last,
                        machines,
                        &batch,
                        || (),
                        |(), elements| elements.compute_and_store(&last.varying, &of_elements),
                    );
                }
            }
        },
    );
}

impl<'a> Rows<'a> {
    fn machines(&self) -> Machines<'a> {
        let plan = self.memory.plan;
        Machines {
            rows: Machine::new(self.memory, &plan.axes[..plan.split], None, self.batch),
            elements: self.elements(),
        }
    }

    fn elements(&self) -> Machine<'a> {
        let (plan, mut axes) = (self.memory.plan, self.memory.plan.axes.clone());
        if self.way == Way::Across {
            axes.rotate_left(plan.split);
        }
        let capacity = if self.way == Way::Held {
            self.batch * self.len
        } else {
            PIECE
        };
        Machine::new(self.memory, &axes, None, capacity)
    }

    /// Runs all the passes but the last, which it returns, and the uniform steps of that.
    fn reduce_all<'p>(
        &self,
        passes: &'p [Pass],
        machines: &mut Machines<'a>,
        batch: &Range<usize>,
    ) -> &'p Pass {
        machines.rows.move_to(batch.clone());
        if self.way == Way::Held {
            machines
                .elements
                .move_to(batch.start * self.len..batch.end * self.len);
        }
        for pass in passes {
            machines.rows.compute(&pass.uniform);
            if pass.reductions.is_empty() {
                return pass;
            }
            let totals = self.totals(pass, machines, batch, None);
            let parts = (totals.iter().any(Totals::has_overflowed)).then(|| {
                [0, 1].map(|part| self.totals(pass, machines, batch, Some((part, &totals))))
            });
            for (at, (totals, &number)) in totals.into_iter().zip(&pass.reductions).enumerate() {
                let parts = parts.as_ref().map(|[low, high]| [&low[at], &high[at]]);
                let parts = parts.filter(|_| totals.has_overflowed());
                totals.finish(self.memory.plan, number, parts, &mut machines.rows);
            }
        }
        unreachable!("the last pass has no reduction")
    }

    /// The totals of a pass's reductions. With `again`, the sums that overflowed in earlier totals
    /// add one part of each term.
    fn totals(
        &self,
        pass: &Pass,
        machines: &mut Machines<'a>,
        batch: &Range<usize>,
        again: Option<(usize, &[Totals])>,
    ) -> Vec<Totals> {
        let none = || {
            let totals = pass.reductions.iter().enumerate().map(|(at, &number)| {
                let part = again.filter(|(_, earlier)| earlier[at].has_overflowed());
                Totals::new(
                    self.memory.plan,
                    number,
                    batch.len(),
                    part.map(|(part, _)| part),
                )
            });
            Vec::from_iter(totals)
        };
        let parts = self.visit(pass, machines, batch, none, |totals, elements| {
            elements.compute(&pass.varying);
            totals.iter_mut().for_each(|totals| match self.way {
                Way::Across => totals.add_across(elements),
                _ => totals.add_along(elements),
            });
        });
        let add = |mut totals: Vec<Totals>, later: Vec<Totals>| {
            totals
                .iter_mut()
                .zip(&later)
                .for_each(|(totals, later)| totals.add(later));
            totals
        };
        parts.into_iter().reduce(add).unwrap_or_else(none)
    }

    /// Calls `work` for each piece of a batch, with the state of the part of the rows that it is in.
    /// Returns the parts' states in order.
    fn visit<S: Send>(
        &self,
        pass: &Pass,
        machines: &mut Machines<'a>,
        batch: &Range<usize>,
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &mut Machine<'a>) + Sync,
    ) -> Vec<S> {
        let spread = self.spread(pass, &machines.rows);
        let visit_part = |elements: &mut Machine<'a>, part: Range<usize>| {
            let mut state = state();
            let piece = match self.way {
                Way::Across if batch.len() < self.count => 1,
                _ => PIECE / batch.len(),
            };
            for along in ranges(part, piece) {
                let start = match self.way {
                    Way::Across => along.start * self.count + batch.start,
                    _ => batch.start * self.len + along.start,
                };
                elements.move_to(start..start + along.len() * batch.len());
                self.begin(pass, &spread, elements);
                work(&mut state, elements);
            }
            state
        };
        let part = (TASK / batch.len()).max(self.len.div_ceil(MAX_PARTS));
        match self.way {
            Way::Held => {
                let mut state = state();
                self.begin(pass, &spread, &mut machines.elements);
                work(&mut state, &mut machines.elements);
                vec![state]
            }
            _ if self.len <= part => vec![visit_part(&mut machines.elements, 0..self.len)],
            _ => in_parallel(self.len, part, || self.elements(), visit_part),
        }
    }

    /// The bytes of each row's result, for each step that a pass spreads.
    fn spread<'m>(&self, pass: &Pass, rows: &'m Machine<'a>) -> Vec<&'m [u8]> {
        let bytes = |&step: &usize| with_class!(self.memory.plan.steps[step].ty, W => bytemuck::cast_slice(rows.result_of::<W>(step)));
        pass.spread.iter().map(bytes).collect()
    }

    /// Repeats the rows' results along a piece.
    fn begin(&self, pass: &Pass, spread: &[&[u8]], elements: &mut Machine<'a>) {
        fn repeat<W: Pod>(values: &[W], piece: &mut [W]) {
            let rows = piece.chunks_exact_mut(piece.len() / values.len());
            super::vectorised(
                #[inline(always)]
                || rows.zip(values).for_each(|(row, &value)| row.fill(value)),
            );
        }
        for (&step, bytes) in pass.spread.iter().zip(spread) {
            with_class!(self.memory.plan.steps[step].ty, W => repeat::<W>(bytemuck::cast_slice(bytes), elements.register(step)));
        }
    }
}

//! The form that reduces rows, and uses their totals again along them.
//!
//! Each warp takes a contiguous part of a row, and each thread reduces its vectors in order. So the
//! totals are the same whether the row is held in registers or read again in a loop.

use std::ops::Range;

use super::cursor::Cursor;
use super::reductions::{self, Reduction};
use super::steps::Scope;
use super::team::{Member, Team};
use super::{Output, Scheduler, outputs};
use crate::tensor::codegen::ir::{IntoValue, Type, Unroll, Value};
use crate::tensor::codegen::structure::{RowForm, Structure, Word};
use crate::tensor::program::{Op, stages};

/// What to store for some rows.
struct Task {
    outputs: Vec<Output>,
    /// A uniform step. Nothing is stored for the rows where it is false.
    condition: Option<usize>,
}

/// One trip along a row.
#[derive(Default)]
struct Sweep {
    reductions: Vec<usize>,
    /// The outputs with an element for each of the row's.
    outputs: Vec<Output>,
    /// The steps whose results the reductions and the outputs take.
    results: Vec<usize>,
}

/// A thread's part in a row.
struct Row {
    form: RowForm,
    team: Team,
    member: Member,
}

/// The task for all rows, and then any `Op::Fallback`'s task for the rows that the first skips.
fn tasks(structure: &Structure) -> (Task, Option<Task>) {
    let outputs = outputs(structure);
    let task = |outputs, condition| Task { outputs, condition };
    let (target, step) = (outputs[0].target, structure.steps[outputs[0].step]);
    if step.op != Op::Fallback || structure.operands[target].is_uniform {
        return (task(outputs, None), None);
    }
    let [condition, usual, rare] = [0, 1, 2].map(|position| step.argument(position));
    let [usual, rare] = [usual, rare].map(|step| vec![Output { step, target }]);
    (task(usual, Some(condition)), Some(task(rare, None)))
}

/// Does each reduction and stores each output as early as it can.
fn sweeps(structure: &Structure, task: &Task) -> Vec<Sweep> {
    let stages = stages(&structure.steps);
    let mut sweeps = Vec::from_iter((0..=stages.len()).map(|_| Sweep::default()));
    let results = task
        .outputs
        .iter()
        .map(|one| one.step)
        .chain(task.condition);
    for step in structure.needed(results, |_| false) {
        if structure.steps[step].op.is_reduction() {
            let sweep = &mut sweeps[stages[step] - 1];
            sweep.reductions.push(step);
            sweep.results.extend(reductions::inputs(structure, step));
        }
    }
    let earliest = task.condition.map_or(0, |condition| stages[condition]);
    for &output in &task.outputs {
        if !structure.operands[output.target].is_uniform {
            let sweep = &mut sweeps[stages[output.step].max(earliest)];
            sweep.outputs.push(output);
            sweep.results.push(output.step);
        }
    }
    sweeps.retain(|sweep| !sweep.results.is_empty());
    sweeps
}

/// The number of 32-bit registers that a step's result takes.
fn registers(structure: &Structure, step: usize) -> usize {
    structure.steps[step].ty.wide().size() / 4
}

/// The most registers for each of its elements that a held row keeps from one sweep to the next.
/// A fallback is rare, so it does not count.
pub(in crate::tensor) fn held_registers(structure: &Structure) -> usize {
    let (are_uniform, sweeps) = (
        structure.uniform_steps(),
        sweeps(structure, &tasks(structure).0),
    );
    // For each step, the sweep that computes it and the last that uses it.
    let mut lives: Vec<Option<Range<usize>>> = vec![None; structure.steps.len()];
    for (number, sweep) in sweeps.iter().enumerate() {
        let is_known = |step: usize| are_uniform[step] || lives[step].is_some();
        let computed = structure.needed(sweep.results.iter().copied(), is_known);
        let used = (computed.iter()).flat_map(|&step| structure.steps[step].arguments());
        for step in used.chain(sweep.results.iter().copied()) {
            if !are_uniform[step] {
                lives[step].get_or_insert(number..number).end = number;
            }
        }
    }
    let held = |after: usize| {
        let is_held = |&step: &usize| lives[step].as_ref().is_some_and(|one| one.contains(&after));
        let steps = (0..lives.len()).filter(is_held);
        steps.map(|step| registers(structure, step)).sum()
    };
    (0..sweeps.len()).map(held).max().unwrap_or(0)
}

impl Scheduler<'_> {
    pub(super) fn rows(&self, form: RowForm) {
        let row = || {
            let team = self.team(false);
            let member = self.member(&team);
            Row { form, team, member }
        };
        let (usual, rare) = tasks(self.structure);
        let is_left = self.run(&row(), &usual);
        if let Some((rare, is_left)) = rare.zip(is_left) {
            self.ir.exit_unless(self.ir.barrier_any(is_left));
            // Starting afresh frees the registers that would otherwise keep the rows.
            let mut row = row();
            row.member.exists = is_left;
            self.run(&row, &rare);
        }
    }

    /// If the task has a condition, returns whether this thread's row has been skipped.
    fn run(&self, row: &Row, task: &Task) -> Option<Value> {
        let (ir, structure, member) = (self.ir, self.structure, &row.member);
        let mut uniform = Scope::new([self.scalar_cursor(member.addresses.clone(), member.exists)]);
        let start = self.first_index(row);
        let mut held = (row.form.is_held).then(|| self.row_scope(row, start, member.exists));
        let (mut exists, mut is_left) = (member.exists, None);
        for sweep in sweeps(structure, task) {
            if let Some(condition) = task.condition.filter(|_| !sweep.outputs.is_empty()) {
                self.compute(&mut uniform, [condition], 0..1);
                let holds = ir.ne(uniform.vector(condition, 0)[0], 0);
                is_left = Some(ir.and(ir.not(holds), exists));
                exists = ir.and(holds, exists);
                if let Some(Scope { cursors, .. }) = &mut held {
                    let left = ir.select(holds, cursors[0].left, 0);
                    cursors.iter_mut().for_each(|cursor| cursor.left = left);
                }
            }
            self.hoist(&mut uniform, sweep.results.iter().copied());
            let reductions = Vec::from_iter(sweep.reductions.iter().map(|&at| self.start(at)));
            if let Some(scope) = &mut held {
                scope.inherit(&uniform);
                let (passes, at_once) = (structure.passes(), self.at_once(row, scope, &sweep));
                for first in (0..passes).step_by(at_once) {
                    self.sweep(
                        &sweep,
                        &reductions,
                        scope,
                        first..passes.min(first + at_once),
                    );
                }
            } else {
                self.along_row(row, start, exists, |mut scope| {
                    scope.inherit(&uniform);
                    self.sweep(&sweep, &reductions, &mut scope, 0..structure.passes());
                });
            }
            if !reductions.is_empty() {
                self.butterfly(&reductions, &row.team);
            }
            for reduction in &reductions {
                self.conclude(reduction, &mut uniform);
            }
        }

        let is_uniform = |output: &&Output| structure.operands[output.target].is_uniform;
        let outputs = Vec::from_iter(task.outputs.iter().filter(is_uniform).copied());
        if !outputs.is_empty() {
            ir.exit_unless(ir.eq(row.team.lane, 0));
            self.finish(&mut uniform, &outputs);
        }
        is_left
    }

    fn sweep(
        &self,
        sweep: &Sweep,
        reductions: &[Reduction],
        scope: &mut Scope,
        passes: Range<usize>,
    ) {
        self.compute(scope, sweep.results.iter().copied(), passes.clone());
        self.store_outputs(scope, &sweep.outputs, passes.clone());
        for reduction in reductions {
            self.accumulate(reduction, scope, passes.clone());
        }
    }

    /// How many passes of a held row a sweep takes at once. Its loads may fill half the registers.
    fn at_once(&self, row: &Row, scope: &Scope, sweep: &Sweep) -> usize {
        // There are no registers for a second copy of the row.
        if sweep.reductions.is_empty() {
            return 1;
        }
        let structure = self.structure;
        let needed = structure.needed(sweep.results.iter().copied(), |step| scope.has(step, 0));
        let is_read = |&step: &usize| match structure.steps[step].op {
            Op::Load(load) | Op::Fetch(load) => structure.operands[usize::from(load)].is_stored,
            _ => false,
        };
        let loads = needed.into_iter().filter(is_read);
        let each = loads.map(|step| registers(structure, step)).sum::<usize>() * structure.vector();
        (usize::from(row.form.registers) / 2 / each.max(1)).max(1)
    }

    /// The index in the row of this thread's first element.
    fn first_index(&self, row: &Row) -> Value {
        let (ir, structure, lane) = (self.ir, self.structure, row.team.lane);
        let mask = usize::from(row.form.pitch) - 1;
        let (warp, own) = (ir.and(lane, !mask), ir.and(lane, mask));
        if row.form.is_held {
            return ir.mul_wide(
                ir.mul_add(warp, structure.passes(), own),
                structure.vector(),
            );
        }
        let [warp, own] = [warp, own].map(|part| ir.convert(Type::U64, part));
        ir.mul(
            ir.mul_add(warp, self.word(Word::Share), own),
            structure.vector(),
        )
    }

    /// The passes from an index on. Their addresses differ by constants.
    fn row_scope(&self, row: &Row, index: Value, exists: Value) -> Scope {
        let (structure, axis) = (self.structure, self.structure.vector_axis());
        let first = self.cursor(
            self.advance(&row.member.addresses, axis, index),
            index,
            exists,
        );
        Scope::new((0..structure.passes()).map(|pass| Cursor {
            skipped: pass * usize::from(row.form.pitch) * structure.vector(),
            ..first.clone()
        }))
    }

    /// Loops over this thread's share of a row. Threads leave the loop at different times, so
    /// `body` must not have them wait for each other.
    fn along_row(&self, row: &Row, start: Value, exists: Value, body: impl Fn(Scope)) {
        let (ir, structure) = (self.ir, self.structure);
        let pitch = usize::from(row.form.pitch) * structure.vector();
        let len = self.word(Word::Len(structure.vector_axis()));
        let end = ir.min(ir.mul_add(self.word(Word::Share), pitch, start), len);
        let (index, end) = (ir.variable(start), ir.select(exists, end, 0));
        let repeat = |are_whole: bool| {
            let span = pitch * (structure.passes() - 1) + structure.vector();
            ir.repeat(Unroll::Never, || {
                ir.break_if(ir.gt(ir.add(index, if are_whole { span } else { 1 }), end));
                let mut scope = self.row_scope(row, index, exists);
                // With this constant, `ptxas` drops the checks of each element.
                for cursor in scope.cursors.iter_mut().filter(|_| are_whole) {
                    cursor.left = span.typed(Type::S32);
                }
                body(scope);
                ir.assign(index, ir.add(index, pitch * structure.passes()));
            });
        };
        if row.form.is_long {
            repeat(true);
        }
        repeat(false);
    }
}

//! The form that reduces in one pass, and then runs an epilogue for each result.

use super::steps::Scope;
use super::{Scheduler, outputs, reductions};
use crate::tensor::codegen::ir::{Condition, Special, Unroll};
use crate::tensor::codegen::structure::Word;

impl Scheduler<'_> {
    pub(super) fn totals(&self, is_across: bool) {
        let (ir, structure, team) = (self.ir, self.structure, self.team(is_across));
        let (member, passes) = (self.member(&team), structure.passes());
        let results = |exists| {
            let addresses = member.addresses.clone();
            Scope::new([if is_across {
                self.cursor(addresses, member.index, exists)
            } else {
                self.scalar_cursor(addresses, exists)
            }])
        };
        let inputs = reductions::steps(structure).flat_map(|at| reductions::inputs(structure, at));
        let (inputs, mut uniform) = (Vec::from_iter(inputs), results(member.exists));
        self.hoist(&mut uniform, inputs.iter().copied());
        let reductions = Vec::from_iter(reductions::steps(structure).map(|at| self.start(at)));

        // The loop counter is uniform across the block, so all its threads leave the loop together.
        let each = ir.mul(team.lanes, passes);
        let first = ir.mul_wide(ir.special(Special::BlockY), each);
        ir.repeat(Unroll::Never, || {
            let mut scope = Scope::new((0..passes).map(|pass| {
                // Across, a thread's passes are consecutive, since they make one group of a sum.
                let own = if is_across {
                    ir.add(ir.mul(team.lane, passes), pass)
                } else {
                    ir.mul_add(team.lanes, pass, team.lane)
                };
                let unit = ir.mul_add(own, 1, first);
                let exists = ir.and(member.exists, self.is_below(unit, Word::ReducedUnits));
                let axes = structure.split.into()..structure.rank();
                let (addresses, indices) = self.locate(&member.addresses, axes, unit);
                let index = if is_across { member.index } else { indices[0] };
                self.cursor(addresses, index, exists)
            }));
            scope.inherit(&uniform);
            self.compute(&mut scope, inputs.iter().copied(), 0..passes);
            for reduction in &reductions {
                self.accumulate(reduction, &scope, 0..passes);
            }
            ir.assign(first, ir.mul_add(ir.special(Special::BlocksY), each, first));
            ir.break_if(Condition::uniform(
                ir.ge(first, self.word(Word::ReducedUnits)),
            ));
        });
        self.butterfly(&reductions, &team);
        self.across_blocks(&reductions, &team);

        // A new scope computes its own uniform steps, so that the loop need not keep them.
        let writes = ir.and(ir.eq(team.lane, 0), member.exists);
        ir.exit_unless(writes);
        let mut epilogue = results(writes);
        for reduction in &reductions {
            self.conclude(reduction, &mut epilogue);
        }
        self.finish(&mut epilogue, &outputs(structure));
    }
}

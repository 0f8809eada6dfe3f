//! Specialises an entry for what a launch knows: its integer arguments, its buffers' lengths and
//! alignments, and its grid.
//!
//! The specialised entry does the same writes and raises the same panics as the generic one, in any
//! launch for which its [`Facts`] hold. It does not know a bounds check from any other branch: a
//! branch goes only where range analysis proves that no thread takes it.

mod addresses;
mod alignment;
mod approximations;
mod arithmetic;
mod checks;
mod copies;
mod counters;
mod decode;
mod division;
mod encode;
mod facts;
mod forwarding;
mod graph;
mod groups;
mod hoist;
mod identities;
mod ir;
mod linear;
mod loads;
mod locals;
mod loops;
mod narrow;
mod peel;
mod range;
mod ranges;
mod rewrite;
mod ssa;
mod stores;
mod threading;
mod tidy;
mod unroll;
mod walk;

pub use facts::{BufferArgument, Facts, Launch};

use self::ir::{Code, Int, Op, Source};
use self::rewrite::{rewrite, simplify};
use crate::analysis::{CallGraph, FlowGraph};
use crate::{Directive, Function, Module, Space, Variable, passes};

/// Larger entries would take seconds to specialise.
const MAX_INSTRUCTIONS: usize = 20_000;
const MAX_BLOCKS: usize = 2000;
/// The most rounds of changes to the control flow. A nest of loops takes two or three for each level.
const MAX_ROUNDS: usize = 32;
/// The instructions that peeling may simplify in all its attempts, which bounds its time.
const MAX_PEELING_EFFORT: u64 = 50_000;

/// An entry that can be specialised.
pub struct Specialiser {
    /// The entry, and what it uses.
    module: Module,
    entry: String,
    /// The offset and the size of each argument that is worth making a constant.
    integers: Vec<(usize, usize)>,
}

impl Specialiser {
    /// `None` if the entry is very large, recurses, calls through a pointer, uses a variable that
    /// can change, or has instructions that need a converged warp, such as those of tensor cores.
    pub fn new(mut module: Module, entry: &str) -> Option<Self> {
        passes::remove_unused(&mut module, &[entry]);
        let (calls, function) = (CallGraph::of(&module), module.function(entry)?);
        let has_known_stack = |(index, function): (usize, &&Function)| {
            !function.has_indirect_call() && !calls.descendants(index).contains(&index)
        };
        let is_bound =
            |directive: &Directive| ["reqntid", "minnctapersm"].contains(&&*directive.name);
        let callees = || module.functions().filter(|function| !function.is_entry);
        let is_suitable = function.instructions().count() <= MAX_INSTRUCTIONS
            && function.directives.iter().all(is_bound)
            && FlowGraph::of(&function.body).blocks.len() <= MAX_BLOCKS
            // `ptxas` might inline a callee, and fold these for arguments that became constants.
            && !callees().flat_map(Function::instructions).any(approximations::is_approximate)
            && calls.functions.iter().enumerate().all(has_known_stack)
            && module.variables().all(Variable::can_be_copied);
        let integers = useful_integers(&decode::decode(
            &module,
            is_suitable.then_some(function)?,
            None,
        )?);
        Some(Self {
            module,
            entry: entry.into(),
            integers,
        })
    }

    /// All the facts about a launch that this entry can use.
    pub fn facts(&self, launch: &Launch<'_>) -> Facts {
        Facts::of(launch, &self.integers)
    }

    /// A module with the specialised entry, under the generic one's name.
    pub fn specialise(&self, facts: &Facts) -> Option<Module> {
        let mut module = self.module.clone();
        let entry = module.functions_mut().find(|one| one.name == self.entry)?;
        let mut code = decode::decode(&self.module, entry, Some(facts))?;
        optimise(&mut code);
        entry.body = encode::encode(code);
        // Without this bound, `ptxas` might use more registers than a block of this size can have.
        let [x, y, z] = facts.block;
        entry
            .directives
            .retain(|directive| directive.name != "reqntid");
        (entry.directives).insert(0, Directive::new("reqntid", format!("{x}, {y}, {z}")));
        // The launch fills each constant, even if nothing reads it any more.
        let constants = (self.module.variables()).filter(|one| one.space == Space::Const);
        let roots = constants.map(|one| &*one.name).chain([&*self.entry]);
        passes::remove_unused(&mut module, &Vec::from_iter(roots));
        passes::remove_unread_stores(&mut module);
        passes::make_panics_cheap(&mut module);
        passes::avoid_assembler_faults(&mut module);
        Some(module)
    }
}

fn optimise(code: &mut Code) {
    let hidden = approximations::hide_operands(code);
    simplify(code);
    let mut effort = MAX_PEELING_EFFORT;
    for _ in 0..MAX_ROUNDS {
        loops::simplify_loops(code);
        if !(threading::thread_jumps(code) || counters::count_loops(code)) {
            rewrite(code, loads::simplify_access);
            let has_changed = forwarding::forward_stores(code)
                || copies::widen_copies(code)
                || unroll::unroll(code)
                || peel::peel_short_loop(code, &mut effort);
            if !has_changed {
                break;
            }
        }
        simplify(code);
    }
    if groups::unroll_in_groups(code) {
        simplify(code);
    }
    rewrite(code, loads::simplify_access);
    if locals::promote_locals(code) {
        simplify(code);
    }
    // The second time, the first checks have shown that the loads of indices are safe.
    for _ in 0..2 {
        if !checks::combine_checks(code) {
            break;
        }
        simplify(code);
    }
    stores::merge_stores(code);
    narrow::narrow(code);
    approximations::show_varying_operands(code, hidden);
    simplify(code);
    hoist::hoist_repeats(code);
    alignment::show_alignment(code);
}

/// The arguments on which branches, addresses and divisions depend. The rest stay arguments, so that
/// floats and seeds can change freely. So do those that are mixed in by `xor`, such as a cipher's key.
fn useful_integers(code: &Code) -> Vec<(usize, usize)> {
    let mut roots = Vec::from_iter(code.blocks.iter().filter_map(|block| block.selector));
    for inst in code.insts() {
        match (inst.op, code.instruction(inst.op)) {
            (Op::Int(Int::Div(_) | Int::Rem(_)), _) => roots.push(inst.operands[1]),
            (_, Some(one))
                if one
                    .operands
                    .iter()
                    .any(|one| *one == crate::Operand::address(ir::HOLE, 0)) =>
            {
                roots.push(inst.operands[0]);
            }
            _ => {}
        }
    }
    let is_useful = code.slice(roots, |op, result| match op {
        Op::Int(op) => op != Int::Xor || code.bits(result) == 1,
        Op::Other(..) => false,
    });
    let integer = |inst: &ir::Inst| match code.other(inst.op)?.source? {
        Source::Argument { offset, size } if is_useful[inst.results[0].0] => Some((offset, size)),
        _ => None,
    };
    let mut integers = Vec::from_iter(code.insts().filter_map(integer));
    integers.sort_unstable();
    integers.dedup();
    integers
}

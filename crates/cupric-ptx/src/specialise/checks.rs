//! Tests several of the remaining checks with one branch, so that the loads between them overlap.
//!
//! `ptxas` moves no load above a branch. So the conditions of a run of checks are computed first. If
//! all hold, the run goes on without those checks. If not, a copy of the run with all of its checks
//! takes over, which does the same writes and then raises the same panic.

use std::collections::{HashMap, HashSet};

use super::graph::Graph;
use super::ir::Sign::Unsigned;
use super::ir::{Block, Code, Edge, Effect, Inst, Int};
use super::linear::Linear;
use super::loads::{buffer_around, read_only};
use super::range::Range;
use super::ranges::Ranges;
use super::ssa;
use super::walk::{self, Visitor};

/// The most checks in a run. Each keeps a register or two until its load starts.
const MAX_CHECKS: usize = 32;

/// Blocks that each end in a check, and lead to the next.
#[derive(Default)]
struct Run {
    /// Each block, and its edge for a check that holds.
    blocks: Vec<(usize, usize, Test)>,
    /// The instructions of the later blocks that can run at the end of the first.
    early: Vec<Inst>,
}

/// When a check of a run is tested.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Early,
    /// Never, since the early ones imply it.
    Implied,
    /// In its place, since it needs a load that cannot run early.
    Late,
}

struct Finder<'a> {
    graph: &'a Graph,
    runs: Vec<Run>,
    in_runs: HashSet<usize>,
}

/// Returns whether it combined any checks.
pub(super) fn combine_checks(code: &mut Code) -> bool {
    let graph = &Graph::of(code);
    let mut finder = Finder {
        graph,
        runs: Vec::new(),
        in_runs: HashSet::new(),
    };
    walk::visit(code, graph, &mut finder);
    finder.runs.iter().for_each(|run| combine(code, run));
    if !finder.runs.is_empty() {
        ssa::construct(code);
    }
    !finder.runs.is_empty()
}

impl Visitor for Finder<'_> {
    fn block(&mut self, code: &mut Code, ranges: &mut Ranges, block: usize) {
        ().block(code, ranges, block);
        let mark = ranges.mark();
        if !self.in_runs.contains(&block)
            && let Some(run) = self.run_from(code, ranges, block)
        {
            self.in_runs.extend(run.blocks.iter().map(|one| one.0));
            self.runs.push(run);
        }
        ranges.undo(mark);
    }
}

impl Finder<'_> {
    /// If a block ends in a check, the index of the edge that does not lead to a panic.
    fn passing_edge(&self, code: &Code, block: usize) -> Option<usize> {
        let block = &code.blocks[block];
        block
            .selector
            .filter(|&selector| code.bits(selector) == 1)?;
        let [a, b] = [0, 1].map(|index| self.graph.is_hot[block.edges[index].to]);
        (a != b).then_some(usize::from(b))
    }

    fn run_from(&self, code: &Code, ranges: &mut Ranges, mut at: usize) -> Option<Run> {
        let (mut run, mut late) = (Run::default(), HashSet::new());
        let mut passing = self.passing_edge(code, at)?;
        run.blocks.push((at, passing, Test::Early));
        while run.blocks.len() < MAX_CHECKS {
            at = code.blocks[at].edges[passing].to;
            let block = &code.blocks[at];
            let is_private =
                (block.insts.iter()).all(|inst| code.effect(inst.op) < Effect::Convergent);
            match self.passing_edge(code, at) {
                Some(index) if is_private && self.graph.incoming[at].len() == 1 => passing = index,
                _ => break,
            }
            late.extend(&block.params);
            for inst in &block.insts {
                // These ranges rest on none of the run's checks.
                let can_run = inst.operands.iter().all(|operand| !late.contains(operand))
                    && (code.effect(inst.op) == Effect::Pure
                        || read_only(code, inst).is_some_and(|(address, offset, access)| {
                            let size = access.size * access.count;
                            buffer_around(code, ranges, address, offset, size).is_some()
                        }));
                if can_run {
                    ranges.define(code, inst);
                    run.early.push(inst.clone());
                } else {
                    late.extend(inst.results.iter().copied());
                }
            }
            let test = if late.contains(&block.selector?) {
                Test::Late
            } else {
                Test::Early
            };
            run.blocks.push((at, passing, test));
        }
        let last = run
            .blocks
            .iter()
            .rposition(|one| one.2 == Test::Early)
            .filter(|&last| last > 0)?;
        run.blocks.truncate(last + 1);
        mark_implied(code, ranges, &mut run);
        Some(run)
    }
}

/// Marks each check of `x + c < len` that follows from two others, with a smaller and a larger `c`.
fn mark_implied(code: &Code, ranges: &Ranges, run: &mut Run) {
    let bound = |&(block, passing, test): &(usize, usize, Test)| {
        let (Int::Lt(Unsigned), &[index, len]) =
            ranges.definitions.int(code.blocks[block].selector?)?
        else {
            return None;
        };
        let index = Linear::of(code, &ranges.definitions, index);
        let offset = Range::single(index.bits, index.constant.into()).min;
        // With these limits, no index between two valid ones can wrap.
        let is_small =
            ranges.get(code, len).is_non_negative() && offset.abs() >> (index.bits - 3) == 0;
        ((passing, test) == (1, Test::Early) && is_small).then_some(((index.terms, len), offset))
    };
    let bounds = Vec::from_iter(run.blocks.iter().map(bound));
    for (check, own) in run.blocks.iter_mut().zip(&bounds) {
        let Some((rest, offset)) = own else { continue };
        let others = || bounds.iter().flatten().filter(|other| other.0 == *rest);
        if others().any(|other| other.1 < *offset) && others().any(|other| other.1 > *offset) {
            check.2 = Test::Implied;
        }
    }
}

fn combine(code: &mut Code, run: &Run) {
    let (mut names, mut early) = (HashMap::new(), run.early.clone());
    for inst in &mut early {
        for operand in &mut inst.operands {
            *operand = names.get(operand).copied().unwrap_or(*operand);
        }
        for result in &mut inst.results {
            let name = code.register(code.bits(*result));
            names.insert(std::mem::replace(result, name), name);
        }
    }
    let (mut all_hold, head) = (code.constant(1, 1), run.blocks[0].0);
    // The copy cannot pass all of its checks.
    let trap = vec![code.ending("trap")];
    let mut copy = code.add_block(Block {
        insts: trap,
        ..Block::default()
    });
    for &(at, passing, test) in run.blocks.iter().rev() {
        let mut block = code.blocks[at].clone();
        if let Some(selector) = block.selector.filter(|_| test == Test::Early) {
            let selector = names.get(&selector).copied().unwrap_or(selector);
            let flip = code.constant(1, passing == 0);
            let holds = code.push(&mut early, Int::Xor, 1, &[selector, flip]);
            all_hold = code.push(&mut early, Int::And, 1, &[all_hold, holds]);
        }
        if test != Test::Late {
            code.blocks[at].keep_edge(passing);
        }
        if at == head {
            (block.params, block.insts, block.unrolling) = Default::default();
        }
        block.edges[passing].to = copy;
        (block.edges[passing].arguments).truncate(code.blocks[copy].params.len());
        copy = code.add_block(block);
    }
    let head = &mut code.blocks[head];
    head.insts.append(&mut early);
    head.selector = Some(all_hold);
    head.edges.insert(0, Edge::to(copy));
}

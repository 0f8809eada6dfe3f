//! Unrolls short loops that have no counter, such as those of iterator adapters.
//!
//! It peels one iteration at a time and simplifies the code, and keeps the result only if the loop is
//! then gone or simpler. Every copy keeps its exit tests until they are proved.

use super::graph::{Graph, SimpleLoop};
use super::ir::{Code, Unrolling};
use super::loops::{MAX_CODE_SIZE, simplify_loops, size};
use super::rewrite::{rewrite, simplify};
use super::unroll::trips;
use super::{forwarding, loads, ssa};

/// The most iterations to try: of an outer loop, of an innermost one, and of one over a local array,
/// which can then move into registers.
const MAX_TRIPS: [usize; 3] = [1, 4, 16];

/// Returns whether it changed a loop. Each attempt takes the code's size from `effort`.
pub(super) fn peel_short_loop(code: &mut Code, effort: &mut u64) -> bool {
    let (graph, definitions) = (Graph::of(code), code.definitions());
    for simple in graph.simple_loops() {
        let header = simple.body.header;
        if code.blocks[header].unrolling != Unrolling::Untried {
            continue;
        }
        code.blocks[header].unrolling = Unrolling::NotShort;
        if trips(code, &graph, &definitions, &simple)
            .is_some_and(|trips| trips > MAX_TRIPS[2] as u64)
        {
            continue;
        }
        let kind = if simple.uses_local_memory(code) {
            2
        } else {
            simple.is_innermost.into()
        };
        let mut trial = code.clone();
        trial.blocks[header].unrolling = Unrolling::Peeling;
        if peel(&mut trial, simple, MAX_TRIPS[kind], effort).is_some() {
            *code = trial;
            return true;
        }
    }
    false
}

/// `None` if the loop is much the same after this many iterations.
fn peel(code: &mut Code, mut simple: SimpleLoop, trips: usize, effort: &mut u64) -> Option<()> {
    for _ in 0..trips {
        let total = size(code, code.insts()) + simple.size(code);
        *effort = effort
            .checked_sub(total)
            .filter(|_| total <= MAX_CODE_SIZE)?;
        let first = simple.copy(code, simple.body.header)[&simple.body.header];
        code.blocks[first].unrolling = Unrolling::Untried;
        code.blocks[simple.entry.0].edges[simple.entry.1].to = first;
        ssa::construct(code);
        simplify(code);
        if !code.variables.is_empty() {
            rewrite(code, loads::simplify_access);
            forwarding::forward_stores(code);
            simplify(code);
        }
        simplify_loops(code);

        let (graph, mut blocks) = (Graph::of(code), code.blocks.iter());
        let Some(header) = blocks.position(|block| block.unrolling == Unrolling::Peeling) else {
            return Some(());
        };
        if !graph.is_header(header) {
            code.blocks[header].unrolling = Unrolling::Untried;
            return Some(());
        }
        let mut loops = graph.simple_loops().into_iter();
        let before = simple.body.blocks.len();
        simple = loops.find(|one| one.body.header == header)?;
        // Adapters such as `skip` and `step_by` take a branch of their own in the first iteration.
        if simple.is_innermost && simple.body.blocks.len() + 1 < before {
            code.blocks[header].unrolling = Unrolling::Untried;
            return Some(());
        }
    }
    None
}

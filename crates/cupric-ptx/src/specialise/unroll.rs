//! Unrolls innermost loops whose trip counts have become constants.
//!
//! Every copy keeps its exit tests, which range analysis then removes. So a wrong trip count could
//! cost speed, but could not change a result.

use super::counters::inductions;
use super::graph::{EdgeId, Graph, SimpleLoop};
use super::ir::{Code, Definitions, Int, Unrolling};
use super::linear::Linear;
use super::loops::{MAX_CODE_SIZE, size};
use super::range::Range;
use super::ssa;

/// The limits for unrolling a loop in full: its iterations, and their instructions.
const MAX_FULL_TRIPS: u64 = 128;
const MAX_FULL_SIZE: u64 = 1200;
/// A loop over a local array may grow more, since the array can then move into registers.
const MAX_FULL_SIZE_WITH_LOCALS: u64 = 2500;
/// The limits for the body of a loop that is unrolled in part.
const MAX_FACTOR: u64 = 16;
const MAX_BODY_SIZE: u64 = 600;

/// Returns whether it unrolled a loop.
pub(super) fn unroll(code: &mut Code) -> bool {
    let (graph, definitions) = (Graph::of(code), code.definitions());
    let (mut total, mut plans) = (size(code, code.insts()), Vec::new());
    for simple in graph.simple_loops() {
        let unrolling = code.blocks[simple.body.header].unrolling;
        if simple.is_innermost
            && matches!(unrolling, Unrolling::Untried | Unrolling::NotShort)
            && let Some(trips) = trips(code, &graph, &definitions, &simple)
        {
            let size = simple.size(code);
            let factor = 1
                << (MAX_BODY_SIZE / size)
                    .clamp(1, MAX_FACTOR.min(trips))
                    .ilog2();
            let max_size = if simple.uses_local_memory(code) {
                MAX_FULL_SIZE_WITH_LOCALS
            } else {
                MAX_FULL_SIZE
            };
            let (peeled, factor) = if trips <= MAX_FULL_TRIPS && trips * size <= max_size {
                (trips, 1)
            } else if simple.is_private(code) && factor > 1 {
                (trips % factor, factor)
            } else {
                continue;
            };
            if total + (peeled + factor) * size <= MAX_CODE_SIZE {
                total += (peeled + factor) * size;
                plans.push((simple, peeled, factor));
            }
        }
    }
    // One loop's exit may be the next one's entry, which must be redirected before it is copied.
    plans.sort_by_key(|plan| std::cmp::Reverse(plan.0.body.header));
    for (simple, peeled, factor) in &plans {
        let header = simple.body.header;
        let mut chain = |count| (0..count).fold(header, |next, _| simple.copy(code, next)[&header]);
        let (first, second) = (chain(*peeled), chain(factor - 1));
        code.blocks[simple.entry.0].edges[simple.entry.1].to = first;
        code.blocks[simple.back.0].edges[simple.back.1].to = second;
        code.blocks[header].unrolling = Unrolling::Done;
    }
    if !plans.is_empty() {
        ssa::construct(code);
    }
    !plans.is_empty()
}

/// How often a loop's header runs at most, if constants decide that.
pub(super) fn trips(
    code: &Code,
    graph: &Graph,
    definitions: &Definitions,
    simple: &SimpleLoop,
) -> Option<u64> {
    let arguments = |(block, index): EdgeId| code.blocks[block].edges[index].arguments.iter();
    let (params, exits) = (
        &code.blocks[simple.body.header].params,
        graph.exits(code, simple),
    );
    let mut given = Vec::new();
    for trip in 1..=MAX_FULL_TRIPS {
        let edge = if trip == 1 { simple.entry } else { simple.back };
        let values = arguments(edge).map(|&argument| definitions.fold(code, &given, argument));
        given = params
            .iter()
            .copied()
            .zip(values)
            .filter(|one| one.1.step == 0)
            .collect();
        for &(block, index) in &exits {
            let selector = definitions.fold(code, &given, code.blocks[block].selector?);
            if selector.value() == Some(index as u64) {
                return Some(trip);
            }
        }
    }
    // A longer loop must go on while an induction variable is below a constant.
    let inductions = inductions(code, definitions, simple);
    let counted = |&(block, index): &EdgeId| {
        let ((Int::Lt(sign), &[value, end]), 0) =
            (definitions.int(code.blocks[block].selector?)?, index)
        else {
            return None;
        };
        let value = Linear::of(code, definitions, value);
        let (variable, 1) = value
            .terms
            .first_key_value()
            .filter(|_| value.terms.len() == 1)?
        else {
            return None;
        };
        let &(first, step) = inductions.get(variable)?;
        let number = |bits: u64| Range::single(value.bits, bits.into()).view(sign).min;
        let first = number(code.as_constant(first)?.wrapping_add(value.constant));
        let distance = u64::try_from(number(code.as_constant(end)?) - first).ok()?;
        (step > 0).then(|| distance.div_ceil(step).saturating_add(1))
    };
    exits.iter().filter_map(counted).min()
}

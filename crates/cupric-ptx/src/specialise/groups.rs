//! Unrolls loops that still have checks, and whose trip counts are known only at run time.
//!
//! A guard tests that a whole group of iterations will run, so the group needs no exit tests between
//! them, and its checks can be combined. The original loop runs whatever the guard turns away.

use std::collections::HashSet;

use super::counters::{Inductions, inductions};
use super::graph::{Graph, SimpleLoop};
use super::ir::Sign::Unsigned;
use super::ir::{Block, Code, Definitions, Edge, Effect, Inst, Int, Source, Unrolling, Value};
use super::linear::Linear;
use super::loads::read_only;
use super::loops::{MAX_CODE_SIZE, size};
use super::range::Range;
use super::ssa;

/// The iterations in a group.
const GROUP: u64 = 4;
/// A longer iteration hides the latency of its loads well enough.
const MAX_SIZE: u64 = 64;

/// Builds the guard of one loop.
struct Guard<'a> {
    code: &'a mut Code,
    definitions: &'a Definitions,
    inductions: Inductions,
    /// The values that the loop defines, and those of them that the guard has not computed.
    varying: HashSet<Value>,
    missing: HashSet<Value>,
    insts: Vec<Inst>,
}

/// Returns whether it unrolled a loop.
pub(super) fn unroll_in_groups(code: &mut Code) -> bool {
    let (graph, definitions) = (Graph::of(code), code.definitions());
    let mut plans = Vec::new();
    for simple in graph.simple_loops() {
        let mut next =
            (simple.body.blocks.iter()).flat_map(|&at| &graph.flow.blocks[at].successors);
        // The loads of memory that may change would stay in order, and so would not overlap.
        let waits =
            |inst: &Inst| code.effect(inst.op) > Effect::ReadOnly && !inst.results.is_empty();
        if simple.is_innermost
            && code.blocks[simple.body.header].unrolling == Unrolling::NotShort
            && next.any(|&next| !graph.is_hot[next])
            && simple
                .insts(code)
                .any(|inst| read_only(code, inst).is_some())
            && !simple.insts(code).any(waits)
            && simple.is_private(code)
            && simple.size(code) <= MAX_SIZE
        {
            plans.push((graph.exits(code, &simple), simple));
        }
    }
    // One loop's exit may be the next one's entry, which must be redirected before it is copied.
    plans.sort_by_key(|plan| std::cmp::Reverse(plan.1.body.header));
    let mut has_changed = false;
    for (exits, simple) in plans {
        let mut tests = exits.into_iter().filter(|exit| exit.1 == 0);
        has_changed |= size(code, code.insts()) + GROUP * MAX_SIZE <= MAX_CODE_SIZE
            && tests.any(|(test, _)| unroll(code, &definitions, &simple, test).is_some());
    }
    if has_changed {
        ssa::construct(code);
    }
    has_changed
}

/// Unrolls a loop that goes on while the test at the end of block `test` holds.
fn unroll(
    code: &mut Code,
    definitions: &Definitions,
    simple: &SimpleLoop,
    test: usize,
) -> Option<()> {
    let (header, selector) = (simple.body.header, code.blocks[test].selector?);
    let (params, loads) = (
        code.blocks[header].params.clone(),
        Vec::from_iter(simple.insts(code).cloned()),
    );
    let mut guard = Guard {
        inductions: inductions(code, definitions, simple),
        varying: simple.varying(code),
        missing: &simple.varying(code) - &params.iter().copied().collect(),
        code,
        definitions,
        insts: Vec::new(),
    };
    let mut enters = guard.goes_on(selector)?;
    for load in &loads {
        if let Some(is_inside) = guard.is_inside_buffer(load) {
            enters = guard
                .code
                .push(&mut guard.insts, Int::And, 1, &[enters, is_inside]);
        }
    }

    let (insts, arguments) = (guard.insts, params.clone());
    code.blocks[header].unrolling = Unrolling::Done;
    let start = code.add_block(Block {
        params,
        insts,
        selector: Some(enters),
        edges: vec![
            Edge {
                to: header,
                arguments
            };
            2
        ],
        unrolling: Unrolling::Done,
    });
    let mut next = start;
    for later in 0..GROUP {
        let copies = simple.copy(code, next);
        if later > 0 {
            code.blocks[copies[&test]].keep_edge(1);
        }
        next = copies[&header];
    }
    code.blocks[start].edges[1].to = next;
    code.blocks[simple.entry.0].edges[simple.entry.1].to = start;
    Some(())
}

impl Guard<'_> {
    /// Whether the test `value < end` will hold in each of a group's iterations but the last.
    fn goes_on(&mut self, test: Value) -> Option<Value> {
        let (Int::Lt(_), &[value, end]) = self.definitions.int(test)? else {
            return None;
        };
        (!self.varying.contains(&end)).then_some(())?;
        let bits = self.code.bits(value);
        let span = self.stride(value)? * i128::from(GROUP - 2);
        (span >> (bits - 1) == 0).then_some(())?;
        self.compute(test)?;
        // If `value < end`, their difference is exact as an unsigned number, whatever their sign.
        let span = self.code.constant(bits, span);
        let distance = self
            .code
            .push(&mut self.insts, Int::Sub, bits, &[end, value]);
        let has_room = self
            .code
            .push(&mut self.insts, Int::Lt(Unsigned), 1, &[span, distance]);
        Some(
            self.code
                .push(&mut self.insts, Int::And, 1, &[test, has_room]),
        )
    }

    /// Whether a load stays inside its buffer throughout a group. That always holds in a group that
    /// passes its checks, but range analysis must see it before it lets the loads run early.
    fn is_inside_buffer(&mut self, load: &Inst) -> Option<Value> {
        let (address, offset, access) = read_only(self.code, load)?;
        let (Int::Add, &[a, b]) = self.definitions.int(address)? else {
            return None;
        };
        let source = |start| self.definitions.source(self.code, start);
        let (bytes, distance) = match (source(a), source(b)) {
            (Some(Source::Buffer { bytes, .. }), _) => (bytes, b),
            (_, Some(Source::Buffer { bytes, .. })) => (bytes, a),
            _ => return None,
        };
        let (index, scale) = match self.definitions.int(distance) {
            Some((Int::Mul, &[index, scale])) => (index, self.code.as_signed(scale)?),
            _ => (distance, 1),
        };
        let end = i128::from(offset) + (access.size * access.count) as i128;
        let last =
            (bytes as i128 - end).checked_div(scale)? - self.stride(index)? * i128::from(GROUP - 1);
        (scale > 0 && offset >= 0 && last >= 0).then_some(())?;
        self.compute(index)?;
        let limit = self.code.constant(64, last + 1);
        Some(
            self.code
                .push(&mut self.insts, Int::Lt(Unsigned), 1, &[index, limit]),
        )
    }

    /// How much a value grows in each iteration, if that is a positive constant.
    fn stride(&self, value: Value) -> Option<i128> {
        let (linear, mut stride) = (Linear::of(self.code, self.definitions, value), 0u64);
        for (term, factor) in &linear.terms {
            let step = match self.inductions.get(term) {
                Some(&(_, step)) => step,
                None => (!self.varying.contains(term)).then_some(0)?,
            };
            stride = stride.wrapping_add(factor.wrapping_mul(step));
        }
        Some(Range::single(linear.bits, stride.into()).min).filter(|&stride| stride > 0)
    }

    /// Computes a value of the group's first iteration, under its own name.
    fn compute(&mut self, value: Value) -> Option<()> {
        if self.missing.contains(&value) {
            let (op, operands) = self.definitions.int(value)?;
            operands
                .iter()
                .try_for_each(|&operand| self.compute(operand))?;
            self.insts.push(Inst::new(op, value, operands));
            self.missing.remove(&value);
        }
        Some(())
    }
}

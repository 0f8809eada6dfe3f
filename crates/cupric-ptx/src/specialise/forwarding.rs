//! Replaces a load from local memory by the value that was stored there, if every path stored it.
//!
//! An iterator over an array keeps its pointers or indices in local memory. Until those are known, so
//! is no address that depends on them, and no array can move into registers.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;

use super::graph::Graph;
use super::ir::Sign::Signed;
use super::ir::{Code, Effect, Inst, Int, Op, Value};
use super::locals::{FrameAccess, frame_access, frame_address};
use super::ranges::Ranges;
use super::tidy::tidy;
use super::walk::{self, Visitor};

/// The value at each offset in the frame. Each is as wide as its register.
type Contents = BTreeMap<i64, Value>;

struct Forwarder<'a> {
    graph: &'a Graph,
    frame: Value,
    /// Empty for a block that has not been visited, such as the source of a back edge.
    at_ends: Vec<Contents>,
    has_changed: bool,
}

/// Returns whether it replaced a load.
pub(super) fn forward_stores(code: &mut Code) -> bool {
    let Some(frame) = frame_address(code) else {
        return false;
    };
    let graph = &Graph::of(code);
    let mut forwarder = Forwarder {
        graph,
        frame,
        at_ends: vec![Contents::new(); code.blocks.len()],
        has_changed: false,
    };
    walk::visit(code, graph, &mut forwarder);
    tidy(code);
    forwarder.has_changed
}

impl Visitor for Forwarder<'_> {
    fn block(&mut self, code: &mut Code, ranges: &mut Ranges, block: usize) {
        ().block(code, ranges, block);
        let mut before = (self.graph.incoming[block].iter()).map(|edge| &self.at_ends[edge.0]);
        let mut contents = before.next().cloned().unwrap_or_default();
        before.for_each(|other| contents.retain(|at, value| other.get(at) == Some(value)));
        for inst in take(&mut code.blocks[block].insts) {
            if let Some(written) = self.written(code, ranges, &inst) {
                let end = |at: i64, value| i128::from(at + i64::from(code.bits(value) / 8));
                contents.retain(|&at, value| {
                    end(at, *value) <= written.start || written.end <= at.into()
                });
            }
            let copies = frame_access(code, &inst, self.frame)
                .and_then(|place| visit(code, &inst, &place, &mut contents));
            self.has_changed |= copies.is_some();
            code.blocks[block]
                .insts
                .extend(copies.unwrap_or_else(|| vec![inst]));
        }
        self.at_ends[block] = contents;
    }
}

impl Forwarder<'_> {
    /// The offsets in the frame that an instruction may write, if any.
    fn written(&self, code: &Code, ranges: &Ranges, inst: &Inst) -> Option<Range<i128>> {
        let instruction =
            (code.instruction(inst.op)).filter(|_| code.effect(inst.op) >= Effect::Ordered)?;
        if instruction.is("ld") || instruction.has("global") || instruction.has("shared") {
            return None;
        }
        let known = || {
            let (Op::Other(_, offset), access) = (inst.op, code.other(inst.op)?.access?) else {
                return None;
            };
            let address = Some(inst.operands[0]).filter(|_| instruction.is("st.local"))?;
            let (min, max) = match ranges.definitions.int(address) {
                Some((Int::Add, &[a, b])) if [a, b].contains(&self.frame) => {
                    let distance = ranges.recompute(code, if a == self.frame { b } else { a });
                    (distance.view(Signed).min, distance.view(Signed).max)
                }
                _ => (address == self.frame).then_some((0, 0))?,
            };
            let (offset, size) = (i128::from(offset), (access.size * access.count) as i128);
            Some(min + offset..max + offset + size)
        };
        Some(known().unwrap_or(i128::MIN..i128::MAX))
    }
}

/// Notes a store, or returns the copies that replace a load.
fn visit(
    code: &Code,
    inst: &Inst,
    place: &FrameAccess,
    contents: &mut Contents,
) -> Option<Vec<Inst>> {
    let offsets = (place.offset..).step_by(place.access.size);
    let is_whole = |value: Value| code.bits(value) as usize == 8 * place.access.size;
    if !place.is_load {
        let stored = offsets.zip(inst.operands[1..].iter().copied());
        contents.extend(stored.filter(|&(_, value)| is_whole(value)));
        return None;
    }
    let copy = |(&result, offset)| {
        let stored = (contents.get(&offset)).filter(|&&one| is_whole(one) && is_whole(result))?;
        Some(Inst::new(Int::Copy, result, &[*stored]))
    };
    inst.results.iter().zip(offsets).map(copy).collect()
}

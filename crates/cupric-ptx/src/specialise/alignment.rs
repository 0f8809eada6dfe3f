//! Shows `ptxas` which addresses are aligned, so that it merges neighbouring accesses into vectors.

use std::collections::{HashMap, HashSet};

use super::graph::Graph;
use super::ir::{Code, Inst, Int, Op, Value};
use super::ranges::Ranges;
use super::walk::{self, Visitor};

/// The width of the widest access.
const MAX_BYTES: i128 = 16;

/// Masks each aligned address that neighbouring accesses share, which changes no bit. Simplifying
/// the code would remove the masks.
pub(super) fn show_alignment(code: &mut Code) {
    let (graph, masked) = (&Graph::of(code), HashMap::new());
    walk::visit(code, graph, &mut Masker { graph, masked });
}

struct Masker<'a> {
    graph: &'a Graph,
    /// Each address's masked copy, and the block that has it.
    masked: HashMap<Value, (Value, usize)>,
}

impl Visitor for Masker<'_> {
    fn block(&mut self, code: &mut Code, ranges: &mut Ranges, block: usize) {
        ().block(code, ranges, block);
        let place = |code: &Code, inst: &Inst| -> Option<(Value, i64, i64)> {
            let (Op::Other(_, offset), access) = (inst.op, code.other(inst.op)?.access?) else {
                return None;
            };
            Some((
                inst.operands[0],
                offset,
                (access.size * access.count) as i64,
            ))
        };
        let insts = std::mem::take(&mut code.blocks[block].insts);
        let places: HashSet<_> = insts.iter().filter_map(|inst| place(code, inst)).collect();
        let mut alignments = HashMap::new();
        for &(address, offset, size) in &places {
            let range = ranges.get(code, address);
            let alignment = 1i128 << (range.min | range.step | MAX_BYTES).trailing_zeros();
            if alignment > size.into() && places.contains(&(address, offset + size, size)) {
                alignments.insert(address, alignment);
            }
        }
        let mut kept = Vec::new();
        for mut inst in insts {
            if let Some((address, ..)) = place(code, &inst)
                && let Some(alignment) = alignments.get(&address)
            {
                let known = self.masked.get(&address);
                if !known.is_some_and(|known| self.graph.dominators.dominates(known.1, block)) {
                    let bits = code.bits(address);
                    let mask = code.constant(bits, -alignment);
                    let value = code.push(&mut kept, Int::And, bits, &[address, mask]);
                    self.masked.insert(address, (value, block));
                }
                inst.operands[0] = self.masked[&address].0;
            }
            kept.push(inst);
        }
        code.blocks[block].insts = kept;
    }
}

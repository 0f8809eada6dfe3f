//! The shape of loops: what the passes that copy them need, and how they copy them.

use std::collections::{HashMap, HashSet};

use super::graph::{Graph, SimpleLoop};
use super::ir::{Block, Code, Edge, Effect, Inst, Value};

/// No copying takes a function past this size.
pub(super) const MAX_CODE_SIZE: u64 = 8000;

/// Gives each loop one edge into it and one edge back, by way of new blocks.
pub(super) fn simplify_loops(code: &mut Code) {
    let graph = Graph::of(code);
    for body in graph.flow.loops() {
        let all = graph.incoming[body.header].iter();
        let (back, entries): (Vec<_>, _) = all.partition(|edge| body.blocks.contains(&edge.0));
        for edges in [back, entries].into_iter().filter(|edges| edges.len() > 1) {
            let old = code.blocks[body.header].params.clone();
            let params = Vec::from_iter(old.iter().map(|&one| code.register(code.bits(one))));
            let edge = Edge {
                to: body.header,
                arguments: params.clone(),
            };
            let joint = code.add_block(Block {
                params,
                edges: vec![edge],
                ..Block::default()
            });
            (edges.iter()).for_each(|&&(from, index)| code.blocks[from].edges[index].to = joint);
        }
    }
}

/// Roughly how many machine instructions these become. Never 0.
pub(super) fn size<'a>(code: &Code, insts: impl Iterator<Item = &'a Inst>) -> u64 {
    let is_long = |inst: &Inst| {
        let instruction = code.instruction(inst.op);
        instruction.is_some_and(|one| matches!(one.name(), "div" | "rcp" | "sqrt" | "call"))
    };
    1 + insts
        .map(|inst| if is_long(inst) { 10 } else { 1 })
        .sum::<u64>()
}

impl SimpleLoop {
    pub(super) fn insts<'a>(&self, code: &'a Code) -> impl Iterator<Item = &'a Inst> {
        (self.body.blocks.iter()).flat_map(|&block| &code.blocks[block].insts)
    }

    pub(super) fn size(&self, code: &Code) -> u64 {
        size(code, self.insts(code))
    }

    /// Whether no other thread takes part in any of the loop's instructions.
    pub(super) fn is_private(&self, code: &Code) -> bool {
        (self.insts(code)).all(|inst| code.effect(inst.op) < Effect::Convergent)
    }

    pub(super) fn uses_local_memory(&self, code: &Code) -> bool {
        let mut instructions = self
            .insts(code)
            .filter_map(|inst| code.instruction(inst.op));
        instructions.any(|one| one.has("local"))
    }

    /// The values that the loop defines.
    pub(super) fn varying(&self, code: &Code) -> HashSet<Value> {
        let params = (self.body.blocks.iter()).flat_map(|&block| &code.blocks[block].params);
        let results = self.insts(code).flat_map(|inst| &inst.results);
        params.chain(results).copied().collect()
    }

    /// Copies the loop's blocks as one iteration that continues at `next`. Returns each block's copy.
    /// The copies keep the registers' names, so SSA form must be constructed again.
    pub(super) fn copy(&self, code: &mut Code, next: usize) -> HashMap<usize, usize> {
        let blocks = self.body.blocks.iter().copied();
        let copies: HashMap<_, _> = blocks.clone().zip(code.blocks.len()..).collect();
        for block in blocks {
            let mut block = code.blocks[block].clone();
            for edge in &mut block.edges {
                edge.to = match copies.get(&edge.to) {
                    Some(_) if edge.to == self.body.header => next,
                    Some(&copy) => copy,
                    None => edge.to,
                };
            }
            code.add_block(block);
        }
        copies
    }
}

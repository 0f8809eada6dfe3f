//! Computes once, before the branches, an integer that several conditional blocks compute.
//!
//! Each copy of an unrolled `if` has its own address arithmetic, and none of them dominates another.

use std::collections::HashMap;
use std::mem::take;

use super::graph::Graph;
use super::ir::{Code, Inst, Int, Op, Value};
use super::tidy::tidy;

pub(super) fn hoist_repeats(code: &mut Code) {
    let graph = Graph::of(code);
    let mut parents = vec![0; code.blocks.len()];
    for (parent, children) in graph.dominators.children.iter().enumerate() {
        children.iter().for_each(|&child| parents[child] = parent);
    }
    // The first result of each operation on its operands, and the block that now computes it.
    let mut computed = HashMap::<_, (Value, usize)>::new();
    let mut same = HashMap::new();
    // The blocks are in reverse postorder, so operands are seen, and moved, before their uses.
    for at in (0..code.blocks.len()).filter(|&at| graph.is_hot[at]) {
        for mut inst in take(&mut code.blocks[at].insts) {
            for operand in &mut inst.operands {
                *operand = same.get(operand).copied().unwrap_or(*operand);
            }
            // Predicates have few registers, and cost one instruction to compute again.
            if let (Op::Int(_), &[result]) = (inst.op, &inst.results[..])
                && code.bits(result) > 1
            {
                let key = (inst.op, code.bits(result), inst.operands.clone());
                let (first, block) = computed.entry(key).or_insert((result, at));
                let mut common = *block;
                while !graph.dominators.dominates(common, at) {
                    common = parents[common];
                }
                if common != *block {
                    let insts = &mut code.blocks[*block].insts;
                    let moved = Vec::from_iter(insts.extract_if(.., |one| one.results == [*first]));
                    code.blocks[common].insts.extend(moved);
                    *block = common;
                }
                if *first != result {
                    same.insert(result, *first);
                    inst = Inst::new(Int::Copy, result, &[*first]);
                }
            }
            code.blocks[at].insts.push(inst);
        }
    }
    tidy(code);
}

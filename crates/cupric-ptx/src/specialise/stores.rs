//! Merges the stores of neighbouring bytes or halves into words. `ptxas` merges only whole words.

use std::collections::BTreeMap;

use super::graph::Graph;
use super::ir::Sign::Unsigned;
use super::ir::{Code, Effect, Inst, Int, Op, Value};
use super::ranges::Ranges;
use super::walk::{self, Visitor};

pub(super) fn merge_stores(code: &mut Code) {
    walk::visit(code, &Graph::of(code), &mut Merger);
}

struct Merger;

/// Stores of one kind from one address, with no other ordered instruction between them.
#[derive(Default)]
struct Run {
    kind: Option<(usize, Value)>,
    /// The value that is stored at each offset, and the store's index in the block.
    stores: BTreeMap<i64, (Value, usize)>,
}

impl Visitor for Merger {
    fn block(&mut self, code: &mut Code, ranges: &mut Ranges, block: usize) {
        ().block(code, ranges, block);
        let (mut kept, mut run) = (Vec::new(), Run::default());
        for inst in std::mem::take(&mut code.blocks[block].insts) {
            if code.effect(inst.op) < Effect::Ordered {
                kept.push(vec![inst]);
                continue;
            }
            let (Op::Other(other, offset), Some(size)) = (inst.op, narrow_store(code, &inst))
            else {
                run = Run::default();
                kept.push(vec![inst]);
                continue;
            };
            let (address, kind) = (
                ranges.get(code, inst.operands[0]),
                (other, inst.operands[0]),
            );
            if run.kind.replace(kind) != Some(kind) || run.stores.contains_key(&offset) {
                run.stores.clear();
            }
            let next = kept.len();
            run.stores.insert(offset, (inst.operands[1], next));
            let start = offset - (address.min + i128::from(offset)).rem_euclid(4) as i64;
            let parts = (start..start + 4)
                .step_by(size)
                .map(|at| run.stores.get(&at).copied());
            let parts: Option<Vec<_>> = parts.collect();
            let word = parts.filter(|_| address.step % 4 == 0).and_then(|parts| {
                let insts = store_word(code, &inst, (other, start), &parts)?;
                for &(_, at) in parts.iter().filter(|part| part.1 < next) {
                    kept[at].clear();
                }
                Some(insts)
            });
            kept.push(word.unwrap_or_else(|| vec![inst]));
        }
        code.blocks[block].insts = kept.concat();
    }
}

/// The size of a store of one byte or half.
fn narrow_store(code: &Code, inst: &Inst) -> Option<usize> {
    let access = code.other(inst.op)?.access?;
    let is_store = code.instruction(inst.op)?.is("st") && inst.operands.len() == 2;
    (is_store && access.size < 4 && access.count == 1).then_some(access.size)
}

/// The instructions that pack the parts, lowest first, and store them in place of `last`.
fn store_word(
    code: &mut Code,
    last: &Inst,
    (other, offset): (usize, i64),
    parts: &[(Value, usize)],
) -> Option<Vec<Inst>> {
    let (op, bits) = (
        code.resized(Op::Other(other, offset), 4)?,
        32 / parts.len() as u32,
    );
    let (mut insts, mut word) = (Vec::new(), code.constant(32, 0));
    for (&(part, _), at) in parts.iter().zip(0..) {
        let [mask, shift] = [(1 << bits) - 1, at * bits].map(|value| code.constant(32, value));
        let part = code.push(&mut insts, Int::Convert(Unsigned), 32, &[part]);
        let part = code.push(&mut insts, Int::And, 32, &[part, mask]);
        let part = code.push(&mut insts, Int::Shl, 32, &[part, shift]);
        word = code.push(&mut insts, Int::Or, 32, &[word, part]);
    }
    let operands = vec![last.operands[0], word];
    insts.push(Inst {
        op,
        operands,
        ..last.clone()
    });
    Some(insts)
}

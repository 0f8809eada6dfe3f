//! Widens the loops that copy an array. LLVM copies 128 bytes or more a byte at a time.

use super::graph::{Graph, SimpleLoop};
use super::ir::Sign::Unsigned;
use super::ir::{Code, Definitions, Effect, Inst, Int, Op, Source, Value};
use super::linear::Linear;

/// Returns whether it widened a loop.
pub(super) fn widen_copies(code: &mut Code) -> bool {
    let (loops, definitions) = (Graph::of(code).simple_loops(), code.definitions());
    let widened = loops
        .iter()
        .filter_map(|simple| widen(code, &definitions, simple));
    widened.count() > 0
}

fn widen(code: &mut Code, definitions: &Definitions, simple: &SimpleLoop) -> Option<()> {
    let at = simple.body.header;
    let block = code.blocks[at].clone();
    let others = Vec::from_iter(
        block
            .insts
            .iter()
            .filter(|inst| code.effect(inst.op) > Effect::Pure),
    );
    let (&[index], &[load, store], (Int::Lt(Unsigned), &[next, len])) = (
        &block.params[..],
        &others[..],
        definitions.int(block.selector?)?,
    ) else {
        return None;
    };
    let (zero, one) = (code.constant(64, 0), code.constant(64, 1));
    let is_copy = simple.back == (at, 1)
        && code.blocks[simple.entry.0].edges[simple.entry.1].arguments == [zero]
        && block.edges[1].arguments == [next]
        && definitions.int(next) == Some((Int::Add, &[index, one][..]))
        && load.results.len() == 1
        && store.operands.get(1..) == Some(&load.results[..])
        && !is_used_later(code, simple);
    let len = code.as_constant(len).filter(|&len| is_copy && len > 0)?;
    // If the arrays overlap, their distance is a multiple of the width, so the result is the same.
    let [from, to] = [load, store].map(|inst| misalignment(code, definitions, simple, inst, index));
    let width = 1 << (len | from? | to? | 8).trailing_zeros();
    let [wide_load, wide_store] = [load, store].map(|inst| code.resized(inst.op, width));
    let (wide_load, wide_store) = wide_load.zip(wide_store).filter(|_| width > 1)?;

    let (word, mut insts) = (
        code.register((8 * width as u32).max(16)),
        block.insts.clone(),
    );
    for inst in &mut insts {
        if inst.op == load.op {
            (inst.op, inst.results) = (wide_load, vec![word]);
        } else if inst.op == store.op {
            (inst.op, inst.operands[1]) = (wide_store, word);
        }
    }
    let [step, len] = [width as u64, len].map(|value| code.constant(64, value));
    let next = code.push(&mut insts, Int::Add, 64, &[index, step]);
    let goes_on = code.push(&mut insts, Int::Lt(Unsigned), 1, &[next, len]);
    let block = &mut code.blocks[at];
    (block.insts, block.selector, block.edges[1].arguments) = (insts, Some(goes_on), vec![next]);
    Some(())
}

fn is_used_later(code: &mut Code, simple: &SimpleLoop) -> bool {
    let (mut varying, (at, _)) = (simple.varying(code), simple.back);
    for fixed in simple.insts(code).filter(|inst| inst.operands.is_empty()) {
        varying.retain(|value| !fixed.results.contains(value));
    }
    let leaving = code.blocks[at].edges[0].arguments.clone();
    let others = (code.blocks.iter_mut().zip(0..)).filter(|other| other.1 != at);
    let uses = others
        .flat_map(|(block, _)| block.uses_mut())
        .map(|value| *value);
    uses.chain(leaving).any(|value| varying.contains(&value))
}

/// For an access to the bytes in turn, the bits that may be set in its first address.
fn misalignment(
    code: &Code,
    definitions: &Definitions,
    simple: &SimpleLoop,
    inst: &Inst,
    index: Value,
) -> Option<u64> {
    let (Op::Other(_, offset), 1) = (inst.op, code.other(inst.op)?.access?.size) else {
        return None;
    };
    let (mut address, varying) = (
        Linear::of(code, definitions, inst.operands[0]),
        simple.varying(code),
    );
    (address.terms.remove(&index)? == 1).then_some(())?;
    let mut bits = address.constant.wrapping_add_signed(offset);
    for (&term, &factor) in &address.terms {
        let alignment = match definitions.source(code, term) {
            Some(Source::Buffer { .. }) => code.other(definitions.op(term)?)?.range?.step as u64,
            Some(Source::Table(table)) => code.tables[table].alignment,
            Some(Source::Local) => code
                .variables
                .iter()
                .map(|one| one.alignment() as u64)
                .min()?,
            _ if varying.contains(&term) => return None,
            _ => 1,
        };
        bits |= alignment.wrapping_mul(factor);
    }
    Some(bits)
}

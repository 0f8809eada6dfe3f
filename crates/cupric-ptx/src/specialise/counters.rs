//! Gives each counted loop one counter that starts at 0, and computes its other induction variables
//! from that.
//!
//! LLVM ends such loops with `i != end`, or with a comparison of pointers. Neither bounds anything in
//! range analysis, whereas `counter < last` bounds every induction variable.

use std::collections::BTreeMap;

use super::graph::{EdgeId, Graph, SimpleLoop};
use super::ir::Sign::Unsigned;
use super::ir::{Code, Definitions, Inst, Int, Value};
use super::linear::Linear;
use super::range::Range;
use super::tidy::tidy;

/// A loop's induction variables, each with its first value and its step.
pub(super) type Inductions = BTreeMap<Value, (Value, u64)>;

/// Returns whether it changed a loop.
pub(super) fn count_loops(code: &mut Code) -> bool {
    let (graph, definitions, mut has_changed) = (Graph::of(code), code.definitions(), false);
    for simple in graph.simple_loops() {
        let inductions = inductions(code, &definitions, &simple);
        let mut exits = graph.exits(code, &simple).into_iter();
        let counted = |exit| {
            Some((
                exit,
                last_count(code, &definitions, &simple, &inductions, exit)?,
            ))
        };
        if let Some((exit, last)) = exits.find_map(counted) {
            add_counter(code, &simple, &inductions, exit, &last);
            has_changed = true;
        }
    }
    tidy(code);
    has_changed
}

pub(super) fn inductions(
    code: &Code,
    definitions: &Definitions,
    simple: &SimpleLoop,
) -> Inductions {
    let arguments = |(block, index): EdgeId| &code.blocks[block].edges[index].arguments;
    let (params, mut found) = (&code.blocks[simple.body.header].params, Inductions::new());
    let (firsts, nexts) = (arguments(simple.entry), arguments(simple.back));
    // A variable may follow another one that is an iteration ahead, which takes a second look.
    for at in (0..params.len()).chain(0..params.len()) {
        let next = Linear::of(code, definitions, nexts[at]);
        let Some((&source, 1)) = next
            .terms
            .first_key_value()
            .filter(|_| next.terms.len() == 1)
        else {
            continue;
        };
        if source == params[at] {
            found.insert(source, (firsts[at], next.constant));
        } else if let Some(&(first, step)) = found.get(&source) {
            let lag = Linear::difference(code, definitions, firsts[at], first).as_constant();
            let expected = Range::single(next.bits, next.constant.wrapping_sub(step).into());
            if lag == expected.value() {
                found.insert(params[at], (firsts[at], step));
            }
        }
    }
    found
}

/// The number of the iteration in which an exit on equality is first taken, from values that the loop
/// does not change. Only its low bits count, and their number is returned too.
fn last_count(
    code: &Code,
    definitions: &Definitions,
    simple: &SimpleLoop,
    inductions: &Inductions,
    (block, index): EdgeId,
) -> Option<(Linear, u32)> {
    let ((Int::Eq, &[a, b]), 1) = (definitions.int(code.blocks[block].selector?)?, index) else {
        return None;
    };
    // The two sides differ by `start + step * iteration`.
    let (mut start, mut step) = (Linear::difference(code, definitions, a, b), 0u64);
    let moving = inductions
        .iter()
        .filter_map(|(variable, &induction)| Some((start.terms.remove(variable)?, induction)));
    for (factor, (first, own_step)) in Vec::from_iter(moving) {
        start = start.plus(code, definitions, first, factor);
        step = step.wrapping_add(factor.wrapping_mul(own_step));
    }
    let step = Range::single(start.bits, step.into()).min;
    if step > 0 {
        let negated = |value: u64| value.wrapping_neg() & u64::MAX >> (64 - start.bits);
        start
            .terms
            .values_mut()
            .for_each(|factor| *factor = negated(*factor));
        start.constant = negated(start.constant);
    }
    let (step, bits) = (step.abs(), start.bits);
    // Dividing each factor gives a solution. The least is that modulo `2^bits / gcd(2^bits, step)`.
    for factor in start.terms.values_mut().chain([&mut start.constant]) {
        let signed = Range::single(bits, (*factor).into()).min;
        (signed.checked_rem(step)? == 0).then_some(())?;
        *factor = (signed / step) as u64;
    }
    let varying = simple.varying(code);
    let is_invariant = start.terms.keys().all(|term| !varying.contains(term));
    is_invariant.then_some((start, bits - step.trailing_zeros()))
}

fn add_counter(
    code: &mut Code,
    simple: &SimpleLoop,
    inductions: &Inductions,
    exit: EdgeId,
    (last, bits): &(Linear, u32),
) {
    let (header, counter) = (simple.body.header, code.register(64));
    let [zero, one] = [0, 1].map(|value| code.constant(64, value));
    let mut before = Vec::new();
    let mut total = code.constant(last.bits, last.constant);
    for (&term, &factor) in &last.terms {
        total = multiply_add(code, &mut before, term, factor, total);
    }
    let mask = code.constant(last.bits, (1i128 << bits) - 1);
    total = code.push(&mut before, Int::And, last.bits, &[total, mask]);
    let last = code.push(&mut before, Int::Convert(Unsigned), 64, &[total]);
    code.blocks[simple.entry.0].insts.append(&mut before);

    let mut start = Vec::new();
    for (&variable, &(first, step)) in inductions {
        let value = multiply_add(code, &mut start, counter, step, first);
        start.push(Inst::new(Int::Copy, variable, &[value]));
        // The phi stays, unused, so that the edges' arguments keep their places.
        let unused = code.register(code.bits(variable));
        let params = code.blocks[header].params.iter_mut();
        params
            .filter(|param| **param == variable)
            .for_each(|param| *param = unused);
    }
    let next = code.push(&mut start, Int::Add, 64, &[counter, one]);
    let goes_on = code.push(&mut start, Int::Lt(Unsigned), 1, &[counter, last]);
    let is_true = code.constant(1, 1);
    let ends = code.push(&mut start, Int::Xor, 1, &[goes_on, is_true]);
    code.blocks[header].insts.splice(..0, start);
    code.blocks[header].params.push(counter);
    for ((block, index), argument) in [(simple.entry, zero), (simple.back, next)] {
        code.blocks[block].edges[index].arguments.push(argument);
    }
    code.blocks[exit.0].selector = Some(ends);
}

/// Appends `value * factor + start`, in the width of `start`.
fn multiply_add(
    code: &mut Code,
    insts: &mut Vec<Inst>,
    value: Value,
    factor: u64,
    start: Value,
) -> Value {
    let bits = code.bits(start);
    let value = code.push(insts, Int::Convert(Unsigned), bits, &[value]);
    let factor = code.constant(bits, factor);
    let product = code.push(insts, Int::Mul, bits, &[value, factor]);
    code.push(insts, Int::Add, bits, &[product, start])
}

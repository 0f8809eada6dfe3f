//! What each reduction accumulates, and how a thread adds its own elements to that.
//!
//! A sum of floats first adds each group of four consecutive elements in their own class. The groups
//! are the same in every kernel, so that fusion does not change their rounding. If such a sum is
//! huge or not finite, its elements go to the `f64` total one by one instead. Elements that are
//! `f64` themselves are then [split](crate::tensor::kernels::cumulate::split), to avoid overflow.

use std::ops::Range;

use super::Scheduler;
use super::memory::Vector;
use super::steps::Scope;
use crate::DType;
use crate::tensor::codegen::ir::{IntoValue, Rounding, Test, Type, Value, Values};
use crate::tensor::codegen::structure::{Form, MIN_VECTOR, Reach, Structure};
use crate::tensor::kernels::cumulate::HIGH_UNIT;
use crate::tensor::program::{Op, Reduce};

/// Limit for an `f32` sum of a group. It is far below `f32::MAX`, so that huge terms are summed in
/// `f64` even if they do not overflow.
const MAX_USUAL_F32: f64 = 1e30;

/// A thread's running totals for one step.
pub(super) struct Reduction {
    pub(super) step: usize,
    kind: Reduce,
    /// The parts of a total of no elements.
    pub(super) identity: Values,
    /// The parts of each total. There is a total for each element of a vector that lies across the
    /// reduced axes, and otherwise one.
    pub(super) totals: Vec<Values>,
}

/// One element that is reduced.
struct Term {
    value: Value,
    /// The index for `Reduce::ArgMin` and `Reduce::ArgMax`.
    index: Option<Value>,
    exists: Value,
}

/// Elements that are reduced among themselves before they join a total.
struct Group<'a> {
    total: &'a [Value],
    values: Vec<Value>,
    reduced: Value,
}

/// The number of 64-bit words that hold all of a thread's totals.
pub(in crate::tensor) fn partial_words(structure: &Structure) -> usize {
    let parts = steps(structure).map(|step| identity(structure, step).len());
    parts.sum::<usize>() * totals(structure)
}

/// The steps that are reductions.
pub(super) fn steps(structure: &Structure) -> impl Iterator<Item = usize> {
    (0..structure.steps.len()).filter(|&step| structure.steps[step].op.is_reduction())
}

/// The steps whose results a reduction takes for each element.
pub(super) fn inputs(structure: &Structure, step: usize) -> impl Iterator<Item = usize> {
    let has_index = matches!(kind(structure, step), Reduce::ArgMin | Reduce::ArgMax);
    (structure.steps[step].arguments()).take(1 + usize::from(has_index))
}

fn kind(structure: &Structure, step: usize) -> Reduce {
    match structure.steps[step].op {
        Op::Reduce(kind) => kind,
        op => unreachable!("{op:?} is not a reduction"),
    }
}

fn input_type(structure: &Structure, step: usize) -> DType {
    structure.steps[structure.steps[step].argument(0)].ty
}

/// The number of a thread's totals for each reduction.
fn totals(structure: &Structure) -> usize {
    match structure.form {
        Form::Totals { is_across: true } => structure.vector(),
        _ => 1,
    }
}

fn identity(structure: &Structure, step: usize) -> Values {
    let own = input_type(structure, step).computed();
    // An integer total wraps to its own class in the end.
    let wide = if own.is_float() { Type::F64 } else { own };
    let [least, greatest] = match own {
        Type::S32 => [i32::MIN, i32::MAX].map(|end| end.typed(own)),
        Type::S64 => [i64::MIN, i64::MAX].map(|end| Value::bits(own, end.cast_unsigned())),
        Type::U64 => [0, u64::MAX].map(|end| Value::bits(own, end)),
        _ => [f64::NEG_INFINITY, f64::INFINITY].map(|end| end.typed(own)),
    };
    let no_index = Value::bits(Type::S64, i64::MAX.cast_unsigned());
    let is_short = matches!(structure.form, Form::Rows(form) if !form.is_long);
    Values::from_slice(&match kind(structure, step) {
        Reduce::Sum if own == Type::F64 => vec![0.typed(own); 2],
        Reduce::QuickSum if is_short => vec![0.typed(own)],
        Reduce::Sum | Reduce::QuickSum => vec![0.typed(wide)],
        Reduce::Prod => vec![1.typed(wide)],
        Reduce::Min => vec![greatest],
        Reduce::Max => vec![least],
        Reduce::ArgMin => vec![greatest, no_index],
        Reduce::ArgMax => vec![least, no_index],
    })
}

impl Reduction {
    /// The operation that combines each part of two totals, unless there is an index.
    fn op(&self) -> Op {
        match self.kind {
            Reduce::Sum | Reduce::QuickSum => Op::Add,
            Reduce::Prod => Op::Mul,
            Reduce::Min | Reduce::ArgMin => Op::Min,
            Reduce::Max | Reduce::ArgMax => Op::Max,
        }
    }
}

/// All the parts of all the totals, in order.
pub(super) fn parts(reductions: &[Reduction]) -> Vec<Value> {
    let totals = reductions.iter().flat_map(|reduction| &reduction.totals);
    totals.flatten().copied().collect()
}

impl Scheduler<'_> {
    pub(super) fn start(&self, step: usize) -> Reduction {
        let identity = identity(self.structure, step);
        let total = |_| {
            identity
                .iter()
                .map(|&part| self.ir.variable(part))
                .collect()
        };
        Reduction {
            step,
            kind: kind(self.structure, step),
            totals: (0..totals(self.structure)).map(total).collect(),
            identity,
        }
    }

    /// Adds the elements of some passes to the totals. The scope has the reduction's inputs.
    pub(super) fn accumulate(&self, reduction: &Reduction, scope: &Scope, passes: Range<usize>) {
        let (ir, inputs) = (
            self.ir,
            Vec::from_iter(inputs(self.structure, reduction.step)),
        );
        let mut terms = Vec::from_iter(reduction.totals.iter().map(|_| Vec::new()));
        for pass in passes {
            for element in 0..scope.cursors[pass].len {
                let input = |&step| scope.vector(step, pass)[element];
                terms[element % reduction.totals.len()].push(Term {
                    value: input(&inputs[0]),
                    index: inputs.get(1).map(input),
                    exists: self.exists(&scope.cursors[pass], element),
                });
            }
        }
        let all = reduction.totals.iter().zip(terms);
        if inputs.len() > 1 {
            let is_consecutive = reduction.totals.len() == 1 && self.counts_up(inputs[1]);
            let len = if is_consecutive {
                self.structure.vector()
            } else {
                1
            };
            for (total, terms) in all {
                for terms in terms.chunks(len) {
                    self.choose(reduction.op(), total, &self.best(reduction.op(), terms));
                }
            }
            return;
        }

        let own = input_type(self.structure, reduction.step).computed();
        let is_float_sum = own.is_float() && reduction.op() == Op::Add;
        let masked = |term: &Term| {
            if is_float_sum {
                return ir.select(term.exists, term.value, 0);
            }
            let identity = reduction.identity[0];
            ir.select(term.exists, ir.convert(identity.ty, term.value), identity)
        };
        let mut groups = Vec::new();
        for (total, terms) in all {
            let values = Vec::from_iter(terms.iter().map(masked));
            let len = if is_float_sum {
                MIN_VECTOR
            } else {
                values.len()
            };
            groups.extend(values.chunks(len).map(|values| Group {
                total,
                values: values.to_vec(),
                reduced: self.tree(reduction.op(), values),
            }));
        }
        let usual = || {
            for Group { total, reduced, .. } in &groups {
                let reduced = ir.convert(total[0].ty, *reduced);
                ir.assign(total[0], self.combine(reduction.op(), total[0], reduced));
            }
        };
        let ty = input_type(self.structure, reduction.step);
        if reduction.kind == Reduce::Sum && matches!(ty, DType::Bf16 | DType::F32 | DType::F64) {
            let all = groups.iter().map(|group| self.is_small(group.reduced));
            let are_small = all.reduce(|a, b| ir.and(a, b)).expect("there are terms");
            let rare = || groups.iter().for_each(|group| self.add_large(group));
            ir.either(ir.not(are_small), rare, usual);
        } else {
            usual();
        }
    }

    /// Like [`binary`](Self::binary), but free to choose among zeros and among NaNs.
    fn combine(&self, op: Op, a: Value, b: Value) -> Value {
        let has_instruction = a.ty == Type::F32 && self.structure.is_sm80;
        match op {
            Op::Min if has_instruction => self.ir.min(a, b),
            Op::Max if has_instruction => self.ir.max(a, b),
            _ => self.binary(op, a, b),
        }
    }

    /// Combines values pair by pair.
    fn tree(&self, op: Op, values: &[Value]) -> Value {
        if let [only] = *values {
            return only;
        }
        let join = |pair: &[Value]| match *pair {
            [a, b] => self.combine(op, a, b),
            _ => pair[0],
        };
        self.tree(op, &Vec::from_iter(values.chunks(2).map(join)))
    }

    /// Whether a group's sum can go straight to its total. False for a NaN.
    fn is_small(&self, sum: Value) -> Value {
        let limit = if sum.ty == Type::F32 {
            MAX_USUAL_F32
        } else {
            HIGH_UNIT
        };
        self.ir.lt(self.ir.abs(sum), limit)
    }

    /// Adds a group whose sum may be huge.
    fn add_large(&self, group: &Group<'_>) {
        let (ir, is_small) = (self.ir, self.is_small(group.reduced));
        for (number, &value) in group.values.iter().enumerate() {
            let usual = if number == 0 {
                group.reduced
            } else {
                0.typed(value.ty)
            };
            let mut term = ir.convert(Type::F64, ir.select(is_small, usual, value));
            if let Some(&high) = group.total.get(1) {
                let units = ir.round(Rounding::Nearest, Type::F64, ir.mul(term, 1.0 / HIGH_UNIT));
                term = ir.mul_add(units, -HIGH_UNIT, term);
                ir.assign(high, ir.add(high, units));
            }
            ir.assign(group.total[0], ir.add(group.total[0], term));
        }
    }

    /// Whether a step's results go up by 1 along each vector.
    fn counts_up(&self, step: usize) -> bool {
        let load = self
            .structure
            .load_of(step)
            .map(|at| self.structure.operands[at]);
        load.is_some_and(|operand| !operand.is_stored && operand.reach == Reach::Along)
    }

    /// Whether `a` is strictly more extreme than `b`. A NaN beats any number.
    fn beats(&self, op: Op, a: Value, b: Value) -> Value {
        let (ir, [low, high]) = (self.ir, if op == Op::Min { [a, b] } else { [b, a] });
        let is_ahead = ir.compare(Test::NotGe, low, high);
        if a.ty.is_float() {
            ir.and(is_ahead, ir.compare(Test::Ordered, b, b))
        } else {
            is_ahead
        }
    }

    /// The first most extreme of terms with consecutive indices, which need no comparing.
    fn best(&self, op: Op, terms: &[Term]) -> Term {
        let (ir, mut value, mut offset) = (self.ir, terms[0].value, 0.typed(Type::U32));
        for (number, term) in terms.iter().enumerate().skip(1) {
            let wins = ir.and(self.beats(op, term.value, value), term.exists);
            value = ir.select(wins, term.value, value);
            offset = ir.select(wins, number.typed(Type::U32), offset);
        }
        Term {
            value,
            index: terms[0].index.map(|first| ir.mul_add(offset, 1, first)),
            exists: terms[0].exists,
        }
    }

    /// Replaces an extreme value and its index by a term that beats them, or ties with a lower index.
    fn choose(&self, op: Op, total: &[Value], term: &Term) {
        let (ir, index) = (self.ir, term.index.expect("the reduction has an index"));
        let beats = |a, b| self.beats(op, a, b);
        let is_earlier = ir.and(ir.not(beats(total[0], term.value)), ir.lt(index, total[1]));
        let wins = ir.and(ir.or(beats(term.value, total[0]), is_earlier), term.exists);
        for (&part, new) in total.iter().zip([term.value, index]) {
            ir.assign(part, ir.select(wins, new, part));
        }
    }

    /// Combines this thread's totals with another's, whose [`parts`] are `others`.
    pub(super) fn merge(&self, reductions: &[Reduction], mut others: &[Value]) {
        for reduction in reductions {
            for total in &reduction.totals {
                let other = others
                    .split_off(..total.len())
                    .expect("each part has another");
                if matches!(reduction.kind, Reduce::ArgMin | Reduce::ArgMax) {
                    let term = Term {
                        value: other[0],
                        index: Some(other[1]),
                        exists: 1.typed(Type::Pred),
                    };
                    self.choose(reduction.op(), total, &term);
                    continue;
                }
                for (&part, &other) in total.iter().zip(other) {
                    self.ir
                        .assign(part, self.combine(reduction.op(), part, other));
                }
            }
        }
    }

    /// Puts the results of complete totals in a scope for uniform steps.
    pub(super) fn conclude(&self, reduction: &Reduction, uniform: &mut Scope) {
        let (ir, step) = (self.ir, self.structure.steps[reduction.step]);
        let divisor = (reduction.kind == Reduce::Sum && step.ty.is_float()).then(|| {
            self.compute(uniform, [step.argument(1)], 0..1);
            uniform.vector(step.argument(1), 0)[0]
        });
        let result = |total: &Values| {
            let total = match (reduction.kind, divisor) {
                (Reduce::Min | Reduce::Max, _) => return total[0],
                (Reduce::ArgMin | Reduce::ArgMax, _) => total[1],
                (_, Some(divisor)) => self.quotient(total, divisor),
                _ => total[0],
            };
            self.narrow(step.ty, ir.cast(step.ty, total))
        };
        let results: Vector = reduction.totals.iter().map(result).collect();
        uniform.set(reduction.step, 0, results);
    }

    /// Divides a total, as [`join`](crate::tensor::kernels::cumulate::join) does.
    fn quotient(&self, total: &[Value], divisor: Value) -> Value {
        let ir = self.ir;
        let [low, high] = *total else {
            return ir.div(total[0], divisor);
        };
        // An infinite term has left a NaN in the low part.
        let is_finite = ir.lt(ir.abs(high), f64::INFINITY);
        let units = ir.select(is_finite, ir.mul_add(low, 1.0 / HIGH_UNIT, high), high);
        let is_low = ir.eq(high, 0);
        let quotient = ir.div(ir.select(is_low, low, units), divisor);
        ir.select(is_low, quotient, ir.mul(quotient, HIGH_UNIT))
    }
}

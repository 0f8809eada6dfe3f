//! Computes steps for a thread's elements. Results match the CPU's loops bit for bit, except for
//! `Op::QuickExp`.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::memory::Vector;
use super::{Output, Scheduler};
use crate::DType;
use crate::tensor::codegen::ir::{IntoValue, Operation, Rounding, Test, Type, Value, Values};
use crate::tensor::codegen::structure::Word;
use crate::tensor::functions::Function;
use crate::tensor::program::{Op, Step};

/// A thread's elements, and the results so far of the steps for them.
pub(super) struct Scope {
    /// A cursor for each pass.
    pub(super) cursors: Vec<Cursor>,
    /// By step and pass.
    vectors: FxHashMap<(usize, usize), Vector>,
    /// By step and arguments, so that a value that several elements share is computed once.
    known: FxHashMap<(usize, Values), Value>,
}

impl Scope {
    pub(super) fn new(cursors: impl IntoIterator<Item = Cursor>) -> Self {
        Self {
            cursors: cursors.into_iter().collect(),
            vectors: FxHashMap::default(),
            known: FxHashMap::default(),
        }
    }

    pub(super) fn passes(&self) -> Range<usize> {
        0..self.cursors.len()
    }

    pub(super) fn vector(&self, step: usize, pass: usize) -> &Vector {
        &self.vectors[&(step, pass)]
    }

    pub(super) fn has(&self, step: usize, pass: usize) -> bool {
        self.vectors.contains_key(&(step, pass))
    }

    pub(super) fn set(&mut self, step: usize, pass: usize, vector: Vector) {
        self.vectors.insert((step, pass), vector);
    }

    /// Takes over the results of `uniform`, whose one vector holds for each of these passes. A
    /// single element holds for a whole vector.
    pub(super) fn inherit(&mut self, uniform: &Self) {
        for (&(step, _), vector) in &uniform.vectors {
            for pass in self.passes() {
                let repeated = vector.iter().copied().cycle().take(self.cursors[pass].len);
                self.set(step, pass, repeated.collect());
            }
        }
    }

    /// The arguments of a step for one element.
    pub(super) fn arguments(&self, step: &Step, pass: usize, element: usize) -> Values {
        let arguments = step.arguments();
        arguments.map(|at| self.vector(at, pass)[element]).collect()
    }
}

impl Scheduler<'_> {
    /// Computes and stores outputs, in all of a scope's passes.
    pub(super) fn finish(&self, scope: &mut Scope, outputs: &[Output]) {
        self.compute(scope, outputs.iter().map(|one| one.step), scope.passes());
        self.store_outputs(scope, outputs, scope.passes());
    }

    pub(super) fn store_outputs(&self, scope: &Scope, outputs: &[Output], passes: Range<usize>) {
        // A scatter has stored its own results.
        let stored = (outputs.iter()).filter(|one| !self.structure.steps[one.step].op.is_scatter());
        let vectors =
            |step| Vec::from_iter(passes.clone().map(|at| scope.vector(step, at).clone()));
        let (targets, vectors): (Vec<_>, Vec<_>) =
            stored.map(|one| (one.target, vectors(one.step))).unzip();
        self.store(&targets, &scope.cursors[passes], &vectors);
    }

    /// Computes the uniform steps among those that `results` need, in a scope for such steps.
    pub(super) fn hoist(&self, uniform: &mut Scope, results: impl IntoIterator<Item = usize>) {
        let are_uniform = self.structure.uniform_steps();
        let needed = self.structure.needed(results, |step| uniform.has(step, 0));
        self.compute(
            uniform,
            needed.into_iter().filter(|&at| are_uniform[at]),
            0..1,
        );
    }

    /// Computes `results` for some passes. The scope must have the reductions that they need.
    pub(super) fn compute(
        &self,
        scope: &mut Scope,
        results: impl IntoIterator<Item = usize>,
        passes: Range<usize>,
    ) {
        let structure = self.structure;
        let needed = structure.needed(results, |step| scope.has(step, passes.start));
        let loads = (needed.iter()).filter_map(|&step| Some((step, structure.load_of(step)?)));
        let (steps, operands): (Vec<_>, Vec<_>) = loads.unzip();
        let loaded = self.load(&operands, &scope.cursors[passes.clone()]);
        let set = |scope: &mut Scope, step, vectors: Vec<Vector>| {
            for (pass, vector) in passes.clone().zip(vectors) {
                scope.set(step, pass, vector);
            }
        };
        for (step, vectors) in steps.into_iter().zip(loaded) {
            set(scope, step, vectors);
        }
        for number in needed {
            let (step, passes) = (&structure.steps[number], passes.clone());
            let vectors = match step.op {
                Op::Load(_) => continue,
                Op::NonZero(check) | Op::Within(check) => self.check(scope, step, check, passes),
                Op::Fetch(load) => self.fetch(scope, step, load.into(), passes),
                Op::Put | Op::PutAdd => {
                    self.put(scope, step, passes);
                    continue;
                }
                _ => Vec::from_iter(passes.map(|pass| self.map(scope, number, pass))),
            };
            set(scope, number, vectors);
        }
    }

    /// The results in one pass of a step that only computes.
    fn map(&self, scope: &mut Scope, number: usize, pass: usize) -> Vector {
        let (step, len) = (&self.structure.steps[number], scope.cursors[pass].len);
        let element = |element| {
            let key = (number, scope.arguments(step, pass, element));
            *scope.known.entry(key).or_insert_with_key(|(_, arguments)| {
                let result = self.pure(step, arguments);
                if step.must_narrow() {
                    self.narrow(step.ty, result)
                } else {
                    result
                }
            })
        };
        (0..len).map(element).collect()
    }

    pub(super) fn narrow(&self, ty: DType, value: Value) -> Value {
        self.ir.narrow(ty, value, self.structure.is_sm80)
    }

    fn pure(&self, step: &Step, arguments: &[Value]) -> Value {
        let (ir, ty) = (self.ir, step.ty.computed());
        let call = |function| ir.value(ty, Operation::Call(function), arguments);
        let compare = |test, a, b: Value| ir.select(ir.compare(test, a, b), 1.typed(ty), 0);
        match (step.op, arguments) {
            (Op::Scalar(number), _) => self.argument(ty, Word::Scalar(number.into())),
            (Op::Convert, &[a]) => ir.cast(step.ty, a),
            (Op::Neg, &[a]) if ty == Type::U64 => ir.sub(0.typed(ty), a),
            (Op::Neg, &[a]) => ir.neg(a),
            (Op::Abs, &[a]) if ty == Type::U64 => a,
            (Op::Abs, &[a]) => ir.abs(a),
            (Op::Sqrt, _) => ir.value(ty, Operation::Sqrt, arguments),
            (Op::Floor, &[a]) => ir.round(Rounding::Down, ty, a),
            (Op::Ceil, &[a]) => ir.round(Rounding::Up, ty, a),
            (Op::Trunc, &[a]) => ir.round(Rounding::TowardZero, ty, a),
            (Op::Round, &[a]) => ir.round(Rounding::Nearest, ty, a),
            (Op::Call(function), _) => call(function),
            (Op::QuickExp, _) if ty == Type::F64 => call(Function::Exp),
            (Op::QuickExp, &[a]) => {
                ir.value(ty, Operation::Exp2, &[ir.mul(a, std::f64::consts::LOG2_E)])
            }
            (Op::Eq, &[a, b]) => compare(Test::Eq, a, b),
            (Op::Ne, &[a, b]) => compare(Test::Ne, a, b),
            (Op::Lt, &[a, b]) => compare(Test::Lt, a, b),
            (Op::Le, &[a, b]) => compare(Test::Le, a, b),
            (Op::Select | Op::Fallback, &[condition, yes, no]) => {
                ir.select(ir.ne(condition, 0), yes, no)
            }
            (op, &[a, b]) => self.binary(op, a, b),
            (op, _) => unreachable!("{op:?} has another form"),
        }
    }

    pub(super) fn binary(&self, op: Op, a: Value, b: Value) -> Value {
        let (ir, ty) = (self.ir, a.ty);
        match op {
            Op::Add => ir.add(a, b),
            Op::Sub => ir.sub(a, b),
            Op::Mul => ir.mul(a, b),
            // PTX leaves `MIN / -1` unspecified.
            Op::Div if ty.is_signed() => ir.select(ir.eq(b, -1), ir.neg(a), ir.div(a, b)),
            Op::Rem if ty.is_signed() => ir.select(ir.eq(b, -1), 0.typed(ty), ir.rem(a, b)),
            Op::Div => ir.div(a, b),
            Op::Rem => ir.rem(a, b),
            Op::Min if ty.is_float() => ir.select(ir.or(ir.lt(a, b), ir.is_nan(a)), a, b),
            Op::Max if ty.is_float() => ir.select(ir.or(ir.gt(a, b), ir.is_nan(a)), a, b),
            Op::Min => ir.min(a, b),
            Op::Max => ir.max(a, b),
            Op::And => ir.and(a, b),
            Op::Or => ir.or(a, b),
            Op::Xor => ir.xor(a, b),
            _ => unreachable!("{op:?} has another form"),
        }
    }
}

//! Assembles generated kernels with the `ptxas` that `CUPRIC_PTXAS` names. These tests need no GPU.

use std::process::Command;
use std::{env, fs};

use super::{Form, Operand, Reach, RowForm, Structure, generate};
use crate::DType;
use crate::tensor::functions::Function;
use crate::tensor::program::{Op, Reduce, Step};

const HELD: RowForm = RowForm {
    pitch: 32,
    is_held: true,
    is_long: false,
    registers: 64,
};
const LOOPED: RowForm = RowForm {
    is_held: false,
    is_long: true,
    ..HELD
};

fn real_types() -> impl Iterator<Item = DType> {
    DType::OF_TENSORS.into_iter().filter(|&ty| ty.real() == ty)
}

/// Builds a structure step by step.
impl Structure {
    fn empty(form: Form) -> Self {
        let (split, passes) = match form {
            Form::Each => (3, 1),
            Form::Tiles => (3, 4),
            Form::Rows(_) => (2, 2),
            Form::Totals { .. } => (1, 2),
        };
        Self {
            steps: Default::default(),
            outputs: Default::default(),
            operands: Default::default(),
            scalars: 0,
            checks: 2,
            form,
            rank: 3,
            split,
            threads: 256,
            vector: 4,
            passes,
            is_ragged: form == Form::Each,
            is_sm80: false,
        }
    }

    fn push(&mut self, op: Op, ty: DType, given: &[u8]) -> u8 {
        let mut arguments = [0; 3];
        arguments[..op.arity()].copy_from_slice(&given[..op.arity()]);
        self.steps.push(Step { op, ty, arguments });
        u8::try_from(self.steps.len() - 1).unwrap()
    }

    fn ty(&self, step: u8) -> DType {
        self.steps[usize::from(step)].ty
    }

    fn operand(&mut self, ty: DType, reach: Reach) -> u8 {
        self.operands.push(Operand {
            ty,
            reach,
            is_stored: true,
            is_uniform: false,
        });
        self.operands.len() as u8 - 1
    }

    fn load(&mut self, ty: DType, reach: Reach) -> u8 {
        let load = self.operand(ty, reach);
        self.push(Op::Load(load), ty, &[])
    }

    fn index(&mut self) -> u8 {
        let index = self.load(DType::I64, Reach::Strided);
        self.operands.last_mut().unwrap().is_stored = false;
        index
    }

    fn scalar(&mut self, ty: DType) -> u8 {
        self.scalars += 1;
        self.push(Op::Scalar(self.scalars - 1), ty, &[])
    }

    fn next_pair(&self) -> Reach {
        Reach::Paired([0, 1].map(|next| self.operands.len() as u8 + next))
    }

    /// The maximum of a load for each `Reach`.
    fn every_reach(&mut self, ty: DType) -> u8 {
        let (pair, is_tile) = (self.next_pair(), self.form == Form::Tiles);
        let first = self.load(ty, pair);
        let last = if is_tile { Reach::Across } else { Reach::Along };
        [pair, Reach::Same, Reach::Strided, last]
            .into_iter()
            .fold(first, |all, reach| {
                let load = self.load(ty, reach);
                self.push(Op::Max, ty, &[all, load])
            })
    }

    /// Adds steps, each of which takes the one before it and `other`.
    fn chain(&mut self, first: u8, other: u8, ops: impl IntoIterator<Item = Op>) -> u8 {
        let ty = self.ty(first);
        ops.into_iter().fold(first, |last, op| {
            if !matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le) {
                return self.push(op, ty, &[last, other]);
            }
            let holds = self.push(op, DType::Bool, &[last, other]);
            self.push(Op::Select, ty, &[holds, last, other])
        })
    }

    /// Stores a step, for each element, or for each result if `reach` is `None`.
    fn output(&mut self, step: u8, reach: Option<Reach>) {
        let is_across = self.form == Form::Totals { is_across: true };
        let uniform = if is_across { Reach::Along } else { Reach::Same };
        self.operand(self.ty(step), reach.unwrap_or(uniform));
        self.operands.last_mut().unwrap().is_uniform = reach.is_none();
        self.outputs.push(step);
    }

    /// Assembles the kernel, and returns the report of `ptxas`.
    fn assemble(&self) -> String {
        let (folder, ptx) = (tempfile::tempdir().unwrap(), generate(self).to_string());
        fs::write(folder.path().join("kernel.ptx"), &ptx).unwrap();
        let ptxas = env::var_os("CUPRIC_PTXAS").expect("CUPRIC_PTXAS must name ptxas");
        let architecture = if self.is_sm80 { "sm_90" } else { "sm_75" };
        let output = Command::new(ptxas)
            .current_dir(&folder)
            .args(["-v", "-arch", architecture, "kernel.ptx"])
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(
            output.status.success() && !report.contains("warning"),
            "{report}\n{ptx}"
        );
        report
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_step_assembles_for_every_type() {
    use Op::*;
    for ty in real_types() {
        let own: &[Op] = if ty.is_float() {
            &[Sqrt, Floor, Ceil, Trunc, Round, QuickExp, And]
        } else {
            &[Rem, And, Or, Xor]
        };
        let mut kernel = Structure::empty(Form::Each);
        let (first, other) = (kernel.every_reach(ty), kernel.scalar(ty));
        let ops = [Neg, Abs, Add, Sub, Mul, Div, Min, Max, Eq, Ne, Lt, Le];
        let mut value = kernel.chain(first, other, ops.iter().chain(own).copied());
        for to in real_types().flat_map(|other| [other, ty]) {
            value = kernel.push(Convert, to, &[value]);
        }
        let (index, len) = (kernel.index(), kernel.scalar(DType::I64));
        if !ty.is_float() {
            value = kernel.push(NonZero(0), ty, &[value, index, len]);
        }
        let [row, index] = [len, index].map(|at| kernel.push(Within(1), DType::I64, &[at, len]));
        for at in [row, index] {
            let source = kernel.operand(ty, Reach::Along);
            let fetched = kernel.push(Fetch(source), ty, &[at, len]);
            value = kernel.push(Add, ty, &[value, fetched]);
        }
        let can_add = ty.size() >= 4;
        let last = kernel.push(if can_add { PutAdd } else { Put }, ty, &[value, index, len]);
        kernel.output(last, Some(Reach::Along));
        kernel.assemble();
        if ty == DType::Bf16 {
            kernel.is_sm80 = true;
            kernel.assemble();
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_function_is_found() {
    for ty in [DType::F32, DType::F64] {
        let mut kernel = Structure::empty(Form::Each);
        let (first, other) = (kernel.every_reach(ty), kernel.scalar(ty));
        let last = kernel.chain(first, other, Function::ALL.iter().copied().map(Op::Call));
        kernel.output(last, Some(Reach::Along));
        let report = kernel.assemble();
        assert!(report.contains(" 0 bytes stack frame"), "{report}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_access_assembles_for_every_type() {
    for ty in real_types() {
        for (form, vector) in [(Form::Tiles, 4), (Form::Each, (16 / ty.size()).max(4))] {
            let mut kernel = Structure::empty(form);
            kernel.vector = vector as u8;
            let (value, pair) = (kernel.every_reach(ty), kernel.next_pair());
            let last = if form == Form::Tiles {
                Reach::Across
            } else {
                Reach::Strided
            };
            for reach in [pair, pair, Reach::Along, last] {
                kernel.output(value, Some(reach));
            }
            kernel.assemble();
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_reduction_assembles_in_every_form() {
    use Reduce::*;
    let forms = [true, false].map(|is_across| Form::Totals { is_across });
    for form in forms.into_iter().chain([HELD, LOOPED].map(Form::Rows)) {
        for ty in [DType::I8, DType::I64, DType::U64, DType::Bf16, DType::F64] {
            let mut kernel = Structure::empty(form);
            let (value, index) = (kernel.load(ty, Reach::Along), kernel.index());
            let divisor = kernel.scalar(DType::F64);
            let kinds = [Sum, Prod, Min, Max, ArgMin, ArgMax].into_iter();
            for kind in kinds.chain(ty.is_float().then_some(QuickSum)) {
                let (result, second) = match kind {
                    ArgMin | ArgMax => (DType::I64, index),
                    _ => (ty, divisor),
                };
                let total = kernel.push(Op::Reduce(kind), result, &[value, second]);
                kernel.output(total, None);
            }
            if matches!(form, Form::Rows(_)) {
                let shifted = kernel.push(Op::Sub, ty, &[value, kernel.outputs[0]]);
                let total = kernel.push(Op::Reduce(Max), ty, &[shifted]);
                let scaled = kernel.push(Op::Mul, ty, &[shifted, total]);
                kernel.output(shifted, Some(Reach::Along));
                kernel.output(scaled, Some(Reach::Along));
            }
            kernel.assemble();
        }
    }
}

/// A softmax in a block of 1024 threads, and the step of its input.
fn softmax(form: RowForm) -> (Structure, u8) {
    let (mut kernel, ty) = (Structure::empty(Form::Rows(form)), DType::F32);
    (kernel.rank, kernel.split, kernel.threads, kernel.is_sm80) = (2, 1, 1024, true);
    let (x, one) = (kernel.load(ty, Reach::Along), kernel.scalar(ty));
    let max = kernel.push(Op::Reduce(Reduce::Max), ty, &[x]);
    let powers = kernel.chain(x, max, [Op::Sub, Op::QuickExp]);
    let sum = kernel.push(Op::Reduce(Reduce::QuickSum), ty, &[powers]);
    let scale = kernel.push(Op::Div, ty, &[one, sum]);
    let result = kernel.push(Op::Mul, ty, &[powers, scale]);
    kernel.output(result, Some(Reach::Along));
    (kernel, x)
}

#[test]
#[ignore = "needs ptxas"]
fn a_softmax_of_long_rows_stays_in_registers() {
    for (form, passes) in [(HELD, 8), (LOOPED, 4)] {
        let report = Structure {
            passes,
            ..softmax(form).0
        }
        .assemble();
        assert!(report.contains(" 0 bytes spill stores"), "{report}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn a_fallback_assembles() {
    for form in [HELD, LOOPED] {
        let ((mut kernel, x), ty) = (softmax(form), DType::F32);
        let [least, most] =
            [Reduce::Min, Reduce::Max].map(|kind| kernel.push(Op::Reduce(kind), ty, &[x]));
        let condition = kernel.push(Op::Lt, DType::Bool, &[least, most]);
        let rare = kernel.push(Op::Sub, ty, &[x, least]);
        kernel.outputs[0] = kernel.push(Op::Fallback, ty, &[condition, kernel.outputs[0], rare]);
        kernel.assemble();
    }
}

//! The program that runs for each element: a list of steps, each of which may use the results of
//! earlier ones.

use smallvec::SmallVec;

use super::functions::Function;
use crate::DType;

pub(super) type Steps = SmallVec<[Step; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) op: Op,
    /// The type of the step's result.
    pub(super) ty: DType,
    /// The numbers of earlier steps. Entries past the operation's arity are 0.
    pub(super) arguments: [u8; 3],
}

/// A step's operation. All arguments are of one class, except conditions and indices. Integers
/// wrap. No step has a complex type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// The element of the load with this number.
    Load(u8),
    Scalar(u8),
    /// Converts to the class of the step's type, as Rust's `as` does.
    Convert,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Round,
    /// `exp`, which for `f32` on a GPU uses the approximate hardware instruction.
    QuickExp,
    Call(Function),
    Add,
    Sub,
    Mul,
    Div,
    /// The integer remainder.
    Rem,
    /// `Min` and `Max` propagate NaNs.
    Min,
    Max,
    /// `And`, `Or` and `Xor` are bitwise. `And` also takes floats.
    And,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    /// The second argument if the first is true, and otherwise the third.
    Select,
    /// The first argument, checked to be nonzero. On a zero the result is 1, and the kernel fails
    /// the check with this number, and reports the other two arguments.
    NonZero(u8),
    /// Bounds-checks an index against an axis's length, and resolves a negative one. If the index
    /// is outside, the kernel fails the check with this number and reports both, and the result is
    /// -1, which `Fetch`, `Put` and `PutAdd` skip.
    Within(u8),
    /// Gather: reads at `index * stride` past the current element of the load with this number, or
    /// gives 0 if the index is -1. The stride is a scalar.
    Fetch(u8),
    /// Scatter: stores a value at `index * stride` past the target's current element. It is the
    /// step of a group's only output, which stores nothing else. The group has no anchor.
    Put,
    /// Like `Put`, but adds the value.
    PutAdd,
    /// A reduction along the axes of the group's anchor. The result is uniform.
    Reduce(Reduce),
    /// Like `Select`, for a uniform condition that is seldom false. The third argument need only be
    /// computed for the rows that take it. It occurs only as the step of the only output of a group
    /// of rows, and that output has an element for each element of a row.
    Fallback,
}

/// A reduction of a step's first argument. Its order depends only on the plan and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reduce {
    /// A sum in 64 bits. Integers wrap to the step's type, which is of the argument's class. A sum
    /// of floats is divided by the second argument, an `f64` scalar, and rounded once to the step's
    /// type, which may be any float. It overflows only if that result does.
    Sum,
    /// A sum of floats of the step's type that may be accumulated in that type, as a tree.
    QuickSum,
    /// A product in 64 bits, rounded or wrapped once to the step's type, which is of the argument's
    /// class.
    Prod,
    /// `Min` and `Max` propagate NaNs. The step has the argument's type.
    Min,
    Max,
    /// The least second argument, an `i64` index, among the elements that are NaN, or if there are
    /// none, among those that equal the minimum or the maximum.
    ArgMin,
    ArgMax,
}

impl Op {
    pub(super) fn arity(self) -> usize {
        use Op::*;
        match self {
            Load(_) | Scalar(_) => 0,
            Convert | Neg | Abs | Sqrt | Floor | Ceil | Trunc | Round | QuickExp => 1,
            Reduce(self::Reduce::Sum | self::Reduce::ArgMin | self::Reduce::ArgMax) => 2,
            Reduce(_) => 1,
            Call(function) => function.arity(),
            Add | Sub | Mul | Div | Rem | Min | Max | And | Or | Xor | Eq | Ne | Lt | Le
            | Within(_) | Fetch(_) => 2,
            Select | Fallback | NonZero(_) | Put | PutAdd => 3,
        }
    }

    /// Whether the result can be a new value, which may need rounding, rather than one of the
    /// arguments.
    pub(super) fn is_arithmetic(self) -> bool {
        use Op::*;
        matches!(
            self,
            Convert | Sqrt | QuickExp | Call(_) | Add | Sub | Mul | Div
        )
    }

    pub(super) fn is_reduction(self) -> bool {
        matches!(self, Self::Reduce(_))
    }

    pub(super) fn is_scatter(self) -> bool {
        matches!(self, Self::Put | Self::PutAdd)
    }
}

impl Step {
    /// Whether the result must be rounded or wrapped to the step's type, as it would be if it were
    /// stored.
    pub(super) fn must_narrow(&self) -> bool {
        let may_wrap = matches!(self.op, Op::Neg | Op::Abs) && !self.ty.is_float();
        self.ty != self.ty.wide() && (self.op.is_arithmetic() || may_wrap)
    }

    /// The argument at a position, as the number of its step.
    pub(super) fn argument(&self, position: usize) -> usize {
        self.arguments[position].into()
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = usize> {
        self.arguments[..self.op.arity()]
            .iter()
            .map(|&at| at.into())
    }
}

/// Estimated cost of a maths function, relative to an addition.
pub(super) const CALL_COST: usize = 8;

/// Estimated cost of a program, in both work per element and code size.
pub(super) fn cost(steps: &[Step]) -> usize {
    steps.iter().map(|step| cost_of(step.op, step.ty)).sum()
}

pub(super) fn cost_of(op: Op, ty: DType) -> usize {
    match op {
        Op::Call(_) => CALL_COST,
        Op::Div | Op::Rem if !ty.is_float() => CALL_COST,
        _ => 1,
    }
}

/// Which steps are uniform: the same for all the elements that reduce to one result. Reductions
/// are, and so are steps whose arguments and loads all are.
pub(super) fn uniform_steps(steps: &[Step], is_uniform_load: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut are_uniform = Vec::with_capacity(steps.len());
    for step in steps {
        let has_uniform_arguments = step.arguments().all(|at| are_uniform[at]);
        are_uniform.push(match step.op {
            Op::Reduce(_) => true,
            Op::Load(load) | Op::Fetch(load) => {
                has_uniform_arguments && is_uniform_load(load.into())
            }
            _ => has_uniform_arguments,
        });
    }
    are_uniform
}

/// For each step, the number of passes over a row that must end before its result is known: the
/// most reductions on a path to it, itself included.
pub(super) fn stages(steps: &[Step]) -> Vec<usize> {
    let mut stages: Vec<usize> = Vec::with_capacity(steps.len());
    for step in steps {
        let before = step.arguments().map(|at| stages[at]).max();
        stages.push(before.unwrap_or(0) + usize::from(step.op.is_reduction()));
    }
    stages
}

//! Complex arithmetic, on the real and the imaginary parts.

use std::sync::Arc;

use smallvec::smallvec;

use crate::tensor::functions::Function;
use crate::tensor::graph::Operation;
use crate::tensor::layout::{Shape, common_shape};
use crate::tensor::program::Op;
use crate::tensor::value::{Argument, Value};
use crate::{DType, Result};

/// The parts of an operand. A real scalar has no imaginary part, so that an infinity is not
/// multiplied by its zero.
struct Parts(Value, Option<Value>);

impl Parts {
    /// The imaginary part, which is 0 if there is none.
    fn both(self) -> [Value; 2] {
        let imaginary = self
            .1
            .unwrap_or_else(|| self.0.filled_like(self.0.ty(), 0.0));
        [self.0, imaginary]
    }
}

/// `a * b`, combined by `op` with `c * d`.
fn products(op: Op, [a, b, c, d]: [&Value; 4]) -> Result<Value> {
    a.binary(Op::Mul, b)?.binary(op, &c.binary(Op::Mul, d)?)
}

impl Value {
    /// The complex numbers that have this value as their real parts.
    pub(in crate::tensor) fn complex(&self, imaginary: &Self) -> Result<Self> {
        self.stream_state().check_device(imaginary.stream_state())?;
        let shape = common_shape(self.shape(), imaginary.shape())?;
        let ty = if self.ty() == DType::F32 {
            DType::C32
        } else {
            DType::C64
        };
        let input = |part: &Self| match part.shape() {
            own if *own == shape => part.input(),
            _ => part.broadcast(&shape)?.input(),
        };
        let inputs = smallvec![input(self)?, input(imaginary)?];
        Ok(Self::pending(
            self.stream_state(),
            shape,
            ty,
            Operation::Complex,
            inputs,
        ))
    }

    /// The real and the imaginary parts of a complex value.
    pub(in crate::tensor) fn parts(&self) -> Result<[Self; 2]> {
        // A replay must not come between the two.
        let still = self.held_still()?;
        let whole = still.as_ref().unwrap_or(self);
        Ok([whole.part(0)?, whole.part(1)?])
    }

    /// Applies `work` to a real value, or to each part of a complex one.
    pub(in crate::tensor) fn by_parts(&self, work: impl Fn(&Self) -> Result<Self>) -> Result<Self> {
        if !self.ty().is_complex() {
            return work(self);
        }
        let [real, imaginary] = self.parts()?;
        work(&real)?.complex(&work(&imaginary)?)
    }

    /// An argument's parts of type `ty`, on this value's stream.
    fn parts_of(&self, argument: Argument<'_>, ty: DType) -> Result<Parts> {
        let constant = |scalar| Self::filled(self.stream_state(), Shape::new(), ty, scalar);
        Ok(match argument {
            Argument::Scalar(real) => Parts(constant(real), None),
            Argument::Complex([real, imaginary]) => {
                Parts(constant(real), Some(constant(imaginary)))
            }
            Argument::Value(value) => {
                self.stream_state().check_device(value.stream_state())?;
                let [real, imaginary] = value.parts()?.map(|part| {
                    if Arc::ptr_eq(part.stream_state(), self.stream_state()) {
                        Ok(part)
                    } else {
                        part.on(self.stream_state())
                    }
                });
                Parts(real?, Some(imaginary?))
            }
        })
    }

    pub(in crate::tensor) fn between_complex(
        &self,
        op: Op,
        [left, right]: [Argument<'_>; 2],
    ) -> Result<Self> {
        let ty = self.ty().real();
        let (left, right) = (self.parts_of(left, ty)?, self.parts_of(right, ty)?);
        match (op, &left, &right) {
            (Op::Mul | Op::Div, Parts(a, Some(b)), Parts(c, None))
            | (Op::Mul, Parts(c, None), Parts(a, Some(b))) => {
                return a.binary(op, c)?.complex(&b.binary(op, c)?);
            }
            _ => {}
        }
        let ([a, b], [c, d]) = (&left.both(), &right.both());
        match op {
            Op::Add | Op::Sub => a.binary(op, c)?.complex(&b.binary(op, d)?),
            Op::Mul => products(Op::Sub, [a, c, b, d])?.complex(&products(Op::Add, [a, d, b, c])?),
            Op::Div => quotient([a, b], [c, d]),
            Op::Eq => a.binary(op, c)?.binary(Op::And, &b.binary(op, d)?),
            Op::Ne => a.binary(op, c)?.binary(Op::Or, &b.binary(op, d)?),
            _ => unreachable!("complex numbers have no {op:?}"),
        }
    }

    pub(in crate::tensor) fn select_complex(
        &self,
        ty: DType,
        [yes, no]: [Argument<'_>; 2],
    ) -> Result<Self> {
        let ty = ty.real();
        let ([a, b], [c, d]) = (
            self.parts_of(yes, ty)?.both(),
            self.parts_of(no, ty)?.both(),
        );
        self.select(ty, &a, &c)?.complex(&self.select(ty, &b, &d)?)
    }

    /// A cast from or to a complex type. As in NumPy, a real type takes the real part.
    pub(in crate::tensor) fn cast_complex(&self, to: DType) -> Result<Self> {
        match (self.ty().is_complex(), to) {
            (false, _) => self
                .cast(to.real())?
                .complex(&self.filled_like(to.real(), 0.0)),
            (true, DType::C32 | DType::C64) => self.by_parts(|part| part.cast(to.real())),
            (true, DType::Bool) => self.binary(Op::Ne, self.constant(0.0)),
            (true, _) => self.part(0)?.cast(to),
        }
    }

    /// `Abs`, `Sqrt`, or a call of `Exp` or `Ln`, for a real or a complex value.
    pub(in crate::tensor) fn function(&self, op: Op) -> Result<Self> {
        if !self.ty().is_complex() {
            return self.unary(op);
        }
        let [a, b] = &self.parts()?;
        let magnitude = || a.binary(Op::Call(Function::Hypot), b);
        match op {
            Op::Abs => magnitude(),
            Op::Sqrt => root(a, b),
            Op::Call(Function::Ln) => {
                let angle = b.binary(Op::Call(Function::Atan2), a)?;
                magnitude()?.call(Function::Ln)?.complex(&angle)
            }
            _ => {
                // In two factors, since `exp(a)` can overflow where its product with a sine does not.
                let half = a.binary(Op::Mul, a.constant(0.5))?.call(Function::Exp)?;
                let scaled = |function| {
                    b.call(function)?
                        .binary(Op::Mul, &half)?
                        .binary(Op::Mul, &half)
                };
                let is_real = b.binary(Op::Eq, b.constant(0.0))?;
                scaled(Function::Cos)?.complex(&is_real.select(
                    b.ty(),
                    b,
                    &scaled(Function::Sin)?,
                )?)
            }
        }
    }
}

/// `(a + ib) / (c + id)` by Smith's method, which squares neither `c` nor `d`.
fn quotient([a, b]: [&Value; 2], [c, d]: [&Value; 2]) -> Result<Value> {
    let is_steep = c.unary(Op::Abs)?.binary(Op::Lt, &d.unary(Op::Abs)?)?;
    let pick = |steep, flat| is_steep.select(a.ty(), steep, flat);
    // Dividing both numbers by `i` makes a steep divisor flat.
    let (minus_a, minus_c) = (a.unary(Op::Neg)?, c.unary(Op::Neg)?);
    let [a, b, c, d] = [
        pick(b, a)?,
        pick(&minus_a, b)?,
        pick(d, c)?,
        pick(&minus_c, d)?,
    ];
    // A divisor of 0 gives infinities, as a real one does.
    let is_real = d.binary(Op::Eq, d.constant(0.0))?;
    let ratio = is_real.select(d.ty(), &d, &d.binary(Op::Div, &c)?)?;
    let plus_scaled = |op, x: &Value, y: &Value| x.binary(op, &y.binary(Op::Mul, &ratio)?);
    let divisor = plus_scaled(Op::Add, &c, &d)?;
    let real = plus_scaled(Op::Add, &a, &b)?.binary(Op::Div, &divisor)?;
    real.complex(&plus_scaled(Op::Sub, &b, &a)?.binary(Op::Div, &divisor)?)
}

/// The principal square root of `a + ib`. The sign of a zero `b` picks the side of the cut.
fn root(a: &Value, b: &Value) -> Result<Value> {
    let (ty, zero) = (a.ty(), a.constant(0.0));
    let size = a.unary(Op::Abs)?.binary(Op::Max, &b.unary(Op::Abs)?)?;
    // The parts are scaled by a square, so that the sum neither overflows nor is subnormal.
    let unit = size.binary(Op::Lt, a.constant(1.0))?.select(
        ty,
        a.constant(2f64.powi(28)),
        a.constant(0.5),
    )?;
    let square = unit.binary(Op::Mul, &unit)?;
    let [x, y] = [
        a.unary(Op::Abs)?.binary(Op::Mul, &square)?,
        b.binary(Op::Mul, &square)?,
    ];
    let sum = x
        .binary(Op::Call(Function::Hypot), &y)?
        .binary(Op::Add, &x)?;
    let larger = (sum.binary(Op::Mul, a.constant(0.5))?.unary(Op::Sqrt)?).binary(Op::Div, &unit)?;
    let smaller = b.binary(Op::Div, &larger.binary(Op::Add, &larger)?)?;
    let smaller = larger.binary(Op::Eq, zero)?.select(ty, b, &smaller)?;
    let is_below = b.binary(Op::Add, &b.recip()?)?.binary(Op::Lt, zero)?;
    let signed = is_below.select(ty, &larger.unary(Op::Neg)?, &larger)?;
    let is_left = a.binary(Op::Lt, zero)?;
    let real = is_left.select(ty, &smaller.unary(Op::Abs)?, &larger)?;
    real.complex(&is_left.select(ty, &signed, &smaller)?)
}

//! Element-wise operations, each of which adds a node.

use std::sync::Arc;

use smallvec::smallvec;

use super::Value;
use crate::tensor::check::{Caller, Check, Fault};
use crate::tensor::functions::Function;
use crate::tensor::graph::{Input, Inputs, Operation};
use crate::tensor::layout::{Layout, Shape, common_shape};
use crate::tensor::program::Op;
use crate::tensor::scalar::Scalar;
use crate::tensor::storage::Load;
use crate::tensor::stream_state::StreamState;
use crate::{DType, Error, Result};

#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "the sealed trait names it")]
pub enum Argument<'a> {
    Value(&'a Value),
    Scalar(Scalar),
    /// The parts of a complex number.
    Complex([Scalar; 2]),
}

impl<'a> From<&'a Value> for Argument<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(value)
    }
}

impl From<Scalar> for Argument<'_> {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Value {
    /// A scalar in the type that this value is computed in.
    pub(in crate::tensor) fn constant(&self, value: f64) -> Scalar {
        Scalar::for_dtype(self.ty(), value)
    }

    /// An argument as a value of this value's type, broadcast to `shape`.
    pub(in crate::tensor) fn operand(&self, argument: Argument<'_>, shape: &Shape) -> Result<Self> {
        Self::spread(self.stream_state(), shape.clone(), self.ty(), argument)
    }

    /// An argument as a value of type `ty`, broadcast to `shape`.
    pub(in crate::tensor) fn spread(
        stream_state: &Arc<StreamState>,
        shape: Shape,
        ty: DType,
        argument: Argument<'_>,
    ) -> Result<Self> {
        let filled = |scalar| Self::filled(stream_state, shape.clone(), ty.real(), scalar);
        let value = match argument {
            Argument::Scalar(scalar) => filled(scalar),
            Argument::Complex([real, imaginary]) => filled(real).complex(&filled(imaginary))?,
            Argument::Value(value) => {
                stream_state.check_device(value.stream_state())?;
                value.broadcast(&shape)?
            }
        };
        if value.ty() == ty {
            Ok(value)
        } else {
            value.cast(ty)
        }
    }

    pub(in crate::tensor) fn zeros(
        stream_state: &Arc<StreamState>,
        shape: Shape,
        ty: DType,
    ) -> Result<Self> {
        Self::spread(stream_state, shape, ty, Scalar::for_dtype(ty, 0.0).into())
    }

    /// The value as an input that broadcasts to `shape`.
    #[inline]
    pub(in crate::tensor) fn input_for(&self, shape: &Shape) -> Result<Input> {
        if shape.len() == self.shape().len() {
            return self.input();
        }
        let mut input = self.input()?;
        if let Input::Load(load) = &mut input {
            load.layout = load.layout.raised(shape.len() - self.shape().len());
        }
        Ok(input)
    }

    /// Applies `op`, on this value's stream, to real arguments of type `ty`. They may include this
    /// value.
    pub(in crate::tensor) fn combine(
        &self,
        op: Op,
        ty: DType,
        arguments: &[Argument<'_>],
    ) -> Result<Self> {
        let mut shapes = arguments.iter().filter_map(|argument| match argument {
            Argument::Value(value) => Some(value.shape()),
            _ => None,
        });
        let first = shapes.next().cloned().unwrap_or_default();
        let shape = shapes.try_fold(first, |shape, next| {
            if shape == *next {
                Ok(shape)
            } else {
                common_shape(&shape, next)
            }
        })?;
        let (scalar_type, mut inputs) = (
            if op.is_arithmetic() { ty.wide() } else { ty },
            Inputs::new(),
        );
        for argument in arguments {
            inputs.push(match argument {
                Argument::Scalar(scalar) => Input::Scalar(scalar.narrowed(scalar_type)),
                Argument::Complex(_) => unreachable!("complex numbers are lowered"),
                Argument::Value(value) => {
                    self.stream_state().check_device(value.stream_state())?;
                    value.input_for(&shape)?
                }
            });
        }
        let is_test = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        let ty = if is_test { DType::Bool } else { ty };
        Ok(Self::pending(
            self.stream_state(),
            shape,
            ty,
            Operation::Map(op),
            inputs,
        ))
    }

    pub(in crate::tensor) fn unary(&self, op: Op) -> Result<Self> {
        self.combine(op, self.ty(), &[self.into()])
    }

    pub(in crate::tensor) fn binary<'a>(
        &'a self,
        op: Op,
        other: impl Into<Argument<'a>>,
    ) -> Result<Self> {
        self.between(op, [self.into(), other.into()])
    }

    pub(in crate::tensor) fn call(&self, function: Function) -> Result<Self> {
        self.unary(Op::Call(function))
    }

    pub(in crate::tensor) fn recip(&self) -> Result<Self> {
        self.between(Op::Div, [self.constant(1.0).into(), self.into()])
    }

    /// Applies an operation that cannot fail to two arguments of this value's type.
    #[inline]
    pub(in crate::tensor) fn between(&self, op: Op, arguments: [Argument<'_>; 2]) -> Result<Self> {
        if self.ty().is_complex() {
            self.between_complex(op, arguments)
        } else {
            self.combine(op, self.ty(), &arguments)
        }
    }

    /// Like [`between`](Self::between), for any operator, remainders and integer division included.
    pub(in crate::tensor) fn operate(
        &self,
        op: Op,
        arguments: [Argument<'_>; 2],
        caller: Caller,
    ) -> Result<Self> {
        let ty = self.ty();
        match (op, arguments[1]) {
            (Op::Rem, _) if ty.is_float() => self.between(Op::Call(Function::Remainder), arguments),
            (Op::Div | Op::Rem, Argument::Scalar(Scalar { bits: 0, .. })) if !ty.is_float() => {
                Err(Error::invalid("integers cannot be divided by zero"))
            }
            // Integer division can fail, so it is computed at once, and only one kernel reports the
            // error.
            (Op::Div | Op::Rem, Argument::Value(divisor)) if !ty.is_float() => {
                let shape = match arguments[0] {
                    Argument::Value(dividend) => common_shape(dividend.shape(), divisor.shape())?,
                    _ => divisor.shape().clone(),
                };
                let (len, check) = (shape.iter().product(), caller.check(Fault::ZeroDivisor));
                let divisor = divisor.non_zero(shape, len, check)?;
                let result = self.between(op, [arguments[0], (&divisor).into()])?;
                result.place().map(|_| result)
            }
            _ => self.between(op, arguments),
        }
    }

    /// The elements, broadcast to `shape` and [checked](Op::NonZero) on the device. A zero reports
    /// its row-major index, and `len`.
    pub(in crate::tensor) fn non_zero(
        &self,
        shape: Shape,
        len: usize,
        check: &'static Check,
    ) -> Result<Self> {
        let inputs = smallvec![
            self.input_for(&shape)?,
            Input::Load(Load::counting(Layout::packed(&shape))),
            Input::Scalar(Scalar::of(len as i64)),
        ];
        let operation = Operation::Check(Op::NonZero(0), check);
        Ok(Self::pending(
            self.stream_state(),
            shape,
            self.ty(),
            operation,
            inputs,
        ))
    }

    /// `yes` where this value is true, and `no` elsewhere.
    pub(in crate::tensor) fn select<'a>(
        &'a self,
        ty: DType,
        yes: impl Into<Argument<'a>>,
        no: impl Into<Argument<'a>>,
    ) -> Result<Self> {
        if ty.is_complex() {
            self.select_complex(ty, [yes.into(), no.into()])
        } else {
            self.combine(Op::Select, ty, &[self.into(), yes.into(), no.into()])
        }
    }

    /// Converts each element as Rust's `as` does.
    pub(in crate::tensor) fn cast(&self, to: DType) -> Result<Self> {
        let from = self.ty();
        let convert = |value: &Self, ty| value.combine(Op::Convert, ty, &[value.into()]);
        let range = match to {
            DType::U8 => Some([u8::MIN.into(), u8::MAX.into()]),
            DType::I8 => Some([i8::MIN.into(), i8::MAX.into()]),
            DType::U16 => Some([u16::MIN.into(), u16::MAX.into()]),
            DType::I16 => Some([i16::MIN.into(), i16::MAX.into()]),
            DType::U32 => Some([u32::MIN.into(), u32::MAX.into()]),
            _ => None,
        };
        if from == to {
            self.on(self.stream_state())
        } else if from.is_complex() || to.is_complex() {
            self.cast_complex(to)
        } else if to == DType::Bool {
            self.binary(Op::Ne, self.constant(0.0))
        } else if let Some([least, most]) = range.filter(|_| from.is_float()) {
            let whole = convert(self, to.wide())?;
            let raised = whole.binary(Op::Max, whole.constant(least))?;
            convert(&raised.binary(Op::Min, whole.constant(most))?, to)
        } else if to.is_narrow_float() && !from.is_float() && from.size() > 2 {
            // Converting through `f32` would round twice.
            convert(&convert(self, DType::F64)?, to)
        } else {
            convert(self, to)
        }
    }
}

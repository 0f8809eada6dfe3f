//! Concatenations, gathers and scatters.

use smallvec::smallvec;

use crate::command::Extents;
use crate::library::{CallScope, continuing};
use crate::tensor::axes::{self, Position};
use crate::tensor::check::{Caller, Fault};
use crate::tensor::graph::{Input, Inputs, Operation};
use crate::tensor::layout::{Shape, ViewSpec, shape_of};
use crate::tensor::program::Op;
use crate::tensor::scalar::Scalar;
use crate::tensor::storage::Load;
use crate::tensor::value::{Argument, Value};
use crate::{DType, Error, Result};

/// A scatter-add widens only the elements that it touches, if it has at most one term for so many of
/// the tensor's elements.
const MIN_SPARSITY: usize = 4;

impl Value {
    pub(in crate::tensor) fn concatenate(parts: &[&Self], axis: impl Position) -> Result<Value> {
        let first = parts
            .first()
            .ok_or_else(|| Error::invalid("there must be at least one tensor"))?;
        let (axis, stream_state, mut shape) = (
            axes::axis(axis, first.shape())?,
            first.stream_state(),
            first.shape().clone(),
        );
        for part in &parts[1..] {
            let (own, other) = (first.shape(), part.shape());
            if own.len() != other.len()
                || (0..own.len()).any(|at| at != axis && own[at] != other[at])
            {
                let [own, other] = [own, other].map(|shape| Extents(shape));
                return Err(Error::invalid(format!(
                    "{own} and {other} can differ only along axis {axis}"
                )));
            }
            stream_state.check_device(part.stream_state())?;
            shape[axis] = shape[axis].saturating_add(other[axis]);
        }
        let (shape, ty) = (shape_of(&shape)?, first.ty());
        if shape.contains(&0) {
            return Self::zeros(stream_state, shape, ty);
        }
        // A part without elements has no index that could reach it.
        let parts = parts.iter().filter(|part| part.len() > 0);
        let ends = parts.clone().scan(0, |end, part| {
            *end += part.shape()[axis];
            Some(*end)
        });
        let join = |input: &dyn Fn(&Self) -> Result<Input>| {
            let inputs = parts
                .clone()
                .map(|part| input(part))
                .collect::<Result<Inputs>>()?;
            let operation = Operation::Concatenate {
                axis,
                ends: ends.clone().collect(),
            };
            Result::Ok(Self::pending(
                stream_state,
                shape.clone(),
                ty.real(),
                operation,
                inputs,
            ))
        };
        if !ty.is_complex() {
            return join(&Self::input);
        }
        let real = join(&|whole| whole.part(0)?.input())?;
        real.complex(&join(&|whole| whole.part(1)?.input())?)
    }

    pub(in crate::tensor) fn stack(parts: &[&Value], axis: impl Position) -> Result<Value> {
        let raise = |part: &&Value| {
            let [own, other] = [parts[0], part].map(|part| part.shape());
            if own != other {
                return Err(Error::invalid(format!(
                    "{} and {} must be equal",
                    Extents(own),
                    Extents(other)
                )));
            }
            part.view(&ViewSpec::whole(own).insert(axes::gap(axis, own)?, 1)?)
        };
        let raised = parts.iter().map(raise).collect::<Result<Vec<_>>>()?;
        Self::concatenate(&Vec::from_iter(&raised), axis)
    }

    /// The shape of the elements that `indices` pick along `axis`. If `may_repeat`, the other axes of
    /// this value may broadcast too.
    pub(in crate::tensor) fn picked_shape(
        &self,
        axis: usize,
        indices: &Self,
        may_repeat: bool,
    ) -> Result<Shape> {
        let (own, theirs) = (self.shape(), indices.shape());
        let len = |(at, (&own, &theirs)): (usize, (&usize, &usize))| match theirs {
            _ if at == axis || own == theirs || own == 1 && may_repeat => Some(theirs),
            1 => Some(own),
            _ => None,
        };
        let shape: Option<Shape> = own.iter().zip(theirs).enumerate().map(len).collect();
        let shape = shape.filter(|_| own.len() == theirs.len()).ok_or_else(|| {
        Error::invalid(format!(
            "the tensor is {} but the indices are {}; they must have as many axes, and all but axis {axis} must \
             broadcast",
            Extents(own),
            Extents(theirs)
        ))
    });
        shape_of(&shape?)
    }

    pub(in crate::tensor) fn indices_for(&self, indices: &Self) -> Result<Self> {
        self.stream_state().check_device(indices.stream_state())?;
        let cast = indices.cast(DType::I64)?;
        if indices.ty() != DType::U64 {
            return Ok(cast);
        }
        // An index from 2^63 on must not count from the end.
        let has_wrapped = cast.binary(Op::Lt, Scalar::of(0i64))?;
        has_wrapped.select(DType::I64, Scalar::of(i64::MAX), &cast)
    }

    /// `indices`, [checked](Op::Within) against an axis of this value, to pick elements of `shape`.
    fn checked(&self, axis: usize, shape: &Shape, indices: &Self, caller: Caller) -> Result<Self> {
        let len = self.shape()[axis];
        if len == 0 && !shape.contains(&0) {
            return Err(Error::invalid(format!(
                "axis {axis} of {} has no index",
                Extents(self.shape())
            )));
        }
        let inputs = smallvec![indices.input()?, Input::Scalar(Scalar::of(len as i64))];
        let operation = Operation::Check(Op::Within(0), caller.check(Fault::Index(axis)));
        Ok(Self::pending(
            self.stream_state(),
            indices.shape().clone(),
            DType::I64,
            operation,
            inputs,
        ))
    }

    /// Gathers along `axis`. `first` views the elements at index 0 of that axis, in a shape to which
    /// the indices broadcast.
    pub(in crate::tensor) fn fetch(
        &self,
        axis: usize,
        first: ViewSpec,
        indices: &Self,
        caller: Caller,
    ) -> Result<Self> {
        let (shape, indices) = (
            &first.shape,
            self.checked(axis, &first.shape, indices, caller)?,
        );
        self.by_parts(|part| {
            let inputs = smallvec![part.input()?, indices.input_for(shape)?];
            let operation = Operation::Gather {
                axis,
                first: Box::new(first.clone()),
            };
            Ok(Self::pending(
                self.stream_state(),
                shape.clone(),
                part.ty(),
                operation,
                inputs,
            ))
        })
    }

    /// Scatters with [`Op::Put`] or [`Op::PutAdd`].
    pub(in crate::tensor) fn put(
        &mut self,
        op: Op,
        axis: impl Position,
        indices: &Self,
        source: Argument<'_>,
        caller: Caller,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let axis = axes::axis(axis, self.shape())?;
        let shape = &self.picked_shape(axis, indices, false)?;
        // These two are values, so `own` computes them if they read this tensor's storage.
        let (indices, source) = (self.indices_for(indices)?, self.operand(source, shape)?);
        let place = self.own()?;
        let indices = self.checked(axis, shape, &indices, caller)?;
        (0..self.ty().parts()).try_for_each(|part| {
            let source = if source.ty().is_complex() {
                &source.part(part)?
            } else {
                &source
            };
            source.put_into(op, place.part(part), axis, &indices)
        })
    }

    /// Scatters this value along an axis of `target`, which nothing else reads.
    fn put_into(&self, op: Op, mut target: Load, axis: usize, checked: &Self) -> Result<()> {
        let (shape, stride) = (
            self.shape(),
            std::mem::take(&mut target.layout.strides[axis]),
        );
        let inputs = smallvec![
            self.input()?,
            checked.input_for(shape)?,
            Input::Scalar(Scalar::of(stride as i64))
        ];
        let scatter = Self::pending(
            checked.stream_state(),
            shape.clone(),
            target.ty,
            Operation::Map(op),
            inputs,
        );
        let mut group = scatter.scattering()?;
        group.aim_at(&target);
        continuing(|| checked.stream_state().run(&group))
    }

    /// Scatter-add. The sums are kept in a wider type if floats could overflow or stall on the way,
    /// or the elements are narrower than the GPU's 32-bit atomics.
    pub(in crate::tensor) fn put_sums(
        &mut self,
        axis: impl Position,
        indices: &Self,
        source: Argument<'_>,
        caller: Caller,
    ) -> Result<()> {
        let (axis, ty) = (axes::axis(axis, self.shape())?, self.ty());
        let shape = self.picked_shape(axis, indices, false)?;
        let wide = match ty {
            _ if ty.is_complex() && shape[axis] > 1 => DType::C64,
            _ if ty.is_float() && shape[axis] > 1 => DType::F64,
            _ if ty.size() < 4 => ty.wide(),
            _ => ty,
        };
        if wide == ty {
            return self.put(Op::PutAdd, axis, indices, source, caller);
        }
        let (_scope, widened) = (
            CallScope::enter(),
            match source {
                // A scalar is added without being rounded to a 16-bit type first.
                Argument::Scalar(scalar) => {
                    Self::filled(self.stream_state(), shape.clone(), scalar.ty, scalar)
                }
                source => self.operand(source, &shape)?,
            }
            .cast(wide)?,
        );
        if widened.len() > self.len() / MIN_SPARSITY {
            let mut sums = self.cast(wide)?;
            sums.put(Op::PutAdd, axis, indices, (&widened).into(), caller)?;
            return self.assign(&ViewSpec::whole(self.shape()), sums.cast(ty)?.group()?);
        }
        // Only the touched elements of `sums` are ever written or read.
        let indices = &self.indices_for(indices)?;
        let first = ViewSpec::whole(self.shape())
            .slice(axis, 0..1)
            .broadcast(&shape)?;
        let touched = |from: &Self, ty| from.fetch(axis, first.clone(), indices, caller)?.cast(ty);
        let mut sums = self.sibling(self.stream_state().allocate(wide, self.shape())?);
        sums.put(
            Op::Put,
            axis,
            indices,
            (&touched(self, wide)?).into(),
            caller,
        )?;
        sums.put(Op::PutAdd, axis, indices, (&widened).into(), caller)?;
        drop(widened);
        self.put(
            Op::Put,
            axis,
            indices,
            (&touched(&sums, ty)?).into(),
            caller,
        )
    }
}

//! Joining tensors, and reading and writing them at indices that are on the device.

use std::borrow::Borrow;

use super::axes::Position;
use super::check::{Caller, Fault};
use super::layout::{Shape, ViewSpec, shape_of};
use super::lazy::{Argument, Expression, Scalar, Value};
use super::plan::{Evaluation, OutputMode};
use super::program::Op;
use super::{Element, Integer, Number, Operand, Tensor, axes, with_call_site};
use crate::command::Extents;
use crate::library::{CallScope, continuing};
use crate::{DType, Error, Result};

impl<T: Element> Tensor<T> {
    /// Joins tensors along an existing axis. Their other axes must be equal.
    #[doc(alias = "cat")]
    #[doc(alias = "concat")]
    #[must_use]
    #[track_caller]
    pub fn concatenate(parts: &[impl Borrow<Self>], axis: impl Position) -> Self {
        match parts
            .iter()
            .map(|part| part.borrow().value())
            .collect::<Result<Vec<_>>>()
        {
            Ok(parts) => Self::of(with_call_site("concatenate", concatenate(&parts, axis))),
            Err(error) => Self::of(Err(error)),
        }
    }

    /// Joins tensors of one shape along a new axis, which is axis `axis` of the result.
    #[must_use]
    #[track_caller]
    pub fn stack(parts: &[impl Borrow<Self>], axis: impl Position) -> Self {
        match parts
            .iter()
            .map(|part| part.borrow().value())
            .collect::<Result<Vec<_>>>()
        {
            Ok(parts) => Self::of(with_call_site("stack", stack(&parts, axis))),
            Err(error) => Self::of(Err(error)),
        }
    }

    /// Picks one element for each index: along axis 1, `result[i, j] = self[i, indices[i, j]]`.
    /// This is NumPy's `take_along_axis`.
    ///
    /// `indices` must have this tensor's rank, and the other axes broadcast. A negative index
    /// counts from the end. An index outside the axis is reported by the next call that waits.
    #[doc(alias = "take_along_axis")]
    #[doc(alias = "take_along_dim")]
    #[must_use]
    #[track_caller]
    pub fn gather<I: Integer>(&self, axis: impl Position, indices: &Tensor<I>) -> Self {
        self.indexed("gather", indices, |value, indices, caller| {
            let axis = axes::axis(axis, value.shape())?;
            let shape = picked_shape(value, axis, indices, true)?;
            let first = ViewSpec::whole(value.shape())
                .slice(axis, 0..1)
                .broadcast(&shape)?;
            value.fetch(axis, &first, indices.broadcast(&shape)?, caller)
        })
    }

    /// Picks whole slices at some indices of an axis, which the axes of `indices` replace: along
    /// axis 0, `result[i, j, k] = self[indices[i, j], k]`. Indices are checked as in
    /// [`gather`](Self::gather).
    #[doc(alias = "index_select")]
    #[doc(alias = "embedding")]
    #[must_use]
    #[track_caller]
    pub fn take<I: Integer>(&self, axis: impl Position, indices: &Tensor<I>) -> Self {
        self.indexed("take", indices, |value, indices, caller| {
            let axis = axes::axis(axis, value.shape())?;
            let (mut first, mut picks) = (
                ViewSpec::whole(value.shape()).at(axis, 0),
                ViewSpec::whole(indices.shape()),
            );
            for &len in indices.shape().iter().rev() {
                first = first.insert(axis, len)?;
            }
            for _ in axis + 1..value.shape().len() {
                picks = picks.clone().insert(picks.shape.len(), 1)?;
            }
            value.fetch(
                axis,
                &first,
                indices.view_expression(&picks.broadcast(&first.shape)?)?,
                caller,
            )
        })
    }

    #[track_caller]
    fn indexed<I>(
        &self,
        name: &'static str,
        indices: &Tensor<I>,
        work: impl FnOnce(&Value, &Value, Caller) -> Result<Value>,
    ) -> Self {
        let caller = Caller::of(name);
        match self.value().and(indices.value()) {
            Ok(indices) => self.derive(name, |value| {
                work(value, &value.indices_for(indices)?, caller)
            }),
            Err(error) => Self::of(Err(error)),
        }
    }

    /// The reverse of [`gather`](Self::gather), in place: along axis 1, `self[i, indices[i, j]] = source[i, j]`.
    ///
    /// If several elements go to one position, any one of them may win. An index outside the axis
    /// is skipped, and reading the tensor then reports it, until
    /// [`forget_failure`](Self::forget_failure).
    ///
    /// Fails at once if an argument holds an error or is on another device, the axis does not
    /// exist, or the shapes do not broadcast.
    #[doc(alias = "put_along_axis")]
    #[doc(alias = "scatter_")]
    #[track_caller]
    pub fn scatter<I: Integer>(
        &mut self,
        axis: impl Position,
        indices: &Tensor<I>,
        source: impl Operand<T>,
    ) -> Result<()> {
        let (value, indices, source) = (self.value_mut()?, indices.value()?, source.argument()?);
        with_call_site(
            "scatter",
            value.put(Op::Put, axis, indices, source, Caller::of("scatter")),
        )
    }

    /// Clears a failure that has been reported, such as a scatter's bad index, and accepts the
    /// current contents. After an error in `+=` or another compound assignment, it restores the
    /// contents from before that.
    ///
    /// Fails if the tensor is the result of a failed operation, and so has no contents.
    #[track_caller]
    pub fn forget_failure(&mut self) -> Result<()> {
        if let Some(contents) = self.displaced.take() {
            self.value = Ok(contents);
        }
        let lent = self.value_mut()?.lend_mut(|_| true);
        with_call_site(
            "forget_failure",
            lent.and_then(|(region, _)| region.forget_failure()),
        )
    }
}

impl<T: Number> Tensor<T> {
    /// Like [`scatter`](Self::scatter), and fails likewise, but adds each element to its position.
    /// A GPU adds in any order, so the last bits of floats may vary from run to run. Floats are
    /// accumulated in `f64`, which takes a pass over the whole tensor.
    #[doc(alias = "scatter_add_")]
    #[track_caller]
    pub fn scatter_add<I: Integer>(
        &mut self,
        axis: impl Position,
        indices: &Tensor<I>,
        source: impl Operand<T>,
    ) -> Result<()> {
        let (value, indices, source) = (self.value_mut()?, indices.value()?, source.argument()?);
        with_call_site(
            "scatter_add",
            value.put_sums(axis, indices, source, Caller::of("scatter_add")),
        )
    }
}

fn concatenate(parts: &[&Value], axis: impl Position) -> Result<Value> {
    let _scope = CallScope::enter();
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
        if own.len() != other.len() || (0..own.len()).any(|at| at != axis && own[at] != other[at]) {
            let [own, other] = [own, other].map(|shape| Extents(shape));
            return Err(Error::invalid(format!(
                "{own} and {other} can differ only along axis {axis}"
            )));
        }
        stream_state.check_device(part.stream_state())?;
        shape[axis] = shape[axis].saturating_add(other[axis]);
    }
    let (place, mut start) = (stream_state.allocate(first.ty(), &shape_of(&shape)?)?, 0);
    for part in parts {
        let end = start + part.shape()[axis];
        let target = &place.with(
            ViewSpec::whole(&shape)
                .slice(axis, start..end)
                .apply(&place.layout),
        );
        let expression = &part.expression()?;
        continuing(|| {
            stream_state.run(Evaluation {
                shape: part.shape(),
                expression,
                target,
                output_mode: OutputMode::Store,
            })
        })?;
        start = end;
    }
    Ok(Value::new(stream_state, shape, place))
}

fn stack(parts: &[&Value], axis: impl Position) -> Result<Value> {
    let _scope = CallScope::enter();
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
    concatenate(&Vec::from_iter(&raised), axis)
}

/// The shape of the elements that `indices` pick along `axis`. If `may_repeat`, the other axes of
/// `value` may broadcast too.
fn picked_shape(value: &Value, axis: usize, indices: &Value, may_repeat: bool) -> Result<Shape> {
    let (own, theirs) = (value.shape(), indices.shape());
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

impl Value {
    fn indices_for(&self, indices: &Self) -> Result<Self> {
        self.stream_state().check_device(indices.stream_state())?;
        indices.cast(DType::I64)
    }

    /// Adds steps that bounds-check `indices` against an axis. Returns the step that gives the
    /// checked indices.
    fn check(
        &self,
        axis: usize,
        shape: &Shape,
        expression: &mut Expression,
        indices: Expression,
        caller: Caller,
    ) -> Result<u8> {
        let len = self.shape()[axis];
        if len == 0 && !shape.contains(&0) {
            return Err(Error::invalid(format!(
                "axis {axis} of {} has no index",
                Extents(self.shape())
            )));
        }
        let arguments = [
            expression.merge(&indices),
            expression.scalar(Scalar::of(len as i64)),
        ];
        expression.check = Some(caller.check(Fault::Index(axis)));
        Ok(expression.push(Op::Within, DType::I64, &arguments))
    }

    /// Gathers along `axis`. `first` views the elements at index 0 of that axis, in the shape of
    /// the indices.
    fn fetch(
        &self,
        axis: usize,
        first: &ViewSpec,
        indices: Expression,
        caller: Caller,
    ) -> Result<Self> {
        let _scope = CallScope::enter();
        let (mut expression, place) = (Expression::default(), self.place()?);
        let index = self.check(axis, &first.shape, &mut expression, indices, caller)?;
        let stride = expression.scalar(Scalar::of(place.layout.strides[axis] as i64));
        expression.push(
            Op::Fetch(expression.loads.len() as u8),
            self.ty(),
            &[index, stride],
        );
        expression
            .loads
            .push(place.with(first.apply(&place.layout)));
        Ok(Self::new(
            self.stream_state(),
            first.shape.clone(),
            self.stream_state().compute(&first.shape, &expression)?,
        ))
    }

    fn put(
        &mut self,
        op: Op,
        axis: impl Position,
        indices: &Self,
        source: Argument<'_>,
        caller: Caller,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (axis, ty) = (axes::axis(axis, self.shape())?, self.ty());
        let shape = &picked_shape(self, axis, indices, false)?;
        // The indices and the source become `Value`s, so that `own` copies them out if they read
        // this tensor's storage.
        let indices = Self::new(
            self.stream_state(),
            shape.clone(),
            self.indices_for(indices)?.broadcast(shape)?,
        );
        let source = Self::new(
            self.stream_state(),
            shape.clone(),
            source.broadcast(self.stream_state(), shape, ty)?,
        );
        let place = self.own(&mut Expression::default(), shape, None)?;

        let mut expression = source.expression()?;
        let (value, stride) = (
            expression.result(),
            expression.scalar(Scalar::of(place.layout.strides[axis] as i64)),
        );
        let index = self.check(axis, shape, &mut expression, indices.expression()?, caller)?;
        expression.push(op, ty, &[value, index, stride]);
        let mut target = place.clone();
        target.layout.strides[axis] = 0;
        continuing(|| {
            self.stream_state().run(Evaluation {
                shape,
                expression: &expression,
                target: &target,
                output_mode: OutputMode::Nothing,
            })
        })
    }

    /// Scatter-add. The tensor is widened temporarily if a sum of floats could overflow or stall
    /// on the way, or its elements are narrower than the GPU's 32-bit atomics.
    fn put_sums(
        &mut self,
        axis: impl Position,
        indices: &Self,
        source: Argument<'_>,
        caller: Caller,
    ) -> Result<()> {
        let (axis, ty) = (axes::axis(axis, self.shape())?, self.ty());
        let terms = picked_shape(self, axis, indices, false)?[axis];
        let wide = match ty {
            _ if ty.is_float() && terms > 1 => DType::F64,
            _ if ty.size() < 4 => ty.wide(),
            _ => ty,
        };
        if wide == ty {
            return self.put(Op::PutAdd, axis, indices, source, caller);
        }
        let (mut sums, widened);
        let source = match source {
            Argument::Value(source) => {
                widened = source.cast(wide)?;
                Argument::Value(&widened)
            }
            Argument::Scalar(scalar) if wide == DType::F64 => scalar.widest().into(),
            scalar => scalar,
        };
        sums = self.cast(wide)?;
        sums.put(Op::PutAdd, axis, indices, source, caller)?;
        self.assign(&ViewSpec::whole(self.shape()), sums.cast(ty)?.expression()?)
    }
}

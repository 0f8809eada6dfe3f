//! Reductions along the lines of a value, for softmax, layer norm and variance. A line is the set
//! of elements that reduce to one result.

use crate::tensor::axes::{self, AxisSet, Position};
use crate::tensor::fusion::policy;
use crate::tensor::graph::Operation;
use crate::tensor::program::{Op, Reduce};
use crate::tensor::value::Value;
use crate::{DType, Result};

/// An `f64` holds the sum of this many equal `f32` exactly.
const MAX_EXACT_LEN: usize = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);

/// A value's lines along some axes.
pub(super) struct Lines<'a> {
    value: &'a Value,
    axes: AxisSet,
    /// Whether the device holds each line at hand, so that its reductions are steps of one kernel.
    pub(super) are_held: bool,
}

/// Each element's distance from the mean of its line. A constant line has only zeros.
pub(super) struct Distances {
    /// The distances divided by `unit`, so that their squares sum with no overflow and no
    /// significant underflow.
    pub(super) scaled: Value,
    /// The power of two that each line has been divided by, if any.
    pub(super) unit: Option<Value>,
}

impl<'a> Lines<'a> {
    /// Lines along one axis, held if possible. Use them only within
    /// [`map`](Self::map).
    pub(super) fn along(value: &'a Value, axis: impl Position) -> Result<Self> {
        let (shape, axis) = (value.shape(), axes::axis(axis, value.shape())?);
        let device = value.stream_state().stream.device();
        let are_held =
            axis + 1 == shape.len() && policy::holds_row(device, value.ty(), shape[axis]);
        Ok(Self {
            are_held,
            ..Self::over(value, AxisSet::one(axis))
        })
    }

    /// Lines along any axes.
    pub(super) fn over(value: &'a Value, axes: AxisSet) -> Self {
        Self {
            value,
            axes: axes.kept(),
            are_held: false,
        }
    }

    /// Applies `work` to the value. 16-bit floats are widened, and rounded only at the end. An
    /// input above `max_cost` is computed first, since its steps would be unrolled for every
    /// element that a thread holds.
    pub(super) fn map(
        &self,
        max_cost: usize,
        work: impl FnOnce(&Self, &Value) -> Result<Value>,
    ) -> Result<Value> {
        let (ty, x) = (self.value.ty(), self.value.snapshot(max_cost)?);
        match x.len() {
            0 => Ok(x),
            _ if ty == ty.wide() => work(self, &x),
            _ => work(self, &x.cast(ty.wide())?),
        }
    }

    /// Ends the work of [`map`](Self::map) with its result.
    pub(super) fn finish(&self, result: &Value) -> Result<Value> {
        let result = result.cast(self.value.ty())?;
        if self.are_held {
            result.then(result.shape().clone(), Operation::Rowwise)
        } else {
            Ok(result)
        }
    }

    /// Ends the work of [`map`](Self::map) with `usual` in the lines where `condition` holds, and
    /// `rare` in the others. The lines must be held.
    pub(super) fn finish_with_fallback(
        &self,
        condition: &Value,
        usual: &Value,
        rare: &Value,
    ) -> Result<Value> {
        let ty = self.value.ty();
        let (usual, rare) = (usual.cast(ty)?, rare.cast(ty)?);
        usual.combine(
            Op::Fallback,
            ty,
            &[condition, &usual, &rare].map(Into::into),
        )
    }

    fn len(&self) -> usize {
        self.axes.len(self.value.shape())
    }

    pub(super) fn total(&self, x: &Value, reduction: Reduce) -> Result<Value> {
        match reduction {
            Reduce::Sum if self.are_held => x.reduce(Reduce::QuickSum, self.axes, 1),
            _ => x.reduce(reduction, self.axes, 1),
        }
    }

    pub(super) fn mean(&self, x: &Value) -> Result<Value> {
        if self.are_held {
            (self.total(x, Reduce::Sum)?).binary(Op::Div, x.constant(self.len() as f64))
        } else {
            x.reduce(Reduce::Sum, self.axes, self.len())
        }
    }

    /// Centres and scales each line of `x`. Every unit is at least half of `min_unit`.
    pub(super) fn distances(&self, x: &Value, min_unit: f64) -> Result<Distances> {
        let centred = |x: &Value| x.binary(Op::Sub, &self.mean(x)?);
        let x = &x.cast(if self.are_held { x.ty() } else { DType::F64 })?;
        // For narrower floats, `f64` has range and digits to spare.
        if x.ty() != self.value.ty().wide() && self.len() <= MAX_EXACT_LEN {
            let (scaled, unit) = (centred(x)?, None);
            return Ok(Distances { scaled, unit });
        }
        let (least, most) = x.ty().normal_range().into_inner();
        // The bit pattern of infinity is the mask of the exponent.
        let min_unit = min_unit.clamp(least, most).to_bits() & f64::INFINITY.to_bits();
        let powers = x.binary(Op::And, x.constant(f64::INFINITY))?;
        let unit = (self.total(&powers, Reduce::Max)?)
            .binary(Op::Max, x.constant(f64::from_bits(min_unit)))?;
        // Centring a second time removes the rounding error of the first mean.
        let scaled = centred(&centred(&x.binary(Op::Mul, &unit.recip()?)?)?)?;
        let unit = Some(unit);
        Ok(Distances { scaled, unit })
    }
}

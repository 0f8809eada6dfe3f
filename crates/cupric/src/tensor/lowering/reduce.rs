//! Sums, extremes and variances.

use smallvec::smallvec;

use super::lines::{Distances, Lines};
use crate::command::Extents;
use crate::tensor::axes::AxisSet;
use crate::tensor::graph::{Input, Inputs, Operation};
use crate::tensor::layout::{Layout, Shape, ViewSpec};
use crate::tensor::program::{Op, Reduce};
use crate::tensor::scalar::Scalar;
use crate::tensor::storage::Load;
use crate::tensor::value::Value;
use crate::{DType, Error, Result};

/// A variance is taken about an estimate of the mean, from one in so many of the elements. Its
/// square's distance from the mean's is then at most that many variances, which `f64` has the digits
/// to cancel. A line of up to `MAX_FROM_FIRST` elements takes its first, which needs no kernel.
const SAMPLE_RATIO: usize = 1 << 12;
const MAX_FROM_FIRST: usize = 1 << 20;

/// The shape of a reduction's result, which omits the reduced axes unless they are kept.
fn result_shape(shape: &Shape, axes: AxisSet) -> Shape {
    let lengths = axes.reduced(shape).into_iter().enumerate();
    let staying = lengths.filter(|&(axis, _)| axes.are_kept || !axes.has(axis));
    staying.map(|(_, len)| len).collect()
}

impl Value {
    /// Any reduction of real elements. A float sum is divided by `divisor`.
    pub(in crate::tensor) fn reduce(
        &self,
        reduction: Reduce,
        axes: AxisSet,
        divisor: usize,
    ) -> Result<Self> {
        let is_index = matches!(reduction, Reduce::ArgMin | Reduce::ArgMax);
        self.reduce_to(
            if is_index { DType::I64 } else { self.ty() },
            reduction,
            axes,
            divisor,
        )
    }

    /// Reduces to a result of type `ty`.
    fn reduce_to(
        &self,
        ty: DType,
        reduction: Reduce,
        axes: AxisSet,
        divisor: usize,
    ) -> Result<Self> {
        let (stream_state, shape) = (self.stream_state(), self.shape());
        let result = result_shape(shape, axes);
        if axes.len(shape) == 0 {
            let identity = match (reduction, ty) {
                (Reduce::Sum | Reduce::QuickSum, _) => 0.0 / divisor as f64,
                (Reduce::Prod, _) => 1.0,
                _ => {
                    let message =
                        format!("{} has no element to pick along those axes", Extents(shape));
                    return Err(Error::invalid(message));
                }
            };
            return Ok(Self::filled(
                stream_state,
                result,
                ty,
                Scalar::for_dtype(ty, identity),
            ));
        }
        let mut inputs: Inputs = smallvec![self.input()?];
        match reduction {
            Reduce::Sum => inputs.push(Input::Scalar(Scalar::of(divisor as f64))),
            Reduce::ArgMin | Reduce::ArgMax => inputs.push(Input::Load(Load::counting(
                Layout::packed(&axes.only(shape)),
            ))),
            _ => {}
        }
        let operation = Operation::Reduce {
            reduction,
            shape: Box::new(shape.clone()),
            axes: AxisSet::matching(shape, |axis| axes.has(axis)),
        };
        Ok(Self::pending(stream_state, result, ty, operation, inputs))
    }

    /// A sum or a product, in the type `ty`.
    pub(in crate::tensor) fn total(
        &self,
        ty: DType,
        reduction: Reduce,
        axes: AxisSet,
    ) -> Result<Self> {
        self.by_parts(|part| match ty.real() {
            ty if ty == part.ty() => part.reduce(reduction, axes, 1),
            ty => part.cast(ty)?.reduce(reduction, axes, 1),
        })
    }

    pub(in crate::tensor) fn mean(&self, axes: AxisSet) -> Result<Self> {
        self.by_parts(|part| part.reduce(Reduce::Sum, axes, axes.len(self.shape())))
    }

    /// `any`, as a maximum, or `all`, as a minimum.
    pub(in crate::tensor) fn test(&self, reduction: Reduce, axes: AxisSet) -> Result<Self> {
        if axes.len(self.shape()) > 0 {
            return self.reduce(reduction, axes, 1);
        }
        let (shape, answer) = (
            result_shape(self.shape(), axes),
            Scalar::of(reduction == Reduce::Min),
        );
        Ok(Self::filled(
            self.stream_state(),
            shape,
            DType::Bool,
            answer,
        ))
    }

    pub(in crate::tensor) fn variance(&self, axes: AxisSet, correction: usize) -> Result<Self> {
        if self.len() == 0 {
            return self.mean(axes);
        }
        let (x, len) = (self.snapshot(usize::MAX)?, axes.len(self.shape()));
        let divisor = len.saturating_sub(correction);
        if x.ty() != DType::F64 {
            let x = x.cast(DType::F64)?;
            let distances = x.binary(Op::Sub, &x.rough_mean(axes)?)?;
            let (mean, squares) = (
                distances.mean(axes)?,
                distances.binary(Op::Mul, &distances)?,
            );
            let spread = squares
                .mean(axes)?
                .binary(Op::Sub, &mean.binary(Op::Mul, &mean)?)?;
            let spread = spread.binary(Op::Max, spread.constant(0.0))?;
            return (spread.binary(Op::Mul, spread.constant(len as f64 / divisor as f64))?)
                .cast(self.ty());
        }
        // `f64` has no digits to spare for cancellation, so the mean is found first.
        let Distances { scaled, unit } = Lines::over(&x, axes).distances(&x, 0.0)?;
        let variance = scaled
            .binary(Op::Mul, &scaled)?
            .reduce(Reduce::Sum, axes, divisor)?;
        let Some(unit) = unit else {
            return Ok(variance);
        };
        let unit = unit.reshape(variance.shape().clone())?;
        variance.binary(Op::Mul, &unit)?.binary(Op::Mul, &unit)
    }

    /// The mean of the first few elements of each line, with the axes kept.
    fn rough_mean(&self, axes: AxisSet) -> Result<Self> {
        let (shape, len) = (self.shape(), axes.len(self.shape()));
        let mut wanted = if len <= MAX_FROM_FIRST {
            1
        } else {
            len / SAMPLE_RATIO
        };
        let mut sample = ViewSpec::whole(shape);
        for axis in (0..shape.len()).rev().filter(|&axis| axes.has(axis)) {
            sample = sample.slice(axis, 0..wanted.min(shape[axis]));
            wanted = wanted.div_ceil(shape[axis]);
        }
        match self.view(&sample)? {
            first if len <= MAX_FROM_FIRST => Ok(first),
            sample => sample.mean(axes.kept()),
        }
    }
}

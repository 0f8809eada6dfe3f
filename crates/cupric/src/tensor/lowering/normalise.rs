//! Softmax and layer norm. A device that holds a row at hand reads and writes it once.

use super::lines::{Distances, Lines};
use crate::Result;
use crate::tensor::axes::Position;
use crate::tensor::functions::Function;
use crate::tensor::fusion::policy::{MAX_NORM_INPUT_COST, MAX_SOFTMAX_INPUT_COST};
use crate::tensor::program::{Op, Reduce};
use crate::tensor::value::{Argument, Value};

impl Value {
    pub(in crate::tensor) fn softmax(&self, axis: impl Position) -> Result<Self> {
        Lines::along(self, axis)?.map(MAX_SOFTMAX_INPUT_COST, |lines, x| {
            let powers = x
                .binary(Op::Sub, &lines.total(x, Reduce::Max)?)?
                .unary(Op::QuickExp)?;
            lines.finish(&powers.binary(Op::Mul, &lines.total(&powers, Reduce::Sum)?.recip()?)?)
        })
    }

    pub(in crate::tensor) fn log_softmax(&self, axis: impl Position) -> Result<Self> {
        Lines::along(self, axis)?.map(MAX_SOFTMAX_INPUT_COST, |lines, x| {
            let shifted = x.binary(Op::Sub, &lines.total(x, Reduce::Max)?)?;
            let sum = lines.total(&shifted.unary(Op::QuickExp)?, Reduce::Sum)?;
            lines.finish(&shifted.binary(Op::Sub, &sum.call(Function::Ln)?)?)
        })
    }

    pub(in crate::tensor) fn layer_norm(
        &self,
        [weight, bias]: [Argument<'_>; 2],
        epsilon: f64,
    ) -> Result<Self> {
        let wide = self.ty().wide();
        let widened = |argument| match argument {
            Argument::Scalar(scalar) => Ok(Self::filled(
                self.stream_state(),
                self.shape().clone(),
                wide,
                scalar,
            )),
            argument => self
                .operand(argument, self.shape())?
                .snapshot(MAX_NORM_INPUT_COST)?
                .cast(wide),
        };
        let (lines, weight, bias) = (Lines::along(self, -1)?, widened(weight)?, widened(bias)?);
        lines.map(MAX_NORM_INPUT_COST, |lines, x| {
            let affine = |x: Value| x.binary(Op::Mul, &weight)?.binary(Op::Add, &bias);
            let exact = affine(standardised(lines, x, epsilon)?)?;
            if !lines.are_held {
                return lines.finish(&exact);
            }
            let (quick, is_accurate) = quickly_standardised(lines, x, epsilon)?;
            lines.finish_with_fallback(&is_accurate, &affine(quick)?, &exact)
        })
    }
}

/// Like [`standardised`], with two reductions in place of four. Also returns whether the result is
/// accurate: the variance has neither overflowed nor underflowed, and the mean is within four
/// deviations of 0.
fn quickly_standardised(lines: &Lines<'_>, x: &Value, epsilon: f64) -> Result<(Value, Value)> {
    let mean = lines.mean(x)?;
    let distances = x.binary(Op::Sub, &mean)?;
    let variance = lines.mean(&distances.binary(Op::Mul, &distances)?)?;
    let deviation = (variance.binary(Op::Add, x.constant(epsilon))?).unary(Op::Sqrt)?;
    let quarter = mean.binary(Op::Mul, x.constant(0.25))?;
    let least = (quarter.binary(Op::Mul, &quarter)?)
        .binary(Op::Max, x.constant(x.ty().normal_range().start().sqrt()))?;
    let is_finite = variance.binary(Op::Lt, x.constant(f64::INFINITY))?;
    let is_accurate = least
        .binary(Op::Le, &variance)?
        .binary(Op::And, &is_finite)?;
    Ok((distances.binary(Op::Mul, &deviation.recip()?)?, is_accurate))
}

/// `(x - mean) / sqrt(variance + epsilon)`.
fn standardised(lines: &Lines<'_>, x: &Value, epsilon: f64) -> Result<Value> {
    let Distances { scaled, unit } = lines.distances(x, epsilon.sqrt())?;
    let variance = lines.mean(&scaled.binary(Op::Mul, &scaled)?)?;
    let padded = match unit {
        Some(unit) => {
            let root = unit.between(
                Op::Div,
                [unit.constant(epsilon.sqrt()).into(), (&unit).into()],
            )?;
            variance.binary(Op::Add, &root.binary(Op::Mul, &root)?)?
        }
        None => variance.binary(Op::Add, variance.constant(epsilon))?,
    };
    // Scaled for huge elements, `epsilon` can underflow, and a constant row must not give 0 / 0.
    let least = padded.constant(*padded.ty().normal_range().start());
    let deviation = padded.unary(Op::Sqrt)?.binary(Op::Max, least)?;
    scaled.binary(Op::Mul, &deviation.recip()?)?.cast(x.ty())
}

//! Drawing indices by their weights.

use crate::command::Extents;
use crate::library::CallScope;
use crate::rand::Generator;
use crate::tensor::axes::AxisSet;
use crate::tensor::check::{Caller, Check, Fault};
use crate::tensor::kernels::draw::categorical;
use crate::tensor::program::{Op, Reduce};
use crate::tensor::scalar::Scalar;
use crate::tensor::value::Value;
use crate::tensor::{Floating, Tensor, axes};
use crate::{DType, Error, Result};

/// Upper bound on the sum of a row's integer weights.
const MAX_TOTAL: f64 = (1u64 << 62) as f64;
/// Up to this row length, rounding the weights to integers moves at most 2^-26 of the probability.
/// Longer rows are rescaled first.
const MAX_ROUGHLY_SCALED: usize = 1 << 18;

impl<T: Floating> Tensor<T> {
    /// Draws indices of the last axis with replacement, in proportion to the weights along that
    /// axis. The result's last axis has length `draws`. For logits, call [`softmax`](Self::softmax)
    /// first.
    ///
    /// A weight of 0 is never drawn. A row with a weight that is negative or not finite, or with only
    /// zeros, is reported by the next call that waits.
    ///
    /// ```
    /// # fn main() -> cupric::Result<()> {
    /// let stream = cupric::Device::best()?.stream()?;
    /// let mut generator = cupric::rand::Generator::new(&stream, 7)?;
    /// let weights = cupric::Tensor::from_slice(&stream, &[1.0f32, 0.0, 3.0], [3])?;
    /// let drawn = weights.categorical(&mut generator, 10_000);
    /// assert!((7300..7700).contains(&drawn.equal(2).sum().item()?));
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "multinomial")]
    #[doc(alias = "choice")]
    #[must_use]
    #[track_caller]
    pub fn categorical(&self, generator: &mut Generator, draws: usize) -> Tensor<i64> {
        let _scope = CallScope::enter();
        let caller = Caller::of("categorical");
        self.derive("categorical", |weights| {
            let (stream_state, axis) = (weights.stream_state(), axes::axis(-1, weights.shape())?);
            let (mut shape, choices) = (weights.shape().clone(), weights.shape()[axis]);
            if choices == 0 {
                let message = format!("{} has nothing to draw from", Extents(&shape));
                return Err(Error::invalid(message));
            }
            shape[axis] = draws;
            let (drawn, len) = (
                stream_state.allocate(DType::I64, &shape)?,
                shape.iter().product(),
            );
            let ends = weights
                .as_integers(axis, caller)?
                .cumulate::<i64>(axis)?
                .packed()?;
            let mut random = stream_state.stream.alloc::<u64>(len)?;
            generator.integers(&mut random)?;
            let (launch, ends) = (stream_state.stream.over(len), ends.flat(weights.len()));
            categorical(launch, [choices, draws], ends, &random, drawn.flat_mut(len))?;
            Ok(Value::new(stream_state, shape, drawn))
        })
    }
}

impl Value {
    /// Converts the weights to integers, scaled so that a row's sum just fits. Integer sums are
    /// exact, so rounding cannot give a weight of 0 a chance of being drawn.
    fn as_integers(&self, axis: usize, caller: Caller) -> Result<Self> {
        let (weights, choices) = (
            self.snapshot(usize::MAX)?.cast(DType::F64)?,
            self.shape()[axis],
        );
        let (zero, row) = (weights.constant(0.0), AxisSet::one(axis).kept());
        let is_finite = weights.binary(Op::Lt, weights.constant(f64::INFINITY))?;
        let is_valid = (weights.between(Op::Le, [zero.into(), (&weights).into()])?)
            .binary(Op::And, &is_finite)?;
        let greatest = weights
            .requiring(&is_valid, caller.check(Fault::Weight(axis)))?
            .reduce(Reduce::Max, row, 1)?;
        // A bad weight is reported before the bad row that it makes.
        greatest.place()?;
        let shares = weights.binary(Op::Div, &greatest)?;
        let scale = MAX_TOTAL / choices.next_power_of_two() as f64;
        let mut scaled = shares.binary(Op::Mul, Scalar::of(scale))?;
        if choices > MAX_ROUGHLY_SCALED {
            // The scale assumed that all weights equal the greatest. The actual sum shows how much
            // headroom is left.
            let sum = scaled.cast(DType::I64)?.reduce(Reduce::Sum, row, 1)?;
            let bound = sum
                .binary(Op::Add, Scalar::of(choices as i64))?
                .cast(DType::F64)?;
            let room = bound.recip()?.binary(Op::Mul, Scalar::of(MAX_TOTAL))?;
            scaled = scaled.binary(Op::Mul, &room)?;
        }
        scaled
            .requiring(
                &greatest.binary(Op::Ne, zero)?,
                caller.check(Fault::ZeroWeights(axis)),
            )?
            .cast(DType::I64)
    }

    /// The same elements, with a check that fails on the device wherever `condition` is false.
    fn requiring(&self, condition: &Self, check: &'static Check) -> Result<Self> {
        let shape = self.shape();
        (condition.non_zero(shape.clone(), shape[shape.len() - 1], check)?).select(
            self.ty(),
            self,
            self.constant(0.0),
        )
    }
}

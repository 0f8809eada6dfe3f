//! Sorting along an axis.

use crate::algo::Order;
use crate::command::Extents;
use crate::library::CallScope;
use crate::tensor::axes::Position;
use crate::tensor::layout::{Shape, ViewSpec};
use crate::tensor::value::Value;
use crate::tensor::{Number, Tensor, axes};
use crate::{DType, Error, Result, algo};

impl<T: Number> Tensor<T> {
    /// Sorts along an axis. The sort is stable, and NaNs are the greatest.
    #[must_use]
    #[track_caller]
    pub fn sort(&self, axis: impl Position, order: Order) -> Self {
        self.derive("sort", |value| {
            let axis = axes::axis(axis, value.shape())?;
            let (rows, stream_state) = (value.swapped_with_last(axis)?, value.stream_state());
            let (keys, sorted) = (
                rows.packed()?,
                stream_state.allocate(T::DTYPE, rows.shape())?,
            );
            let (len, shape) = (rows.len(), as_rows(rows.shape()));
            algo::sort(
                &stream_state.stream,
                order,
                keys.flat::<T>(len).packed(shape)?,
                sorted.flat_mut(len).packed_mut(shape)?,
            )?;
            rows.sibling(sorted).swapped_with_last(axis)
        })
    }

    /// The indices that would [`sort`](Self::sort) the tensor along an axis.
    #[must_use]
    #[track_caller]
    pub fn argsort(&self, axis: impl Position, order: Order) -> Tensor<i64> {
        self.derive("argsort", |value| {
            let axis = axes::axis(axis, value.shape())?;
            let [_, indices] = value.first::<T>(axis, value.shape()[axis], order)?;
            Ok(indices)
        })
    }

    /// The first `k` results of [`sort`](Self::sort) and of [`argsort`](Self::argsort) along an
    /// axis.
    ///
    /// ```
    /// use cupric::algo::Order;
    ///
    /// # fn main() -> cupric::Result<()> {
    /// let stream = cupric::Device::best()?.stream()?;
    /// let scores = cupric::Tensor::from_slice(&stream, &[1, 7, 4, 9, 2, 3], [2, 3])?;
    /// let (best, indices) = scores.top_k(-1, 2, Order::Descending);
    /// assert_eq!((best.to_vec()?, indices.to_vec()?), (vec![7, 4, 9, 3], vec![1, 2, 0, 2]));
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "topk")]
    #[must_use]
    #[track_caller]
    pub fn top_k(&self, axis: impl Position, k: usize, order: Order) -> (Self, Tensor<i64>) {
        let first = |value: &Value| value.first::<T>(axes::axis(axis, value.shape())?, k, order);
        match self.attempt("top_k", first) {
            Ok([top, indices]) => (Self::of(Ok(top)), Tensor::of(Ok(indices))),
            Err(error) => (Self::of(Err(error.clone())), Tensor::of(Err(error))),
        }
    }
}

impl Value {
    fn swapped_with_last(&self, axis: usize) -> Result<Self> {
        let rank = self.shape().len();
        let mut order: Shape = (0..rank).collect();
        order.swap(axis, rank - 1);
        self.view(&ViewSpec::whole(self.shape()).permute(&order))
    }

    /// The first `k` elements in sorted order along an axis, and their indices.
    fn first<T: Number>(&self, axis: usize, k: usize, order: Order) -> Result<[Self; 2]> {
        let _scope = CallScope::enter();
        if k > self.shape()[axis] {
            return Err(Error::invalid(format!(
                "axis {axis} of {} has fewer than {k} elements",
                Extents(self.shape())
            )));
        }
        let (rows, stream_state) = (self.swapped_with_last(axis)?, self.stream_state());
        let mut shape = rows.shape().clone();
        shape[self.shape().len() - 1] = k;
        let (all, kept, len) = (
            as_rows(rows.shape()),
            as_rows(&shape),
            shape.iter().product(),
        );
        let (top, indices) = (
            stream_state.allocate(T::DTYPE, &shape)?,
            stream_state.allocate(DType::I64, &shape)?,
        );
        algo::top_k(
            &stream_state.stream,
            order,
            rows.packed()?.flat::<T>(rows.len()).packed(all)?,
            top.flat_mut(len).packed_mut(kept)?,
            indices.flat_mut::<i64>(len).packed_mut(kept)?,
        )?;
        let restored =
            |place| Self::new(stream_state, shape.clone(), place).swapped_with_last(axis);
        Ok([restored(top)?, restored(indices)?])
    }
}

/// The shape as a matrix, with all axes but the last merged.
fn as_rows(shape: &[usize]) -> [usize; 2] {
    let (others, last) = shape.split_at(shape.len() - 1);
    [others.iter().product(), last[0]]
}

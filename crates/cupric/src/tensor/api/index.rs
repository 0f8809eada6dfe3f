//! Joining tensors, and reading and writing them at indices that are on the device.

use std::borrow::Borrow;

use crate::Result;
use crate::tensor::axes::Position;
use crate::tensor::check::Caller;
use crate::tensor::layout::ViewSpec;
use crate::tensor::program::Op;
use crate::tensor::value::Value;
use crate::tensor::{Arithmetic, Integer, Operand, Storable, Tensor, axes, with_call_site};

impl<T: Storable> Tensor<T> {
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
            Ok(parts) => Self::of(with_call_site(
                "concatenate",
                Value::concatenate(&parts, axis).and_then(Value::settled),
            )),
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
            Ok(parts) => Self::of(with_call_site(
                "stack",
                Value::stack(&parts, axis).and_then(Value::settled),
            )),
            Err(error) => Self::of(Err(error)),
        }
    }

    /// Picks one element for each index: along axis 1, `result[i, j] = self[i, indices[i, j]]`.
    /// This is NumPy's `take_along_axis`.
    ///
    /// `indices` must have this tensor's rank, and the other axes broadcast. A negative index
    /// counts from the end. An index outside the axis is reported when the result is computed, by
    /// the next call that waits.
    #[doc(alias = "take_along_axis")]
    #[doc(alias = "take_along_dim")]
    #[must_use]
    #[track_caller]
    pub fn gather<I: Integer>(&self, axis: impl Position, indices: &Tensor<I>) -> Self {
        self.indexed("gather", indices, |value, indices, caller| {
            let axis = axes::axis(axis, value.shape())?;
            let shape = value.picked_shape(axis, indices, true)?;
            let first = ViewSpec::whole(value.shape())
                .slice(axis, 0..1)
                .broadcast(&shape)?;
            value.fetch(axis, first, indices, caller)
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
            value.fetch(axis, first, &indices.view(&picks)?, caller)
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
                work(value, &value.indices_for(indices)?, caller)?.settled()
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

impl<T: Arithmetic> Tensor<T> {
    /// Like [`scatter`](Self::scatter), and fails likewise, but adds each element to its position.
    /// A GPU adds in any order, so the last bits of floats may vary from run to run. Floats are
    /// accumulated in `f64`.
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

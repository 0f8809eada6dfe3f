//! Other shapes and parts of a tensor, which copy nothing.

use super::new_shape;
use crate::command::Extents;
use crate::tensor::axes::{AxisSet, Position, Span};
use crate::tensor::layout::{Shape, ViewSpec, shape_of};
use crate::tensor::{NewShape, Storable, Tensor, axes};
use crate::{Error, Result};

impl<T: Storable> Tensor<T> {
    #[track_caller]
    fn derive_view(&self, name: &str, spec: impl FnOnce(ViewSpec) -> Result<ViewSpec>) -> Self {
        self.derive(name, |value| {
            value.view(&spec(ViewSpec::whole(value.shape()))?)
        })
    }

    /// The elements in row-major order, in another shape of the same size. They are copied only if
    /// strides cannot express that shape. One length can be -1, which is inferred from the others.
    ///
    /// ```
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let x = cupric::Tensor::arange(&stream, 0, 24, 1)?.reshape([2, 3, -1]);
    /// let batch: usize = x.shape()?[0];
    /// assert_eq!(x.reshape((batch, -1)).shape()?, [2, 12]);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn reshape<Kind>(&self, shape: impl NewShape<Kind>) -> Self {
        self.derive("reshape", |value| {
            value.reshape(new_shape::resolve(&shape, value.shape())?)
        })
    }

    /// The elements in row-major order, along one axis.
    #[doc(alias = "ravel")]
    #[must_use]
    #[track_caller]
    pub fn flatten(&self) -> Self {
        self.derive("flatten", |value| {
            value.reshape(Shape::from_iter([value.len()]))
        })
    }

    /// Swaps two axes.
    #[doc(alias = "swapaxes")]
    #[must_use]
    #[track_caller]
    pub fn transpose(&self, first: impl Position, second: impl Position) -> Self {
        self.derive_view("transpose", |spec| {
            let mut order: Shape = (0..spec.shape.len()).collect();
            order.swap(
                axes::axis(first, &spec.shape)?,
                axes::axis(second, &spec.shape)?,
            );
            Ok(spec.permute(&order))
        })
    }

    /// Swaps the last two axes.
    #[doc(alias = "mT")]
    #[must_use]
    #[track_caller]
    pub fn t(&self) -> Self {
        self.transpose(-2, -1)
    }

    /// The axes in another order: axis `i` of the result is axis `order[i]` of this tensor.
    #[must_use]
    #[track_caller]
    pub fn permute<P: Position>(&self, order: impl AsRef<[P]>) -> Self {
        self.derive_view("permute", |spec| {
            let order = order.as_ref();
            AxisSet::of(order, &spec.shape)?;
            if order.len() != spec.shape.len() {
                let message = format!(
                    "{} axes are named, but {} has more",
                    order.len(),
                    Extents(&spec.shape)
                );
                return Err(Error::invalid(message));
            }
            let order = order
                .iter()
                .map(|&axis| axes::axis(axis, &spec.shape))
                .collect::<Result<Shape>>()?;
            Ok(spec.permute(&order))
        })
    }

    /// A range of indices of an axis. Unlike in NumPy, a range that reaches outside the axis is an
    /// error.
    #[doc(alias = "narrow")]
    #[must_use]
    #[track_caller]
    pub fn slice(&self, axis: impl Position, range: impl Span) -> Self {
        self.derive_view("slice", |spec| spec.named_slice(axis, range))
    }

    /// Every `step`th index of an axis, from the first, or from the last if the step is negative.
    #[must_use]
    #[track_caller]
    pub fn step(&self, axis: impl Position, step: isize) -> Self {
        self.derive_view("step", |spec| spec.named_step(axis, step))
    }

    /// The elements at one index of an axis, without that axis.
    #[doc(alias = "select")]
    #[must_use]
    #[track_caller]
    pub fn at(&self, axis: impl Position, index: impl Position) -> Self {
        self.derive_view("at", |spec| spec.named_at(axis, index))
    }

    /// Removes an axis, which must have length 1.
    #[must_use]
    #[track_caller]
    pub fn squeeze(&self, axis: impl Position) -> Self {
        self.derive_view("squeeze", |spec| match axes::axis(axis, &spec.shape)? {
            axis if spec.shape[axis] == 1 => Ok(spec.at(axis, 0)),
            axis => Err(Error::invalid(format!(
                "axis {axis} of {} is not of length 1",
                Extents(&spec.shape)
            ))),
        })
    }

    /// Inserts an axis of length 1, which is axis `axis` of the result.
    #[doc(alias = "expand_dims")]
    #[must_use]
    #[track_caller]
    pub fn unsqueeze(&self, axis: impl Position) -> Self {
        self.derive_view("unsqueeze", |spec| {
            axes::gap(axis, &spec.shape).and_then(|axis| spec.insert(axis, 1))
        })
    }

    /// The elements repeated to fill a shape, by NumPy's rules: axes are matched from the last, and those
    /// that are missing or of length 1 repeat.
    #[doc(alias = "broadcast_to")]
    #[doc(alias = "expand")]
    #[must_use]
    #[track_caller]
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.derive_view("broadcast", |spec| {
            spec.broadcast(&shape_of(shape.as_ref())?)
        })
    }

    /// A contiguous row-major tensor. The elements are computed or copied now, unless they are
    /// already stored that way.
    #[doc(alias = "contiguous")]
    #[doc(alias = "ascontiguousarray")]
    #[must_use]
    #[track_caller]
    pub fn packed(&self) -> Self {
        self.derive("packed", |value| Ok(value.sibling(value.packed()?)))
    }

    /// The elements in row-major order, computed or copied now into memory of their own.
    ///
    /// ```
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let table = cupric::Tensor::arange(&stream, 0, 1_000_000, 1)?.eval()?;
    /// let half = table.slice(0, ..500_000).copy();
    /// drop(table); // frees it, where a view would keep it
    /// assert_eq!(half.max().item()?, 499_999);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn copy(&self) -> Self {
        self.derive("copy", |value| Ok(value.sibling(value.copy()?)))
    }
}

/// Views whose axes and indices come from a caller, and so are checked and may be negative.
impl ViewSpec {
    pub(super) fn named_slice(self, axis: impl Position, range: impl Span) -> Result<Self> {
        let axis = axes::axis(axis, &self.shape)?;
        axes::range(range, &self.shape, axis).map(|range| self.slice(axis, range))
    }

    pub(super) fn named_step(self, axis: impl Position, step: isize) -> Result<Self> {
        axes::axis(axis, &self.shape).and_then(|axis| self.step(axis, step))
    }

    pub(super) fn named_at(self, axis: impl Position, index: impl Position) -> Result<Self> {
        let axis = axes::axis(axis, &self.shape)?;
        axes::index(index, &self.shape, axis).map(|index| self.at(axis, index))
    }
}

//! Selection by a mask, whose result has a length that only the device knows.

use std::sync::Arc;

use crate::command::Extents;
use crate::library::CallScope;
use crate::tensor::layout::{Shape, ViewSpec, shape_of};
use crate::tensor::storage::Load;
use crate::tensor::stream_state::StreamState;
use crate::tensor::value::Value;
use crate::tensor::{Element, Tensor};
use crate::{DType, Error, Result, algo};

/// The result of a selection by mask. Its length stays on the device, so it can be made in a
/// [`Graph`](crate::Graph).
#[derive(Clone, Debug)]
pub struct Picked<T: Element> {
    padded: Tensor<T>,
    count: Tensor<i64>,
}

impl<T: Element> Picked<T> {
    /// Waits for the length, and returns only the selected elements. Fails if the selection failed.
    #[track_caller]
    pub fn trim(&self) -> Result<Tensor<T>> {
        self.padded.slice(0, ..self.count.item()?).eval()
    }

    /// The selected elements, padded with zeros. The first axis has one entry for each element of
    /// the mask.
    pub fn padded(&self) -> &Tensor<T> {
        &self.padded
    }

    /// The number of selected entries, as a tensor of no axes.
    pub fn count(&self) -> &Tensor<i64> {
        &self.count
    }
}

impl<T: Element> Tensor<T> {
    /// The elements where a mask is true, in row-major order, as NumPy's `x[mask]`. A mask that
    /// covers only this tensor's leading axes picks whole slices.
    ///
    /// Fails if either tensor holds an error, their devices differ, or the mask's shape is not a
    /// prefix of this tensor's.
    ///
    /// ```
    /// # fn main() -> cupric::Result<()> {
    /// let stream = cupric::Device::best()?.stream()?;
    /// let x = cupric::Tensor::from_slice(&stream, &[3, -1, 4, -1, 5, 9], [3, 2])?;
    /// assert_eq!(x.masked(&x.greater(3))?.trim()?.to_vec()?, [4, 5, 9]);
    /// let rows = x.masked(&x.at(1, 1).less(0))?.trim()?;
    /// assert_eq!((rows.shape()?, rows.to_vec()?), (&[2, 2][..], vec![3, -1, 4, -1]));
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "masked_select")]
    #[track_caller]
    pub fn masked(&self, mask: &Tensor<bool>) -> Result<Picked<T>> {
        let _scope = CallScope::enter();
        let flags = self.value().and(mask.value())?;
        let padded = self.attempt("masked", |value| value.masked::<T>(flags))?;
        Ok(Picked {
            padded: Self::of(Ok(padded)),
            count: mask.sum().eval()?,
        })
    }
}

impl Tensor<bool> {
    /// The row-major indices of the true elements, as NumPy's `flatnonzero`.
    ///
    /// Fails if the tensor holds an error, or memory runs out.
    #[doc(alias = "flatnonzero")]
    #[track_caller]
    pub fn nonzero(&self) -> Result<Picked<i64>> {
        let _scope = CallScope::enter();
        let indices = |value: &Value| {
            let shape = Shape::from_iter([value.len()]);
            let (stream_state, len) = (value.stream_state(), value.len());
            let out = zeros(stream_state, &shape, DType::I64)?;
            _ = algo::nonzero(
                &stream_state.stream,
                value.packed()?.flat(len),
                out.flat_mut::<i64>(len),
            )?;
            Ok(Value::new(stream_state, shape, out))
        };
        Ok(Picked {
            padded: Tensor::of(Ok(self.attempt("nonzero", indices)?)),
            count: self.sum().eval()?,
        })
    }
}

impl Value {
    fn masked<T: Element>(&self, mask: &Self) -> Result<Self> {
        let (stream_state, len) = (self.stream_state(), self.len());
        stream_state.check_device(mask.stream_state())?;
        let slice = self.shape().strip_prefix(&mask.shape()[..]).ok_or_else(|| {
            Error::invalid(format!(
                "the tensor is {} but the mask is {}; the mask must have the tensor's first axes",
                Extents(self.shape()),
                Extents(mask.shape())
            ))
        })?;
        let mut spread = ViewSpec::whole(mask.shape());
        for (axis, &len) in (mask.shape().len()..).zip(slice) {
            spread = spread.insert(axis, len)?;
        }
        let shape = shape_of(&[&[mask.len()], slice].concat())?;
        let (flags, out) = (
            mask.view(&spread)?.packed()?,
            zeros(stream_state, &shape, T::DTYPE)?,
        );
        _ = algo::select(
            &stream_state.stream,
            self.packed()?.flat::<T::Stored>(len),
            flags.flat(len),
            out.flat_mut(len),
        )?;
        Ok(Self::new(stream_state, shape, out))
    }
}

fn zeros(stream_state: &Arc<StreamState>, shape: &Shape, ty: DType) -> Result<Load> {
    Value::zeros(stream_state, shape.clone(), ty)?.copy()
}

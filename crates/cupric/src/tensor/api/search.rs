//! Medians, distinct values and searches, which rest on sorted order.

use super::composite::{Reduced, composite};
use crate::algo::{self, Order, Side};
use crate::tensor::axes::Axes;
use crate::tensor::{Floating, Number, Picked, Tensor};
use crate::{Error, Result};

impl<T: Number> Tensor<T> {
    /// The distinct elements, in ascending order. As in NumPy, NaNs count as one value, and so do
    /// both zeros.
    ///
    /// Fails if the tensor holds an error, or memory runs out.
    ///
    /// ```
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let x = cupric::Tensor::from_slice(&stream, &[3, 1, 3, 2], [2, 2])?;
    /// assert_eq!(x.unique()?.trim()?.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[track_caller]
    pub fn unique(&self) -> Result<Picked<T>> {
        composite("unique", || {
            let sorted = self.flatten().sort(0, Order::Ascending);
            let first = sorted.len()?.min(1);
            let earlier = sorted.slice(0, ..sorted.len()? - first);
            // Only NaNs follow a NaN, which is the one value that differs from itself.
            let is_new = sorted.slice(0, first..).not_equal(&earlier) & earlier.equal(&earlier);
            let flags = [Tensor::ones(self.stream()?, [first])?, is_new];
            sorted.masked(&Tensor::concatenate(&flags, 0))
        })
    }

    /// For each of `values`, the index at which inserting it would keep this vector in ascending
    /// order. As in NumPy, the vector's order is not checked, and NaNs are the greatest.
    #[doc(alias = "search_sorted")]
    #[doc(alias = "bucketize")]
    #[doc(alias = "digitize")]
    #[must_use]
    #[track_caller]
    pub fn searchsorted(&self, values: &Self, side: Side) -> Tensor<i64> {
        Tensor::composite("searchsorted", || {
            self.check_device(values)?;
            let (stream, shape) = (self.stream()?, self.shape()?);
            if shape.len() != 1 {
                return Err(Error::invalid(format!(
                    "the sorted tensor has shape {shape:?}, but must have 1 axis"
                )));
            }
            let mut places = Tensor::<i64>::alloc(stream, values.shape()?)?;
            algo::search_sorted(
                stream,
                side,
                self.flat()?,
                values.flat()?,
                places.flat_mut()?,
            )?;
            Ok(places)
        })
    }
}

impl<T: Floating> Tensor<T> {
    /// The middle element in sorted order, or the mean of the middle two, as in NumPy. It is a NaN
    /// if there is one, or if there are no elements.
    #[must_use]
    #[track_caller]
    pub fn median(&self) -> Self {
        Self::composite("median", || self.median_of(&Reduced::all(self.shape()?)))
    }

    /// [`median`](Self::median) along some axes.
    #[must_use]
    #[track_caller]
    pub fn median_over(&self, axes: impl Axes) -> Self {
        Self::composite("median_over", || {
            self.median_of(&Reduced::over(axes, self.shape()?)?)
        })
    }

    fn median_of(&self, Reduced { axes, len, result }: &Reduced) -> Result<Self> {
        if self.is_empty()? {
            return Self::filled(self.stream()?, result, T::from_f32(f32::NAN));
        }
        let mut order = Vec::from_iter(0..self.shape()?.len());
        order.sort_by_key(|axis| axes.contains(axis));
        let rows = self.permute(order).reshape([self.len()? / len, *len]);
        let sorted = rows.sort(1, Order::Ascending);
        let middle = sorted.slice(1, (len - 1) / 2..=len / 2).mean_over(1);
        // NaNs sort last.
        let last = sorted.at(1, -1);
        Ok(last.is_nan().select(&last, middle).reshape(result))
    }
}

//! Cutting, repeating, shifting and padding.

use std::iter;

use super::composite::{Reduced, composite};
use crate::command::Extents;
use crate::tensor::axes::{self, Axes, Position};
use crate::tensor::layout::{MAX_RANK, shape_of};
use crate::tensor::{Storable, Tensor};
use crate::{Error, Result};

/// What [`Tensor::pad`] adds. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pad<T> {
    /// A value: `0 0 1 2 3 0 0`.
    Constant(T),
    /// The mirror image about the end element: `3 2 1 2 3 2 1`.
    Reflect,
    /// The end element: `1 1 1 2 3 3 3`.
    #[doc(alias = "replicate")]
    Edge,
    /// The elements from the other end: `2 3 1 2 3 1 2`.
    #[doc(alias = "circular")]
    Wrap,
}

impl<T: Storable> Tensor<T> {
    /// Cuts an axis into views of the given lengths, as PyTorch's `split`.
    ///
    /// Fails if the tensor holds an error, or the lengths do not add up to the axis's.
    #[doc(alias = "split_with_sizes")]
    #[track_caller]
    pub fn split(&self, axis: impl Position, lengths: impl AsRef<[usize]>) -> Result<Vec<Self>> {
        composite("split", || {
            let (shape, lengths) = (self.shape()?, lengths.as_ref());
            let axis = axes::axis(axis, shape)?;
            let total = (lengths.iter()).try_fold(0usize, |total, &len| total.checked_add(len));
            if total != Some(shape[axis]) {
                return Err(Error::invalid(format!(
                    "the lengths {lengths:?} must add up to the length of axis {axis} of {}",
                    Extents(shape)
                )));
            }
            let mut end = 0;
            let next = |&len: &usize| {
                end += len;
                self.slice(axis, end - len..end).checked()
            };
            lengths.iter().map(next).collect()
        })
    }

    /// Cuts an axis into `count` views of equal length, rounded up. As in PyTorch, the last view
    /// can be shorter, and there are fewer views if the axis runs out.
    ///
    /// Fails if the tensor holds an error, or `count` is 0.
    #[doc(alias = "array_split")]
    #[track_caller]
    pub fn chunk(&self, axis: impl Position, count: usize) -> Result<Vec<Self>> {
        composite("chunk", || {
            let axis = axes::axis(axis, self.shape()?)?;
            if count == 0 {
                return Err(Error::invalid("there must be at least one chunk"));
            }
            let len = self.shape()?[axis];
            let step = len.div_ceil(count).max(1);
            (0..len.max(1))
                .step_by(step)
                .map(|start| self.slice(axis, start..len.min(start + step)).checked())
                .collect()
        })
    }

    /// A view with some axes reversed.
    #[must_use]
    #[track_caller]
    pub fn flip(&self, axes: impl Axes) -> Self {
        Self::composite("flip", || {
            let axes = Reduced::over(axes, self.shape()?)?.axes;
            Ok((axes.into_iter()).fold(self.clone(), |x, axis| x.step(axis, -1)))
        })
    }

    /// Moves each element `shift` places along an axis. Elements that leave one end come back at
    /// the other.
    #[must_use]
    #[track_caller]
    pub fn roll(&self, axis: impl Position, shift: isize) -> Self {
        Self::composite("roll", || {
            let axis = axes::axis(axis, self.shape()?)?;
            let len = self.shape()?[axis];
            Ok(match shift.rem_euclid(len.max(1) as isize) as usize {
                0 => self.clone(),
                shift => {
                    let cut = len - shift;
                    Self::concatenate(&[self.slice(axis, cut..), self.slice(axis, ..cut)], axis)
                }
            })
        })
    }

    /// Repeats the whole tensor along each axis. As in NumPy, `repeats` and the shape are matched
    /// from the last, and the shorter is padded with ones.
    #[doc(alias = "repeat")]
    #[must_use]
    #[track_caller]
    pub fn tile(&self, repeats: impl AsRef<[usize]>) -> Self {
        Self::composite("tile", || self.tiled(repeats.as_ref()))
    }

    fn tiled(&self, repeats: &[usize]) -> Result<Self> {
        let rank = self.shape()?.len().max(repeats.len());
        let [lengths, repeats] =
            [self.shape()?, repeats].map(|short| [&vec![1; rank - short.len()], short].concat());
        let pairs = || iter::zip(&lengths, &repeats);
        let shape = Vec::from_iter(pairs().map(|(len, count)| len.saturating_mul(*count)));
        if shape_of(&shape)?.contains(&0) {
            return Self::zeros(self.stream()?, shape);
        }
        // Each repeat becomes a broadcast axis, before the axis that it repeats.
        let (from, to): (Vec<_>, Vec<_>) = pairs()
            .flat_map(|(&len, &count)| [(1, count), (len, len)])
            .filter(|(_, len)| *len > 1)
            .unzip();
        if to.len() <= MAX_RANK {
            return Ok(self.reshape(from).broadcast(to).reshape(shape));
        }
        let repeat = |x: Self, axis| {
            x.reshape([&lengths[..=axis], &shape[axis + 1..]].concat())
                .repeated(axis, repeats[axis])
        };
        (0..rank).rev().try_fold(self.clone(), repeat)
    }

    /// `count` copies of the tensor, joined along an axis.
    fn repeated(&self, axis: usize, count: usize) -> Result<Self> {
        let mut shape = self.shape()?.to_vec();
        let [outer, inner]: [usize; 2] =
            [&shape[..axis], &shape[axis..]].map(|part| part.iter().product());
        shape[axis] = shape[axis].saturating_mul(count);
        let copies = self
            .reshape([outer, 1, inner])
            .broadcast([outer, count, inner]);
        copies.reshape(shape).checked()
    }

    /// Adds `before` elements at the start of each of some axes, and `after` at the end. The
    /// padding may be longer than the axis. Only a constant can pad an empty axis.
    ///
    /// ```
    /// use cupric::tensor::Pad;
    ///
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let x = cupric::Tensor::from_slice(&stream, &[1, 2, 3], [3])?;
    /// assert_eq!(x.pad(0, [2, 1], Pad::Reflect).to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn pad(&self, axes: impl Axes, [before, after]: [usize; 2], mode: Pad<T>) -> Self {
        Self::composite("pad", || {
            let axes = Reduced::over(axes, self.shape()?)?.axes;
            (axes.into_iter()).try_fold(self.clone(), |x, axis| {
                x.padded(axis, [before, after], mode)
            })
        })
    }

    fn padded(self, axis: usize, [before, after]: [usize; 2], mode: Pad<T>) -> Result<Self> {
        let (shape, len) = (self.shape()?, self.shape()?[axis]);
        let with_len = |len| shape_of(&[&shape[..axis], &[len], &shape[axis + 1..]].concat());
        if with_len(len.saturating_add(before).saturating_add(after))?[axis] == len {
            return Ok(self);
        }
        let [head, tail] = match mode {
            Pad::Constant(value) => {
                [before, after].map(|width| Self::filled(self.stream()?, with_len(width)?, value))
            }
            _ if len == 0 => {
                return Err(Error::invalid(format!(
                    "axis {axis} of {} is empty, so only a constant can pad it",
                    Extents(shape)
                )));
            }
            Pad::Wrap => self.cycled(axis, len, [before, after]),
            Pad::Reflect if before.max(after) < len => [1..1 + before, len - 1 - after..len - 1]
                .map(|range| Ok(self.slice(axis, range).step(axis, -1))),
            Pad::Reflect if len > 1 => {
                let back = self.slice(axis, 1..len - 1).step(axis, -1);
                Self::concatenate(&[&self, &back], axis).cycled(axis, len, [before, after])
            }
            Pad::Edge | Pad::Reflect => [(0, before), (len - 1, after)]
                .map(|(end, width)| Ok(self.slice(axis, end..=end).broadcast(with_len(width)?))),
        };
        Self::concatenate(&[&head?, &self, &tail?], axis).checked()
    }

    /// The elements before index 0, and from index `end` on, if an axis repeated without end.
    fn cycled(&self, axis: usize, end: usize, [before, after]: [usize; 2]) -> [Result<Self>; 2] {
        [(-(before as isize), before), (end as isize, after)].map(|(start, width)| {
            let period = self.shape()?[axis];
            let start = start.rem_euclid(period as isize) as usize;
            let range = start..start + width;
            Ok(if range.end <= period {
                self.slice(axis, range)
            } else {
                (self.repeated(axis, range.end.div_ceil(period))?).slice(axis, range)
            })
        })
    }

    /// Each matrix with zeros above a diagonal. Diagonal 0 is the main one, and 1 the next above.
    #[must_use]
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Self {
        Self::composite("tril", || {
            let is_kept = self.diagonals()?.less_equal(diagonal as i64);
            Ok(is_kept.select(self, self.scalar(0.0)?))
        })
    }

    /// Each matrix with zeros below a diagonal, which is numbered as in [`tril`](Self::tril).
    #[must_use]
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Self {
        Self::composite("triu", || {
            let is_kept = self.diagonals()?.greater_equal(diagonal as i64);
            Ok(is_kept.select(self, self.scalar(0.0)?))
        })
    }

    /// The column less the row, for each element of one matrix.
    pub(super) fn diagonals(&self) -> Result<Tensor<i64>> {
        let (_, [rows, columns]) = self.matrices()?;
        Ok(self.counting(columns)? - self.counting(rows)?.unsqueeze(1))
    }

    /// The batch axes, and the last two.
    pub(super) fn matrices(&self) -> Result<(&[usize], [usize; 2])> {
        match self.shape()? {
            [batch @ .., rows, columns] => Ok((batch, [*rows, *columns])),
            shape => Err(Error::invalid(format!(
                "the tensor has shape {shape:?}, but must have at least 2 axes"
            ))),
        }
    }
}

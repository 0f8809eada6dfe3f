//! Shapes, strides, and the views that need no copy.

use std::ops::Range;

use arrayvec::ArrayVec;
use bytemuck::Pod;

use super::axes::AxisSet;
use crate::command::{Axes, Extents, element_count};
use crate::runtime::Region;
use crate::{Error, Result, Strided, View};

pub(super) const MAX_RANK: usize = 8;

pub(super) type Shape = ArrayVec<usize, MAX_RANK>;

/// Checks the rank and the element count, so that no later product of the lengths overflows.
pub(super) fn shape_of(lengths: &[usize]) -> Result<Shape> {
    let shape = Shape::try_from(lengths).map_err(|_| too_many_axes(lengths.len()))?;
    element_count::<u8>(lengths).map(|_| shape)
}

fn too_many_axes(rank: usize) -> Error {
    Error::invalid(format!(
        "a tensor has at most {MAX_RANK} axes, but this would have {rank}"
    ))
}

/// The broadcast shape, by NumPy's rule: axes are matched from the last, and those that are missing
/// or of length 1 repeat.
pub(super) fn common_shape(first: &[usize], second: &[usize]) -> Result<Shape> {
    let (long, short) = if first.len() < second.len() {
        (second, first)
    } else {
        (first, second)
    };
    let mut shape: Shape = long.iter().copied().collect();
    for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *len == 1 {
            *len = other;
        } else if other != 1 && other != *len {
            return Err(Error::invalid(format!(
                "{} and {} cannot be broadcast together; counted from the last, axes must be equally long or \
                 of length 1",
                Extents(first),
                Extents(second)
            )));
        }
    }
    shape_of(&shape)
}

/// An offset and strides, in elements. An axis of length 1 has stride 0, so that equal layouts
/// compare equal.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Layout {
    pub(super) offset: isize,
    pub(super) strides: [isize; MAX_RANK],
}

impl Layout {
    /// The contiguous row-major layout.
    pub(super) fn packed(shape: &[usize]) -> Self {
        let (mut layout, mut stride) = (Self::default(), 1);
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            layout.strides[axis] = stride;
            stride *= shape[axis] as isize;
        }
        layout
    }

    pub(super) fn is_packed(&self, shape: &[usize]) -> bool {
        self.strides == Self::packed(shape).strides || shape.contains(&0)
    }

    /// Whether each stride covers the span of all smaller ones, so that no two elements overlap.
    pub(super) fn is_nested(&self, shape: &[usize]) -> bool {
        let shape = std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
        let strides = self.strides.map(isize::unsigned_abs);
        Axes::<MAX_RANK> { shape, strides }.is_nested()
    }

    /// The layout after `count` axes have been put in front by broadcasting.
    pub(super) fn raised(mut self, count: usize) -> Self {
        self.strides.copy_within(..MAX_RANK - count, count);
        self.strides[..count].fill(0);
        self
    }

    /// The layout in which each element's offset is its index along `axis`.
    pub(super) fn along(shape: &[usize], axis: usize) -> Self {
        let mut layout = Self::default();
        layout.strides[axis] = (shape[axis] > 1).into();
        layout
    }

    /// The axes along which the elements do not just repeat.
    #[inline]
    pub(super) fn varies(&self) -> AxisSet {
        AxisSet::of_strides(&self.strides)
    }

    #[inline]
    pub(super) fn distinct_len(&self, shape: &[usize]) -> usize {
        self.varies().len(shape)
    }

    pub(super) fn is_forward(&self) -> bool {
        self.strides.iter().all(|stride| *stride >= 0)
    }

    /// A view with this layout, which must have no negative stride. Leading axes of length 1 pad
    /// the rank to `RANK`.
    pub(super) fn strided<'a, T: Pod, const RANK: usize>(
        &self,
        region: Region<'a>,
        shape: &[usize],
    ) -> Strided<'a, T, RANK> {
        let (mut lengths, missing) = ([1; RANK], RANK - shape.len());
        lengths[missing..].copy_from_slice(shape);
        let mut axes = Axes::packed(lengths);
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
            axes.strides[missing + axis] = self.strides[axis] as usize;
        }
        Strided::new(region, self.offset as usize, axes)
    }

    /// A flat view with this layout, which must be contiguous.
    pub(super) fn flat<'a, T: Pod>(&self, region: Region<'a>, len: usize) -> View<'a, T> {
        Strided::new(region, self.offset as usize, Axes::packed([len])).flat()
    }

    /// The layout after a reshape, or `None` if strides cannot express it.
    pub(super) fn reshaped(&self, from: &[usize], to: &[usize]) -> Option<Self> {
        let mut layout = Self {
            offset: self.offset,
            ..Self::default()
        };
        if from.contains(&0) {
            return Some(layout);
        }
        let mut sources = (0..from.len()).rev().filter(|&axis| from[axis] > 1);
        // A run of evenly spaced elements that the new axes have yet to use up.
        let (mut stride, mut left) = (0isize, 1usize);
        for axis in (0..to.len()).rev().filter(|&axis| to[axis] > 1) {
            while !left.is_multiple_of(to[axis]) {
                let source = sources.next()?;
                if left == 1 {
                    stride = self.strides[source];
                } else if stride.checked_mul(left as isize) != Some(self.strides[source]) {
                    return None;
                }
                left *= from[source];
            }
            layout.strides[axis] = stride;
            (stride, left) = (stride.wrapping_mul(to[axis] as isize), left / to[axis]);
        }
        Some(layout)
    }
}

/// A view of a shape (a slice, step, permutation or broadcast) that can be applied to any layout.
#[derive(Clone)]
pub(super) struct ViewSpec {
    pub(super) shape: Shape,
    /// For each axis of the view, its source axis and its step along that. A step of 0 broadcasts.
    walks: ArrayVec<(usize, isize), MAX_RANK>,
    /// The index in the source of the view's first element.
    start: [isize; MAX_RANK],
}

impl ViewSpec {
    pub(super) fn whole(shape: &Shape) -> Self {
        Self {
            shape: shape.clone(),
            walks: (0..shape.len()).map(|axis| (axis, 1)).collect(),
            start: [0; MAX_RANK],
        }
    }

    /// The layout of this view of `layout`. The arithmetic can wrap only if the view is empty.
    pub(super) fn apply(&self, layout: &Layout) -> Layout {
        let skipped = self
            .start
            .iter()
            .zip(layout.strides)
            .map(|(at, stride)| at.wrapping_mul(stride));
        let mut view = Layout {
            offset: skipped.fold(layout.offset, isize::wrapping_add),
            ..Layout::default()
        };
        for (axis, &(source, step)) in self.walks.iter().enumerate() {
            if self.shape[axis] > 1 {
                view.strides[axis] = layout.strides[source].wrapping_mul(step);
            }
        }
        view
    }

    /// `order` must name each axis once.
    pub(super) fn permute(self, order: &[usize]) -> Self {
        Self {
            shape: order.iter().map(|&axis| self.shape[axis]).collect(),
            walks: order.iter().map(|&axis| self.walks[axis]).collect(),
            ..self
        }
    }

    pub(super) fn slice(mut self, axis: usize, range: Range<usize>) -> Self {
        if !range.is_empty() {
            let (source, step) = self.walks[axis];
            self.start[source] += step * range.start as isize;
        }
        self.shape[axis] = range.len();
        self
    }

    pub(super) fn step(mut self, axis: usize, step: isize) -> Result<Self> {
        let len = self.shape[axis];
        if step == 0 {
            return Err(Error::invalid("the step cannot be 0"));
        }
        if step < 0 {
            self = self.slice(axis, len.saturating_sub(1)..len);
        }
        self.shape[axis] = len.div_ceil(step.unsigned_abs());
        if self.shape[axis] > 1 {
            self.walks[axis].1 *= step;
        }
        Ok(self)
    }

    /// Selects one index of an axis, and removes that axis.
    pub(super) fn at(self, axis: usize, index: usize) -> Self {
        let mut spec = self.slice(axis, index..index + 1);
        spec.shape.remove(axis);
        spec.walks.remove(axis);
        spec
    }

    /// Inserts a broadcast axis of length `len`.
    pub(super) fn insert(mut self, axis: usize, len: usize) -> Result<Self> {
        self.shape
            .try_insert(axis, len)
            .map_err(|_| too_many_axes(MAX_RANK + 1))?;
        self.walks.insert(axis, (0, 0));
        shape_of(&self.shape).map(|_| self)
    }

    pub(super) fn broadcast(mut self, shape: &Shape) -> Result<Self> {
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        if self.shape.len() > shape.len() || pairs.any(|(own, wanted)| own != wanted && *own != 1) {
            return Err(Error::invalid(format!(
                "{} cannot be broadcast to {}; only an axis of length 1 can be repeated",
                Extents(&self.shape),
                Extents(shape)
            )));
        }
        for (walk, _) in self
            .walks
            .iter_mut()
            .zip(&self.shape)
            .filter(|(_, len)| **len == 1)
        {
            walk.1 = 0;
        }
        while self.walks.len() < shape.len() {
            self.walks.insert(0, (0, 0));
        }
        Ok(Self {
            shape: shape.clone(),
            ..self
        })
    }
}

//! How a caller names axes, indices and ranges.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::layout::Shape;
use crate::command::Extents;
use crate::{Error, Result};

mod sealed {
    pub trait Position: Copy {
        fn signed(self) -> i128;
    }

    pub trait Span {
        /// The start, the end if there is one, and whether that end is inclusive.
        fn ends(&self) -> (i128, Option<i128>, bool);
    }

    pub trait Axes {
        const ARE_KEPT: bool = false;

        fn positions(&self) -> impl Iterator<Item = i128>;
    }
}

/// An axis or an index: a `usize`, or an `isize`, `i32` or `i64` that counts from the end if it is negative.
pub trait Position: sealed::Position {}

/// A range of [`Position`]s, such as `2..5`, `-3..` or `..`.
pub trait Span: sealed::Span {}

/// The axes of a reduction: a [`Position`], an array or a slice of them, or [`Keep`] of these.
pub trait Axes: sealed::Axes {}

/// Keeps the reduced axes in the result, with length 1, so that it broadcasts against the input.
#[doc(alias = "keepdims")]
#[doc(alias = "keepdim")]
#[derive(Clone, Copy, Debug)]
pub struct Keep<A>(pub A);

macro_rules! positions {
    ($($ty:ty),+) => {$(
        impl Position for $ty {}
        impl sealed::Position for $ty {
            fn signed(self) -> i128 {
                self as i128
            }
        }
    )+};
}

positions!(usize, isize, i32, i64);

macro_rules! spans {
    ($($range:ident$(<$position:ident>)?: |$this:pat_param| $ends:expr;)+) => {$(
        impl$(<$position: Position>)? Span for $range$(<$position>)? {}
        impl$(<$position: Position>)? sealed::Span for $range$(<$position>)? {
            fn ends(&self) -> (i128, Option<i128>, bool) {
                let $this = self;
                $ends
            }
        }
    )+};
}

spans! {
    Range<P>: |range| (range.start.signed(), Some(range.end.signed()), false);
    RangeFrom<P>: |range| (range.start.signed(), None, false);
    RangeTo<P>: |range| (0, Some(range.end.signed()), false);
    RangeInclusive<P>: |range| (range.start().signed(), Some(range.end().signed()), true);
    RangeToInclusive<P>: |range| (0, Some(range.end.signed()), true);
    RangeFull: |_| (0, None, false);
}

macro_rules! lists {
    ($([$($generic:tt)*] $list:ty: |$this:ident| $items:expr;)+) => {$(
        impl<P: Position, $($generic)*> Axes for $list {}
        impl<P: Position, $($generic)*> sealed::Axes for $list {
            fn positions(&self) -> impl Iterator<Item = i128> {
                let $this = self;
                $items.map(|position| position.signed())
            }
        }
    )+};
}

lists! {
    [] P: |one| std::iter::once(one);
    [const N: usize] [P; N]: |array| array.iter();
    [] &[P]: |slice| slice.iter();
}

impl<A: Axes> Axes for Keep<A> {}
impl<A: Axes> sealed::Axes for Keep<A> {
    const ARE_KEPT: bool = true;

    fn positions(&self) -> impl Iterator<Item = i128> {
        self.0.positions()
    }
}

pub(super) fn signed(position: impl Position) -> i128 {
    position.signed()
}

fn from_start(position: i128, len: usize) -> i128 {
    position + if position < 0 { len as i128 } else { 0 }
}

fn below(position: i128, len: usize) -> Option<usize> {
    usize::try_from(from_start(position, len))
        .ok()
        .filter(|&index| index < len)
}

fn no_axis(position: i128, shape: &[usize]) -> Error {
    Error::invalid(format!("there is no axis {position} in {}", Extents(shape)))
}

pub(super) fn axis(position: impl Position, shape: &[usize]) -> Result<usize> {
    below(position.signed(), shape.len()).ok_or_else(|| no_axis(position.signed(), shape))
}

/// Resolves the position at which a new axis is inserted, from 0 to the rank.
pub(super) fn gap(position: impl Position, shape: &[usize]) -> Result<usize> {
    let position = position.signed();
    below(position, shape.len() + 1)
        .ok_or_else(|| Error::invalid(format!("{} cannot get an axis {position}", Extents(shape))))
}

pub(super) fn index(position: impl Position, shape: &[usize], axis: usize) -> Result<usize> {
    let position = position.signed();
    below(position, shape[axis]).ok_or_else(|| {
        Error::invalid(format!(
            "index {position} is outside axis {axis} of {}",
            Extents(shape)
        ))
    })
}

pub(super) fn range(span: impl Span, shape: &[usize], axis: usize) -> Result<Range<usize>> {
    let ((first, last, is_inclusive), len) = (span.ends(), shape[axis]);
    let start = from_start(first, len);
    let end = last.map_or(len as i128, |last| {
        from_start(last, len) + i128::from(is_inclusive)
    });
    if 0 <= start && start <= end && end <= len as i128 {
        return Ok(start as usize..end as usize);
    }
    let last = last.map_or(String::new(), |last| {
        format!("{}{last}", if is_inclusive { "=" } else { "" })
    });
    Err(Error::invalid(format!(
        "the range {first}..{last} is not within axis {axis} of {}",
        Extents(shape)
    )))
}

/// A set of a shape's axes, and whether a reduction keeps them with length 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct AxisSet {
    bits: u8,
    pub(super) are_kept: bool,
}

impl AxisSet {
    pub(super) const NONE: Self = Self {
        bits: 0,
        are_kept: false,
    };
    pub(super) const ALL: Self = Self {
        bits: !0,
        are_kept: false,
    };

    pub(super) fn of<A: Axes>(axes: A, shape: &[usize]) -> Result<Self> {
        let mut bits = 0;
        for position in axes.positions() {
            let axis = below(position, shape.len()).ok_or_else(|| no_axis(position, shape))?;
            if bits >> axis & 1 == 1 {
                return Err(Error::invalid(format!("axis {axis} is named twice")));
            }
            bits |= 1 << axis;
        }
        Ok(Self {
            bits,
            are_kept: A::ARE_KEPT,
        })
    }

    pub(super) fn one(axis: usize) -> Self {
        Self {
            bits: 1 << axis,
            are_kept: false,
        }
    }

    /// The axes of `shape` that pass `test` and are longer than 1.
    pub(super) fn matching(shape: &[usize], test: impl Fn(usize) -> bool) -> Self {
        let axes = (0..shape.len()).filter(|&axis| shape[axis] > 1 && test(axis));
        Self {
            bits: axes.fold(0, |bits, axis| bits | 1 << axis),
            are_kept: false,
        }
    }

    /// `shape` with length 1 along these axes.
    pub(super) fn reduced(self, shape: &[usize]) -> Shape {
        let len = |(axis, &len)| if self.has(axis) { 1 } else { len };
        shape.iter().enumerate().map(len).collect()
    }

    /// `shape` with a length of at most 1 along all other axes.
    pub(super) fn only(self, shape: &[usize]) -> Shape {
        let len = |(axis, &len): (usize, &usize)| if self.has(axis) { len } else { len.min(1) };
        shape.iter().enumerate().map(len).collect()
    }

    /// The axes whose strides are not 0.
    #[inline]
    pub(super) fn of_strides(strides: &[isize]) -> Self {
        let bits = strides
            .iter()
            .rfold(0, |bits, &stride| bits << 1 | u8::from(stride != 0));
        Self { bits, ..Self::NONE }
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            bits: self.bits | other.bits,
            ..self
        }
    }

    /// The same axes, after `count` others have been put in front by broadcasting.
    pub(super) fn raised(self, count: usize) -> Self {
        Self {
            bits: self.bits.unbounded_shl(count as u32),
            ..self
        }
    }

    pub(super) fn kept(self) -> Self {
        Self {
            are_kept: true,
            ..self
        }
    }

    pub(super) fn has(self, axis: usize) -> bool {
        self.bits >> axis & 1 == 1
    }

    /// The number of elements along these axes, as are reduced into each result.
    #[inline]
    pub(super) fn len(self, shape: &[usize]) -> usize {
        (0..shape.len())
            .filter(|&axis| self.has(axis))
            .map(|axis| shape[axis])
            .product()
    }
}

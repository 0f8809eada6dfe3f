//! The memory layouts that the back ends accept: NCHW and NHWC.

use std::cmp::Reverse;

use crate::library::Axes;

/// A contiguous memory layout of `[batch, channels, height, width]`.
#[doc(alias = "NCHW")]
#[doc(alias = "NHWC")]
#[doc(alias = "memory_format")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// NCHW, which is row-major order.
    ChannelsFirst,
    /// NHWC: a pixel's channels are neighbours. Tensor cores and the CPU are fastest with it.
    ChannelsLast,
}

impl Layout {
    /// The strides for a shape, as [`Buffer::strided`](crate::Buffer::strided) takes them.
    pub fn strides(self, shape: [usize; 4]) -> [usize; 4] {
        let (mut strides, mut stride) = ([0; 4], 1usize);
        for axis in self.order().into_iter().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis].max(1));
        }
        strides
    }

    /// The axes, from the outermost to the innermost.
    pub(super) fn order(self) -> [usize; 4] {
        match self {
            Self::ChannelsFirst => [0, 1, 2, 3],
            Self::ChannelsLast => [0, 2, 3, 1],
        }
    }

    /// The layout for which the fewest elements of `views` must be copied.
    pub(super) fn nearest(views: &[Axes<4>]) -> Self {
        let copied = |layout: Self| {
            let is_moved = |view: &&Axes<4>| {
                let strides = layout.strides(view.shape);
                (0..4).any(|axis| view.shape[axis] > 1 && view.strides[axis] != strides[axis])
            };
            let lengths = views.iter().filter(is_moved).map(Axes::len);
            lengths.fold(0, usize::saturating_add)
        };
        if copied(Self::ChannelsFirst) < copied(Self::ChannelsLast) {
            Self::ChannelsFirst
        } else {
            Self::ChannelsLast
        }
    }
}

/// The axes of a view, from the largest stride to the smallest.
pub(super) fn order_of<const RANK: usize>(strides: [usize; RANK]) -> [usize; RANK] {
    let mut order = std::array::from_fn(|axis| axis);
    order.sort_by_key(|&axis| Reverse(strides[axis]));
    order
}

/// Collapses a contiguous array to `[outer, len, inner]` around `axis`. For example, the channel axis of NCHW
/// gives `[N, C, H * W]`.
pub(super) fn around<const RANK: usize>(
    axis: usize,
    shape: [usize; RANK],
    order: [usize; RANK],
) -> [usize; 3] {
    let coarser = order.iter().take_while(|&&other| other != axis);
    let finer = order.iter().rev().take_while(|&&other| other != axis);
    [
        coarser.map(|&axis| shape[axis]).product(),
        shape[axis],
        finer.map(|&axis| shape[axis]).product(),
    ]
}

#[cfg(test)]
mod tests {
    use super::Layout::{ChannelsFirst, ChannelsLast};
    use super::*;

    #[test]
    fn the_larger_views_choose_the_layout() {
        let view = |layout: Layout, shape| Axes {
            shape,
            strides: layout.strides(shape),
        };
        let (images, filters, either) = ([8, 3, 9, 7], [4, 3, 3, 3], [999, 3, 1, 1]);
        for (one, other) in [(ChannelsFirst, ChannelsLast), (ChannelsLast, ChannelsFirst)] {
            let views = [view(other, filters), view(one, images), view(other, either)];
            assert_eq!(Layout::nearest(&views), one);
        }
    }
}

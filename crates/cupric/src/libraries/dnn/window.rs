//! How a window slides over an image, for convolutions and for pooling.

use crate::library::{Extents, fit};
use crate::{Error, Result};

/// The stride, padding and dilation of a sliding window. Each pair is `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub(super) stride: [usize; 2],
    pub(super) padding: [usize; 2],
    pub(super) dilation: [usize; 2],
}

impl Window {
    pub(super) const DENSE: Self = Self {
        stride: [1; 2],
        padding: [0; 2],
        dilation: [1; 2],
    };

    /// The output's height and width: the number of positions along each axis at which the window fits.
    pub(super) fn places(&self, image: [usize; 2], size: [usize; 2]) -> Result<[usize; 2]> {
        let positive = [
            ("the window's size", size),
            ("the stride", self.stride),
            ("the dilation", self.dilation),
        ];
        for (name, pair) in positive {
            if pair.contains(&0) {
                let message = format!("{name} is {pair:?}, but both must be at least 1");
                return Err(Error::invalid(message));
            }
            fit::<i32>(name, pair[0].max(pair[1]))?;
        }
        fit::<i32>("the padding", self.padding[0].max(self.padding[1]))?;
        let reach = [0, 1].map(|axis| (size[axis] - 1) * self.dilation[axis] + 1);
        let padded = [0, 1].map(|axis| image[axis].saturating_add(2 * self.padding[axis]));
        if reach[0] > padded[0] || reach[1] > padded[1] {
            return Err(Error::invalid(format!(
                "the window spans {}, but the image with its padding is only {}",
                Extents(&reach),
                Extents(&padded)
            )));
        }
        Ok([0, 1].map(|axis| (padded[axis] - reach[axis]) / self.stride[axis] + 1))
    }

    /// The image of the batch that an output position is in, and its row and column there.
    #[inline(always)]
    fn corner(places: [usize; 2], place: usize) -> (usize, [usize; 2]) {
        let (row, column) = (place / places[1], place % places[1]);
        (row / places[0], [row % places[0], column])
    }

    /// The input's row or column under the window's row or column `tap`, at the output's row or column `at`.
    /// `None` in the padding.
    #[inline(always)]
    fn source(&self, image: [usize; 2], axis: usize, at: usize, tap: usize) -> Option<usize> {
        let padded = at * self.stride[axis] + tap * self.dilation[axis];
        (padded.checked_sub(self.padding[axis])).filter(|at| *at < image[axis])
    }

    /// Yields the index of each input pixel under the window at output position `place`. All are in row-major
    /// order, and `place` and the pixel indices run through the whole batch.
    #[inline]
    pub(super) fn pixels(
        &self,
        [image, size, places]: [[usize; 2]; 3],
        place: usize,
    ) -> impl Iterator<Item = usize> {
        let (entry, corner) = Self::corner(places, place);
        let along = move |axis: usize| {
            (0..size[axis]).filter_map(move |tap| self.source(image, axis, corner[axis], tap))
        };
        along(0).flat_map(move |row| {
            along(1).map(move |column| (entry * image[0] + row) * image[1] + column)
        })
    }

    /// Calls `visit` with the index in the window of each of the [`pixels`](Self::pixels), and with the pixel.
    /// These loops are several times faster than the iterator.
    #[inline(always)]
    pub(super) fn each_tap(
        &self,
        [image, size, places]: [[usize; 2]; 3],
        place: usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        let (entry, corner) = Self::corner(places, place);
        for down in 0..size[0] {
            let Some(row) = self.source(image, 0, corner[0], down) else {
                continue;
            };
            for across in 0..size[1] {
                if let Some(column) = self.source(image, 1, corner[1], across) {
                    visit(
                        down * size[1] + across,
                        (entry * image[0] + row) * image[1] + column,
                    );
                }
            }
        }
    }
}

/// The height and the width.
pub(super) fn plane([_, _, height, width]: [usize; 4]) -> [usize; 2] {
    [height, width]
}

//! Strided matrices in host memory, and their product in `f32`.

use super::vectorised;
use crate::kernel::Float;

/// Elements, and the strides of their rows and columns.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T = f32>(pub(crate) &'a [T], pub(crate) [usize; 2]);

impl<T> Matrix<'_, T> {
    pub(crate) fn t(self) -> Self {
        Self(self.0, [self.1[1], self.1[0]])
    }

    /// The part whose first element is at this row and column.
    pub(crate) fn starting_at(self, row: usize, column: usize) -> Self {
        Self(&self.0[row * self.1[0] + column * self.1[1]..], self.1)
    }

    /// Whether a matrix of this shape is best read along its rows.
    pub(super) fn is_row_major(&self, [rows, columns]: [usize; 2]) -> bool {
        rows == 1 || columns > 1 && self.1[1] <= self.1[0]
    }

    fn holds(&self, rows: usize, columns: usize) -> bool {
        (rows - 1) * self.1[0] + (columns - 1) * self.1[1] < self.0.len()
    }
}

/// A matrix whose parts several threads write: its first element, and its strides.
#[derive(Clone, Copy)]
pub(crate) struct Output<T>(pub(crate) *mut T, pub(crate) [usize; 2]);

// SAFETY: `store`'s callers promise that threads write different elements.
unsafe impl<T: Send> Sync for Output<T> {}

impl<T: Float> Output<T> {
    /// `c = alpha * sums + beta * c`, along a row from this element on. If `beta` is 0, `c` is not
    /// read.
    ///
    /// # Safety
    /// The elements are valid, and nothing else uses them.
    pub(crate) unsafe fn store(
        &self,
        [row, column]: [usize; 2],
        [alpha, beta]: [f32; 2],
        sums: &[f32],
    ) {
        let Self(start, [down, across]) = *self;
        let start = start.wrapping_add(row * down + column * across);
        // SAFETY: the caller's promise.
        unsafe {
            if across == 1 && beta == 0.0 {
                let row = std::slice::from_raw_parts_mut(start, sums.len());
                return vectorised(
                    #[inline(always)]
                    || {
                        for (c, sum) in row.iter_mut().zip(sums) {
                            *c = T::from_f32(alpha * sum);
                        }
                    },
                );
            }
            for (index, sum) in sums.iter().enumerate() {
                let c = start.add(index * across);
                *c = T::from_f32(if beta == 0.0 {
                    alpha * sum
                } else {
                    alpha * sum + beta * (*c).to_f32()
                });
            }
        }
    }
}

/// `c = a·b + beta·c` on this thread, where `c` is contiguous and row-major. No size is 0.
pub(crate) fn sgemm([k, columns]: [usize; 2], [a, b]: [Matrix<'_>; 2], beta: f32, c: &mut [f32]) {
    let rows = c.len() / columns;
    assert!(a.holds(rows, k) && b.holds(k, columns));
    let [[a0, a1], [b0, b1], [c0, c1]] =
        [a.1, b.1, [columns, 1]].map(|strides| strides.map(usize::cast_signed));
    let (a, b, c) = (a.0.as_ptr(), b.0.as_ptr(), c.as_mut_ptr());
    // SAFETY: the inputs hold these sizes, and `c` has these rows.
    unsafe { matrixmultiply::sgemm(rows, k, columns, 1.0, a, a0, a1, b, b0, b1, beta, c, c0, c1) }
}

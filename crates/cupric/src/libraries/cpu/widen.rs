//! Converts narrow floats to `f32`, a panel at a time, so that the copies stay in the cache.

use super::{LANES, Matrix, vectorised};
use crate::kernel::{Bf16, E4M3, E5M2, F16};

/// A float that `f32` holds exactly.
pub(crate) trait Narrow: Copy + Sync + Into<f32> {
    fn widen_slice(from: &[Self], to: &mut [f32]) {
        convert(from, to);
    }
}

impl Narrow for Bf16 {}
impl Narrow for E4M3 {}
impl Narrow for E5M2 {}

impl Narrow for F16 {
    #[cfg(target_arch = "x86_64")]
    fn widen_slice(from: &[Self], to: &mut [f32]) {
        #[target_feature(enable = "f16c")]
        fn with_f16c(from: &[F16], to: &mut [f32]) {
            let ((from, rest), (to, last)) = (from.as_chunks::<8>(), to.as_chunks_mut::<8>());
            for (to, from) in to.iter_mut().zip(from) {
                *to = bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(*from)));
            }
            (last.iter_mut().zip(rest)).for_each(|(to, &from)| *to = from.into());
        }
        if is_x86_feature_detected!("f16c") {
            // SAFETY: the processor has the feature.
            unsafe { with_f16c(from, to) }
        } else {
            convert(from, to)
        }
    }
}

fn convert<T: Narrow>(from: &[T], to: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = from.into();
            }
        },
    );
}

impl<T: Narrow> Matrix<'_, T> {
    /// Fills `to` with the first rows, each cut to `columns` elements.
    pub(crate) fn widen_rows(self, columns: usize, to: &mut [f32]) {
        let Self(elements, [down, across]) = self;
        for (row, to) in to.chunks_exact_mut(columns).enumerate() {
            let from = &elements[row * down..];
            if across == 1 {
                T::widen_slice(&from[..columns], to);
            } else {
                (to.iter_mut().zip(0..)).for_each(|(to, at)| *to = from[at * across].into());
            }
        }
    }

    /// A copy of the part of this shape, in the same storage order.
    pub(super) fn widened(self, shape: [usize; 2], panel: &mut Panel) -> Matrix<'_> {
        let ([rows, columns], wide) = (shape, panel.take(shape[0] * shape[1]));
        if self.is_row_major(shape) {
            self.widen_rows(columns, wide);
            Matrix(wide, [columns, 1])
        } else {
            self.t().widen_rows(rows, wide);
            Matrix(wide, [1, rows])
        }
    }
}

/// A thread's scratch memory, for a part of a matrix whose size is bounded.
#[derive(Default)]
pub(crate) struct Panel(Vec<f32>);

impl Panel {
    /// Elements with any values, aligned so that no vector straddles two cache lines.
    pub(crate) fn take(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + LANES {
            self.0 = vec![0.0; len + LANES];
        }
        let skipped = (self.0.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LANES;
        &mut self.0[skipped..][..len]
    }
}

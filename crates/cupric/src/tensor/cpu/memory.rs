//! Where a plan's operands are, and loads and stores of a piece.

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::{operations, vectorised};
use crate::DType;
use crate::kernel::F16;
use crate::libraries::cpu::Narrow;
use crate::library::Call;
use crate::tensor::class::Primitive;
use crate::tensor::layout::MAX_RANK;
use crate::tensor::plan::{Axis, LoopPlan};

/// A plan with the addresses of its operands.
pub(super) struct Memory<'a> {
    pub(super) plan: &'a LoopPlan,
    /// The base address of each operand's storage.
    starts: SmallVec<[*mut u8; 4]>,
    /// The number of the first check to fail, with the index and the length that it reported.
    pub(super) failure: OnceLock<(u8, [i64; 2])>,
}

// SAFETY: threads write different elements, which no other thread reads.
unsafe impl Sync for Memory<'_> {}

/// One operand's offsets along some axes, which are merged as far as its own strides allow.
pub(super) struct Walk {
    offset: isize,
    /// The length and the stride of each axis, outermost first. There is at least one.
    axes: SmallVec<[(usize, isize); 3]>,
}

impl Walk {
    pub(super) fn new(axes: &[Axis], operand: usize, offset: isize) -> Self {
        let mut merged = SmallVec::<[(usize, isize); 3]>::new();
        for axis in axes.iter().filter(|axis| axis.len > 1) {
            let stride = axis.strides[operand];
            match merged.last_mut() {
                Some(last) if stride.checked_mul(axis.len as isize) == Some(last.1) => {
                    *last = (last.0 * axis.len, stride)
                }
                _ => merged.push((axis.len, stride)),
            }
        }
        merged.extend(merged.is_empty().then_some((1, 1)));
        Self {
            offset,
            axes: merged,
        }
    }

    /// The number of elements after which the offsets repeat, if they do.
    pub(super) fn period(&self) -> Option<usize> {
        (self.axes[0].1 == 0).then(|| self.axes[1..].iter().map(|axis| axis.0).product())
    }

    /// The stride of the innermost axis.
    pub(super) fn stride(&self) -> isize {
        self.axes[self.axes.len() - 1].1
    }

    /// The offset of a piece whose elements are all `stride` apart.
    #[inline]
    pub(super) fn spaced(&self, piece: &Range<usize>, stride: isize) -> Option<isize> {
        match self.axes[..] {
            _ if self.stride() != stride => None,
            [_] => Some(self.offset + piece.start as isize * stride),
            [.., (len, _)] if piece.start % len + piece.len() <= len => {
                let mut start = None;
                self.runs(piece, |offset, _, _| start = Some(offset));
                start
            }
            _ => None,
        }
    }

    /// Calls `visit` with the offset, the stride and the positions of each evenly spaced run of a piece.
    #[inline(always)]
    pub(super) fn runs(
        &self,
        piece: &Range<usize>,
        mut visit: impl FnMut(isize, isize, Range<usize>),
    ) {
        let (axes, last) = (&self.axes[..], self.axes.len() - 1);
        if let [(_, stride)] = *axes {
            return visit(
                self.offset + piece.start as isize * stride,
                stride,
                0..piece.len(),
            );
        }
        let (mut indices, mut rest, mut offset) = ([0; MAX_RANK], piece.start, self.offset);
        for (index, &(len, stride)) in indices.iter_mut().zip(axes).rev() {
            (*index, rest) = (rest % len, rest / len);
            offset += *index as isize * stride;
        }
        let mut done = 0;
        loop {
            let end = piece.len().min(done + axes[last].0 - indices[last]);
            visit(offset, axes[last].1, done..end);
            done = end;
            if done == piece.len() {
                return;
            }
            for (number, (index, &(len, stride))) in indices.iter_mut().zip(axes).enumerate().rev()
            {
                if number < last && *index + 1 < len {
                    (*index, offset) = (*index + 1, offset + stride);
                    break;
                }
                offset -= std::mem::take(index) as isize * stride;
            }
        }
    }
}

impl<'a> Memory<'a> {
    /// # Safety
    /// The plan stays within the call's accesses, and no element that it writes is read for another.
    pub(super) unsafe fn new(plan: &'a LoopPlan, call: &Call<'_>) -> Self {
        let start =
            |access: Option<u8>| access.map_or(std::ptr::null_mut(), |at| call.pointer(at.into()));
        Self {
            plan,
            starts: (plan.operands.iter().map(|operand| start(operand.access))).collect(),
            failure: OnceLock::new(),
        }
    }

    /// The address of an operand's element.
    #[inline(always)]
    pub(super) fn at<T>(&self, operand: usize, offset: isize) -> *mut T {
        self.starts[operand].cast::<T>().wrapping_offset(offset)
    }

    /// Whether two operands have the same storage.
    pub(super) fn shares(&self, one: usize, other: usize) -> bool {
        self.starts[one] == self.starts[other]
    }

    /// Reads a piece of an operand that `walk` is for.
    pub(super) fn load<T: Primitive>(
        &self,
        load: usize,
        walk: &Walk,
        piece: &Range<usize>,
        values: &mut [T::Wide],
    ) {
        if self.plan.operands[load].access.is_none() {
            return count(walk, piece, bytemuck::cast_slice_mut(values));
        }
        let read = |offset, stride, positions: Range<usize>| {
            let (start, values) = (self.at::<T::Stored>(load, offset), &mut values[positions]);
            // SAFETY: the elements are the plan's.
            let read = |at: isize| T::from_stored(unsafe { start.offset(at).read() }).widen();
            let mut spaced = |stride: isize| {
                (values.iter_mut().zip(0..)).for_each(|(value, at)| *value = read(at * stride))
            };
            // A constant stride lets the loop be vectorised. The parts of complex numbers have 2.
            match stride {
                0 => values.fill(read(0)),
                // `memcpy` is quicker than a loop for the short runs of a broadcast or a slice.
                // SAFETY: the elements are the plan's, and the register is no operand's memory.
                1 if T::DTYPE == T::DTYPE.wide() => unsafe {
                    (values.as_mut_ptr()).copy_from_nonoverlapping(start.cast(), values.len())
                },
                1 if T::DTYPE == DType::F16 => {
                    // SAFETY: the elements are the plan's.
                    let halves = unsafe { slice::from_raw_parts(start.cast(), values.len()) };
                    F16::widen_slice(halves, bytemuck::cast_slice_mut(values))
                }
                -1 => spaced(-1),
                1 => spaced(1),
                2 => spaced(2),
                _ => spaced(stride),
            }
        };
        vectorised(
            #[inline(always)]
            || walk.runs(piece, read),
        );
    }

    /// Writes a piece of a target that `walk` is for.
    pub(super) fn store<T: Primitive>(
        &self,
        target: usize,
        walk: &Walk,
        piece: &Range<usize>,
        values: &[T::Wide],
    ) {
        let store = |offset, stride, positions: Range<usize>| {
            let (start, run) = (self.at::<T>(target, offset), &values[positions]);
            let values = run.iter().zip(0..);
            // SAFETY: the elements are the plan's, and this thread's.
            let write =
                |at: isize, value: &T::Wide| unsafe { start.offset(at).write(T::exactly(*value)) };
            match stride {
                // SAFETY: as for `write`.
                1 if T::DTYPE == T::DTYPE.wide() => unsafe {
                    start.copy_from(run.as_ptr().cast(), run.len())
                },
                1 if T::DTYPE == DType::F16 => {
                    // SAFETY: as for `write`.
                    let halves = unsafe { slice::from_raw_parts_mut(start.cast(), run.len()) };
                    operations::to_halves(bytemuck::cast_slice(run), halves)
                }
                1 => values.for_each(|(value, at)| write(at, value)),
                _ => values.for_each(|(value, at)| write(at * stride, value)),
            }
        };
        vectorised(
            #[inline(always)]
            || walk.runs(piece, store),
        );
    }

    /// Writes the real and the imaginary parts of a piece, whose first element is at `offset`.
    pub(super) fn store_pairs<W: Copy>(
        &self,
        target: usize,
        offset: isize,
        [real, imaginary]: [&[W]; 2],
    ) {
        // SAFETY: the elements are the plan's, and this thread's.
        let pairs =
            unsafe { slice::from_raw_parts_mut(self.at::<W>(target, offset).cast(), real.len()) };
        vectorised(
            #[inline(always)]
            || {
                for (pair, (&real, &imaginary)) in pairs.iter_mut().zip(real.iter().zip(imaginary))
                {
                    *pair = [real, imaginary];
                }
            },
        );
    }

    /// Copies a piece's bytes from one operand to another, if it is contiguous in one of them and
    /// has contiguous runs in the other. Returns whether it did.
    pub(super) fn copy(
        &self,
        operands: [usize; 2],
        walks: [&Walk; 2],
        piece: &Range<usize>,
    ) -> bool {
        let size = self.plan.operands[operands[0]].ty.size();
        let whole = (0..2).find_map(|side| Some((side, walks[side].spaced(piece, 1)?)));
        let Some((side, start)) = whole.filter(|_| walks.iter().all(|walk| walk.stride() == 1))
        else {
            return false;
        };
        walks[1 - side].runs(piece, |offset, _, positions| {
            let mut offsets = [offset; 2];
            offsets[side] = start + positions.start as isize;
            let [from, to] =
                [0, 1].map(|at| self.at::<u8>(operands[at], offsets[at] * size as isize));
            // SAFETY: the elements are the plan's, and the target's are this thread's.
            unsafe { to.copy_from(from, positions.len() * size) };
        });
        true
    }
}

/// Gives each element of a piece its offset.
fn count(walk: &Walk, piece: &Range<usize>, counts: &mut [i64]) {
    let run = |offset, stride, positions: Range<usize>| {
        let counts = counts[positions].iter_mut().zip(0..);
        counts.for_each(|(count, at): (_, isize)| *count = (offset + at * stride) as i64);
    };
    vectorised(
        #[inline(always)]
        || walk.runs(piece, run),
    );
}

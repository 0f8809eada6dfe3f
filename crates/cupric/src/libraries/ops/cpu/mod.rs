//! What the CPU device runs for [`Variant::Best`](super::Variant::Best), in place of a GPU's kernels.

mod attention;

use bytemuck::Pod;

pub(super) use self::attention::attention;
use super::pack::used_strides;
use crate::command::Call;
use crate::kernel::Float;
use crate::libraries::cpu::{self, Matrix, Narrow, Output};
use crate::{MatrixMut, Result, Stream};

/// `c = scale * a·b`, for shapes that have been checked.
pub(super) fn gemm<T: Narrow + Pod, O: Float>(
    stream: &Stream,
    [a, b]: [crate::Matrix<'_, T>; 2],
    c: MatrixMut<'_, O>,
    scale: f32,
) -> Result<()> {
    if c.is_empty() {
        return Ok(());
    }
    let (size, c_strides) = ([c.rows(), c.columns(), a.columns()], c.strides());
    let strides = [a, b].map(|matrix| used_strides(matrix.shape(), matrix.strides()));
    // SAFETY: these are the accesses, and a mutable view's elements are apart.
    let run = move |call: &Call<'_>| unsafe {
        let operands = [0, 1].map(|index| Matrix(call.slice::<T>(index), strides[index]));
        let c = Output(call.pointer::<O>(2), c_strides);
        cpu::gemm(
            size,
            [scale, 0.0],
            operands,
            c,
            rayon_core::current_num_threads(),
        );
        Ok(())
    };
    // SAFETY: the function touches only the accesses.
    unsafe { stream.call("gemm", &[a.read(), b.read(), c.overwrite()], run) }
}

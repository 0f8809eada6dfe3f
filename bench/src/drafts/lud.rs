//! Rodinia's LUD: one update of the internal blocks of a 6007×6007 matrix, through 16×16 tiles in
//! shared memory. It writes a second matrix, so that every run gives the same result.

use anyhow::Result;

use self::kernels::TILE;
use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const TILE: usize = 16;

    #[kernel]
    pub(super) fn lud(
        t: Thread,
        matrix: In2<f32>,
        offset: usize,
        trailing: Cells<f32>,
        lower: Shared<[[f32; TILE]; TILE]>,
        upper: Shared<[[f32; TILE]; TILE]>,
    ) {
        let (tx, ty) = (t.thread_index().x, t.thread_index().y);
        let (n, first) = (matrix.rows(), offset + TILE);
        let row = first + t.block_index().y * TILE + ty;
        let column = first + t.block_index().x * TILE + tx;
        let from_lower = matrix.get(row, offset + tx).copied().unwrap_or(0.0);
        let from_upper = matrix.get(offset + ty, column).copied().unwrap_or(0.0);
        lower.at(ty).set(tx, from_lower);
        upper.at(ty).set(tx, from_upper);
        t.barrier();
        let mut sum = 0.0;
        for k in 0..TILE {
            sum += lower.at(ty).get(k) * upper.at(k).get(tx);
        }
        if row < n && column < n {
            let at = (row - first) * (n - first) + (column - first);
            trailing.set(at, matrix[(row, column)] - sum);
        }
    }
}

const N: usize = 6007;
const OFFSET: usize = 2 * TILE;
const REST: usize = N - OFFSET - TILE;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let matrix = stream.upload(&random_floats(N * N, 1))?;
    let mut trailing = harness.output::<f32>(REST * REST)?;
    let (grid, block) = ([REST.div_ceil(TILE); 2], [TILE, TILE]);
    let words = words![matrix, N, OFFSET, trailing.cuda];
    let times = harness.time_on_gpu(
        || {
            let matrix = matrix.shaped(N, N)?;
            kernels::lud(stream.grid(grid, block), matrix, OFFSET, &mut trailing.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.launch(c"lud", grid, block, words) },
    )?;
    trailing.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

//! A matmul of 1501×1203 by 1203×1405, through 16×16 tiles in shared memory.

use anyhow::Result;

use self::kernels::TILE;
use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const TILE: usize = 16;

    #[kernel]
    pub(super) fn matmul_tiled(
        t: Thread,
        a: In2<f32>,
        b: In2<f32>,
        c: Cells<f32>,
        a_tile: Shared<[[f32; TILE]; TILE]>,
        b_tile: Shared<[[f32; TILE]; TILE]>,
    ) {
        let (tx, ty) = (t.thread_index().x, t.thread_index().y);
        let (row, column) = (t.block_index().y * TILE + ty, t.block_index().x * TILE + tx);
        let mut sum = 0.0;
        for start in (0..a.columns()).step_by(TILE) {
            let from_a = a.get(row, start + tx).copied().unwrap_or(0.0);
            let from_b = b.get(start + ty, column).copied().unwrap_or(0.0);
            a_tile.at(ty).set(tx, from_a);
            b_tile.at(ty).set(tx, from_b);
            t.barrier();
            for k in 0..TILE {
                sum += a_tile.at(ty).get(k) * b_tile.at(k).get(tx);
            }
            t.barrier();
        }
        if row < a.rows() && column < b.columns() {
            c.set(row * b.columns() + column, sum);
        }
    }
}

const M: usize = 1501;
const K: usize = 1203;
const N: usize = 1405;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let a = stream.upload(&random_floats(M * K, 1))?;
    let b = stream.upload(&random_floats(K * N, 2))?;
    let mut c = harness.output::<f32>(M * N)?;
    let (grid, block) = ([N.div_ceil(TILE), M.div_ceil(TILE)], [TILE, TILE]);
    let words = words![a, b, M, K, N, c.cuda];
    let times = harness.time_on_gpu(
        || {
            let (a, b) = (a.shaped(M, K)?, b.shaped(K, N)?);
            kernels::matmul_tiled(stream.grid(grid, block), a, b, &mut c.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.launch(c"matmul_tiled", grid, block, words) },
    )?;
    c.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

//! Rodinia's backprop: the forward pass from 2,000,003 inputs to 16 hidden units. Each block sums
//! the weighted inputs of its rows with a tree in shared memory.

use anyhow::Result;

use self::kernels::{HIDDEN, ROWS};
use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const HIDDEN: usize = 16;
    pub(super) const ROWS: usize = 16;

    #[kernel]
    pub(super) fn backprop(
        t: Thread,
        inputs: &[f32],
        weights: In2<f32>,
        partial_sums: Cells<f32>,
        nodes: Shared<[f32; ROWS]>,
        products: Shared<[[f32; HIDDEN]; ROWS]>,
    ) {
        let (tx, ty) = (t.thread_index().x, t.thread_index().y);
        let block = t.block_index().x;
        let row = block * ROWS + ty;
        if tx == 0 {
            nodes.set(ty, inputs.get(row).copied().unwrap_or(0.0));
        }
        t.barrier();
        let weight = weights.get(row, tx).copied().unwrap_or(0.0);
        products.at(ty).set(tx, weight * nodes.get(ty));
        t.barrier();
        let mut step = 1;
        while step < ROWS {
            if ty.is_multiple_of(2 * step) {
                let sum = products.at(ty).get(tx) + products.at(ty + step).get(tx);
                products.at(ty).set(tx, sum);
            }
            t.barrier();
            step *= 2;
        }
        if ty == 0 {
            partial_sums.set(block * HIDDEN + tx, products.at(0).get(tx));
        }
    }
}

const N: usize = 2_000_003;
const BLOCKS: usize = N.div_ceil(ROWS);

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let inputs = stream.upload(&random_floats(N, 1))?;
    let weights = stream.upload(&random_floats(N * HIDDEN, 2))?;
    let mut sums = harness.output::<f32>(BLOCKS * HIDDEN)?;
    let (grid, block) = ([BLOCKS, 1], [HIDDEN, ROWS]);
    let words = words![inputs, N, weights, sums.cuda];
    let times = harness.time_on_gpu(
        || {
            let weights = weights.shaped(N, HIDDEN)?;
            kernels::backprop(stream.grid(grid, block), &inputs, weights, &mut sums.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.launch(c"backprop", grid, block, words) },
    )?;
    sums.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

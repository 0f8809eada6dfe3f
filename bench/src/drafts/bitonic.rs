//! A bitonic sort of each run of 512 among 2²⁴ keys, in shared memory.

use anyhow::Result;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const LEN: usize = 512;

    #[kernel(block = 512)]
    pub(super) fn bitonic(t: Thread, keys: &[u32], sorted: Cells<u32>, tile: Shared<[u32; LEN]>) {
        let i = t.thread_index().x;
        tile.set(i, keys[t.global_rank()]);
        t.barrier();
        let mut size = 2;
        while size <= LEN {
            let mut stride = size / 2;
            while stride > 0 {
                let partner = i ^ stride;
                if partner > i {
                    let (a, b) = (tile.get(i), tile.get(partner));
                    if (a > b) == (i & size == 0) {
                        tile.set(i, b);
                        tile.set(partner, a);
                    }
                }
                t.barrier();
                stride /= 2;
            }
            size *= 2;
        }
        sorted.set(t.global_rank(), tile.get(i));
    }
}

const N: usize = 1 << 24;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let keys = stream.upload(&random(N, 1, |random| random.u32(..)))?;
    let mut sorted = harness.output::<u32>(N)?;
    let words = words![keys, sorted.cuda];
    let (blocks, threads) = (N / kernels::LEN, kernels::LEN);
    let times = harness.time_on_gpu(
        || kernels::bitonic(stream.grid(blocks, threads), &keys, &mut sorted.ours),
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.launch(c"bitonic", [blocks, 1], [threads, 1], words) },
    )?;
    sorted.ensure_equal()?;
    Ok(times)
}

//! The dot product of two `i16` signals of 100,000,007 samples: a grid-stride loop, a tree in
//! shared memory, warp shuffles, and an atomic for each block.

use anyhow::Result;

use self::kernels::THREADS;
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const THREADS: usize = 256;

    #[kernel]
    pub(super) fn dot(
        t: Thread,
        a: &[i16],
        b: &[i16],
        total: Cells<i64>,
        partial: Shared<[i64; THREADS]>,
    ) {
        let i = t.thread_index().x;
        let own = (t.global_index().x..a.len())
            .step_by(t.grid_size().x * t.block_size().x)
            .map(|j| i64::from(a[j]) * i64::from(b[j]))
            .sum();
        partial.set(i, own);
        t.barrier();
        let mut half = t.block_size().x / 2;
        while half >= 32 {
            if i < half {
                partial.set(i, partial.get(i) + partial.get(i + half));
            }
            t.barrier();
            half /= 2;
        }
        if i < 32 {
            let mut sum = partial.get(i);
            for lanes in [16, 8, 4, 2, 1] {
                sum += t.warp().shuffle_down(sum, lanes);
            }
            if i == 0 {
                total.atomic(0).add(sum);
            }
        }
    }
}

const N: usize = 100_000_007;
const BLOCKS: usize = 1024;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let signal = |seed| stream.upload(&random(N, seed, |random| random.i16(..)));
    let (a, b) = (signal(1)?, signal(2)?);
    let mut total = harness.output::<i64>(1)?;
    let words = words![a, b, N, total.cuda];
    let times = harness.time_on_gpu(
        || {
            stream.fill(0, &mut total.ours)?;
            kernels::dot(stream.grid(BLOCKS, THREADS), &a, &b, &mut total.ours)
        },
        |cuda| {
            stream.fill(0, &mut total.cuda)?;
            // SAFETY: these are the kernel's arguments, with their true sizes.
            unsafe { cuda.launch(c"dot", [BLOCKS, 1], [THREADS, 1], words) }
        },
    )?;
    total.ensure_equal()?;
    Ok(times)
}

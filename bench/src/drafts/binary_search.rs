//! The lower bound of each of 5,000,011 keys among 2,000,003 sorted `i64` values.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn binary_search(t: Thread, sorted: &[i64], keys: &[i64], mut bounds: Out<u32>) {
        for (i, bound) in bounds.mine(&t) {
            let key = keys[i];
            *bound = sorted.partition_point(|&value| value < key) as u32;
        }
    }
}

const LEN: usize = 2_000_003;
const N: usize = 5_000_011;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let draw = |random: &mut fastrand::Rng| random.i64(..);
    let mut sorted = random(LEN, 1, draw);
    sorted.par_sort_unstable();
    let (sorted, keys) = (harness.input(sorted)?, harness.input(random(N, 2, draw))?);
    let mut bounds = harness.output::<u32>(N)?;
    let words = words![sorted, LEN, keys, N, bounds.cuda];
    let times = harness.time(
        || {
            let (sorted, keys) = (&sorted.buffer, &keys.buffer);
            kernels::binary_search(stream.over(N), sorted, keys, &mut bounds.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"binary_search", N, words) },
        || with_rayon(&sorted.host, &keys.host, &mut bounds.rayon),
    )?;
    bounds.ensure_equal()?;
    Ok(times)
}

fn with_rayon(sorted: &[i64], keys: &[i64], bounds: &mut [u32]) {
    bounds.par_iter_mut().zip(keys).for_each(|(bound, &key)| {
        *bound = sorted.partition_point(|&value| value < key) as u32;
    });
}

//! Rodinia's k-means: the nearest of 32 centres, for 1,000,000 points of 34 dimensions.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn kmeans(
        t: Thread,
        features: &[f32],
        centres: &[f32],
        n: usize,
        d: usize,
        k: usize,
        mut member: Out<i32>,
    ) {
        for (i, member) in member.mine(&t) {
            let (mut best, mut least) = (0, f32::MAX);
            for c in 0..k {
                let mut dist = 0.0;
                for f in 0..d {
                    let diff = features[f * n + i] - centres[c * d + f];
                    dist += diff * diff;
                }
                if dist < least {
                    (best, least) = (c, dist);
                }
            }
            *member = best as i32;
        }
    }
}

const N: usize = 1_000_000;
const D: usize = 34;
const K: usize = 32;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let features = harness.input(random_floats(N * D, 1))?;
    let centres = harness.input(random_floats(K * D, 2))?;
    let mut member = harness.output::<i32>(N)?;
    let words = words![features, centres, N, D, K, member.cuda];
    let times = harness.time(
        || {
            let (features, centres) = (&features.buffer, &centres.buffer);
            kernels::kmeans(stream.over(N), features, centres, N, D, K, &mut member.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"kmeans", N, words) },
        || with_rayon(&features.host, &centres.host, N, D, K, &mut member.rayon),
    )?;
    // Rounding decides between centres that are almost equally near.
    member.ensure_agree(0.0, 1e-4)?;
    Ok(times)
}

fn with_rayon(features: &[f32], centres: &[f32], n: usize, d: usize, k: usize, member: &mut [i32]) {
    member.par_iter_mut().enumerate().for_each(|(i, member)| {
        let (mut best, mut least) = (0, f32::MAX);
        for c in 0..k {
            let mut dist = 0.0;
            for f in 0..d {
                let diff = features[f * n + i] - centres[c * d + f];
                dist += diff * diff;
            }
            if dist < least {
                (best, least) = (c, dist);
            }
        }
        *member = best as i32;
    });
}

//! One step of PageRank on a random graph of 2²² nodes, with a thread for each.

use anyhow::Result;
use rayon::prelude::*;

use super::{Harness, random_graph};
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn pagerank(
        t: Thread,
        offsets: &[u32],
        sources: &[u32],
        degrees: &[u32],
        ranks: &[f32],
        damping: f32,
        mut next: Out<f32>,
    ) {
        for (node, next) in next.mine(&t) {
            let incoming = &sources[offsets[node] as usize..offsets[node + 1] as usize];
            let sum: f32 = incoming
                .iter()
                .map(|&source| ranks[source as usize] / degrees[source as usize] as f32)
                .sum();
            *next = (1.0 - damping) / ranks.len() as f32 + damping * sum;
        }
    }
}

const N: usize = 1 << 22;
const DAMPING: f32 = 0.85;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let (offsets, sources) = random_graph(N);
    let mut degrees = vec![0u32; N];
    for &source in &sources {
        degrees[source as usize] += 1;
    }
    let (offsets, sources) = (harness.input(offsets)?, harness.input(sources)?);
    let degrees = harness.input(degrees)?;
    let ranks = harness.input(random(N, 2, |random| random.f32() * 2.0 / N as f32))?;
    let mut next = harness.output::<f32>(N)?;
    let words = words![offsets, sources, degrees, ranks, N, DAMPING, next.cuda];
    let times = harness.time(
        || {
            kernels::pagerank(
                stream.over(N),
                &offsets.buffer,
                &sources.buffer,
                &degrees.buffer,
                &ranks.buffer,
                DAMPING,
                &mut next.ours,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"pagerank", N, words) },
        || {
            with_rayon(
                &offsets.host,
                &sources.host,
                &degrees.host,
                &ranks.host,
                DAMPING,
                &mut next.rayon,
            )
        },
    )?;
    next.ensure_agree(1e-5, 0.0)?;
    Ok(times)
}

fn with_rayon(
    offsets: &[u32],
    sources: &[u32],
    degrees: &[u32],
    ranks: &[f32],
    damping: f32,
    next: &mut [f32],
) {
    next.par_iter_mut().enumerate().for_each(|(node, next)| {
        let incoming = &sources[offsets[node] as usize..offsets[node + 1] as usize];
        let sum: f32 = incoming
            .iter()
            .map(|&source| ranks[source as usize] / degrees[source as usize] as f32)
            .sum();
        *next = (1.0 - damping) / ranks.len() as f32 + damping * sum;
    });
}

//! Rodinia's breadth-first search of a random graph of 2²² nodes, with a launch for each level.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rayon::prelude::*;

use super::{Harness, random_graph};
use crate::measure::Times;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn bfs(t: Thread, offsets: &[u32], edges: &[u32], level: i32, levels: Cells<i32>) {
        let node = t.global_rank();
        if node >= levels.len() || levels.get(node) != level {
            return;
        }
        for edge in offsets[node]..offsets[node + 1] {
            let next = edges[edge as usize] as usize;
            if levels.get(next) < 0 {
                levels.set(next, level + 1);
            }
        }
    }
}

const N: usize = 1 << 22;
const LEVELS: i32 = 16;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let (offsets, edges) = random_graph(N);
    let (offsets, edges) = (harness.input(offsets)?, harness.input(edges)?);
    let mut levels = harness.output::<i32>(N)?;
    let atomic_levels = Vec::from_iter(levels.rayon.drain(..).map(AtomicI32::new));
    let start = |levels: &mut cupric::Buffer<i32>| {
        stream.fill(-1, &mut *levels)?;
        stream.fill(0, levels.slice_mut(..1)?)
    };
    let times = harness.time(
        || {
            start(&mut levels.ours)?;
            let (offsets, edges) = (&offsets.buffer, &edges.buffer);
            (0..LEVELS).try_for_each(|level| {
                kernels::bfs(stream.over(N), offsets, edges, level, &mut levels.ours)
            })
        },
        |cuda| {
            start(&mut levels.cuda)?;
            (0..LEVELS).try_for_each(|level| {
                // SAFETY: these are the kernel's arguments, with their true sizes.
                unsafe { cuda.over(c"bfs", N, words![offsets, edges, N, level, levels.cuda]) }
            })
        },
        || with_rayon(&offsets.host, &edges.host, &atomic_levels),
    )?;
    levels.rayon = Vec::from_iter(atomic_levels.into_iter().map(AtomicI32::into_inner));
    levels.ensure_equal()?;
    Ok(times)
}

fn with_rayon(offsets: &[u32], edges: &[u32], levels: &[AtomicI32]) {
    levels.par_iter().for_each(|level| level.store(-1, Relaxed));
    levels[0].store(0, Relaxed);
    for level in 0..LEVELS {
        levels.par_iter().enumerate().for_each(|(node, own)| {
            if own.load(Relaxed) != level {
                return;
            }
            for edge in offsets[node]..offsets[node + 1] {
                let next = &levels[edges[edge as usize] as usize];
                if next.load(Relaxed) < 0 {
                    next.store(level + 1, Relaxed);
                }
            }
        });
    }
}

//! The first 150 pivots of Floyd-Warshall on a graph of 2003 nodes, with a launch for each.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const NO_PATH: u32 = u32::MAX;

    /// The length of two paths end to end, if both exist.
    pub(super) fn join(first: u32, second: u32) -> Option<u32> {
        (first != NO_PATH && second != NO_PATH).then(|| first + second)
    }

    #[kernel]
    pub(super) fn floyd_warshall(t: Thread, n: usize, k: usize, distances: Cells<u32>) {
        let (i, j) = (t.global_index().y, t.global_index().x);
        if i >= n || j >= n {
            return;
        }
        // No path gets shorter in row or column `k`, so nothing writes what other threads read.
        if let Some(through) = join(distances.get(i * n + k), distances.get(k * n + j))
            && through < distances.get(i * n + j)
        {
            distances.set(i * n + j, through);
        }
    }
}

const N: usize = 2003;
const PIVOTS: usize = 150;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let mut edges = random(N * N, 1, |random| match random.u32(1..10_000) {
        length @ ..1000 => length,
        _ => kernels::NO_PATH,
    });
    edges.iter_mut().step_by(N + 1).for_each(|edge| *edge = 0);
    let edges = harness.input(edges)?;
    let mut distances = harness.output::<u32>(N * N)?;
    let times = harness.time(
        || {
            stream.copy(&edges.buffer, &mut distances.ours)?;
            (0..PIVOTS).try_for_each(|k| {
                kernels::floyd_warshall(stream.over([N, N]), N, k, &mut distances.ours)
            })
        },
        |cuda| {
            stream.copy(&edges.buffer, &mut distances.cuda)?;
            (0..PIVOTS).try_for_each(|k| {
                // SAFETY: these are the kernel's arguments, with their true sizes.
                unsafe { cuda.over_2d(c"floyd_warshall", [N, N], words![N, k, distances.cuda]) }
            })
        },
        || with_rayon(&edges.host, N, &mut distances.rayon),
    )?;
    distances.ensure_equal()?;
    Ok(times)
}

fn with_rayon(edges: &[u32], n: usize, distances: &mut [u32]) {
    distances.copy_from_slice(edges);
    for k in 0..PIVOTS {
        let pivot_row = distances[k * n..(k + 1) * n].to_vec();
        distances.par_chunks_mut(n).for_each(|row| {
            let to_pivot = row[k];
            for (distance, &from_pivot) in row.iter_mut().zip(&pivot_row) {
                if let Some(through) = kernels::join(to_pivot, from_pivot)
                    && through < *distance
                {
                    *distance = through;
                }
            }
        });
    }
}

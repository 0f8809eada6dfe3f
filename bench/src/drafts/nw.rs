//! Rodinia's Needleman-Wunsch on 8192×8192, with a launch for each diagonal of 32×32 tiles.

use anyhow::Result;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    const B: usize = 32;
    #[kernel(block = 32)]
    pub(super) fn nw(
        t: Thread,
        sim: &[i32],
        cols: usize,
        penalty: i32,
        diagonal: usize,
        first: usize,
        score: Cells<i32>,
        s: Shared<[[i32; B + 1]; B + 1]>,
        r: Shared<[[i32; B]; B]>,
    ) {
        let (tx, bx) = (t.thread_index().x, first + t.block_index().x);
        let base = cols * B * (diagonal - bx) + B * bx;
        for y in 0..B {
            r.at(y).set(tx, sim[base + cols * (y + 1) + tx + 1]);
        }
        if tx == 0 {
            s.at(0).set(0, score.get(base));
        }
        s.at(tx + 1).set(0, score.get(base + cols * (tx + 1)));
        s.at(0).set(tx + 1, score.get(base + tx + 1));
        t.barrier();
        for m in 0..2 * B - 1 {
            if tx <= m && m - tx < B {
                let (x, y) = (tx + 1, m - tx + 1);
                let gap = s.at(y).get(x - 1).max(s.at(y - 1).get(x)) - penalty;
                s.at(y)
                    .set(x, gap.max(s.at(y - 1).get(x - 1) + r.at(y - 1).get(x - 1)));
            }
            t.barrier();
        }
        for y in 0..B {
            score.set(base + cols * (y + 1) + tx + 1, s.at(y + 1).get(tx + 1));
        }
    }
}

const TILES: usize = 256;
const COLUMNS: usize = TILES * 32 + 1;
const PENALTY: i32 = 10;

/// Each diagonal, with its first tile's column and its number of tiles.
fn diagonals() -> impl Iterator<Item = (usize, usize, usize)> {
    (0..2 * TILES - 1).map(|diagonal| {
        let first = diagonal.saturating_sub(TILES - 1);
        (diagonal, first, diagonal.min(TILES - 1) - first + 1)
    })
}

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let sim = stream.upload(&random(COLUMNS * COLUMNS, 1, |random| random.i32(-4..12)))?;
    let mut score = vec![0; COLUMNS * COLUMNS];
    for i in 0..COLUMNS {
        score[i] = -(i as i32) * PENALTY;
        score[i * COLUMNS] = score[i];
    }
    let mut score = harness.output_from(&score)?;
    let times = harness.time_on_gpu(
        || {
            diagonals().try_for_each(|(diagonal, first, tiles)| {
                let (launch, score) = (stream.grid(tiles, 32), &mut score.ours);
                kernels::nw(launch, &sim, COLUMNS, PENALTY, diagonal, first, score)
            })
        },
        |cuda| {
            diagonals().try_for_each(|(diagonal, first, tiles)| {
                let words = words![sim, COLUMNS, PENALTY, diagonal, first, score.cuda];
                // SAFETY: these are the kernel's arguments, with their true sizes.
                unsafe { cuda.launch(c"nw", [tiles, 1], [32, 1], words) }
            })
        },
    )?;
    score.ensure_equal()?;
    Ok(times)
}

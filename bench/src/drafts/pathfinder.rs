//! Rodinia's PathFinder: the cheapest paths down 100 rows of 1,500,007, with a launch for each row.

use std::mem::swap;

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The least cost among the cells from which a path can step to `column`.
    pub(super) fn cheapest(previous: &[i32], column: usize) -> i32 {
        let above = &previous[column.saturating_sub(1)..previous.len().min(column + 2)];
        above.iter().copied().min().unwrap_or(i32::MAX)
    }

    #[kernel]
    pub(super) fn pathfinder(
        t: Thread,
        wall: In2<u8>,
        row: usize,
        previous: &[i32],
        mut next: Out<i32>,
    ) {
        for (column, cost) in next.mine(&t) {
            *cost = cheapest(previous, column) + i32::from(wall[(row, column)]);
        }
    }
}

const ROWS: usize = 100;
const COLUMNS: usize = 1_500_007;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let wall = harness.input(random(ROWS * COLUMNS, 1, |random| random.u8(..10)))?;
    let mut costs = harness.output::<i32>(COLUMNS)?;
    let mut next = harness.output::<i32>(COLUMNS)?;
    let times = harness.time(
        || {
            stream.fill(0, &mut costs.ours)?;
            for row in 0..ROWS {
                let (launch, wall) = (stream.over(COLUMNS), wall.buffer.shaped(ROWS, COLUMNS)?);
                kernels::pathfinder(launch, wall, row, &costs.ours, &mut next.ours)?;
                swap(&mut costs.ours, &mut next.ours);
            }
            Ok(())
        },
        |cuda| {
            stream.fill(0, &mut costs.cuda)?;
            for row in 0..ROWS {
                let words = words![wall, COLUMNS, row, costs.cuda, next.cuda];
                // SAFETY: these are the kernel's arguments, with their true sizes.
                unsafe { cuda.over(c"pathfinder", COLUMNS, words) }?;
                swap(&mut costs.cuda, &mut next.cuda);
            }
            Ok(())
        },
        || with_rayon(&wall.host, &mut costs.rayon, &mut next.rayon),
    )?;
    costs.ensure_equal()?;
    Ok(times)
}

fn with_rayon(wall: &[u8], costs: &mut Vec<i32>, next: &mut Vec<i32>) {
    costs.fill(0);
    for row in wall.chunks(costs.len()) {
        let cells = next.par_iter_mut().zip(row).enumerate();
        cells.for_each(|(column, (cost, &cell))| {
            *cost = kernels::cheapest(costs, column) + i32::from(cell);
        });
        swap(costs, next);
    }
}

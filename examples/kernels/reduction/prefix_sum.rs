// The running sums of an array of any length, in one pass. A block publishes the total of its tile,
// looks back over earlier tiles' totals for the sum of all that comes before it, and scans on from there.

use cupric::{Buffer, Device, Stream};

use self::kernels::{THREADS, TILE};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const THREADS: usize = 256;
    const RUNS: usize = 8;
    pub const TILE: usize = THREADS * RUNS * 4;

    // A tile's state is 0, or one of these with a sum in its low half: one word, so it needs no fence.
    const OWN_SUM: u64 = 1 << 32;
    const WHOLE_SUM: u64 = 2 << 32;

    /// `states` has a zero for each tile, and one more to deal the tiles out with.
    #[kernel(block = THREADS, min_blocks = 4)]
    pub fn scan(
        t: Thread,
        x: &[u32],
        sums: Cells<u32>,
        states: Cells<u64>,
        ticket: Shared<u32>,
        totals: Shared<[u32; THREADS / 32]>,
        earlier: Shared<u32>,
    ) {
        let (thread, warp) = (t.thread_index().x, t.warp());
        // Blocks start in any order, and one may only wait for those that have started.
        if thread == 0 {
            ticket.write(states.atomic(t.grid_size().x).add(1) as u32);
        }
        t.barrier();
        let tile = ticket.read() as usize;
        let index = tile * TILE + (thread / 32 * RUNS * 32 + warp.lane()) * 4;
        let mut runs = x.load_runs::<4, RUNS>(index, 32 * 4, 0);

        let own = runs
            .as_flattened()
            .iter()
            .copied()
            .fold(0, u32::wrapping_add);
        let warp_total = warp.reduce(own, u32::wrapping_add);
        if warp.lane() == 0 {
            totals.set(thread / 32, warp_total);
        }
        t.barrier();

        let (mut before, mut total) = (0, 0u32);
        for (other, part) in totals.read().iter().enumerate() {
            before = if other == thread / 32 { total } else { before };
            total = total.wrapping_add(*part);
        }
        if thread < 32 {
            let sum = look_back(warp, states, tile, total);
            if thread == 0 {
                earlier.write(sum);
            }
        }
        t.barrier();

        before = before.wrapping_add(earlier.read());
        for run in &mut runs {
            let own = run.iter().copied().fold(0, u32::wrapping_add);
            // `warp.scan` allows for missing lanes, and its branch would keep the runs from overlapping.
            let mut inclusive = own;
            for step in 0..5 {
                let below = warp.shuffle_up(inclusive, 1 << step);
                if warp.lane() >= 1 << step {
                    inclusive = inclusive.wrapping_add(below);
                }
            }
            let mut sum = before.wrapping_add(inclusive).wrapping_sub(own);
            for value in run {
                sum = sum.wrapping_add(*value);
                *value = sum;
            }
            before = before.wrapping_add(warp.shuffle(inclusive, 31));
        }
        sums.store_runs(index, 32 * 4, runs);
    }

    /// The sum of all earlier tiles. A warp reads 32 states at a time, back to the first whole sum.
    fn look_back(warp: Warp, states: Cells<u64>, tile: usize, total: u32) -> u32 {
        let (lane, own) = (warp.lane(), states.atomic(tile));
        if lane == 0 {
            own.store(OWN_SUM | u64::from(total));
        }
        let (mut sum, mut distance, mut wholes) = (0u32, lane + 1, 0);
        while wholes == 0 {
            let state = match tile.checked_sub(distance) {
                Some(other) => states.atomic(other).wait_until(|state| state != 0),
                None => WHOLE_SUM,
            };
            wholes = warp.ballot(state >= WHOLE_SUM);
            if lane as u32 <= wholes.trailing_zeros() {
                sum = sum.wrapping_add(state as u32);
            }
            distance += 32;
        }
        let sum = warp.reduce(sum, u32::wrapping_add);
        if lane == 0 {
            own.store(WHOLE_SUM | u64::from(sum.wrapping_add(total)));
        }
        sum
    }
}

/// Each sum includes its own element, and wraps.
fn prefix_sum(stream: &Stream, x: &Buffer<u32>, sums: &mut Buffer<u32>) -> cupric::Result<()> {
    let tiles = x.len().div_ceil(TILE);
    kernels::scan(
        stream.grid(tiles, THREADS),
        x,
        sums,
        &mut stream.zeros(tiles + 1)?,
    )
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    for len in [0, 1, TILE, 50_003] {
        let x: Vec<u32> = (0..len).map(|_| random.u32(..)).collect();
        let mut sums = stream.filled(len, u32::MAX)?;
        prefix_sum(&stream, &stream.upload(&x)?, &mut sums)?;

        let mut expected = 0u32;
        for (value, found) in x.into_iter().zip(sums.to_vec()?) {
            expected = expected.wrapping_add(value);
            assert_eq!(found, expected);
        }
        println!(
            "{len} running sums on {} agree with a loop",
            stream.device()
        );
    }
    Ok(())
}

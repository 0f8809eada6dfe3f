// A nine-point stencil over an array, with zeros beyond its ends. A block copies its tile to shared
// memory with a halo of four elements on each side, so that it reads each element only once.

use cupric::{Buffer, Device, Stream};

use self::kernels::{THREADS, TILE};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const THREADS: usize = 256;
    const RUNS: usize = 4;
    pub const TILE: usize = THREADS * RUNS * 4;

    #[kernel(block = THREADS, min_blocks = 6)]
    pub fn stencil(
        t: Thread,
        weights: [f32; 9],
        x: &[f32],
        y: Cells<f32>,
        tile: Shared<[[f32; 4]; TILE / 4 + 2]>,
    ) {
        let (start, thread) = (t.block_index().x * TILE, t.thread_index().x);
        // The first eight threads fetch the halo. Before the array, the index wraps to beyond it.
        let place = if thread < 4 { thread } else { TILE + thread };
        let halo = x
            .get((start + place).wrapping_sub(4))
            .filter(|_| thread < 8)
            .map_or(0.0, |x| *x);
        let mut runs = x.load_runs::<4, RUNS>(start + thread * 4, THREADS * 4, 0.0);
        for (run, values) in runs.iter().enumerate() {
            tile.set(run * THREADS + thread + 1, *values);
        }
        if thread < 8 {
            tile.at(place / 4).set(place % 4, halo);
        }
        t.barrier();

        for (run, values) in runs.iter_mut().enumerate() {
            let left = run * THREADS + thread;
            let around = [tile.get(left), *values, tile.get(left + 2)];
            for (offset, value) in values.iter_mut().enumerate() {
                let terms = weights.iter().zip(&around.as_flattened()[offset..]);
                *value = terms.fold(0.0, |sum, (weight, &x)| weight.mul_add(x, sum));
            }
        }
        y.store_runs(start + thread * 4, THREADS * 4, runs);
    }
}

fn stencil(
    stream: &Stream,
    weights: [f32; 9],
    x: &Buffer<f32>,
    y: &mut Buffer<f32>,
) -> cupric::Result<()> {
    kernels::stencil(stream.grid(x.len().div_ceil(TILE), THREADS), weights, x, y)
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let weights = [(); 9].map(|()| random.f32());
    for len in [0, 3, TILE, 20_003] {
        let x: Vec<f32> = (0..len).map(|_| random.f32() - 0.5).collect();
        let mut y = stream.filled(len, f32::NAN)?;
        stencil(&stream, weights, &stream.upload(&x)?, &mut y)?;

        let padded = [&[0.0; 4], &x[..], &[0.0; 4]].concat();
        for (found, window) in y.to_vec()?.into_iter().zip(padded.windows(9)) {
            let expected: f32 = window
                .iter()
                .zip(weights)
                .map(|(x, weight)| x * weight)
                .sum();
            assert!((found - expected).abs() < 1e-5);
        }
        println!("{len} points on {} agree with a loop", stream.device());
    }
    Ok(())
}

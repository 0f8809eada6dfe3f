// The sum of an array, level by level: a thread adds in registers, a warp by shuffles, a block through
// shared memory, and the grid by a second launch. The order is fixed, so every run gives the same bits.

use cupric::{Buffer, Device, Stream};

use self::kernels::{THREADS, TILE};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const THREADS: usize = 256;
    const RUNS: usize = 4;
    pub const TILE: usize = THREADS * RUNS * 4;

    /// Each block sums its share of the tiles.
    #[kernel(block = THREADS, min_blocks = 8)]
    pub fn sum(t: Thread, x: &[f32], sums: Cells<f32>, scratch: Shared<[f32; 32]>) {
        let (block, thread) = (t.block_index().x, t.thread_index().x);
        let (mut own, mut index) = (0.0, block * TILE + thread * 4);
        while index < x.len() {
            for [a, b, c, d] in &x.load_runs::<4, RUNS>(index, THREADS * 4, 0.0) {
                own += (a + b) + (c + d);
            }
            index += t.grid_size().x * TILE;
        }
        let sum = t.block_reduce(scratch, own, |a, b| a + b);
        if thread == 0 {
            sums.set(block, sum);
        }
    }
}

/// Takes a block for each element of `parts`.
fn sum(
    stream: &Stream,
    x: &Buffer<f32>,
    parts: &mut Buffer<f32>,
    total: &mut Buffer<f32>,
) -> cupric::Result<()> {
    kernels::sum(stream.grid(parts.len(), THREADS), x, &mut *parts)?;
    kernels::sum(stream.grid(1, THREADS), &*parts, total)
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    for len in [0, 1, TILE, 100_003] {
        let x: Vec<f32> = (0..len).map(|_| random.f32()).collect();
        let (mut parts, mut total) = (stream.filled(7, f32::NAN)?, stream.filled(1, f32::NAN)?);
        sum(&stream, &stream.upload(&x)?, &mut parts, &mut total)?;

        let (found, expected) = (
            total.to_vec()?[0],
            x.iter().copied().map(f64::from).sum::<f64>(),
        );
        assert!((f64::from(found) - expected).abs() <= 1e-6 * expected);
        println!("{len} numbers on {} sum to {found}", stream.device());
    }
    Ok(())
}

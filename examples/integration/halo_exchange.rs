// Heat spreading over a plate that wraps round, between two buffers that swap roles at each step.
// One stream computes the interior while another computes and exchanges the edges, all in a graph.

use cupric::{Buffer, Device, Graph, Stream};
use kernels::{RATE, WIDTH};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const WIDTH: usize = 64;
    pub const RATE: f32 = 0.2;

    /// `old` has the rows of `new`, with one more above and one more below.
    #[kernel]
    pub fn diffuse(t: Thread, old: &[f32], mut new: Out<f32>) {
        for (i, new) in new.mine(&t) {
            let (row, column) = (i / WIDTH + 1, i % WIDTH);
            let at = |row: usize, column: usize| old[row * WIDTH + column % WIDTH];
            let around = at(row - 1, column)
                + at(row + 1, column)
                + at(row, column + WIDTH - 1)
                + at(row, column + 1);
            *new = at(row, column) + RATE * (around - 4.0 * at(row, column));
        }
    }
}

const HEIGHT: usize = 48;
const STEPS: i32 = 40;

/// A buffer holds the plate between two halo rows, each a copy of the opposite edge.
fn step(
    [interior, halo]: &[Stream; 2],
    old: &Buffer<f32>,
    new: &mut Buffer<f32>,
) -> cupric::Result<()> {
    let rows = |first: usize, count: usize| old.slice(first * WIDTH..(first + count) * WIDTH);
    let (above, rest) = new.split_at_mut(WIDTH)?;
    let (mut top, rest) = rest.split_at_mut(WIDTH)?;
    let (middle, rest) = rest.split_at_mut((HEIGHT - 2) * WIDTH)?;
    let (mut bottom, below) = rest.split_at_mut(WIDTH)?;

    kernels::diffuse(interior.over(middle.len()), rows(1, HEIGHT)?, middle)?;
    kernels::diffuse(halo.over(WIDTH), rows(0, 3)?, &mut top)?;
    kernels::diffuse(halo.over(WIDTH), rows(HEIGHT - 1, 3)?, &mut bottom)?;
    halo.copy(&top, below)?;
    halo.copy(&bottom, above)
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let streams = [device.stream()?, device.stream()?];
    // One wave along each axis, which diffusion only flattens, by a known factor at each step.
    let [down, across] = [HEIGHT, WIDTH].map(|len| std::f32::consts::TAU / len as f32);
    let wave = |i: usize| (down * (i / WIDTH) as f32).cos() * (across * (i % WIDTH) as f32).sin();
    let start: Vec<f32> = (0..(HEIGHT + 2) * WIDTH).map(wave).collect();
    let (mut ping, mut pong) = (streams[0].upload(&start)?, streams[0].alloc(start.len())?);

    // The edges between the streams come from the rows that each launch reads and writes.
    let (two_steps, ()) = Graph::capture(&device, || {
        step(&streams, &ping, &mut pong)?;
        step(&streams, &pong, &mut ping)
    })?;
    for _ in 0..STEPS / 2 {
        two_steps.replay(&streams[0])?;
    }

    let left = (1.0 + RATE * (2.0 * down.cos() + 2.0 * across.cos() - 4.0)).powi(STEPS);
    for (end, start) in ping.to_vec()?.iter().zip(start) {
        assert!((end - left * start).abs() < 1e-4);
    }
    println!("After {STEPS} steps the wave has {left:.3} of its height, as theory says.");
    Ok(())
}

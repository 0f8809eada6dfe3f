//! The Mandelbrot set in `f64`, at 3001×2003, with up to 400 iterations.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::Times;

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) fn escape_time(cx: f64, cy: f64, limit: u32) -> u16 {
        let (mut x, mut y, mut count) = (0.0, 0.0, 0);
        while count < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
            count += 1;
        }
        count as u16
    }

    #[kernel]
    pub(super) fn mandelbrot(
        t: Thread,
        left: f64,
        top: f64,
        step: f64,
        limit: u32,
        mut counts: Out2<u16>,
    ) {
        for ((y, x), count) in counts.mine(&t) {
            *count = escape_time(left + x as f64 * step, top + y as f64 * step, limit);
        }
    }
}

const WIDTH: usize = 3001;
const HEIGHT: usize = 2003;
const LIMIT: u32 = 400;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let [left, top, step] = [-2.3f64, -1.1, 0.0011];
    let mut counts = harness.output::<u16>(WIDTH * HEIGHT)?;
    let words = words![left, top, step, LIMIT, HEIGHT, WIDTH, counts.cuda];
    let times = harness.time(
        || {
            let counts = counts.ours.shaped_mut(HEIGHT, WIDTH)?;
            kernels::mandelbrot(stream.over([WIDTH, HEIGHT]), left, top, step, LIMIT, counts)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"mandelbrot", [WIDTH, HEIGHT], words) },
        || with_rayon(left, top, step, LIMIT, WIDTH, &mut counts.rayon),
    )?;
    // Near the set's boundary, rounding decides when an orbit escapes.
    counts.ensure_agree(0.0, 2e-3)?;
    Ok(times)
}

fn with_rayon(left: f64, top: f64, step: f64, limit: u32, width: usize, counts: &mut [u16]) {
    let rows = counts.par_chunks_mut(width).enumerate();
    rows.for_each(|(y, row)| {
        for (x, count) in row.iter_mut().enumerate() {
            *count = kernels::escape_time(left + x as f64 * step, top + y as f64 * step, limit);
        }
    });
}

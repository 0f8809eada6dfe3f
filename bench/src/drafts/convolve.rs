//! A 7×7 convolution of a 4096×4096 image, with its edges repeated.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn convolve(
        t: Thread,
        image: In2<f32>,
        weights: &[f32],
        radius: i32,
        mut out: Out2<f32>,
    ) {
        let (height, width) = (image.rows() as i32, image.columns() as i32);
        for ((y, x), out) in out.mine(&t) {
            let mut sum = 0.0;
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let row = (y as i32 + dy).clamp(0, height - 1) as usize;
                    let column = (x as i32 + dx).clamp(0, width - 1) as usize;
                    let tap = (dy + radius) * (2 * radius + 1) + dx + radius;
                    sum += image[(row, column)] * weights[tap as usize];
                }
            }
            *out = sum;
        }
    }
}

const SIDE: usize = 4096;
const RADIUS: i32 = 3;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let image = harness.input(random_floats(SIDE * SIDE, 1))?;
    let weights = harness.input(random_floats((2 * RADIUS as usize + 1).pow(2), 2))?;
    let mut out = harness.output::<f32>(SIDE * SIDE)?;
    let words = words![image, SIDE, SIDE, weights, RADIUS, out.cuda];
    let times = harness.time(
        || {
            let image = image.buffer.shaped(SIDE, SIDE)?;
            let (weights, out) = (&weights.buffer, out.ours.shaped_mut(SIDE, SIDE)?);
            kernels::convolve(stream.over([SIDE, SIDE]), image, weights, RADIUS, out)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"convolve", [SIDE, SIDE], words) },
        || with_rayon(&image.host, SIDE, &weights.host, RADIUS, &mut out.rayon),
    )?;
    out.ensure_agree(1e-5, 0.0)?;
    Ok(times)
}

fn with_rayon(image: &[f32], width: usize, weights: &[f32], radius: i32, out: &mut [f32]) {
    let height = image.len() / width;
    out.par_chunks_mut(width).enumerate().for_each(|(y, out)| {
        for (x, out) in out.iter_mut().enumerate() {
            let mut sum = 0.0;
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let row = (y as i32 + dy).clamp(0, height as i32 - 1) as usize;
                    let column = (x as i32 + dx).clamp(0, width as i32 - 1) as usize;
                    let tap = (dy + radius) * (2 * radius + 1) + dx + radius;
                    sum += image[row * width + column] * weights[tap as usize];
                }
            }
            *out = sum;
        }
    });
}

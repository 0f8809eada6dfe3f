//! Rodinia's SRAD: the gradients and diffusion coefficients of a speckled image of 5003×4001.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) fn coefficient(centre: f32, gradient: [f32; 4], q0_squared: f32) -> f32 {
        let g2 = gradient.iter().map(|d| d * d).sum::<f32>() / (centre * centre);
        let laplacian = gradient.iter().sum::<f32>() / centre;
        let numerator = 0.5 * g2 - laplacian * laplacian / 16.0;
        let denominator = 1.0 + 0.25 * laplacian;
        let q_squared = numerator / (denominator * denominator);
        let excess = (q_squared - q0_squared) / (q0_squared * (1.0 + q0_squared));
        (-excess).exp().clamp(0.0, 1.0)
    }

    #[kernel]
    pub(super) fn srad(
        t: Thread,
        image: In2<f32>,
        q0_squared: f32,
        mut gradients: Out2<[f32; 4]>,
        mut coefficients: Out2<f32>,
    ) {
        for (((y, x), gradient), (_, out)) in gradients.mine(&t).zip(coefficients.mine(&t)) {
            let centre = image[(y, x)];
            let neighbours = [
                (y.saturating_sub(1), x),
                ((y + 1).min(image.rows() - 1), x),
                (y, x.saturating_sub(1)),
                (y, (x + 1).min(image.columns() - 1)),
            ];
            *gradient = neighbours.map(|at| image[at] - centre);
            *out = coefficient(centre, *gradient, q0_squared);
        }
    }
}

const WIDTH: usize = 5003;
const HEIGHT: usize = 4001;
const Q0_SQUARED: f32 = 0.08;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let image = harness.input(random(WIDTH * HEIGHT, 1, |random| random.f32().exp()))?;
    let mut gradients = harness.output::<[f32; 4]>(WIDTH * HEIGHT)?;
    let mut out = harness.output::<f32>(WIDTH * HEIGHT)?;
    let words = words![image, HEIGHT, WIDTH, Q0_SQUARED, gradients.cuda, out.cuda];
    let times = harness.time(
        || {
            kernels::srad(
                stream.over([WIDTH, HEIGHT]),
                image.buffer.shaped(HEIGHT, WIDTH)?,
                Q0_SQUARED,
                gradients.ours.shaped_mut(HEIGHT, WIDTH)?,
                out.ours.shaped_mut(HEIGHT, WIDTH)?,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"srad", [WIDTH, HEIGHT], words) },
        || {
            let (gradients, out) = (&mut gradients.rayon, &mut out.rayon);
            with_rayon(&image.host, WIDTH, Q0_SQUARED, gradients, out);
        },
    )?;
    gradients.ensure_equal()?;
    out.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

fn with_rayon(
    image: &[f32],
    width: usize,
    q0_squared: f32,
    gradients: &mut [[f32; 4]],
    coefficients: &mut [f32],
) {
    let height = image.len() / width;
    let rows = gradients
        .par_chunks_mut(width)
        .zip(coefficients.par_chunks_mut(width));
    rows.enumerate().for_each(|(y, (gradients, coefficients))| {
        for (x, (gradient, out)) in gradients.iter_mut().zip(coefficients).enumerate() {
            let centre = image[y * width + x];
            let neighbours = [
                (y.saturating_sub(1), x),
                ((y + 1).min(height - 1), x),
                (y, x.saturating_sub(1)),
                (y, (x + 1).min(width - 1)),
            ];
            *gradient = neighbours.map(|(y, x)| image[y * width + x] - centre);
            *out = kernels::coefficient(centre, *gradient, q0_squared);
        }
    });
}

//! A 3×3 median filter of a 16-bit image of 4001×3001, by insertion sort. The border is copied.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The median around column `x` of the middle one of three rows.
    pub(super) fn median(rows: [&[u16]; 3], x: usize) -> u16 {
        let mut window = [0; 9];
        for (part, row) in window.chunks_mut(3).zip(rows) {
            part.copy_from_slice(&row[x - 1..=x + 1]);
        }
        for i in 1..window.len() {
            let mut j = i;
            while j > 0 && window[j - 1] > window[j] {
                window.swap(j - 1, j);
                j -= 1;
            }
        }
        window[4]
    }

    #[kernel]
    pub(super) fn median3x3(t: Thread, image: In2<u16>, mut out: Out2<u16>) {
        for ((y, x), out) in out.mine(&t) {
            *out = if y == 0 || x == 0 || y == image.rows() - 1 || x == image.columns() - 1 {
                image[(y, x)]
            } else {
                median([image.row(y - 1), image.row(y), image.row(y + 1)], x)
            };
        }
    }
}

const WIDTH: usize = 4001;
const HEIGHT: usize = 3001;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let image = harness.input(random(WIDTH * HEIGHT, 1, |random| random.u16(..)))?;
    let mut out = harness.output::<u16>(WIDTH * HEIGHT)?;
    let words = words![image, HEIGHT, WIDTH, out.cuda];
    let times = harness.time(
        || {
            let image = image.buffer.shaped(HEIGHT, WIDTH)?;
            let out = out.ours.shaped_mut(HEIGHT, WIDTH)?;
            kernels::median3x3(stream.over([WIDTH, HEIGHT]), image, out)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"median3x3", [WIDTH, HEIGHT], words) },
        || with_rayon(&image.host, WIDTH, &mut out.rayon),
    )?;
    out.ensure_equal()?;
    Ok(times)
}

fn with_rayon(image: &[u16], width: usize, out: &mut [u16]) {
    let height = image.len() / width;
    let row = |y: usize| &image[y * width..(y + 1) * width];
    out.par_chunks_mut(width).enumerate().for_each(|(y, out)| {
        for (x, out) in out.iter_mut().enumerate() {
            *out = if y == 0 || x == 0 || y == height - 1 || x == width - 1 {
                row(y)[x]
            } else {
                kernels::median([row(y - 1), row(y), row(y + 1)], x)
            };
        }
    });
}

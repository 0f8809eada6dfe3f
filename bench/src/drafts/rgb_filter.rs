//! A 5×5 blur of an 8-bit RGB image of 4001×3001, with its weights in constant memory.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::Border;
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    use bytemuck::NoUninit;

    /// What lies beyond the image's edges.
    #[derive(Clone, Copy, NoUninit)]
    #[repr(u32)]
    #[allow(dead_code, reason = "the benchmark passes only one")]
    pub(super) enum Border {
        Black,
        Clamp,
        Mirror,
    }

    impl Border {
        fn resolve(self, index: i32, len: i32) -> Option<i32> {
            match self {
                _ if (0..len).contains(&index) => Some(index),
                Self::Black => None,
                Self::Clamp => Some(index.clamp(0, len - 1)),
                Self::Mirror if index < 0 => Some(-index),
                Self::Mirror => Some(2 * len - 2 - index),
            }
        }
    }

    /// The filtered colour of pixel `i`.
    pub(super) fn filter(
        image: &[u8],
        [width, height]: [i32; 2],
        weight: impl Fn(usize) -> f32,
        side: i32,
        border: Border,
        i: i32,
    ) -> [u8; 3] {
        let (x, y) = (i % width, i / width);
        let mut sums = [0.0; 3];
        for dy in 0..side {
            for dx in 0..side {
                let row = border.resolve(y + dy - side / 2, height);
                let column = border.resolve(x + dx - side / 2, width);
                if let (Some(row), Some(column)) = (row, column) {
                    let start = 3 * (row * width + column) as usize;
                    let weight = weight((dy * side + dx) as usize);
                    for (sum, &channel) in sums.iter_mut().zip(&image[start..start + 3]) {
                        *sum += weight * f32::from(channel);
                    }
                }
            }
        }
        sums.map(|sum: f32| sum.round() as u8)
    }

    #[kernel]
    pub(super) fn rgb_filter(
        t: Thread,
        image: &[u8],
        size: [i32; 2],
        weights: Constant<f32, 81>,
        side: i32,
        border: Border,
        mut out: Chunks<u8, 3>,
    ) {
        for (start, pixel) in out.mine(&t) {
            let i = (start / 3) as i32;
            let colour = filter(image, size, |tap| weights.get(tap), side, border, i);
            pixel.copy_from_slice(&colour);
        }
    }
}

const SIZE: [i32; 2] = [4001, 3001];
const N: usize = (SIZE[0] * SIZE[1]) as usize;
const SIDE: i32 = 5;
const BORDER: Border = Border::Mirror;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let image = harness.input(random(3 * N, 1, |random| random.u8(..)))?;
    // Multiples of 1/256 keep every sum exact, with or without fused multiply-adds.
    let binomial = [1.0f32, 4.0, 6.0, 4.0, 1.0];
    let weights = binomial.map(|y| binomial.map(|x| x * y / 256.0));
    let weights = harness.input(weights.concat())?;
    harness.set_constant(c"weights", &weights.host)?;
    let mut out = harness.output::<u8>(3 * N)?;
    let words = words![image, SIZE[0], SIZE[1], SIDE, BORDER as u32, out.cuda];
    let times = harness.time(
        || {
            let (image, weights, out) = (&image.buffer, &weights.buffer, &mut out.ours);
            kernels::rgb_filter(stream.over(N), image, SIZE, weights, SIDE, BORDER, out)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"rgb_filter", N, words) },
        || {
            let (image, weights) = (&image.host, &weights.host);
            with_rayon(image, SIZE, weights, SIDE, BORDER, &mut out.rayon);
        },
    )?;
    out.ensure_equal()?;
    Ok(times)
}

fn with_rayon(
    image: &[u8],
    size: [i32; 2],
    weights: &[f32],
    side: i32,
    border: Border,
    out: &mut [u8],
) {
    out.par_chunks_mut(3).enumerate().for_each(|(i, pixel)| {
        let colour = kernels::filter(image, size, |tap| weights[tap], side, border, i as i32);
        pixel.copy_from_slice(&colour);
    });
}

//! Parboil's SAD: the sums of absolute differences between each 8×8 block of a 1928×1080 frame and
//! 17×17 positions in a padded reference frame.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::BLOCK;
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const BLOCK: usize = 8;

    #[kernel]
    pub(super) fn sad(
        t: Thread,
        frame: In2<u8>,
        reference: In2<u8>,
        search: usize,
        mut sums: Out2<u16>,
    ) {
        let across = frame.columns() / BLOCK;
        for ((block, position), out) in sums.mine(&t) {
            let (top, left) = (block / across * BLOCK, block % across * BLOCK);
            let (dy, dx) = (position / search, position % search);
            let mut sum = 0;
            for y in 0..BLOCK {
                for x in 0..BLOCK {
                    let pixel = frame[(top + y, left + x)];
                    sum += u32::from(pixel.abs_diff(reference[(top + dy + y, left + dx + x)]));
                }
            }
            *out = sum as u16;
        }
    }
}

const WIDTH: usize = 1928;
const HEIGHT: usize = 1080;
const SEARCH: usize = 17;
const PADDED_WIDTH: usize = WIDTH + SEARCH - 1;
const PADDED_HEIGHT: usize = HEIGHT + SEARCH - 1;
const BLOCKS: usize = (WIDTH / BLOCK) * (HEIGHT / BLOCK);
const POSITIONS: usize = SEARCH * SEARCH;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let pixels = |len, seed| harness.input(random(len, seed, |random| random.u8(..)));
    let frame = pixels(WIDTH * HEIGHT, 1)?;
    let reference = pixels(PADDED_WIDTH * PADDED_HEIGHT, 2)?;
    let mut sums = harness.output::<u16>(BLOCKS * POSITIONS)?;
    let words = words![
        frame,
        WIDTH,
        reference,
        PADDED_WIDTH,
        SEARCH,
        BLOCKS,
        sums.cuda
    ];
    let times = harness.time(
        || {
            kernels::sad(
                stream.over([POSITIONS, BLOCKS]),
                frame.buffer.shaped(HEIGHT, WIDTH)?,
                reference.buffer.shaped(PADDED_HEIGHT, PADDED_WIDTH)?,
                SEARCH,
                sums.ours.shaped_mut(BLOCKS, POSITIONS)?,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"sad", [POSITIONS, BLOCKS], words) },
        || {
            with_rayon(
                &frame.host,
                WIDTH,
                &reference.host,
                PADDED_WIDTH,
                SEARCH,
                &mut sums.rayon,
            )
        },
    )?;
    sums.ensure_equal()?;
    Ok(times)
}

fn with_rayon(
    frame: &[u8],
    width: usize,
    reference: &[u8],
    padded_width: usize,
    search: usize,
    sums: &mut [u16],
) {
    let across = width / BLOCK;
    let blocks = sums.par_chunks_mut(search * search).enumerate();
    blocks.for_each(|(block, sums)| {
        let (top, left) = (block / across * BLOCK, block % across * BLOCK);
        for (position, out) in sums.iter_mut().enumerate() {
            let (dy, dx) = (position / search, position % search);
            let mut sum = 0;
            for y in 0..BLOCK {
                for x in 0..BLOCK {
                    let pixel = frame[(top + y) * width + left + x];
                    let other = reference[(top + dy + y) * padded_width + left + dx + x];
                    sum += u32::from(pixel.abs_diff(other));
                }
            }
            *out = sum as u16;
        }
    });
}

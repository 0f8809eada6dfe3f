//! The gradient of pooling, a pixel's channels at a time.

use rayon::prelude::*;

use crate::Result;
use crate::dnn::Pooling;
use crate::dnn::kernels::beats;
use crate::dnn::pooling::Summary;
use crate::dnn::window::plane;
use crate::library::zeros;

struct Windows {
    pooling: Pooling,
    /// The shapes of the images and of the result.
    shapes: [[usize; 4]; 2],
}

impl Windows {
    /// The offset in the images of each pixel of the window at output position `place`.
    fn starts(&self, place: usize) -> impl Iterator<Item = usize> {
        let (Pooling { size, window, .. }, [x, y]) = (&self.pooling, self.shapes);
        let pixels = window.pixels([plane(x), *size, plane(y)], place);
        pixels.map(move |pixel| pixel * x[1])
    }

    fn divisor(&self, place: usize) -> f32 {
        match self.pooling.summary {
            Summary::AverageInside => self.starts(place).count() as f32,
            _ => (self.pooling.size[0] * self.pooling.size[1]) as f32,
        }
    }
}

pub(super) fn backward(
    pooling: Pooling,
    shapes: [[usize; 4]; 2],
    x: &[f32],
    dy: &[f32],
    dx: &mut [f32],
) -> Result<()> {
    let (windows, [batch, channels, ..]) = (Windows { pooling, shapes }, shapes[0]);
    let inputs = (x.par_chunks(x.len() / batch)).zip(dy.par_chunks(dy.len() / batch));
    let images = dx.par_chunks_mut(x.len() / batch).zip(inputs);
    images.try_for_each(|(dx, (x, dy))| {
        dx.fill(0.0);
        let mut winners = zeros::<usize>(channels)?;
        for (place, dy) in dy.chunks(channels).enumerate() {
            if pooling.summary == Summary::Max {
                for (rank, start) in windows.starts(place).enumerate() {
                    for (at, winner) in (start..).zip(&mut winners) {
                        if rank == 0 || beats(x[at], x[*winner]) {
                            *winner = at;
                        }
                    }
                }
                winners.iter().zip(dy).for_each(|(&at, dy)| dx[at] += dy);
            } else {
                let divisor = windows.divisor(place);
                for start in windows.starts(place) {
                    let pairs = dx[start..].iter_mut().zip(dy);
                    pairs.for_each(|(dx, dy)| *dx += dy / divisor);
                }
            }
        }
        Ok(())
    })
}

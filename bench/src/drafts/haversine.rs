//! The great-circle distance from each of 2²⁰ places to the nearest of 32 depots, in `f64`.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const EARTH_RADIUS: f64 = 6371.0;

    #[kernel]
    pub(super) fn haversine(
        t: Thread,
        places: &[[f64; 2]],
        depots: &[[f64; 2]],
        mut nearest: Out<f64>,
    ) {
        for (i, nearest) in nearest.mine(&t) {
            let [latitude, longitude] = places[i];
            let mut least = f64::INFINITY;
            for depot in depots {
                let north = ((depot[0] - latitude) / 2.0).sin();
                let east = ((depot[1] - longitude) / 2.0).sin();
                let h = north * north + latitude.cos() * depot[0].cos() * east * east;
                least = least.min(2.0 * EARTH_RADIUS * h.sqrt().asin());
            }
            *nearest = least;
        }
    }
}

const N: usize = 1 << 20;
const DEPOTS: usize = 32;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let place = |random: &mut fastrand::Rng| [3.0 * random.f64() - 1.5, 6.0 * random.f64() - 3.0];
    let places = harness.input(random(N, 1, place))?;
    let depots = harness.input(random(DEPOTS, 2, place))?;
    let mut nearest = harness.output::<f64>(N)?;
    let words = words![places, N, depots, DEPOTS, nearest.cuda];
    let times = harness.time(
        || {
            let (places, depots) = (&places.buffer, &depots.buffer);
            kernels::haversine(stream.over(N), places, depots, &mut nearest.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"haversine", N, words) },
        || with_rayon(&places.host, &depots.host, &mut nearest.rayon),
    )?;
    nearest.ensure_agree(1e-13, 0.0)?;
    Ok(times)
}

fn with_rayon(places: &[[f64; 2]], depots: &[[f64; 2]], nearest: &mut [f64]) {
    let pairs = nearest.par_iter_mut().zip(places);
    pairs.for_each(|(nearest, &[latitude, longitude])| {
        let mut least = f64::INFINITY;
        for depot in depots {
            let north = ((depot[0] - latitude) / 2.0).sin();
            let east = ((depot[1] - longitude) / 2.0).sin();
            let h = north * north + latitude.cos() * depot[0].cos() * east * east;
            least = least.min(2.0 * kernels::EARTH_RADIUS * h.sqrt().asin());
        }
        *nearest = least;
    });
}

//! Timing, and random data.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cupric::Stream;
use rayon::prelude::*;

const WARM_UP_ROUNDS: usize = 2;

/// The median time of each side.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub(crate) ours: Duration,
    pub(crate) peer: Duration,
}

impl Times {
    pub(crate) fn speedup(self) -> f64 {
        self.peer.div_duration_f64(self.ours)
    }
}

/// Each side's geometric mean.
pub(crate) fn geometric_mean(all: &[Times]) -> Times {
    let mean = |side: fn(&Times) -> Duration| {
        let sum: f64 = all.iter().map(|times| side(times).as_secs_f64().ln()).sum();
        Duration::from_secs_f64((sum / all.len() as f64).exp())
    };
    Times {
        ours: mean(|times| times.ours),
        peer: mean(|times| times.peer),
    }
}

/// The times with the least speed-up.
pub(crate) fn worst(all: &[Times]) -> Result<Times> {
    let worst = all
        .iter()
        .min_by(|a, b| a.speedup().total_cmp(&b.speedup()));
    worst.copied().context("nothing was timed")
}

/// Times both sides in alternation. Each goes first in half of the rounds, so that clock drift
/// favours neither.
pub(crate) fn alternate(
    rounds: usize,
    ours: impl FnMut() -> Result<Duration>,
    peer: impl FnMut() -> Result<Duration>,
) -> Result<Times> {
    alternate_after(WARM_UP_ROUNDS, rounds, ours, peer)
}

/// As [`alternate`], after a given number of rounds that do not count.
pub(crate) fn alternate_after(
    warm_up_rounds: usize,
    rounds: usize,
    mut ours: impl FnMut() -> Result<Duration>,
    mut peer: impl FnMut() -> Result<Duration>,
) -> Result<Times> {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..warm_up_rounds + rounds {
        for side in [round % 2, 1 - round % 2] {
            samples[side].push(if side == 0 { ours()? } else { peer()? });
        }
    }
    let [ours, peer] =
        samples.map(|mut times| *times[warm_up_rounds..].select_nth_unstable(rounds / 2).1);
    Ok(Times { ours, peer })
}

/// The device's mean time over `repeats` runs. An untimed run goes first, so that the GPU never
/// idles.
pub(crate) fn on_device(
    stream: &Stream,
    repeats: u32,
    mut run: impl FnMut() -> Result<()>,
) -> Result<Duration> {
    run()?;
    let start = stream.record()?;
    (0..repeats).try_for_each(|_| run())?;
    Ok(stream.record()?.elapsed_since(&start)? / repeats)
}

/// The host's mean time over `repeats` runs.
pub(crate) fn on_host(repeats: u32, mut run: impl FnMut() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    (0..repeats).try_for_each(|_| run())?;
    Ok(start.elapsed() / repeats)
}

/// Random values, which are the same for the same seed.
pub(crate) fn random<T: Send + Default + Clone>(
    len: usize,
    seed: u64,
    draw: fn(&mut fastrand::Rng) -> T,
) -> Vec<T> {
    let mut values = vec![T::default(); len];
    values
        .par_chunks_mut(1 << 16)
        .enumerate()
        .for_each(|(index, chunk)| {
            let mut random = fastrand::Rng::with_seed(seed << 32 | index as u64);
            chunk.fill_with(|| draw(&mut random));
        });
    values
}

/// Uniform random floats between -0.5 and 0.5.
pub(crate) fn random_floats(len: usize, seed: u64) -> Vec<f32> {
    random(len, seed, |random| random.f32() - 0.5)
}

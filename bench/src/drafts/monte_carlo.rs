//! 300,007 paths of a share's price over 252 days, from a PCG generator, with each month's close.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::Times;

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    use core::f32::consts::TAU;

    const DAYS_IN_MONTH: u32 = 21;

    struct Pcg {
        state: u64,
        increment: u64,
    }

    impl Pcg {
        fn new(seed: u64, sequence: u64) -> Self {
            let increment = 2 * sequence + 1;
            let state = seed.wrapping_add(increment);
            let mut random = Self { state, increment };
            random.next_u32();
            random
        }

        fn next_u32(&mut self) -> u32 {
            let old = self.state;
            self.state = old
                .wrapping_mul(6364136223846793005)
                .wrapping_add(self.increment);
            ((((old >> 18) ^ old) >> 27) as u32).rotate_right((old >> 59) as u32)
        }

        /// Uniform in (0, 1], so that its logarithm is finite.
        fn uniform(&mut self) -> f32 {
            ((self.next_u32() >> 8) + 1) as f32 / 16_777_216.0
        }

        fn normal(&mut self) -> f32 {
            let radius = (-2.0 * self.uniform().ln()).sqrt();
            radius * (TAU * self.uniform()).cos()
        }
    }

    pub(super) fn simulate(
        seed: u64,
        path: usize,
        drift: f32,
        volatility: f32,
        closes: &mut [f32],
    ) {
        let mut random = Pcg::new(seed, path as u64);
        let mut price = 100.0;
        for close in closes {
            for _ in 0..DAYS_IN_MONTH {
                price *= (drift + volatility * random.normal()).exp();
            }
            *close = price;
        }
    }

    #[kernel]
    pub(super) fn monte_carlo(
        t: Thread,
        seed: u64,
        drift: f32,
        volatility: f32,
        mut closes: Rows<f32>,
    ) {
        for (path, closes) in closes.mine(&t) {
            simulate(seed, path, drift, volatility, closes);
        }
    }
}

const N: usize = 300_007;
const MONTHS: usize = 12;
const SEED: u64 = 0x853c_49e6_748f_ea9b;
const DRIFT: f32 = 1e-4;
const VOLATILITY: f32 = 0.0125;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let mut closes = harness.output::<f32>(N * MONTHS)?;
    let words = words![SEED, DRIFT, VOLATILITY, N, MONTHS, closes.cuda];
    let times = harness.time(
        || {
            let closes = closes.ours.shaped_mut(N, MONTHS)?;
            kernels::monte_carlo(stream.over(N), SEED, DRIFT, VOLATILITY, closes)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"monte_carlo", N, words) },
        || with_rayon(SEED, DRIFT, VOLATILITY, MONTHS, &mut closes.rayon),
    )?;
    // Each day adds the rounding error of an `exp`.
    closes.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

fn with_rayon(seed: u64, drift: f32, volatility: f32, months: usize, closes: &mut [f32]) {
    let paths = closes.par_chunks_mut(months).enumerate();
    paths.for_each(|(path, closes)| kernels::simulate(seed, path, drift, volatility, closes));
}

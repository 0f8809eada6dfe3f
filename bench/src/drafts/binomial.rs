//! The prices of 100,003 European calls in `f64`, each from a binomial tree of 60 steps in a local
//! array.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::Call;
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    use bytemuck::{Pod, Zeroable};

    const MAX_STEPS: usize = 64;

    #[derive(Clone, Copy, Default, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Call {
        pub(super) spot: f64,
        pub(super) strike: f64,
        pub(super) years: f64,
        pub(super) rate: f64,
        pub(super) volatility: f64,
    }

    pub(super) fn price(call: Call, steps: usize) -> f64 {
        let dt = call.years / steps as f64;
        let jump = call.volatility * dt.sqrt();
        let (up, down, growth) = (jump.exp(), (-jump).exp(), (call.rate * dt).exp());
        let chance_up = (growth - down) / (up - down);
        let (weight_up, weight_down) = (chance_up / growth, (1.0 - chance_up) / growth);
        let mut values = [0.0; MAX_STEPS + 1];
        for j in 0..=steps {
            let at_expiry = call.spot * (jump * (2.0 * j as f64 - steps as f64)).exp();
            values[j] = (at_expiry - call.strike).max(0.0);
        }
        for step in (1..=steps).rev() {
            for j in 0..step {
                values[j] = weight_up * values[j + 1] + weight_down * values[j];
            }
        }
        values[0]
    }

    #[kernel]
    pub(super) fn binomial(t: Thread, calls: &[Call], steps: usize, mut prices: Out<f64>) {
        for (i, out) in prices.mine(&t) {
            *out = price(calls[i], steps);
        }
    }
}

const N: usize = 100_003;
const STEPS: usize = 60;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let calls = harness.input(random(N, 1, |random| Call {
        spot: 5.0 + 25.0 * random.f64(),
        strike: 1.0 + 39.0 * random.f64(),
        years: 0.25 + 4.75 * random.f64(),
        rate: 0.01 + 0.05 * random.f64(),
        volatility: 0.1 + 0.3 * random.f64(),
    }))?;
    let mut prices = harness.output::<f64>(N)?;
    let words = words![calls, N, STEPS, prices.cuda];
    let times = harness.time(
        || kernels::binomial(stream.over(N), &calls.buffer, STEPS, &mut prices.ours),
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"binomial", N, words) },
        || with_rayon(&calls.host, STEPS, &mut prices.rayon),
    )?;
    prices.ensure_agree(1e-9, 0.0)?;
    Ok(times)
}

fn with_rayon(calls: &[Call], steps: usize, prices: &mut [f64]) {
    let pairs = prices.par_iter_mut().zip(calls);
    pairs.for_each(|(out, &call)| *out = kernels::price(call, steps));
}

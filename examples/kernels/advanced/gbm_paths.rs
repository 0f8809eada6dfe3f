// A year of geometric Brownian motion, with the random numbers made inside the kernel.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn walk(
        t: Thread,
        seed: u64,
        drift: f32,
        volatility: f32,
        steps: u32,
        mut prices: Out<f32>,
    ) {
        let dt = 1.0 / steps as f32;
        let (trend, noise) = (
            (drift - 0.5 * volatility * volatility) * dt,
            volatility * dt.sqrt(),
        );
        for (path, price) in prices.mine(&t) {
            let mut random = Philox::new(seed, path as u64);
            for _ in 0..steps {
                *price *= noise.mul_add(random.normal(), trend).exp();
            }
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let paths = 10_000;
    let mut prices = stream.filled(paths, 100.0)?;
    kernels::walk(stream.over(paths), 42, 0.05, 0.2, 12, &mut prices)?;
    let mean = prices.to_vec()?.into_iter().map(f64::from).sum::<f64>() / paths as f64;
    let expected = 100.0 * 0.05f64.exp();
    println!("mean price {mean:.2}, in theory {expected:.2}");
    assert!((mean - expected).abs() < 0.85); // four standard errors
    Ok(())
}

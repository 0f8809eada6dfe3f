// One generic function in f32 and f64, against the host's own maths.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    fn functions<T: Float>(x: T) -> [T; 4] {
        [math::sin(x), math::exp(x), math::ln(x), math::powf(x, x)]
    }

    #[kernel]
    pub fn evaluate(t: Thread, x: &[f32], mut single: Out<[f32; 4]>, mut double: Out<[f64; 4]>) {
        for ((i, single), (_, double)) in single.mine(&t).zip(double.mine(&t)) {
            *single = functions(x[i]);
            *double = functions(x[i].into());
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let x: Vec<f32> = (1..=1000).map(|i| i as f32 / 64.0).collect();
    let (mut single, mut double) = (stream.zeros(x.len())?, stream.zeros(x.len())?);
    kernels::evaluate(
        stream.over(x.len()),
        &stream.upload(&x)?,
        &mut single,
        &mut double,
    )?;
    let (single, double) = (single.to_vec()?, double.to_vec()?);
    for (i, x) in x.into_iter().map(f64::from).enumerate() {
        for (f, exact) in [x.sin(), x.exp(), x.ln(), x.powf(x)]
            .into_iter()
            .enumerate()
        {
            assert!((f64::from(single[i][f]) - exact).abs() <= 3e-7 * exact.abs());
            assert!((double[i][f] - exact).abs() <= 7e-16 * exact.abs());
        }
    }
    Ok(())
}

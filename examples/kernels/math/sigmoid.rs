// The logistic function, in a form whose exponential never overflows.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn sigmoid(t: Thread, mut x: Out<f32>) {
        for (_, x) in x.mine(&t) {
            let small = (-x.abs()).exp();
            let numerator = if *x < 0.0 { small } else { 1.0 };
            *x = numerator / (1.0 + small);
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let x = [-1e30, -95.0, -80.0, -1.0, 0.0, 1.0, 80.0, 1e30f32];
    let mut y = stream.upload(&x)?;
    kernels::sigmoid(stream.over(x.len()), &mut y)?;
    for (x, y) in x.into_iter().zip(y.to_vec()?) {
        let exact = 1.0 / (1.0 + f64::from(-x).exp());
        assert!((f64::from(y) - exact).abs() <= 1e-6 * exact + 1e-44);
    }
    Ok(())
}

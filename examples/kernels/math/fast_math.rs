// The GPU's approximate functions beside the accurate ones, with the errors of both.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::math::fast;
    use cupric::kernel::*;

    #[kernel]
    pub fn both(t: Thread, x: &[f32], mut y: Out<[[f32; 2]; 3]>) {
        for (i, y) in y.mine(&t) {
            let x = x[i];
            *y = [
                [x.sin(), fast::sin(x)],
                [x.exp(), fast::exp(x)],
                [x.ln(), fast::ln(x)],
            ];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let x: Vec<f32> = (1..=3000).map(|i| i as f32 / 1000.0).collect();
    let mut y = stream.zeros(x.len())?;
    kernels::both(stream.over(x.len()), &stream.upload(&x)?, &mut y)?;
    let y = y.to_vec()?;

    let exact = [f64::sin, f64::exp, f64::ln];
    for (f, name) in ["sin", "exp", "ln"].into_iter().enumerate() {
        let [accurate, fast] = [0, 1].map(|form| {
            let errors = x
                .iter()
                .zip(&y)
                .map(|(&x, y)| f64::from(y[f][form]) - exact[f](x.into()));
            errors.map(f64::abs).fold(0.0, f64::max)
        });
        println!("{name}: accurate within {accurate:.1e}, fast within {fast:.1e}");
        assert!(accurate < 1e-5 && fast < 1e-4);
    }
    Ok(())
}

// A polynomial whose coefficients are in constant memory.
// That is fastest when, as here, all the threads of a warp read the same element.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// Horner's rule, for up to 16 coefficients with the lowest power first.
    #[kernel]
    pub fn polynomial(t: Thread, coefficients: Constant<f32, 16>, x: &[f32], mut y: Out<f32>) {
        for (i, y) in y.mine(&t) {
            *y = coefficients.iter().rev().fold(0.0, |y, c| y * x[i] + c);
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    // The Taylor series of exp.
    let series: Vec<f32> = (0..12)
        .map(|power| 1.0 / (1..=power).product::<u32>() as f32)
        .collect();
    let points: Vec<f32> = (-5000..=5000).map(|i| i as f32 / 5000.0).collect();

    let (coefficients, x) = (stream.upload(&series)?, stream.upload(&points)?);
    let mut y = stream.alloc(x.len())?;
    kernels::polynomial(stream.over(x.len()), &coefficients, &x, &mut y)?;

    let mut errors = (points.iter().zip(y.to_vec()?)).map(|(x, y)| (x.exp() - y).abs());
    assert!(errors.all(|error| error < 1e-6));
    assert!(kernels::ptx().is_none_or(|ptx| ptx.contains("ld.const")));
    println!("The series is within 1e-6 of exp at {} points.", x.len());
    Ok(())
}

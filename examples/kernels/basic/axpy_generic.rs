// One generic kernel, compiled for `F16`, `f32` and `f64`.

use cupric::Device;
use cupric::kernel::{F16, Float};

#[cupric::kernels]
mod kernels {
    use core::ops::{AddAssign, Mul};

    use cupric::kernel::*;

    #[kernel(instances(<F16>, <f32>, <f64>))]
    pub fn axpy<T>(t: Thread, a: T, x: &[T], mut y: Out<T>)
    where
        T: Copy + Mul<Output = T> + AddAssign,
    {
        for (i, y) in y.mine(&t) {
            *y += a * x[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;

    let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
    let mut y = stream.upload(&[0.5; 3])?;
    kernels::axpy(stream.over(3), 2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2.5, 4.5, 6.5]);

    let x = stream.upload(&[1.0, 2.0].map(F16::from_f32))?;
    let mut y = stream.upload(&[F16::from_f32(0.5); 2])?;
    kernels::axpy(stream.over(2), F16::from_f32(2.0), &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2.5, 4.5].map(F16::from_f32));

    // An `f32` would lose the 1.
    let x = stream.upload(&[1e12f64])?;
    let mut y = stream.upload(&[1.0])?;
    kernels::axpy(stream.over(1), 2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2_000_000_000_001.0]);
    Ok(())
}

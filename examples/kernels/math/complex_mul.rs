// Complex products with the `num-complex` crate, which kernels use like any `no_std` crate.

use cupric::Device;
use num_complex::Complex32;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;
    use num_complex::Complex32;

    #[kernel]
    pub fn multiply(t: Thread, a: &[Complex32], mut b: Out<Complex32>) {
        for (i, b) in b.mine(&t) {
            *b *= a[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let a: Vec<_> = (0..1000).map(|i| Complex32::new(i as f32, 3.0)).collect();
    let mut b = stream.filled(a.len(), Complex32::new(2.0, -1.0))?;
    kernels::multiply(stream.over(a.len()), &stream.upload(&a)?, &mut b)?;
    for (a, b) in a.iter().zip(b.to_vec()?) {
        assert_eq!((b.re, b.im), (2.0 * a.re + 3.0, 6.0 - a.re));
    }
    Ok(())
}

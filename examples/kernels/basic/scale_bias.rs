// Scale and bias in place, then an activation that a closure chooses.
// The closure is inlined, so each kernel is as if written out in full.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    fn affine(t: &Thread, scale: f32, bias: f32, mut x: Out<f32>, then: impl Fn(f32) -> f32) {
        for (_, x) in x.mine(t) {
            *x = then(scale * *x + bias);
        }
    }

    #[kernel]
    pub fn linear(t: Thread, scale: f32, bias: f32, x: Out<f32>) {
        affine(&t, scale, bias, x, |y| y);
    }

    #[kernel]
    pub fn leaky(t: Thread, scale: f32, bias: f32, slope: f32, x: Out<f32>) {
        affine(&t, scale, bias, x, |y| if y < 0.0 { slope * y } else { y });
    }
}

const LEN: usize = 10_007;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let before = Vec::from_iter((0..LEN).map(|_| random.f32()));
    let mut x = stream.upload(&before)?;
    kernels::linear(stream.over(LEN), 3.0, -1.0, &mut x)?;
    kernels::leaky(stream.over(LEN), -0.7, 0.2, 0.01, &mut x)?;

    // No device fuses a multiply with an add unless asked, so the bits are the host's.
    for (found, before) in x.to_vec()?.into_iter().zip(before) {
        let y = -0.7 * (3.0 * before - 1.0) + 0.2;
        assert_eq!(found, y.max(0.01 * y));
    }
    println!("{} scaled {LEN} values twice.", stream.device());
    Ok(())
}

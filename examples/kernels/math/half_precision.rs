// 16-bit arithmetic: bf16 one at a time, and f16 in pairs, which a GPU does with one instruction.

use cupric::Device;
use cupric::kernel::{Bf16, F16, F16x2, Float};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn square_plus_one(t: Thread, mut x: Out<Bf16>) {
        for (_, x) in x.mine(&t) {
            *x = x.mul_add(*x, Bf16::ONE);
        }
    }

    #[kernel]
    pub fn square_pairs_plus_one(t: Thread, mut x: Out<F16x2>) {
        for (_, x) in x.mine(&t) {
            *x = x.mul_add(*x, F16x2::splat(F16::ONE));
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let x = [0.5, -3.0, 17.0, 300.0];
    let mut brain = stream.upload(&x.map(Bf16::from_f32))?;
    kernels::square_plus_one(stream.over(4), &mut brain)?;
    // bf16 has the range for 90001, but only 8 bits for it.
    assert_eq!(
        brain.to_vec()?,
        [1.25, 10.0, 290.0, 90112.0].map(Bf16::from_f32)
    );

    let [a, b, c, d] = x.map(F16::from_f32);
    let mut pairs = stream.upload(&[F16x2::new(a, b), F16x2::new(c, d)])?;
    kernels::square_pairs_plus_one(stream.over(2), &mut pairs)?;
    let halves = pairs.to_vec()?.into_iter().flat_map(F16x2::to_array);
    assert!(halves.map(f32::from).eq([1.25, 10.0, 290.0, f32::INFINITY]));
    Ok(())
}

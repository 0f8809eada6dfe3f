// ReLU in place.
// An `Out` can be read as well as written, so one buffer is both input and output.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn relu(t: Thread, mut x: Out<f32>) {
        for (_, x) in x.mine(&t) {
            *x = x.max(0.0);
        }
    }
}

const LEN: usize = 10_007;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let before = Vec::from_iter((0..LEN).map(|_| random.f32() - 0.5));
    let mut x = stream.upload(&before)?;
    kernels::relu(stream.over(LEN), &mut x)?;

    for (found, before) in x.to_vec()?.into_iter().zip(before) {
        assert_eq!(found, if before > 0.0 { before } else { 0.0 });
    }
    println!("{} rectified {LEN} values.", stream.device());
    Ok(())
}

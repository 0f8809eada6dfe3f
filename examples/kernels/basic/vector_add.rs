// The sum of two vectors.
// `Out` hands each element to exactly one thread, so the kernel needs no index arithmetic.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn add(t: Thread, a: &[f32], b: &[f32], mut sum: Out<f32>) {
        for (i, sum) in sum.mine(&t) {
            *sum = a[i] + b[i];
        }
    }
}

const LEN: usize = 10_007;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut vector = || Vec::from_iter((0..LEN).map(|_| random.f32()));
    let (a, b) = (vector(), vector());
    let mut sum = stream.filled(LEN, f32::NAN)?;
    kernels::add(
        stream.over(LEN),
        &stream.upload(&a)?,
        &stream.upload(&b)?,
        &mut sum,
    )?;

    assert!(sum.to_vec()? == Vec::from_iter(a.iter().zip(b).map(|(a, b)| a + b)));
    println!("{} added {LEN} pairs.", stream.device());
    Ok(())
}

// The sum of a large array from end to end, against an f64 sum on the host.
// One kernel runs twice: many blocks reduce the array, and then one block reduces their results.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn block_sums(t: Thread, x: &[f32], sums: Cells<f32>, scratch: Shared<[f32; 32]>) {
        let mut own = 0.0;
        for start in (4 * t.global_rank()..x.len()).step_by(4 * t.global_count()) {
            own += match x.len() - start {
                4.. => x.load::<4>(start).iter().sum::<f32>(),
                _ => x[start..].iter().sum(),
            };
        }
        let sum = t.block_reduce(scratch, own, |a, b| a + b);
        if t.thread_rank() == 0 {
            sums.set(t.block_rank(), sum);
        }
    }
}

const LEN: usize = 300_007;
const BLOCKS: usize = 30;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.f32()));
    let (mut parts, mut total) = (
        stream.filled(BLOCKS, f32::NAN)?,
        stream.filled(1, f32::NAN)?,
    );
    kernels::block_sums(stream.grid(BLOCKS, 128), &stream.upload(&x)?, &mut parts)?;
    kernels::block_sums(stream.grid(1, 32), &parts, &mut total)?;

    let exact: f64 = x.iter().copied().map(f64::from).sum();
    let error = |sum: f32| (f64::from(sum) / exact - 1.0).abs();
    let (tree, serial) = (error(total.to_vec()?[0]), error(x.iter().sum()));
    println!("The relative error is {tree:.1e}. One f32 loop on the host has {serial:.1e}.");
    assert!(tree < 5e-7);
    Ok(())
}

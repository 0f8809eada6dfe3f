// A sum in one launch, finished by whichever block ends last.
// Fences make the blocks' parts visible to it. Unlike atomic adds, it gives the same bits every time.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn sum(
        t: Thread,
        x: &[f32],
        parts: Cells<f32>,
        arrivals: Cells<u32>,
        total: Cells<f32>,
        scratch: Shared<[f32; 32]>,
    ) {
        let block_sum = |own: f32| t.block_reduce(scratch, own, |a, b| a + b);
        let indices = (t.global_rank()..x.len()).step_by(t.global_count());
        let part = block_sum(indices.map(|i| x[i]).sum());

        let (last, mut is_last) = (t.block_count() as u32 - 1, false);
        if t.thread_rank() == 0 {
            parts.set(t.block_rank(), part);
            // The first fence publishes this part, and the second receives the others.
            t.fence(Scope::Device);
            // The count wraps to 0, ready for the next launch.
            is_last = arrivals.atomic(0).increment(last) == last;
            t.fence(Scope::Device);
        }
        if t.barrier_any(is_last) {
            let blocks = (t.thread_rank()..t.block_count()).step_by(t.thread_count());
            let sum = block_sum(blocks.map(|block| parts.get(block)).sum());
            if t.thread_rank() == 0 {
                total.set(0, sum);
            }
        }
    }
}

const LEN: usize = 20_011;
const BLOCKS: usize = 13;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..LEN).map(|_| random.f32()));
    let (x, mut arrivals) = (stream.upload(&values)?, stream.zeros(1)?);
    let mut sum = || -> cupric::Result<f32> {
        let (mut parts, mut total) = (
            stream.filled(BLOCKS, f32::NAN)?,
            stream.filled(1, f32::NAN)?,
        );
        kernels::sum(
            stream.grid(BLOCKS, 64),
            &x,
            &mut parts,
            &mut arrivals,
            &mut total,
        )?;
        Ok(total.to_vec()?[0])
    };

    let (found, expected) = (sum()?, values.into_iter().map(f64::from).sum::<f64>());
    println!(
        "{} found {found:.2}, and the host {expected:.2}.",
        stream.device()
    );
    assert!((f64::from(found) / expected - 1.0).abs() < 1e-6);
    assert_eq!(sum()?, found);
    Ok(())
}

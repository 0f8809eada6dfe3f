// A dot product. Each block adds up its threads' parts in a tree in shared memory,
// and then adds its own to the total with one atomic.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const BLOCK: usize = 256;

    #[kernel(block = BLOCK)]
    pub fn dot(t: Thread, a: &[f32], b: &[f32], total: Cells<f32>, parts: Shared<[f32; BLOCK]>) {
        let own = t.thread_rank();
        let indices = (t.global_rank()..a.len()).step_by(t.global_count());
        parts.set(own, indices.map(|i| a[i] * b[i]).sum());
        let mut half = BLOCK / 2;
        while half > 0 {
            t.barrier();
            if own < half {
                parts.set(own, parts.get(own) + parts.get(own + half));
            }
            half /= 2;
        }
        if own == 0 {
            total.atomic(0).add(parts.get(0));
        }
    }
}

const LEN: usize = 10_007;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut vector = || Vec::from_iter((0..LEN).map(|_| random.f32()));
    let (a, b) = (vector(), vector());
    let mut total = stream.zeros::<f32>(1)?;
    let launch = stream.grid(7, kernels::BLOCK);
    kernels::dot(launch, &stream.upload(&a)?, &stream.upload(&b)?, &mut total)?;

    let found = f64::from(total.to_vec()?[0]);
    let expected: f64 = a
        .iter()
        .zip(b)
        .map(|(&a, b)| f64::from(a) * f64::from(b))
        .sum();
    println!(
        "{} found {found:.3}, and the host {expected:.3}.",
        stream.device()
    );
    assert!((found / expected - 1.0).abs() < 1e-6);
    Ok(())
}

// A missing barrier, found by the CPU device's checker, and then mended.
// On a GPU such a kernel is often right by luck. The checker names both threads and both lines.

use cupric::{Device, ErrorKind};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const BLOCK: usize = 96;

    #[kernel(block = BLOCK)]
    pub fn racy(t: Thread, x: &[f32], y: Cells<f32>, tile: Shared<[f32; BLOCK]>) {
        tile.set(t.thread_rank(), x[t.global_rank()]);
        y.set(t.global_rank(), tile.get(BLOCK - 1 - t.thread_rank()));
    }

    #[kernel(block = BLOCK)]
    pub fn mended(t: Thread, x: &[f32], y: Cells<f32>, tile: Shared<[f32; BLOCK]>) {
        tile.set(t.thread_rank(), x[t.global_rank()]);
        t.barrier();
        y.set(t.global_rank(), tile.get(BLOCK - 1 - t.thread_rank()));
    }
}

const LEN: usize = 3 * kernels::BLOCK;

fn main() -> cupric::Result<()> {
    // Usually the shell sets this. It is read once, when the CPU device is first opened.
    // SAFETY: no other thread has started, so none reads the environment.
    unsafe { std::env::set_var("CUPRIC_CHECK", "1") };
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.f32()));

    let stream = Device::cpu()?.stream()?;
    let mut y = stream.filled(LEN, f32::NAN)?;
    kernels::racy(stream.over(LEN), &stream.upload(&x)?, &mut y)?;
    let error = stream.synchronize().expect_err("a barrier is missing");
    println!("{error}");
    assert_eq!(error.kind(), ErrorKind::Hazard);

    let mut expected = x.clone();
    expected
        .chunks_mut(kernels::BLOCK)
        .for_each(<[f32]>::reverse);
    for device in [Device::cpu()?, Device::best()?] {
        let stream = device.stream()?;
        let mut y = stream.filled(LEN, f32::NAN)?;
        kernels::mended(stream.over(LEN), &stream.upload(&x)?, &mut y)?;
        assert_eq!(y.to_vec()?, expected);
    }
    println!("With the barrier, the checker finds nothing and the result is right.");
    Ok(())
}

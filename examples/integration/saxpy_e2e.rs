// SAXPY from end to end: upload, launch and download, with the bandwidth of each.
// The copies usually cost far more than the kernel, so keep data on the device between kernels.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn saxpy(t: Thread, a: f32, x: &[f32], mut y: Out<f32>) {
        for (i, y) in y.mine(&t) {
            *y += a * x[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let len = if stream.device().is_gpu() {
        1_000_003
    } else {
        100_003
    };
    let mut vector = || Vec::from_iter((0..len).map(|_| random.f32()));
    let (host_x, host_y) = (vector(), vector());
    // The first launch also loads the kernel, which would spoil the timing.
    kernels::saxpy(
        stream.over(1),
        0.0,
        &stream.zeros(1)?,
        &mut stream.zeros(1)?,
    )?;

    let start = stream.record()?;
    let (x, mut y) = (stream.upload(&host_x)?, stream.upload(&host_y)?);
    let uploaded = stream.record()?;
    kernels::saxpy(stream.over(len), 2.5, &x, &mut y)?;
    let computed = stream.record()?;
    let found = y.to_vec()?;
    let downloaded = stream.record()?;

    for (step, vectors, time) in [
        ("upload", 2, uploaded.elapsed_since(&start)?),
        ("kernel", 3, computed.elapsed_since(&uploaded)?),
        ("download", 1, downloaded.elapsed_since(&computed)?),
    ] {
        let rate = (vectors * size_of_val(&found[..])) as f64 / time.as_secs_f64() / 1e9;
        println!("{step:8} {time:>10.2?} {rate:8.1} GB/s");
    }
    assert!((0..len).all(|i| found[i] == host_y[i] + 2.5 * host_x[i]));
    Ok(())
}

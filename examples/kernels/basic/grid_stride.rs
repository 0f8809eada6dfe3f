// A small grid over a large array: each thread steps through it by the size of the launch.
// `mine` is that loop. The second kernel writes it out, as CUDA C++ would.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn square(t: Thread, x: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = x[i] * x[i];
        }
    }

    #[kernel]
    pub fn add(t: Thread, x: &[u32], y: Cells<u32>) {
        for i in (t.global_rank()..y.len()).step_by(t.global_count()) {
            y.set(i, y.get(i) + x[i]);
        }
    }
}

const LEN: usize = 50_021;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..LEN).map(|_| random.u32(..60_000)));
    let (x, mut y) = (stream.upload(&values)?, stream.filled(LEN, u32::MAX)?);
    kernels::square(stream.grid(3, 64), &x, &mut y)?;
    kernels::add(stream.grid(3, 64), &x, &mut y)?;

    assert!(y.to_vec()? == Vec::from_iter(values.iter().map(|x| x * (x + 1))));
    println!("192 threads of {} covered {LEN} elements.", stream.device());
    Ok(())
}

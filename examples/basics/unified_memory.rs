// Unified memory, which the host and the device both use in place.
// Its pages move when they are touched. Prefetching and advice move them sooner, or less often.

use cupric::{Advice, Device};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn add(t: Thread, x: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y += x[i];
        }
    }
}

const LEN: usize = 1 << 16;

fn main() -> cupric::Result<()> {
    let (device, host) = (Device::best()?, Device::cpu()?);
    let stream = device.stream()?;
    let (mut x, mut y) = (stream.unified::<u32>(LEN)?, stream.unified::<u32>(LEN)?);
    for (x, i) in x.host_mut()?.iter_mut().zip(0..) {
        *x = i;
    }

    x.advise(Advice::ReadMostly)?;
    y.advise(Advice::PreferredLocation(&device))?;
    y.advise(Advice::AccessedBy(&host))?;
    stream.prefetch(&x, &device)?;
    kernels::add(stream.over(LEN), &x, &mut y)?;

    // The guard waits for the kernel, so the host cannot race with it.
    y.host_mut()?.iter_mut().for_each(|y| *y *= 10);
    kernels::add(stream.over(LEN), &x, &mut y)?;

    stream.prefetch(&y, &host)?;
    assert!(y.host()?.iter().zip(0..).all(|(&y, i)| y == 11 * i));
    println!("The host and {device} took turns on {LEN} elements.");
    Ok(())
}

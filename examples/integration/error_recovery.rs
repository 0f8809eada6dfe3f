// Bad PTX, an unknown kernel, too much memory and a kernel's panic, and then work that succeeds.
// Each is an error with a kind to match on, and leaves the device usable. The first two need a GPU.

use std::fmt::Debug;

use cupric::{Device, ErrorKind, Module};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn divide(t: Thread, divisors: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = 60 / divisors[i];
        }
    }
}

const PTX: &str = "
.version 7.0
.target sm_70
.address_size 64
.visible .entry nothing() { ret; }
";

fn expect(kind: ErrorKind, outcome: cupric::Result<impl Debug>) {
    let error = outcome.expect_err("this was meant to fail");
    println!("{:?}: {error}\n", error.kind());
    assert_eq!(error.kind(), kind);
    assert!(!error.is_fatal());
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;

    if device.is_gpu() {
        expect(
            ErrorKind::Compile,
            Module::load(&device, PTX.replace("ret;", "nonsense;")),
        );
        expect(
            ErrorKind::InvalidArgument,
            Module::load(&device, PTX)?.function("something"),
        );
    } else {
        expect(ErrorKind::Unavailable, Module::load(&device, PTX));
    }

    expect(ErrorKind::OutOfMemory, stream.alloc::<u8>(1 << 50));

    // A launch only queues the kernel, so its panic is reported by the next call that waits.
    let (mut divisors, mut y) = (stream.upload(&[1, 0, 3])?, stream.alloc(3)?);
    kernels::divide(stream.over(3), &divisors, &mut y)?;
    expect(ErrorKind::KernelPanic, y.to_vec());

    stream.upload_into(&[1, 2, 3], &mut divisors)?;
    kernels::divide(stream.over(3), &divisors, &mut y)?;
    assert_eq!(y.to_vec()?, [60, 30, 20]);
    println!("The same stream and buffers still work.");
    Ok(())
}

// Peer access, and a copy from one device to another.
// The other device is a second GPU if there is one, and else the CPU device.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn double(t: Thread, x: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = 2 * x[i];
        }
    }
}

const LEN: usize = 100_000;

fn main() -> cupric::Result<()> {
    let first = Device::best()?;
    let second = Device::all()?.into_iter().find(|other| *other != first);
    // With no GPU at all, the CPU device is at both ends.
    let second = second.unwrap_or_else(|| first.clone());
    let (here, there) = (first.stream()?, second.stream()?);
    let values: Vec<u32> = (0..LEN as u32).collect();
    let doubles: Vec<u32> = values.iter().map(|value| 2 * value).collect();
    let source = here.upload(&values)?;

    // A copy works between any two devices.
    let (mut copy, mut result) = (there.alloc(LEN)?, there.alloc(LEN)?);
    there.copy(&source, &mut copy)?;
    kernels::double(there.over(LEN), &copy, &mut result)?;
    assert!(result.to_vec()? == doubles);
    println!("Copied from {first} to {second}.");

    // With peer access, a kernel reads the other device's memory where it is.
    if second.can_access_peer(&first)? {
        second.enable_peer_access(&first)?;
        there.fill(0, &mut result)?;
        kernels::double(there.over(LEN), &source, &mut result)?;
        second.disable_peer_access(&first)?;
        assert!(result.to_vec()? == doubles);
        println!("A kernel on {second} read the memory of {first}.");
    } else {
        println!("{second} has no peer access to {first}.");
    }
    Ok(())
}

// The bandwidth to and from a device, for pinned memory and for ordinary, pageable memory.
// A GPU reaches pinned memory itself. Large pageable copies are staged through it by host threads.

use std::time::Instant;

use cupric::{Device, Stream};

const COPIES: usize = 4;

fn measure(
    name: &str,
    stream: &Stream,
    bytes: usize,
    mut copy: impl FnMut() -> cupric::Result<()>,
) -> cupric::Result<()> {
    // The first copy also maps pages and sets up the staging.
    copy()?;
    stream.synchronize()?;
    let start = Instant::now();
    (0..COPIES).try_for_each(|_| copy())?;
    stream.synchronize()?;
    let speed = (COPIES * bytes) as f64 / start.elapsed().as_secs_f64();
    println!("{name:14} {:6.1} GB/s", speed / 1e9);
    Ok(())
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let bytes = if device.is_gpu() { 128 << 20 } else { 4 << 20 };
    let mut values = vec![0u8; bytes];
    fastrand::fill(&mut values);
    println!("{} MiB to and from {device}", bytes >> 20);

    let (mut buffer, mut back) = (stream.alloc(bytes)?, vec![0; bytes]);
    measure("pageable up", &stream, bytes, || {
        stream.upload_into(&values, &mut buffer)
    })?;
    measure("pageable down", &stream, bytes, || {
        stream.download_into(&buffer, &mut back)
    })?;
    assert!(back == values);

    let (mut pinned, mut back) = (stream.pinned(bytes)?, stream.pinned(bytes)?);
    pinned.host_mut()?.copy_from_slice(&values);
    stream.fill(0, &mut buffer)?;
    measure("pinned up", &stream, bytes, || {
        stream.copy(&pinned, &mut buffer)
    })?;
    measure("pinned down", &stream, bytes, || {
        stream.copy(&buffer, &mut back)
    })?;
    assert!(*back.host()? == values);
    Ok(())
}

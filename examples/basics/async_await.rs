// Two streams awaited at once from async Rust, on one thread.
// The futures work under any executor. This one is futures-lite's.

use cupric::{Device, Stream};
use futures_lite::future::{block_on, try_zip};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn raise(t: Thread, power: u32, mut values: Out<u64>) {
        for (_, value) in values.mine(&t) {
            *value = value.pow(power);
        }
    }
}

const LEN: u64 = 50_000;

async fn powers(stream: Stream, power: u32) -> cupric::Result<Vec<u64>> {
    let mut values = stream.upload_async((0..LEN).collect()).await?;
    kernels::raise(stream.over(values.len()), power, &mut values)?;
    // The download would wait by itself. This is how to await a point in the stream.
    stream.record()?.await?;
    println!("The kernel for power {power} has run.");
    stream.download_async(&values).await
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let both = try_zip(powers(device.stream()?, 2), powers(device.stream()?, 3));
    let (squares, cubes) = block_on(both)?;
    assert!(squares.into_iter().eq((0..LEN).map(|i| i * i)));
    assert!(cubes.into_iter().eq((0..LEN).map(|i| i * i * i)));
    Ok(())
}

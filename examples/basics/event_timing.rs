// The bandwidth of a copy inside the device, timed with events.
// Events read the device's clock, so the time that the host takes to wake up is not counted.

use cupric::Device;

const COPIES: u32 = 10;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let len = if device.is_gpu() { 1 << 25 } else { 1 << 20 };
    let values: Vec<u32> = (0..len).collect();
    let from = stream.upload(&values)?;
    // Filling it first keeps the mapping of its pages out of the time.
    let mut to = stream.zeros(from.len())?;

    let start = stream.record()?;
    for _ in 0..COPIES {
        stream.copy(&from, &mut to)?;
    }
    let time = stream.record()?.elapsed_since(&start)? / COPIES;

    let bytes = size_of_val(&values[..]);
    println!(
        "{device} copies {} MiB in {time:.2?}: {:.1} GB/s read and written.",
        bytes >> 20,
        2.0 * bytes as f64 / time.as_secs_f64() / 1e9
    );
    assert!(to.to_vec()? == values);
    Ok(())
}

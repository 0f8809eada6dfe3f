// Four streams at once, with events to measure how far their work overlaps.
// Each kernel is long but has one small block, which leaves room on the device for the others.

use std::time::Duration;

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// Slow on purpose: the compiler may not merge additions of floats.
    #[kernel]
    pub fn count_up(t: Thread, times: u32, mut values: Out<f32>) {
        for (_, value) in values.mine(&t) {
            *value = (0..times).fold(*value, |value, _| value + 1.0);
        }
    }
}

const LEN: usize = 32;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let times = if device.is_gpu() { 2_000_000 } else { 50_000 };
    let mut lanes = Vec::new();
    for base in [100.0, 200.0, 300.0, 400.0] {
        let stream = device.stream()?;
        let mut values = stream.filled(LEN, base)?;
        // Loading the kernel would hold up the first stream.
        kernels::count_up(stream.grid(1, LEN), 0, &mut values)?;
        lanes.push((stream, base, values));
    }
    let origin = device.stream()?.record()?;
    device.synchronize()?;

    let mut events = Vec::new();
    for (stream, _, values) in &mut lanes {
        let start = stream.record()?;
        kernels::count_up(stream.grid(1, LEN), times, values)?;
        events.push((start, stream.record()?));
    }

    let (mut busy, mut first, mut last) = (Duration::ZERO, Duration::MAX, Duration::ZERO);
    for (index, (start, end)) in events.iter().enumerate() {
        let (start, end) = (start.elapsed_since(&origin)?, end.elapsed_since(&origin)?);
        println!("stream {index} ran from {start:.2?} to {end:.2?}");
        (busy, first, last) = (busy + (end - start), first.min(start), last.max(end));
    }
    println!(
        "On average {:.1} streams were busy.",
        busy.div_duration_f64(last - first)
    );

    for (_, base, values) in lanes {
        assert_eq!(values.to_vec()?, [base + times as f32; LEN]);
    }
    Ok(())
}

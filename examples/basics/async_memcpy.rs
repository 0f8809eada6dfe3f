// Copies that overlap with compute: while one chunk goes up, another is computed and a third comes down.
// A copy leaves the host free only if the host's end is pinned.

use std::time::Instant;

use cupric::{Buffer, Device, Stream};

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

const CHUNKS: usize = 12;

/// The chunks take the streams in turn. Each stream keeps its own three steps in order.
fn process(
    streams: &[Stream],
    times: u32,
    from: &Buffer<f32>,
    to: &mut Buffer<f32>,
) -> cupric::Result<()> {
    let len = from.len() / CHUNKS;
    for (index, stream) in (0..CHUNKS).zip(streams.iter().cycle()) {
        let (part, mut chunk) = (index * len..(index + 1) * len, stream.alloc(len)?);
        stream.copy(from.slice(part.clone())?, &mut chunk)?;
        kernels::count_up(stream.over(len), times, &mut chunk)?;
        stream.copy(&chunk, to.slice_mut(part)?)?;
    }
    streams.iter().try_for_each(Stream::synchronize)
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let (chunk, times) = if device.is_gpu() {
        (1 << 20, 2000)
    } else {
        (1 << 12, 20)
    };
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let mut from = streams[0].pinned::<f32>(CHUNKS * chunk)?;
    from.host_mut()?.fill_with(|| fastrand::u16(..).into());
    let expected = Vec::from_iter(from.host()?.iter().map(|x| x + times as f32));

    // The first round also loads the kernel and fills the pool.
    for (name, count) in [("warming up", 3), ("one stream", 1), ("three streams", 3)] {
        let mut to = streams[0].pinned(from.len())?;
        let start = Instant::now();
        process(&streams[..count], times, &from, &mut to)?;
        println!("{name:14} {:.2?}", start.elapsed());
        assert!(*to.host()? == expected);
    }
    Ok(())
}

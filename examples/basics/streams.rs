// Work on three streams, with an event between two of them.
// Buffers order their own use across streams. An event makes that wait as short as it can be.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn multiples(t: Thread, factor: u32, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = factor * i as u32;
        }
    }

    #[kernel]
    pub fn add(t: Thread, x: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y += x[i];
        }
    }
}

const LEN: usize = 100_000;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let (first, second) = (device.stream()?, device.stream()?);
    let urgent = device.stream_with_priority(device.properties().max_priority)?;
    let (mut twos, mut sevens) = (first.alloc(LEN)?, first.alloc(LEN)?);
    let (mut threes, mut sum) = (second.alloc(LEN)?, urgent.zeros(LEN)?);

    kernels::multiples(first.over(LEN), 2, &mut twos)?;
    let twos_are_ready = first.record()?;
    kernels::multiples(first.over(LEN), 7, &mut sevens)?;
    kernels::multiples(second.over(LEN), 3, &mut threes)?;

    // Without the event, this would wait for all that `first` has queued, the sevens too.
    urgent.wait(&twos_are_ready)?;
    kernels::add(urgent.over(LEN), &twos, &mut sum)?;
    // This needs no event: the buffer knows that `second` is writing it.
    kernels::add(urgent.over(LEN), &threes, &mut sum)?;

    let multiples = |factor| Vec::from_iter((0..LEN as u32).map(|i| factor * i));
    assert!(sum.to_vec()? == multiples(5));
    assert!(sevens.to_vec()? == multiples(7));
    println!("Three streams of {device} gave the right sums.");
    Ok(())
}

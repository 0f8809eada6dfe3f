// Captures ordinary code as a graph, and replays it on new data.
// A replay costs the host about as much as one launch, however many steps it has.

use cupric::{Device, Graph};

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
    pub fn add(t: Thread, x: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y += x[i];
        }
    }
}

const LEN: usize = 1000;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let (mut x, mut sums) = (stream.filled(LEN, 1)?, stream.zeros(LEN)?);

    let (graph, ()) = Graph::capture(&device, || {
        // The graph keeps this buffer for its replays.
        let mut squares = stream.alloc(LEN)?;
        kernels::square(stream.over(LEN), &x, &mut squares)?;
        kernels::add(stream.over(LEN), &squares, &mut sums)
    })?;
    // A capture runs nothing.
    assert_eq!(sums.to_vec()?, [0; LEN]);

    let n = 100;
    for value in 1..=n {
        stream.fill(value, &mut x)?;
        graph.replay(&stream)?;
    }
    assert_eq!(sums.to_vec()?, [n * (n + 1) * (2 * n + 1) / 6; LEN]);
    println!("{n} replays summed the first {n} squares.");
    Ok(())
}

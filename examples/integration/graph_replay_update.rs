// Changes a graph between replays: first a node's scalar, and then one of its buffers.
// Both are cheaper than a new graph, and leave the replays that are already queued as they were.

use cupric::{Device, Graph};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn saxpy(t: Thread, a: f32, x: &[f32], mut y: Out<f32>) {
        for (i, y) in y.mine(&t) {
            *y += a * x[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let (x, other) = (
        stream.upload(&[1.0, 2.0, 3.0])?,
        stream.upload(&[4.0, 5.0, 6.0])?,
    );
    let mut y = stream.zeros(3)?;

    let mut graph = Graph::new(&device)?;
    let node = graph.add(&[], || kernels::saxpy(stream.over(3), 1.0, &x, &mut y))?;
    graph.replay(&stream)?;

    for a in [10.0, 100.0] {
        graph.update(node, || kernels::saxpy(stream.over(3), a, &x, &mut y))?;
        graph.replay(&stream)?;
    }
    assert_eq!(y.to_vec()?, [111.0, 222.0, 333.0]);

    graph.rebind(&x, &other)?;
    graph.replay(&stream)?;
    assert_eq!(y.to_vec()?, [511.0, 722.0, 933.0]);
    println!("Each of four replays had its own arguments.");
    Ok(())
}

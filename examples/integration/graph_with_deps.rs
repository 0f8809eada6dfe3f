// A diamond built from explicit edges: one node feeds two that may run at once, and a fourth joins them.
// It prints the graph for Graphviz: pipe it to `dot -Tsvg`.

use cupric::{Device, Graph};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn count(t: Thread, mut y: Out<i32>) {
        for (i, y) in y.mine(&t) {
            *y = i as i32;
        }
    }

    #[kernel]
    pub fn offset(t: Thread, by: i32, x: &[i32], mut y: Out<i32>) {
        for (i, y) in y.mine(&t) {
            *y = x[i] + by;
        }
    }

    #[kernel]
    pub fn multiply(t: Thread, a: &[i32], b: &[i32], mut y: Out<i32>) {
        for (i, y) in y.mine(&t) {
            *y = a[i] * b[i];
        }
    }
}

const LEN: usize = 1000;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let (mut x, mut product) = (stream.alloc(LEN)?, stream.alloc(LEN)?);
    let (mut less, mut more) = (stream.alloc(LEN)?, stream.alloc(LEN)?);

    // The edges order the nodes. The stream that their launches name does not.
    let (mut graph, all) = (Graph::new(&device)?, stream.over(LEN));
    let top = graph.add(&[], || kernels::count(all, &mut x))?;
    let left = graph.add(&[top], || kernels::offset(all, -1, &x, &mut less))?;
    let right = graph.add(&[top], || kernels::offset(all, 1, &x, &mut more))?;
    graph.add(&[left, right], || {
        kernels::multiply(all, &less, &more, &mut product)
    })?;

    let dot = graph.to_dot()?;
    print!("{dot}");
    assert_eq!(dot.matches("->").count(), 4);

    graph.replay(&stream)?;
    assert!(
        product
            .to_vec()?
            .into_iter()
            .eq((0..LEN as i32).map(|x| x * x - 1))
    );
    Ok(())
}

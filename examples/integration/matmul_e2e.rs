// A matrix product from end to end, against one in f64 on the host.
// A block takes 16×16 tiles through shared memory. `matmul_tiled` is the faster, longer way.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    const SIDE: usize = 16;

    #[kernel(block = [SIDE, SIDE])]
    pub fn matmul(
        t: Thread,
        a: In2<f32>,
        b: In2<f32>,
        mut c: Tile<f32, 1, 1>,
        a_tile: Shared<[[f32; SIDE]; SIDE]>,
        b_tile: Shared<[[f32; SIDE]; SIDE]>,
    ) {
        let ((row, column), Dim3 { x, y, .. }) = (c.origin(), t.thread_index());
        let mut sum = 0.0;
        for depth in (0..a.columns()).step_by(SIDE) {
            // Threads beyond the edges load zeros, and still come to the barriers.
            a_tile
                .at(y)
                .set(x, a.get(row, depth + x).copied().unwrap_or(0.0));
            b_tile
                .at(y)
                .set(x, b.get(depth + y, column).copied().unwrap_or(0.0));
            t.barrier();
            for i in 0..SIDE {
                sum = a_tile.at(y).get(i).mul_add(b_tile.at(i).get(x), sum);
            }
            t.barrier();
        }
        c.write([[sum]]);
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let (m, k, n) = (21, 35, 27);
    let mut matrix = |len| Vec::from_iter((0..len).map(|_| random.f32() - 0.5));
    let (a, b) = (matrix(m * k), matrix(k * n));
    let mut c = stream.filled(m * n, f32::NAN)?;
    kernels::matmul(
        stream.over([n, m]),
        stream.upload(&a)?.shaped(m, k)?,
        stream.upload(&b)?.shaped(k, n)?,
        c.shaped_mut(m, n)?,
    )?;

    for (index, found) in c.to_vec()?.into_iter().enumerate() {
        let term = |i| f64::from(a[index / n * k + i]) * f64::from(b[i * n + index % n]);
        assert!((f64::from(found) - (0..k).map(term).sum::<f64>()).abs() < 1e-5);
    }
    println!(
        "{m}×{k} times {k}×{n} on {} agrees with the host.",
        stream.device()
    );
    Ok(())
}

// A matrix product of any shape, in its plainest form: a thread for each element of the result. Taking
// a whole row and a whole column checks their bounds once, outside the loop.

use cupric::{Buffer, Device, Stream};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = [32, 8], min_blocks = 6)]
    pub fn matmul(_t: Thread, a: In2<f32>, b: In2<f32>, mut c: Tile<f32, 1, 1>) {
        let (row, column) = c.origin();
        if let Some(c) = c.get_mut(0, 0) {
            let terms = a.row(row).iter().zip(b.column(column));
            *c = terms.fold(0.0, |sum, (a, &b)| a.mul_add(b, sum));
        }
    }
}

fn matmul(
    stream: &Stream,
    [m, k, n]: [usize; 3],
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    c: &mut Buffer<f32>,
) -> cupric::Result<()> {
    kernels::matmul(
        stream.over([n, m]),
        a.shaped(m, k)?,
        b.shaped(k, n)?,
        c.shaped_mut(m, n)?,
    )
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |len| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
    for [m, k, n] in [[1, 1, 1], [5, 0, 3], [17, 150, 45], [70, 33, 19]] {
        let (a, b) = (matrix(m * k), matrix(k * n));
        let mut c = stream.filled(m * n, f32::NAN)?;
        matmul(
            &stream,
            [m, k, n],
            &stream.upload(&a)?,
            &stream.upload(&b)?,
            &mut c,
        )?;

        for (index, found) in c.to_vec()?.into_iter().enumerate() {
            let term = |i| f64::from(a[index / n * k + i]) * f64::from(b[i * n + index % n]);
            assert!((f64::from(found) - (0..k).map(term).sum::<f64>()).abs() < 1e-4);
        }
        println!(
            "{m}×{k} times {k}×{n} on {} agrees with an f64 reference",
            stream.device()
        );
    }
    Ok(())
}

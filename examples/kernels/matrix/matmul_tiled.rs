// A matrix product of any shape. A block takes a 128×128 piece of it through shared memory, and each
// thread keeps an 8×8 piece in registers.

use cupric::{Buffer, Device, Stream};

#[cupric::kernels]
mod kernels {
    use core::array::from_fn;

    use cupric::kernel::*;

    /// How far along `k` a tile reaches.
    const DEPTH: usize = 16;

    /// `c = a × b`, where `a` has `k` columns. All are stored row by row.
    #[kernel(block = [16, 16], min_blocks = 2)]
    pub fn matmul(
        t: Thread,
        a: &[f32],
        b: &[f32],
        k: usize,
        mut c: Tile<f32, 8, 8>,
        a_tile: Shared<[[[f32; 4]; 33]; DEPTH]>,
        b_tile: Shared<[[[f32; 4]; 32]; DEPTH]>,
    ) {
        let (n, block, Dim3 { x, y, .. }) = (c.columns(), t.block_index(), t.thread_index());
        let (first_row, first_column) = (block.y * 128, block.x * 128);
        // A read past the last row gives zero, and one past the last column feeds no output.
        let read = |matrix: &[f32], index: usize| matrix.get(index).copied().unwrap_or(0.0);
        let fetch = |depth: usize| {
            let a = if depth + x < k { a } else { &[] };
            [
                from_fn(|i| read(a, (first_row + y * 8 + i) * k + depth + x)),
                from_fn(|i| read(b, (depth + y) * n + first_column + x * 8 + i)),
            ]
        };
        let halves = |[a, b, c, d, e, f, g, h]: [f32; 8]| ([a, b, c, d], [e, f, g, h]);
        let whole = |[a, b, c, d]: [f32; 4], [e, f, g, h]: [f32; 4]| [a, b, c, d, e, f, g, h];

        let mut sums = [[0.0; 8]; 8];
        let mut next = fetch(0);
        let mut depth = 0;
        while depth < k {
            // A thread's halves lie 16 apart, so that neighbours read neighbouring banks.
            let [(a_low, a_high), (b_low, b_high)] = next.map(halves);
            a_tile.at(x).set(y, a_low);
            a_tile.at(x).set(y + 16, a_high);
            b_tile.at(y).set(x, b_low);
            b_tile.at(y).set(x + 16, b_high);
            t.barrier();
            depth += DEPTH;
            next = fetch(depth);
            for step in 0..DEPTH {
                let column = whole(a_tile.at(step).get(y), a_tile.at(step).get(y + 16));
                let row = whole(b_tile.at(step).get(x), b_tile.at(step).get(x + 16));
                for (sums, a) in sums.iter_mut().zip(&column) {
                    for (sum, &b) in sums.iter_mut().zip(&row) {
                        *sum = a.mul_add(b, *sum);
                    }
                }
            }
            t.barrier();
        }
        c.write(sums);
    }
}

fn matmul(
    stream: &Stream,
    [m, k, n]: [usize; 3],
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    c: &mut Buffer<f32>,
) -> cupric::Result<()> {
    assert_eq!((a.len(), b.len()), (m * k, k * n));
    kernels::matmul(
        stream.over([n.div_ceil(8), m.div_ceil(8)]),
        a,
        b,
        k,
        c.shaped_mut(m, n)?,
    )
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |len| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
    for [m, k, n] in [[1, 1, 1], [5, 0, 3], [17, 300, 129], [257, 33, 190]] {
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

//! A banded CSR matrix of 1,000,003 rows times a vector, in `f64`, with a thread for each row.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) fn row_times_vector(columns: &[u32], values: &[f64], x: &[f64]) -> f64 {
        let entries = columns.iter().zip(values);
        entries
            .map(|(&column, value)| value * x[column as usize])
            .sum()
    }

    #[kernel]
    pub(super) fn spmv_csr(
        t: Thread,
        offsets: &[u32],
        columns: &[u32],
        values: &[f64],
        x: &[f64],
        mut y: Out<f64>,
    ) {
        for (row, y) in y.mine(&t) {
            let (start, end) = (offsets[row] as usize, offsets[row + 1] as usize);
            *y = row_times_vector(&columns[start..end], &values[start..end], x);
        }
    }
}

const N: usize = 1_000_003;

/// The offsets and columns of a matrix with 4 to 36 entries in each row, near its diagonal.
fn band() -> (Vec<u32>, Vec<u32>) {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for row in 0..N {
        let mut column = row.saturating_sub(1000);
        for _ in 0..random.usize(4..=36) {
            column += random.usize(1..100);
            columns.push((column % N) as u32);
        }
        offsets.push(columns.len() as u32);
    }
    (offsets, columns)
}

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let (offsets, columns) = band();
    let (offsets, columns) = (harness.input(offsets)?, harness.input(columns)?);
    let floats = |len, seed| harness.input(random(len, seed, |random| random.f64() - 0.5));
    let (values, x) = (floats(columns.host.len(), 2)?, floats(N, 3)?);
    let mut y = harness.output::<f64>(N)?;
    let words = words![offsets, columns, values, x, N, y.cuda];
    let times = harness.time(
        || {
            let (offsets, columns, values) = (&offsets.buffer, &columns.buffer, &values.buffer);
            let (x, y) = (&x.buffer, &mut y.ours);
            kernels::spmv_csr(stream.over(N), offsets, columns, values, x, y)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"spmv_csr", N, words) },
        || {
            let (offsets, columns, values) = (&offsets.host, &columns.host, &values.host);
            with_rayon(offsets, columns, values, &x.host, &mut y.rayon);
        },
    )?;
    y.ensure_agree(1e-12, 0.0)?;
    Ok(times)
}

fn with_rayon(offsets: &[u32], columns: &[u32], values: &[f64], x: &[f64], y: &mut [f64]) {
    let rows = y.par_iter_mut().zip(offsets.par_windows(2));
    rows.for_each(|(y, ends)| {
        let (start, end) = (ends[0] as usize, ends[1] as usize);
        *y = kernels::row_times_vector(&columns[start..end], &values[start..end], x);
    });
}

// A matrix with a border of zeros around it.
// `In2::get` gives `None` outside the matrix, so one test covers all four edges.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn pad(t: Thread, x: In2<f32>, top: usize, left: usize, mut y: Out2<f32>) {
        for ((row, column), y) in y.mine(&t) {
            // Above or left of the matrix, the index wraps to one far beyond it.
            let inside = x.get(row.wrapping_sub(top), column.wrapping_sub(left));
            *y = inside.copied().unwrap_or(0.0);
        }
    }
}

const ROWS: usize = 37;
const COLUMNS: usize = 53;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..ROWS * COLUMNS).map(|_| random.f32()));
    let (top, bottom, left, right) = (1, 2, 3, 4);
    let (rows, columns) = (top + ROWS + bottom, left + COLUMNS + right);
    let mut y = stream.filled(rows * columns, f32::NAN)?;
    kernels::pad(
        stream.over([columns, rows]),
        stream.upload(&x)?.shaped(ROWS, COLUMNS)?,
        top,
        left,
        y.shaped_mut(rows, columns)?,
    )?;

    let mut expected = vec![0.0; rows * columns];
    for (to, from) in expected
        .chunks_mut(columns)
        .skip(top)
        .zip(x.chunks(COLUMNS))
    {
        to[left..][..COLUMNS].copy_from_slice(from);
    }
    assert!(y.to_vec()? == expected);
    println!(
        "{} padded {ROWS}×{COLUMNS} to {rows}×{columns}.",
        stream.device()
    );
    Ok(())
}

// A dense matrix times a vector.
// A warp takes a row, so that its lanes read neighbouring elements.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = 128)]
    pub fn matvec(t: Thread, a: In2<f32>, x: &[f32], y: Cells<f32>) {
        let (warp, row) = (t.warp(), t.global_rank() / 32);
        if row >= a.rows() {
            return;
        }
        let (a, columns) = (a.row(row), (warp.lane()..a.columns()).step_by(32));
        let part = columns.fold(0.0, |sum, i| a[i].mul_add(x[i], sum));
        let sum = warp.reduce(part, |a, b| a + b);
        if warp.lane() == 0 {
            y.set(row, sum);
        }
    }
}

const ROWS: usize = 77;
const COLUMNS: usize = 301;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = |len| Vec::from_iter((0..len).map(|_| random.f32() - 0.5));
    let (a, x) = (values(ROWS * COLUMNS), values(COLUMNS));
    let mut y = stream.filled(ROWS, f32::NAN)?;
    kernels::matvec(
        stream.over(32 * ROWS),
        stream.upload(&a)?.shaped(ROWS, COLUMNS)?,
        &stream.upload(&x)?,
        &mut y,
    )?;

    for (found, row) in y.to_vec()?.into_iter().zip(a.chunks(COLUMNS)) {
        let terms = row
            .iter()
            .zip(&x)
            .map(|(&a, &x)| f64::from(a) * f64::from(x));
        assert!((f64::from(found) - terms.sum::<f64>()).abs() < 1e-5);
    }
    println!(
        "{} multiplied a {ROWS}×{COLUMNS} matrix by a vector.",
        stream.device()
    );
    Ok(())
}

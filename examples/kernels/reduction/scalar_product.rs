// A batch of dot products: one for each row of two matrices.
// A block takes a row at a time, so any number of blocks will do.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn dots(t: Thread, a: In2<f32>, b: In2<f32>, dots: Cells<f32>, scratch: Shared<[f32; 32]>) {
        for row in (t.block_rank()..a.rows()).step_by(t.block_count()) {
            let (a, b) = (a.row(row), b.row(row));
            let columns = (t.thread_rank()..a.len()).step_by(t.thread_count());
            let part = columns.fold(0.0, |sum, i| a[i].mul_add(b[i], sum));
            let dot = t.block_reduce(scratch, part, |a, b| a + b);
            if t.thread_rank() == 0 {
                dots.set(row, dot);
            }
        }
    }
}

const BATCH: usize = 23;
const LEN: usize = 1001;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = || Vec::from_iter((0..BATCH * LEN).map(|_| random.f32() - 0.5));
    let (a, b) = (matrix(), matrix());
    let mut dots = stream.filled(BATCH, f32::NAN)?;
    kernels::dots(
        stream.grid(8, 128),
        stream.upload(&a)?.shaped(BATCH, LEN)?,
        stream.upload(&b)?.shaped(BATCH, LEN)?,
        &mut dots,
    )?;

    for (row, found) in dots.to_vec()?.into_iter().enumerate() {
        let terms = (row * LEN..(row + 1) * LEN).map(|i| f64::from(a[i]) * f64::from(b[i]));
        assert!((f64::from(found) - terms.sum::<f64>()).abs() < 1e-5);
    }
    println!(
        "{} found {BATCH} dot products of {LEN} terms.",
        stream.device()
    );
    Ok(())
}

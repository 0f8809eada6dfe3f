// Each row's share of a matrix's total, in one launch. A tile of 8 lanes adds up a row,
// and a barrier across the whole grid lets every block read the finished total.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = 64)]
    pub fn shares(t: Thread, mut grid: Grid, x: In2<u32>, total: Cells<u32>, shares: Cells<f32>) {
        let tile = t.warp().tile::<8>();
        // The launch may have fewer tiles than there are rows.
        let rows = (t.global_rank() / 8..x.rows()).step_by(t.global_count() / 8);
        for row in rows.clone() {
            let part = x.row(row).iter().skip(tile.lane()).step_by(8).sum();
            let sum = tile.reduce(part, |a: u32, b| a + b);
            if tile.lane() == 0 {
                shares.set(row, sum as f32);
                total.atomic(0).add(sum);
            }
        }
        grid.barrier();
        if tile.lane() == 0 {
            for row in rows {
                shares.set(row, shares.get(row) / total.get(0) as f32);
            }
        }
    }
}

const ROWS: usize = 101;
const COLUMNS: usize = 27;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..ROWS * COLUMNS).map(|_| random.u32(..1000)));
    let (mut total, mut shares) = (stream.zeros(1)?, stream.filled(ROWS, f32::NAN)?);
    // For a kernel with a `Grid`, `over` takes no more blocks than can run at once.
    kernels::shares(
        stream.over(8 * ROWS),
        stream.upload(&x)?.shaped(ROWS, COLUMNS)?,
        &mut total,
        &mut shares,
    )?;

    let sum = |values: &[u32]| values.iter().sum::<u32>() as f32;
    let expected = Vec::from_iter(x.chunks(COLUMNS).map(|row| sum(row) / sum(&x)));
    assert_eq!(shares.to_vec()?, expected);
    println!("{ROWS} rows share a total of {}.", total.to_vec()?[0]);
    Ok(())
}

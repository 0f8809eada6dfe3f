// The diagonal of a rectangle inside a larger matrix.
// The rectangle's rows lie further apart than they are long. `In2` carries that stride.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn diagonal(t: Thread, matrix: In2<f32>, mut diagonal: Out<f32>) {
        for (i, element) in diagonal.mine(&t) {
            *element = matrix[(i, i)];
        }
    }
}

const ROWS: usize = 90;
const COLUMNS: usize = 131;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..ROWS * COLUMNS).map(|_| random.f32()));
    let matrix = stream.upload(&values)?;
    let part = matrix.shaped(ROWS, COLUMNS)?.slice(3..80, 7..120)?;
    let len = part.rows().min(part.columns());
    let mut diagonal = stream.filled(len, f32::NAN)?;
    kernels::diagonal(stream.over(len), part, &mut diagonal)?;

    let expected = Vec::from_iter((0..77).map(|i| values[(3 + i) * COLUMNS + 7 + i]));
    assert_eq!(diagonal.to_vec()?, expected);
    println!(
        "{part:?} with stride {} has {len} on its diagonal.",
        part.stride()
    );
    Ok(())
}

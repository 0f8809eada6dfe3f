// The transpose of a matrix of any shape. A block turns a 64×64 tile in shared memory, so that both its
// reads and its writes run along rows, and each thread turns a 4×4 piece of that in registers.

use cupric::{Buffer, Device, Stream};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The tile's rows have a 17th place, so that going down a column meets a new bank at each step.
    #[kernel(block = [16, 16], min_blocks = 6)]
    pub fn transpose(
        t: Thread,
        from: In2<f32>,
        mut to: Tile<f32, 4, 4>,
        tile: Shared<[[[[f32; 4]; 17]; 16]; 4]>,
    ) {
        let (block, Dim3 { x, y, .. }) = (t.block_index(), t.thread_index());
        let [a, b, c, d] = from.piece::<4, 4>(block.x * 64 + y * 4, block.y * 64 + x * 4, 0.0);
        for i in 0..4 {
            tile.at(i).at(x).set(y, [a[i], b[i], c[i], d[i]]);
        }
        t.barrier();
        to.write(core::array::from_fn(|i| tile.at(i).at(y).get(x)));
    }
}

fn transpose(
    stream: &Stream,
    [rows, columns]: [usize; 2],
    from: &Buffer<f32>,
    to: &mut Buffer<f32>,
) -> cupric::Result<()> {
    kernels::transpose(
        stream.over([rows.div_ceil(4), columns.div_ceil(4)]),
        from.shaped(rows, columns)?,
        to.shaped_mut(columns, rows)?,
    )
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    for [rows, columns] in [[0, 5], [1, 7], [68, 200], [131, 77]] {
        let from: Vec<f32> = (0..rows * columns).map(|_| random.f32()).collect();
        let mut to = stream.filled(from.len(), f32::NAN)?;
        transpose(&stream, [rows, columns], &stream.upload(&from)?, &mut to)?;

        for (index, found) in to.to_vec()?.into_iter().enumerate() {
            assert_eq!(found, from[index % rows * columns + index / rows]);
        }
        println!(
            "{rows}×{columns} became {columns}×{rows} on {}",
            stream.device()
        );
    }
    Ok(())
}

// Two ways to add up a warp's values in five shuffles, with no shared memory.
// A butterfly leaves the sum in every lane. Shuffling down leaves it in the first only.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn butterfly(t: Thread, x: &[u32], sums: Cells<u32>) {
        let mut sum = x[t.global_rank()];
        for bits in [16, 8, 4, 2, 1] {
            sum += t.warp().shuffle_xor(sum, bits);
        }
        sums.set(t.global_rank(), sum);
    }

    #[kernel]
    pub fn down(t: Thread, x: &[u32], sums: Cells<u32>) {
        let mut sum = x[t.global_rank()];
        for lanes in [16, 8, 4, 2, 1] {
            sum += t.warp().shuffle_down(sum, lanes);
        }
        if t.warp().lane() == 0 {
            sums.set(t.global_rank() / 32, sum);
        }
    }
}

const LEN: usize = 5 * 96;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..LEN).map(|_| random.u32(..1 << 20)));
    let x = stream.upload(&values)?;
    let mut by_lane = stream.filled(LEN, u32::MAX)?;
    let mut by_warp = stream.filled(LEN / 32, u32::MAX)?;
    kernels::butterfly(stream.grid(5, 96), &x, &mut by_lane)?;
    kernels::down(stream.grid(5, 96), &x, &mut by_warp)?;

    let sums: Vec<u32> = values.chunks(32).map(|warp| warp.iter().sum()).collect();
    assert_eq!(by_warp.to_vec()?, sums);
    assert_eq!(
        by_lane.to_vec()?,
        Vec::from_iter((0..LEN).map(|i| sums[i / 32]))
    );
    println!("Both ways agree with the host on {} warps.", sums.len());
    Ok(())
}

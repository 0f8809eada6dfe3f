// A filter that keeps the positive values, with one atomic for each warp.
// One lane reserves room for all, and each finds its own place from a ballot.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// `counters` are the values kept, and the reservations made.
    #[kernel(block = 128)]
    pub fn keep_positive(t: Thread, x: &[i32], kept: Cells<i32>, counters: Cells<u32>) {
        let (warp, value) = (t.warp(), x.get(t.global_rank()).copied().unwrap_or(0));
        let keepers = warp.ballot(value > 0);
        let mut start = 0;
        if warp.lane() == 0 && keepers != 0 {
            start = counters.atomic(0).add(keepers.count_ones());
            counters.atomic(1).add(1);
        }
        let before = (keepers & ((1 << warp.lane()) - 1)).count_ones();
        let place = warp.shuffle(start, 0) + before;
        if value > 0 {
            kept.set(place as usize, value);
        }
    }
}

const LEN: usize = 5003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut x = Vec::from_iter((0..LEN).map(|_| random.i32(..)));
    let (mut kept, mut counters) = (stream.filled(LEN, -1)?, stream.zeros::<u32>(2)?);
    kernels::keep_positive(
        stream.over(LEN),
        &stream.upload(&x)?,
        &mut kept,
        &mut counters,
    )?;

    let counters = counters.to_vec()?;
    println!(
        "{} values were kept in {} reservations.",
        counters[0], counters[1]
    );
    assert!(counters[1] as usize <= LEN.div_ceil(32));
    // Warps come in any order.
    let mut kept = kept.slice(..counters[0] as usize)?.to_vec()?;
    kept.sort_unstable();
    x.retain(|&x| x > 0);
    x.sort_unstable();
    assert!(kept == x);
    Ok(())
}

// A warp's votes: which lanes hold a value above a limit, whether all do, and whether any does.
// The last warp is short of data, and its idle lanes have ended, so they have no vote.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = 64)]
    pub fn vote(t: Thread, x: &[f32], limit: f32, votes: Cells<[u32; 3]>) {
        let Some(&x) = x.get(t.global_rank()) else {
            return;
        };
        let (warp, is_above) = (t.warp(), x > limit);
        let result = [
            warp.ballot(is_above),
            warp.all(is_above).into(),
            warp.any(is_above).into(),
        ];
        if warp.lane() == 0 {
            votes.set(t.global_rank() / 32, result);
        }
    }
}

const LEN: usize = 1003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    // A rising trend, so that the first warps have no lane above the limit and the last have all.
    let x = Vec::from_iter((0..LEN).map(|i| i as f32 + 300.0 * random.f32()));
    let mut votes = stream.filled(LEN.div_ceil(32), [u32::MAX; 3])?;
    kernels::vote(stream.over(LEN), &stream.upload(&x)?, 650.0, &mut votes)?;

    for (found, warp) in votes.to_vec()?.into_iter().zip(x.chunks(32)) {
        let ballot = warp
            .iter()
            .rfold(0, |bits, &x| bits << 1 | u32::from(x > 650.0));
        let count = ballot.count_ones() as usize;
        assert_eq!(
            found,
            [ballot, (count == warp.len()).into(), (count > 0).into()]
        );
    }
    println!("{} warps of {} voted.", votes.len(), stream.device());
    Ok(())
}

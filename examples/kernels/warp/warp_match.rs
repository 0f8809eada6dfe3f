// The match instructions: which lanes of a warp hold the same key, and whether all do.
// Lanes with one key can then act as a group. Here each group adds up its values.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn group(t: Thread, keys: &[u64], values: &[u32], results: Cells<[u32; 3]>) {
        let (warp, i) = (t.warp(), t.global_rank());
        let (peers, is_uniform) = (warp.match_any(keys[i]), warp.match_all(keys[i]));
        let sum = warp.only(peers).reduce(values[i], |a, b| a + b);
        results.set(i, [peers, is_uniform.into(), sum]);
    }
}

const LEN: usize = 5 * 96;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut keys = Vec::from_iter((0..LEN).map(|_| random.u64(..3) << 40 | random.u64(..2)));
    keys[32..64].fill(7);
    let values = Vec::from_iter((0..LEN).map(|_| random.u32(..1 << 20)));
    let mut results = stream.filled(LEN, [u32::MAX; 3])?;
    kernels::group(
        stream.grid(5, 96),
        &stream.upload(&keys)?,
        &stream.upload(&values)?,
        &mut results,
    )?;

    for (i, found) in results.to_vec()?.into_iter().enumerate() {
        let peers = (i / 32 * 32..).take(32).filter(|&j| keys[j] == keys[i]);
        let mask: u32 = peers.clone().map(|j| 1 << (j % 32)).sum();
        assert_eq!(
            found,
            [
                mask,
                (mask == u32::MAX).into(),
                peers.map(|j| values[j]).sum()
            ]
        );
    }
    println!(
        "{} grouped the lanes of {} warps.",
        stream.device(),
        LEN / 32
    );
    Ok(())
}

// Running sums within each warp.
// The inclusive one counts a lane's own value, and the exclusive one stops before it.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = 64)]
    pub fn scan(t: Thread, x: &[u32], inclusive: Cells<u32>, exclusive: Cells<u32>) {
        let i = t.global_rank();
        let Some(&x) = x.get(i) else { return };
        let sums = t.warp().scan(x, 0, |a, b| a + b);
        inclusive.set(i, sums.inclusive);
        exclusive.set(i, sums.exclusive);
    }
}

const LEN: usize = 1003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.u32(..1 << 20)));
    let mut inclusive = stream.filled(LEN, u32::MAX)?;
    let mut exclusive = stream.filled(LEN, u32::MAX)?;
    kernels::scan(
        stream.over(LEN),
        &stream.upload(&x)?,
        &mut inclusive,
        &mut exclusive,
    )?;

    let (inclusive, exclusive) = (inclusive.to_vec()?, exclusive.to_vec()?);
    for i in 0..LEN {
        let before: u32 = x[i / 32 * 32..i].iter().sum();
        assert_eq!((exclusive[i], inclusive[i]), (before, before + x[i]));
    }
    println!("{} scanned {} warps.", stream.device(), LEN.div_ceil(32));
    Ok(())
}

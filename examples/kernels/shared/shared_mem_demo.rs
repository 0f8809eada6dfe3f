// Two arrays of one type in shared memory, through which a block's threads trade values.
// Each `Shared` parameter has storage of its own, and the host passes nothing for it.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const BLOCK: usize = 96;

    /// Within each block: `a` reversed, less `b` rotated by one.
    #[kernel(block = BLOCK)]
    pub fn trade(
        t: Thread,
        a: &[i32],
        b: &[i32],
        y: Cells<i32>,
        first: Shared<[i32; BLOCK]>,
        second: Shared<[i32; BLOCK]>,
    ) {
        let (own, i) = (t.thread_rank(), t.global_rank());
        first.set(own, a[i]);
        second.set(own, b[i]);
        t.barrier();
        y.set(
            i,
            first.get(BLOCK - 1 - own) - second.get((own + 1) % BLOCK),
        );
    }
}

const LEN: usize = 5 * kernels::BLOCK;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut vector = || Vec::from_iter((0..LEN).map(|_| random.i32(0..1 << 20)));
    let (mut a, mut b) = (vector(), vector());
    let mut y = stream.filled(LEN, i32::MIN)?;
    kernels::trade(
        stream.over(LEN),
        &stream.upload(&a)?,
        &stream.upload(&b)?,
        &mut y,
    )?;

    a.chunks_mut(kernels::BLOCK).for_each(<[i32]>::reverse);
    b.chunks_mut(kernels::BLOCK)
        .for_each(|block| block.rotate_left(1));
    assert_eq!(
        y.to_vec()?,
        Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b))
    );
    println!("The two arrays stayed apart on {}.", stream.device());
    Ok(())
}

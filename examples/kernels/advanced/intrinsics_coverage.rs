// The less common operations: barriers that count, cache hints, clocks, sleep and inline PTX.
// Inline PTX needs a form for the CPU device beside it.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub const BLOCK: usize = 96;

    #[kernel(block = BLOCK)]
    pub fn votes(t: Thread, x: &[u32], results: Cells<[usize; 3]>) {
        let is_odd = x[t.global_rank()] % 2 == 1;
        let result = [
            t.barrier_count(is_odd),
            t.barrier_any(is_odd).into(),
            t.barrier_all(is_odd).into(),
        ];
        if t.thread_rank() == 0 {
            results.set(t.block_rank(), result);
        }
    }

    /// The upper half of the product.
    fn multiply_high(a: u32, b: u32) -> u32 {
        let high;
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the instruction touches only its registers.
        unsafe {
            core::arch::asm!(
                "mul.hi.u32 {}, {}, {};",
                out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack)
            );
        }
        #[cfg(not(target_arch = "nvptx64"))]
        {
            high = ((u64::from(a) * u64::from(b)) >> 32) as u32;
        }
        high
    }

    /// `x` is read once, so it should not push the table out of the caches.
    #[kernel]
    pub fn scale(t: Thread, x: &[u32], table: &[u32], mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            let [x] = x.load_with(i, Cache::Streaming);
            let [factor] = table.load_with(i % table.len(), Cache::L2);
            *y = multiply_high(x, factor);
        }
    }

    #[kernel]
    pub fn nap(t: Thread, nanoseconds: u32, elapsed: Cells<u64>) {
        let (clock, time) = (t.clock(), t.nanoseconds());
        t.sleep(nanoseconds);
        elapsed.store(0, [t.clock() - clock, t.nanoseconds() - time]);
    }
}

const LEN: usize = 5 * kernels::BLOCK;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = Vec::from_iter((0..LEN).map(|_| random.u32(..)));
    // One block is all odd, and one all even.
    values[..kernels::BLOCK].iter_mut().for_each(|x| *x |= 1);
    values[LEN - kernels::BLOCK..]
        .iter_mut()
        .for_each(|x| *x &= !1);
    let x = stream.upload(&values)?;

    let mut elapsed = stream.filled(2, u64::MAX)?;
    kernels::nap(stream.grid(1, 1), 200_000, &mut elapsed)?;
    let elapsed = elapsed.to_vec()?;
    println!(
        "A sleep of 200 µs took {} ticks, or {} ns.",
        elapsed[0], elapsed[1]
    );
    assert!(!elapsed.contains(&u64::MAX));

    let mut votes = stream.filled(5, [usize::MAX; 3])?;
    kernels::votes(stream.over(LEN), &x, &mut votes)?;
    for (found, block) in votes
        .to_vec()?
        .into_iter()
        .zip(values.chunks(kernels::BLOCK))
    {
        let odd = block.iter().filter(|&x| x % 2 == 1).count();
        assert_eq!(found, [odd, (odd > 0).into(), (odd == block.len()).into()]);
    }

    let (table, mut y) = (
        [(); 7].map(|()| random.u32(..)),
        stream.filled(LEN, u32::MAX)?,
    );
    kernels::scale(stream.over(LEN), &x, &stream.upload(&table)?, &mut y)?;
    for (i, found) in y.to_vec()?.into_iter().enumerate() {
        assert_eq!(found, values[i].carrying_mul(table[i % 7], 0).1);
    }
    Ok(())
}

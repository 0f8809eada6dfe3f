// Bit counts, reversal, a byte permutation and a dot product of bytes: one GPU instruction each.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn inspect(t: Thread, x: &[u32], mut y: Out<[u32; 5]>) {
        for (i, y) in y.mine(&t) {
            let x = x[i];
            let swapped_halves = bits::permute_bytes(x, 0, 0x1032);
            let sum_of_bytes = bits::dp4a(x, 0x0101_0101, 0);
            *y = [
                x.count_ones(),
                x.leading_zeros(),
                x.reverse_bits(),
                swapped_halves,
                sum_of_bytes,
            ];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut y = stream.zeros(2)?;
    kernels::inspect(stream.over(2), &stream.upload(&[0x0102_03ff, 0])?, &mut y)?;
    assert_eq!(
        y.to_vec()?,
        [[12, 7, 0xffc0_4080, 0x03ff_0102, 261], [0, 32, 0, 0, 0]]
    );
    Ok(())
}

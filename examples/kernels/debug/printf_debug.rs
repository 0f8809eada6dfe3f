// Printing from a kernel, with all of Rust's formatting: widths, hex, floats, strings and `Debug`.
// A GPU's lines appear at the next wait, in any order.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[derive(Debug)]
    enum Sign {
        Negative,
        Positive,
    }

    #[kernel]
    pub fn cube(t: Thread, x: &[f32], mut y: Out<f64>) {
        for (i, y) in y.mine(&t) {
            let x = f64::from(x[i]);
            *y = x * x * x;
            if i % 40 == 0 {
                let sign = if x < 0.0 {
                    Sign::Negative
                } else {
                    Sign::Positive
                };
                let size = if x.abs() < 0.25 { "small" } else { "large" };
                let (block, bits) = (t.block_index(), (x as f32).to_bits());
                print_line!(
                    t,
                    "block {block}, x[{i:3}] = {x:+.3} ({bits:#010x}, {sign:?}, {size}), cubed {y:.6}"
                );
            }
        }
    }
}

const LEN: usize = 150;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.f32() - 0.5));
    let mut y = stream.filled(LEN, f64::NAN)?;
    kernels::cube(stream.grid(3, 64), &stream.upload(&x)?, &mut y)?;

    for (found, x) in y.to_vec()?.into_iter().zip(x) {
        assert!((found - f64::from(x).powi(3)).abs() < 1e-15);
    }
    Ok(())
}

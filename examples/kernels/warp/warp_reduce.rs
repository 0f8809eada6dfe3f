// The sum and the maximum of each warp's values.
// `reduce` takes any operator, and leaves out the lanes that have ended.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel(block = 64)]
    pub fn sum_and_max(t: Thread, x: &[f32], results: Cells<[f32; 2]>) {
        let Some(&x) = x.get(t.global_rank()) else {
            return;
        };
        let warp = t.warp();
        let result = [warp.reduce(x, |a, b| a + b), warp.reduce(x, f32::max)];
        if warp.lane() == 0 {
            results.set(t.global_rank() / 32, result);
        }
    }
}

const LEN: usize = 1003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.f32() - 1.0));
    let mut results = stream.filled(LEN.div_ceil(32), [f32::NAN; 2])?;
    kernels::sum_and_max(stream.over(LEN), &stream.upload(&x)?, &mut results)?;

    for ([sum, max], warp) in results.to_vec()?.into_iter().zip(x.chunks(32)) {
        assert!((f64::from(sum) - warp.iter().copied().map(f64::from).sum::<f64>()).abs() < 1e-5);
        assert_eq!(Some(max), warp.iter().copied().reduce(f32::max));
    }
    println!("{} reduced {} warps.", stream.device(), results.len());
    Ok(())
}

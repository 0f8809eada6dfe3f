// Atomics of system scope on unified memory: a count, an f64 sum and an f32 maximum.
// That scope is for memory that other processors share. Here the host takes a turn between kernels.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn gather(t: Thread, x: &[f32], count: Cells<u32>, sum: Cells<f64>, max: Cells<f32>) {
        if let Some(&x) = x.get(t.global_rank()) {
            count.atomic(0).scoped(Scope::System).add(1);
            sum.atomic(0).scoped(Scope::System).add(x.into());
            max.atomic(0).scoped(Scope::System).max(x);
        }
    }
}

const LEN: usize = 3001;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    // They are negative, where comparing floats' bits as integers would pick the wrong one.
    let x = Vec::from_iter((0..LEN).map(|_| random.f32() - 2.0));
    let (mut count, mut sum) = (stream.unified::<u32>(1)?, stream.unified::<f64>(1)?);
    let mut max = stream.unified::<f32>(1)?;
    max.host_mut()?[0] = f32::NEG_INFINITY;

    for (turn, part) in x.chunks(LEN.div_ceil(3)).enumerate() {
        if turn == 1 {
            // The guards wait for the kernel before.
            let (mut count, mut sum, mut max) =
                (count.host_mut()?, sum.host_mut()?, max.host_mut()?);
            for &x in part {
                (count[0], sum[0], max[0]) = (count[0] + 1, sum[0] + f64::from(x), max[0].max(x));
            }
        } else {
            let part = stream.upload(part)?;
            kernels::gather(
                stream.over(part.len()),
                &part,
                &mut count,
                &mut sum,
                &mut max,
            )?;
        }
    }

    let (count, sum, max) = (count.host()?[0], sum.host()?[0], max.host()?[0]);
    println!("{count} values have the sum {sum:.3} and the maximum {max}.");
    assert_eq!(count as usize, LEN);
    // An f64 has bits to spare for these, so the order of the adds does not matter.
    assert_eq!(sum, x.iter().copied().map(f64::from).sum::<f64>());
    assert_eq!(Some(max), x.into_iter().reduce(f32::max));
    Ok(())
}

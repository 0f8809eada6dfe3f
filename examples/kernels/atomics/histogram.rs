// A histogram with one atomic add to global memory for each sample.
// That suits many bins. With few, count in shared memory first.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The bins share the range from 0 to 1 equally. Samples outside it go to the nearest.
    #[kernel]
    pub fn histogram(t: Thread, samples: &[f32], bins: Cells<u32>) {
        if let Some(sample) = samples.get(t.global_rank()) {
            let bin = (sample * bins.len() as f32) as usize;
            bins.atomic(bin.min(bins.len() - 1)).add(1);
        }
    }
}

const LEN: usize = 20_011;
const BINS: usize = 512;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples = Vec::from_iter((0..LEN).map(|_| random.f32() * random.f32()));
    let mut bins = stream.zeros::<u32>(BINS)?;
    kernels::histogram(stream.over(LEN), &stream.upload(&samples)?, &mut bins)?;

    samples.sort_by(f32::total_cmp);
    let below = |edge: usize| samples.partition_point(|&x| x < edge as f32 / BINS as f32) as u32;
    let expected = Vec::from_iter((0..BINS).map(|bin| below(bin + 1) - below(bin)));
    assert_eq!(bins.to_vec()?, expected);
    println!(
        "{} counted {LEN} samples into {BINS} bins.",
        stream.device()
    );
    Ok(())
}

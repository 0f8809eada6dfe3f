// One kernel on the best device and on the CPU. Basic arithmetic gives the same bits on both.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The logistic map is chaotic, so one bit of difference would grow to all of them.
    pub fn orbit(start: f32) -> f32 {
        (0..100).fold(start, |x, _| 3.9 * x * (1.0 - x))
    }

    #[kernel]
    pub fn orbits(t: Thread, mut points: Out<f32>) {
        for (_, point) in points.mine(&t) {
            *point = orbit(*point);
        }
    }
}

fn orbits_on(device: &Device, starts: &[f32]) -> cupric::Result<Vec<f32>> {
    let stream = device.stream()?;
    let mut points = stream.upload(starts)?;
    kernels::orbits(stream.over(starts.len()), &mut points)?;
    points.to_vec()
}

fn main() -> cupric::Result<()> {
    let (best, cpu) = (Device::best()?, Device::cpu()?);
    match Device::why_no_gpu() {
        None => println!("A GPU is in use, because the driver loaded and {best} opened."),
        Some(reason) => println!("No GPU is in use: {reason}"),
    }

    let starts: Vec<f32> = (0..100_003).map(|_| fastrand::f32()).collect();
    let on_best = orbits_on(&best, &starts)?;
    assert!(on_best == orbits_on(&cpu, &starts)?);
    assert!(
        on_best
            .iter()
            .copied()
            .eq(starts.iter().copied().map(kernels::orbit))
    );
    println!(
        "{best} and {cpu} agree on {} orbits, bit for bit.",
        starts.len()
    );
    Ok(())
}

// Particles placed evenly in a unit box, with Maxwell's distribution of velocities.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// A particle is its position and its velocity.
    #[kernel]
    pub fn scatter(t: Thread, seed: u64, temperature: f32, mut particles: Out<[[f32; 3]; 2]>) {
        for (i, [position, velocity]) in particles.mine(&t) {
            let mut random = Philox::new(seed, i as u64);
            position.fill_with(|| random.uniform());
            velocity.fill_with(|| random.normal::<f32>() * temperature.sqrt());
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let (n, temperature) = (10_000, 4.0);
    let mut particles = stream.zeros(n)?;
    kernels::scatter(stream.over(n), 42, temperature, &mut particles)?;
    let particles = particles.to_vec()?;
    assert!(
        particles
            .iter()
            .flat_map(|p| p[0])
            .all(|x| (0.0..1.0).contains(&x))
    );
    // Each of the three directions holds half the temperature in energy.
    let energy: f32 = particles
        .iter()
        .flat_map(|p| p[1])
        .map(|v| 0.5 * v * v)
        .sum();
    assert!((energy / n as f32 - 1.5 * temperature).abs() < 0.2);
    Ok(())
}

// One step of an N-body simulation, in which every body pulls on every other.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// Keeps close encounters finite, and a body's pull on itself zero.
    pub const SOFTENING: f32 = 0.01;

    /// A body is its position and its mass.
    #[kernel]
    pub fn step(
        t: Thread,
        dt: f32,
        bodies: &[[f32; 4]],
        mut velocities: Out<[f32; 3]>,
        mut moved: Out<[f32; 4]>,
    ) {
        for ((i, velocity), (_, moved)) in velocities.mine(&t).zip(moved.mine(&t)) {
            let me = bodies[i];
            for other in bodies {
                let d = [0, 1, 2].map(|axis| other[axis] - me[axis]);
                let square = d.iter().fold(SOFTENING, |sum, d| d.mul_add(*d, sum));
                let kick = dt * other[3] * math::fast::rsqrt(square).powi(3);
                *velocity = [0, 1, 2].map(|axis| d[axis].mul_add(kick, velocity[axis]));
            }
            let [x, y, z] = [0, 1, 2].map(|axis| me[axis] + dt * velocity[axis]);
            *moved = [x, y, z, me[3]];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let (n, dt, mut random) = (300, 0.01, fastrand::Rng::with_seed(1));
    let bodies: Vec<_> = (0..n).map(|_| [(); 4].map(|()| random.f32())).collect();
    let (mut velocities, mut moved) = (stream.zeros(n)?, stream.zeros(n)?);
    kernels::step(
        stream.over(n),
        dt,
        &stream.upload(&bodies)?,
        &mut velocities,
        &mut moved,
    )?;
    for (me, moved) in bodies.iter().zip(moved.to_vec()?) {
        let pull = |other: &[f32; 4]| {
            let square: f32 = (0..3).map(|axis| (other[axis] - me[axis]).powi(2)).sum();
            other[3] * (other[0] - me[0]) / (square + kernels::SOFTENING).powf(1.5)
        };
        let x = me[0] + dt * dt * bodies.iter().map(pull).sum::<f32>();
        assert!((moved[0] - x).abs() < 1e-5);
    }
    Ok(())
}

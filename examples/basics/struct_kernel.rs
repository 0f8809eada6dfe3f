// Structs in a kernel: one passed by value, and others in a buffer.
// `Pod` and `repr(C)` promise that they hold no pointer, and have one layout on every device.

use cupric::Device;
use kernels::{Particle, World};

#[cupric::kernels]
mod kernels {
    use bytemuck::{Pod, Zeroable};
    use cupric::kernel::*;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    pub struct World {
        pub gravity: f32,
        pub seconds: f32,
    }

    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub struct Particle {
        pub height: f32,
        pub speed: f32,
        pub steps: u32,
    }

    #[kernel]
    pub fn fall(t: Thread, world: World, mut particles: Out<Particle>) {
        for (_, particle) in particles.mine(&t) {
            let gained = world.gravity * world.seconds;
            particle.height += (particle.speed + gained / 2.0) * world.seconds;
            particle.speed += gained;
            particle.steps += 1;
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let world = World {
        gravity: -10.0,
        seconds: 0.25,
    };
    let thrown = |speed: u16| Particle {
        height: 100.0,
        speed: speed.into(),
        steps: 0,
    };
    let mut particles = stream.upload(&Vec::from_iter((0..1000).map(thrown)))?;
    for _ in 0..8 {
        kernels::fall(stream.over(particles.len()), world, &mut particles)?;
    }

    // The closed form after 2 seconds. No step rounds, so it holds exactly.
    for (speed, particle) in (0u16..).map(f32::from).zip(particles.to_vec()?) {
        let expected = Particle {
            height: 80.0 + 2.0 * speed,
            speed: speed - 20.0,
            steps: 8,
        };
        assert_eq!(particle, expected);
    }
    println!("{} particles fell as they should.", particles.len());
    Ok(())
}

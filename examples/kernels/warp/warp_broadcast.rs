// Shuffles: one lane's value sent to the whole warp, and values swapped between neighbours.
// Any `Pod` type can be shuffled, so a struct goes as a number does.

use cupric::Device;
use kernels::Body;

#[cupric::kernels]
mod kernels {
    use bytemuck::{Pod, Zeroable};
    use cupric::kernel::*;

    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub struct Body {
        pub mass: f64,
        pub charge: f32,
        pub tags: [u16; 2],
    }

    #[kernel]
    pub fn shuffle(
        t: Thread,
        bodies: &[Body],
        lane: usize,
        charges: Cells<f32>,
        swapped: Cells<Body>,
    ) {
        let (warp, i) = (t.warp(), t.global_rank());
        charges.set(i, warp.shuffle(bodies[i].charge, lane));
        swapped.set(i, warp.shuffle_xor(bodies[i], 1));
    }
}

const LEN: usize = 5 * 96;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let bodies = Vec::from_iter((0..LEN).map(|_| Body {
        mass: random.f64(),
        charge: random.f32(),
        tags: [random.u16(..), random.u16(..)],
    }));
    let mut charges = stream.filled(LEN, f32::NAN)?;
    let mut swapped = stream.filled(
        LEN,
        Body {
            mass: f64::NAN,
            ..bodies[0]
        },
    )?;
    kernels::shuffle(
        stream.grid(5, 96),
        &stream.upload(&bodies)?,
        19,
        &mut charges,
        &mut swapped,
    )?;

    let (charges, swapped) = (charges.to_vec()?, swapped.to_vec()?);
    for i in 0..LEN {
        assert_eq!(charges[i], bodies[i / 32 * 32 + 19].charge);
        assert_eq!(swapped[i], bodies[i ^ 1]);
    }
    println!("{} shuffled {LEN} bodies.", stream.device());
    Ok(())
}

// Vectors scaled to unit length by glam, a crate that knows nothing of GPUs.
// Any `no_std` crate will do. glam needs its `libm` feature in place of `std`.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;
    use glam::Vec3;

    #[kernel]
    pub fn normalize(t: Thread, vectors: &[[f32; 3]], mut units: Out<[f32; 3]>) {
        for (i, unit) in units.mine(&t) {
            *unit = Vec3::from(vectors[i]).normalize_or_zero().into();
        }
    }
}

const LEN: usize = 5003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut vectors = Vec::from_iter((0..LEN).map(|_| [(); 3].map(|()| random.f32() - 0.5)));
    vectors[0] = [0.0; 3];
    let mut units = stream.filled(LEN, [f32::NAN; 3])?;
    kernels::normalize(stream.over(LEN), &stream.upload(&vectors)?, &mut units)?;

    for (unit, vector @ [x, y, z]) in units.to_vec()?.into_iter().zip(vectors) {
        let length = x.hypot(y).hypot(z).max(f32::MIN_POSITIVE);
        assert!((0..3).all(|axis| (unit[axis] - vector[axis] / length).abs() < 1e-6));
    }
    println!("{} normalised {LEN} vectors.", stream.device());
    Ok(())
}

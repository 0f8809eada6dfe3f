//! Parboil's MRI-Q: a sum over 750 samples in constant memory, for each of 200,003 voxels.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::Sample;
use super::Harness;
use crate::measure::{Times, random, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    use bytemuck::{Pod, Zeroable};
    use core::f32::consts::TAU;

    #[derive(Clone, Copy, Default, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Sample {
        pub(super) kx: f32,
        pub(super) ky: f32,
        pub(super) kz: f32,
        pub(super) magnitude: f32,
    }

    pub(super) fn q(samples: impl Iterator<Item = Sample>, x: f32, y: f32, z: f32) -> [f32; 2] {
        samples.fold([0.0; 2], |[real, imaginary], sample| {
            let phase = TAU * (sample.kx * x + sample.ky * y + sample.kz * z);
            [
                real + sample.magnitude * phase.cos(),
                imaginary + sample.magnitude * phase.sin(),
            ]
        })
    }

    #[kernel]
    pub(super) fn mri_q(
        t: Thread,
        samples: Constant<Sample, 1024>,
        x: &[f32],
        y: &[f32],
        z: &[f32],
        mut out: Out<[f32; 2]>,
    ) {
        for (i, out) in out.mine(&t) {
            *out = q(samples.iter(), x[i], y[i], z[i]);
        }
    }
}

const N: usize = 200_003;
const SAMPLES: usize = 750;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let samples = harness.input(random(SAMPLES, 1, |random| {
        let [kx, ky, kz] = [(); 3].map(|()| 32.0 * random.f32() - 16.0);
        let magnitude = random.f32();
        Sample {
            kx,
            ky,
            kz,
            magnitude,
        }
    }))?;
    harness.set_constant(c"samples", &samples.host)?;
    let axis = |seed| harness.input(random_floats(N, seed));
    let (x, y, z) = (axis(2)?, axis(3)?, axis(4)?);
    let mut out = harness.output::<[f32; 2]>(N)?;
    let times = harness.time(
        || {
            let (x, y, z) = (&x.buffer, &y.buffer, &z.buffer);
            kernels::mri_q(stream.over(N), &samples.buffer, x, y, z, &mut out.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"mri_q", N, words![SAMPLES, x, y, z, N, out.cuda]) },
        || with_rayon(&samples.host, &x.host, &y.host, &z.host, &mut out.rayon),
    )?;
    // A phase of up to 150 radians has a rounding error of about 1e-5.
    out.ensure_agree(1e-3, 0.0)?;
    Ok(times)
}

fn with_rayon(samples: &[Sample], x: &[f32], y: &[f32], z: &[f32], out: &mut [[f32; 2]]) {
    out.par_iter_mut().enumerate().for_each(|(i, out)| {
        *out = kernels::q(samples.iter().copied(), x[i], y[i], z[i]);
    });
}

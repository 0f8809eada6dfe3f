//! Parboil's stencil: one seven-point Jacobi step on 512×512×256.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn stencil3d(
        t: Thread,
        a: &[f32],
        nx: usize,
        ny: usize,
        nz: usize,
        c0: f32,
        c1: f32,
        next: Cells<f32>,
    ) {
        let (x, y) = (t.global_index().x, t.global_index().y);
        if x == 0 || y == 0 || x >= nx - 1 || y >= ny - 1 {
            return;
        }
        let at = |x: usize, y: usize, z: usize| (z * ny + y) * nx + x;
        for z in 1..nz - 1 {
            let around = a[at(x, y, z + 1)]
                + a[at(x, y, z - 1)]
                + a[at(x, y + 1, z)]
                + a[at(x, y - 1, z)]
                + a[at(x + 1, y, z)]
                + a[at(x - 1, y, z)];
            next.set(at(x, y, z), around * c1 - a[at(x, y, z)] * c0);
        }
    }
}

const NX: usize = 512;
const NY: usize = 512;
const NZ: usize = 256;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let a = harness.input(random_floats(NX * NY * NZ, 1))?;
    let mut next = harness.output_from(&vec![0.0f32; NX * NY * NZ])?;
    let [c0, c1] = [1.0f32 / 6.0, 1.0 / 36.0];
    let words = words![a, NX, NY, NZ, c0, c1, next.cuda];
    let times = harness.time(
        || {
            let launch = stream.over([NX, NY]);
            kernels::stencil3d(launch, &a.buffer, NX, NY, NZ, c0, c1, &mut next.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"stencil3d", [NX, NY], words) },
        || with_rayon(&a.host, NX, NY, NZ, c0, c1, &mut next.rayon),
    )?;
    next.ensure_agree(1e-5, 0.0)?;
    Ok(times)
}

fn with_rayon(a: &[f32], nx: usize, ny: usize, nz: usize, c0: f32, c1: f32, next: &mut [f32]) {
    let at = |x: usize, y: usize, z: usize| (z * ny + y) * nx + x;
    let planes = next.par_chunks_mut(nx * ny).enumerate();
    planes.take(nz - 1).skip(1).for_each(|(z, plane)| {
        for y in 1..ny - 1 {
            for x in 1..nx - 1 {
                let around = a[at(x, y, z + 1)]
                    + a[at(x, y, z - 1)]
                    + a[at(x, y + 1, z)]
                    + a[at(x, y - 1, z)]
                    + a[at(x + 1, y, z)]
                    + a[at(x - 1, y, z)];
                plane[y * nx + x] = around * c1 - a[at(x, y, z)] * c0;
            }
        }
    });
}

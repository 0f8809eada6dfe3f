//! One step of a D2Q9 lattice Boltzmann fluid on a periodic grid of 4000×3000.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const CX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
    pub(super) const CY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
    pub(super) const W: [f32; 9] = [
        4.0 / 9.0,
        1.0 / 9.0,
        1.0 / 9.0,
        1.0 / 9.0,
        1.0 / 9.0,
        1.0 / 36.0,
        1.0 / 36.0,
        1.0 / 36.0,
        1.0 / 36.0,
    ];

    #[kernel]
    pub(super) fn lbm(t: Thread, from: &[f32], nx: i32, ny: i32, omega: f32, to: Cells<f32>) {
        let (x, y) = (t.global_index().x as i32, t.global_index().y as i32);
        if x >= nx || y >= ny {
            return;
        }
        let at = |q: usize, x: i32, y: i32| ((q as i32 * ny + y) * nx + x) as usize;
        let mut f = [0.0; 9];
        let (mut density, mut ux, mut uy) = (0.0, 0.0, 0.0);
        for q in 0..9 {
            f[q] = from[at(q, (x - CX[q] + nx) % nx, (y - CY[q] + ny) % ny)];
            density += f[q];
            ux += f[q] * CX[q] as f32;
            uy += f[q] * CY[q] as f32;
        }
        (ux, uy) = (ux / density, uy / density);
        for q in 0..9 {
            let cu = 3.0 * (CX[q] as f32 * ux + CY[q] as f32 * uy);
            let equilibrium =
                W[q] * density * (1.0 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy));
            to.set(at(q, x, y), f[q] + omega * (equilibrium - f[q]));
        }
    }
}

const NX: usize = 4000;
const NY: usize = 3000;
const OMEGA: f32 = 1.2;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let from = harness.input(random(9 * NX * NY, 1, |random| 0.1 + 0.02 * random.f32()))?;
    let mut to = harness.output::<f32>(9 * NX * NY)?;
    let (nx, ny) = (NX as i32, NY as i32);
    let times = harness.time(
        || {
            let launch = stream.over([NX, NY]);
            kernels::lbm(launch, &from.buffer, nx, ny, OMEGA, &mut to.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"lbm", [NX, NY], words![from, nx, ny, OMEGA, to.cuda]) },
        || with_rayon(&from.host, nx, ny, OMEGA, &mut to.rayon),
    )?;
    to.ensure_agree(1e-5, 0.0)?;
    Ok(times)
}

fn with_rayon(from: &[f32], nx: i32, ny: i32, omega: f32, to: &mut [f32]) {
    use kernels::{CX, CY, W};

    // A task writes the same row of all nine planes.
    let mut rows = Vec::from_iter((0..ny).map(|_| Vec::with_capacity(9)));
    for (i, row) in to.chunks_mut(nx as usize).enumerate() {
        rows[i % ny as usize].push(row);
    }
    let at = |q: usize, x: i32, y: i32| ((q as i32 * ny + y) * nx + x) as usize;
    rows.par_iter_mut().zip(0..ny).for_each(|(to, y)| {
        for x in 0..nx {
            let mut f = [0.0; 9];
            let (mut density, mut ux, mut uy) = (0.0, 0.0, 0.0);
            for q in 0..9 {
                f[q] = from[at(q, (x - CX[q] + nx) % nx, (y - CY[q] + ny) % ny)];
                density += f[q];
                ux += f[q] * CX[q] as f32;
                uy += f[q] * CY[q] as f32;
            }
            (ux, uy) = (ux / density, uy / density);
            for q in 0..9 {
                let cu = 3.0 * (CX[q] as f32 * ux + CY[q] as f32 * uy);
                let equilibrium =
                    W[q] * density * (1.0 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy));
                to[q][x as usize] = f[q] + omega * (equilibrium - f[q]);
            }
        }
    });
}

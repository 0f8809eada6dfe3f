//! Lennard-Jones forces and energies of 2²⁰ atoms, each with a list of 64 neighbours.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn lennard_jones(
        t: Thread,
        positions: &[[f32; 3]],
        neighbours: &[u32],
        count: usize,
        cutoff2: f32,
        mut forces: Out<[f32; 3]>,
        mut energies: Out<f32>,
    ) {
        let n = positions.len();
        for ((i, force), (_, energy)) in forces.mine(&t).zip(energies.mine(&t)) {
            let p = positions[i];
            let (mut f, mut e) = ([0.0; 3], 0.0);
            for k in 0..count {
                let q = positions[neighbours[k * n + i] as usize];
                let d = [p[0] - q[0], p[1] - q[1], p[2] - q[2]];
                let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
                if r2 < cutoff2 {
                    let inverse2 = 1.0 / r2;
                    let inverse6 = inverse2 * inverse2 * inverse2;
                    let scale = inverse2 * inverse6 * (48.0 * inverse6 - 24.0);
                    for axis in 0..3 {
                        f[axis] += d[axis] * scale;
                    }
                    e += 4.0 * inverse6 * (inverse6 - 1.0);
                }
            }
            (*force, *energy) = (f, e);
        }
    }
}

const N: usize = 1 << 20;
const COUNT: usize = 64;
const CUTOFF2: f32 = 9.0;

/// The point of a 128×128×64 lattice that an atom is near.
fn site(atom: usize) -> [usize; 3] {
    [atom % 128, atom / 128 % 128, atom / (128 * 128)]
}

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let jitter = random_floats(3 * N, 1);
    let position =
        |i| std::array::from_fn(|axis| 1.1 * site(i)[axis] as f32 + 0.2 * jitter[3 * i + axis]);
    let positions = harness.input::<[f32; 3]>((0..N).map(position).collect())?;
    let mut random = fastrand::Rng::with_seed(2);
    let neighbour = |entry: usize| {
        let step = random.usize(1..3) + 128 * random.usize(..3) + 128 * 128 * random.usize(..3);
        ((entry + step) % N) as u32
    };
    let neighbours = harness.input((0..COUNT * N).map(neighbour).collect())?;
    let mut forces = harness.output::<[f32; 3]>(N)?;
    let mut energies = harness.output::<f32>(N)?;
    let words = words![
        positions,
        N,
        neighbours,
        COUNT,
        CUTOFF2,
        forces.cuda,
        energies.cuda
    ];
    let times = harness.time(
        || {
            kernels::lennard_jones(
                stream.over(N),
                &positions.buffer,
                &neighbours.buffer,
                COUNT,
                CUTOFF2,
                &mut forces.ours,
                &mut energies.ours,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"lennard_jones", N, words) },
        || {
            with_rayon(
                &positions.host,
                &neighbours.host,
                COUNT,
                CUTOFF2,
                &mut forces.rayon,
                &mut energies.rayon,
            )
        },
    )?;
    // Rounding decides whether a neighbour at the cutoff counts.
    forces.ensure_agree(1e-4, 1e-4)?;
    energies.ensure_agree(1e-4, 1e-4)?;
    Ok(times)
}

fn with_rayon(
    positions: &[[f32; 3]],
    neighbours: &[u32],
    count: usize,
    cutoff2: f32,
    forces: &mut [[f32; 3]],
    energies: &mut [f32],
) {
    let n = positions.len();
    let atoms = forces.par_iter_mut().zip(energies).enumerate();
    atoms.for_each(|(i, (force, energy))| {
        let p = positions[i];
        let (mut f, mut e) = ([0.0; 3], 0.0);
        for k in 0..count {
            let q = positions[neighbours[k * n + i] as usize];
            let d = [p[0] - q[0], p[1] - q[1], p[2] - q[2]];
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
            if r2 < cutoff2 {
                let inverse2 = 1.0 / r2;
                let inverse6 = inverse2 * inverse2 * inverse2;
                let scale = inverse2 * inverse6 * (48.0 * inverse6 - 24.0);
                for axis in 0..3 {
                    f[axis] += d[axis] * scale;
                }
                e += 4.0 * inverse6 * (inverse6 - 1.0);
            }
        }
        (*force, *energy) = (f, e);
    });
}

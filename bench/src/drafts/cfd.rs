//! Rodinia's CFD: the Euler fluxes of 3,000,017 cells of an unstructured mesh, with four faces each.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::{FACES, FAR_FIELD, WALL};
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) const FACES: usize = 4;
    pub(super) const WALL: i32 = -1;
    pub(super) const FAR_FIELD: i32 = -2;
    const GAMMA: f32 = 1.4;
    const SMOOTHING: f32 = 0.2;

    /// Density, three components of momentum, and energy.
    type Variables = [f32; 5];

    struct State {
        variables: Variables,
        velocity: [f32; 3],
        pressure: f32,
        wave_speed: f32,
    }

    fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }

    impl State {
        fn new(variables: Variables) -> Self {
            let [density, x, y, z, energy] = variables;
            let velocity = [x / density, y / density, z / density];
            let speed2 = dot(velocity, velocity);
            let pressure = (GAMMA - 1.0) * (energy - 0.5 * density * speed2);
            Self {
                variables,
                velocity,
                pressure,
                wave_speed: speed2.sqrt() + (GAMMA * pressure / density).sqrt(),
            }
        }

        fn flux_through(&self, normal: [f32; 3]) -> Variables {
            let along = dot(self.velocity, normal);
            let mut flux = self.variables.map(|variable| variable * along);
            for axis in 0..3 {
                flux[1 + axis] += self.pressure * normal[axis];
            }
            flux[4] += self.pressure * along;
            flux
        }
    }

    pub(super) fn cell_flux(
        i: usize,
        cells: &[Variables],
        neighbours: &[i32],
        normals: &[[f32; 3]],
        far_field: &[Variables],
    ) -> Variables {
        let n = cells.len();
        let own = State::new(cells[i]);
        let mut flux = [0.0; 5];
        for face in 0..FACES {
            let (neighbour, normal) = (neighbours[face * n + i], normals[face * n + i]);
            if neighbour == WALL {
                for axis in 0..3 {
                    flux[1 + axis] += normal[axis] * own.pressure;
                }
                continue;
            }
            let other = State::new(if neighbour == FAR_FIELD {
                far_field[0]
            } else {
                cells[neighbour as usize]
            });
            let area = dot(normal, normal).sqrt();
            let viscosity = -area * SMOOTHING * 0.5 * (own.wave_speed + other.wave_speed);
            let (inner, outer) = (own.flux_through(normal), other.flux_through(normal));
            for k in 0..5 {
                flux[k] += viscosity * (own.variables[k] - other.variables[k])
                    + 0.5 * (inner[k] + outer[k]);
            }
        }
        flux
    }

    #[kernel]
    pub(super) fn cfd(
        t: Thread,
        cells: &[[f32; 5]],
        neighbours: &[i32],
        normals: &[[f32; 3]],
        far_field: &[[f32; 5]],
        mut fluxes: Out<[f32; 5]>,
    ) {
        for (i, flux) in fluxes.mine(&t) {
            *flux = cell_flux(i, cells, neighbours, normals, far_field);
        }
    }
}

const N: usize = 3_000_017;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    // The energy is well above the kinetic energy, so that every pressure is positive.
    let cells = harness.input(random(N, 1, |random| {
        [1.0, -0.5, -0.5, -0.5, 2.5].map(|least: f32| least + random.f32())
    }))?;
    let normals = harness.input(random(FACES * N, 3, |random| {
        [(); 3].map(|()| random.f32() - 0.5)
    }))?;
    let mut random = fastrand::Rng::with_seed(2);
    let neighbour = |entry: usize| match random.u32(..50) {
        0 => WALL,
        1 => FAR_FIELD,
        _ => ((entry + N - 1000 + random.usize(..2000)) % N) as i32,
    };
    let neighbours = harness.input((0..FACES * N).map(neighbour).collect())?;
    let far_field = harness.input(vec![[1.4f32, 1.68, 0.0, 0.0, 3.508]])?;
    let mut fluxes = harness.output::<[f32; 5]>(N)?;
    let words = words![cells, N, neighbours, normals, far_field, fluxes.cuda];
    let times = harness.time(
        || {
            kernels::cfd(
                stream.over(N),
                &cells.buffer,
                &neighbours.buffer,
                &normals.buffer,
                &far_field.buffer,
                &mut fluxes.ours,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"cfd", N, words) },
        || {
            with_rayon(
                &cells.host,
                &neighbours.host,
                &normals.host,
                &far_field.host,
                &mut fluxes.rayon,
            )
        },
    )?;
    fluxes.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

fn with_rayon(
    cells: &[[f32; 5]],
    neighbours: &[i32],
    normals: &[[f32; 3]],
    far_field: &[[f32; 5]],
    fluxes: &mut [[f32; 5]],
) {
    fluxes.par_iter_mut().enumerate().for_each(|(i, flux)| {
        *flux = kernels::cell_flux(i, cells, neighbours, normals, far_field);
    });
}

//! Parboil's CUTCP: the Coulomb potential, with a cutoff, on a lattice of 101×101×101 points. The
//! atoms are sorted into cubic bins as wide as the cutoff.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::Times;

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    pub(super) fn potential_at(
        i: usize,
        atoms: &[[f32; 4]],
        starts: &[u32],
        bins: usize,
        side: usize,
        spacing: f32,
        cutoff: f32,
    ) -> f32 {
        let point = [i % side, i / side % side, i / (side * side)].map(|k| k as f32 * spacing);
        let [bx, by, bz] = point.map(|coordinate| (coordinate / cutoff) as usize);
        let cutoff2 = cutoff * cutoff;
        let mut sum = 0.0;
        for z in bz.saturating_sub(1)..(bz + 2).min(bins) {
            for y in by.saturating_sub(1)..(by + 2).min(bins) {
                for x in bx.saturating_sub(1)..(bx + 2).min(bins) {
                    let bin = (z * bins + y) * bins + x;
                    for &[ax, ay, az, charge] in
                        &atoms[starts[bin] as usize..starts[bin + 1] as usize]
                    {
                        let (dx, dy, dz) = (ax - point[0], ay - point[1], az - point[2]);
                        let r2 = dx * dx + dy * dy + dz * dz;
                        if r2 < cutoff2 {
                            let switch = 1.0 - r2 / cutoff2;
                            sum += charge / r2.sqrt() * switch * switch;
                        }
                    }
                }
            }
        }
        sum
    }

    #[kernel]
    pub(super) fn cutcp(
        t: Thread,
        atoms: &[[f32; 4]],
        starts: &[u32],
        bins: usize,
        side: usize,
        spacing: f32,
        cutoff: f32,
        mut lattice: Out<f32>,
    ) {
        for (i, potential) in lattice.mine(&t) {
            *potential = potential_at(i, atoms, starts, bins, side, spacing, cutoff);
        }
    }
}

const SIDE: usize = 101;
const POINTS: usize = SIDE * SIDE * SIDE;
const BINS: usize = 13;
/// A power of two, so that the points are exact, and both sides agree even next to an atom.
const SPACING: f32 = 0.5;
const CUTOFF: f32 = 4.0;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut atoms, mut starts) = (Vec::new(), vec![0]);
    for bin in 0..BINS * BINS * BINS {
        let corner = [bin % BINS, bin / BINS % BINS, bin / (BINS * BINS)];
        for _ in 0..random.u32(3..10) {
            let [x, y, z] = corner.map(|k| (k as f32 + random.f32()) * CUTOFF);
            atoms.push([x, y, z, random.f32() - 0.5]);
        }
        starts.push(atoms.len() as u32);
    }
    let (atoms, starts) = (harness.input(atoms)?, harness.input(starts)?);
    let mut lattice = harness.output::<f32>(POINTS)?;
    let words = words![atoms, starts, BINS, SIDE, SPACING, CUTOFF, lattice.cuda];
    let times = harness.time(
        || {
            kernels::cutcp(
                stream.over(POINTS),
                &atoms.buffer,
                &starts.buffer,
                BINS,
                SIDE,
                SPACING,
                CUTOFF,
                &mut lattice.ours,
            )
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"cutcp", POINTS, words) },
        || {
            with_rayon(
                &atoms.host,
                &starts.host,
                BINS,
                SIDE,
                SPACING,
                CUTOFF,
                &mut lattice.rayon,
            )
        },
    )?;
    // An atom's term vanishes at the cutoff, so it does not matter which way rounding decides there.
    lattice.ensure_agree(1e-4, 0.0)?;
    Ok(times)
}

fn with_rayon(
    atoms: &[[f32; 4]],
    starts: &[u32],
    bins: usize,
    side: usize,
    spacing: f32,
    cutoff: f32,
    lattice: &mut [f32],
) {
    lattice.par_iter_mut().enumerate().for_each(|(i, out)| {
        *out = kernels::potential_at(i, atoms, starts, bins, side, spacing, cutoff);
    });
}

//! Rodinia's Hotspot: one step of a chip's temperatures, on 8192×8192.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random_floats};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn hotspot(
        t: Thread,
        temp: In2<f32>,
        power: In2<f32>,
        cap: f32,
        rx: f32,
        ry: f32,
        rz: f32,
        mut out: Out2<f32>,
    ) {
        let (rows, cols) = (temp.rows(), temp.columns());
        for ((r, c), out) in out.mine(&t) {
            let mid = temp[(r, c)];
            let (n, s) = (
                temp[(r.saturating_sub(1), c)],
                temp[((r + 1).min(rows - 1), c)],
            );
            let (w, e) = (
                temp[(r, c.saturating_sub(1))],
                temp[(r, (c + 1).min(cols - 1))],
            );
            *out = mid
                + cap
                    * (power[(r, c)]
                        + (s + n - 2.0 * mid) * ry
                        + (e + w - 2.0 * mid) * rx
                        + (80.0 - mid) * rz);
        }
    }
}

const SIDE: usize = 8192;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let temp = harness.input(random_floats(SIDE * SIDE, 1))?;
    let power = harness.input(random_floats(SIDE * SIDE, 2))?;
    let mut out = harness.output::<f32>(SIDE * SIDE)?;
    let factors @ [cap, rx, ry, rz] = [0.5f32, 0.1, 0.2, 0.01];
    let words = words![temp, power, SIDE, SIDE, cap, rx, ry, rz, out.cuda];
    let times = harness.time(
        || {
            let temp = temp.buffer.shaped(SIDE, SIDE)?;
            let power = power.buffer.shaped(SIDE, SIDE)?;
            let out = out.ours.shaped_mut(SIDE, SIDE)?;
            kernels::hotspot(stream.over([SIDE, SIDE]), temp, power, cap, rx, ry, rz, out)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"hotspot", [SIDE, SIDE], words) },
        || with_rayon(&temp.host, &power.host, SIDE, factors, &mut out.rayon),
    )?;
    out.ensure_agree(1e-5, 0.0)?;
    Ok(times)
}

fn with_rayon(temp: &[f32], power: &[f32], cols: usize, factors: [f32; 4], out: &mut [f32]) {
    let (rows, [cap, rx, ry, rz]) = (temp.len() / cols, factors);
    out.par_chunks_mut(cols).enumerate().for_each(|(r, out)| {
        let at = |r: usize, c: usize| temp[r * cols + c];
        for (c, out) in out.iter_mut().enumerate() {
            let mid = at(r, c);
            let (n, s) = (at(r.saturating_sub(1), c), at((r + 1).min(rows - 1), c));
            let (w, e) = (at(r, c.saturating_sub(1)), at(r, (c + 1).min(cols - 1)));
            let flow = power[r * cols + c]
                + (s + n - 2.0 * mid) * ry
                + (e + w - 2.0 * mid) * rx
                + (80.0 - mid) * rz;
            *out = mid + cap * flow;
        }
    });
}

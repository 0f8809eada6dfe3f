//! Products whose left matrix has few rows. Memory bounds them, so they read the right matrix once,
//! in its storage order, and do not pack it.

use std::array::from_fn;

use super::{LANES, Matrix, Narrow, Panel, reduce, vectorised};

/// With more rows than this, packing pays.
pub(super) const MAX_ROWS: usize = 32;
/// The rows or columns of the right matrix that are converted together.
const LINES: usize = 4;
/// With lines of up to this length, they all fit in the first-level cache.
pub(super) const MAX_LINE: usize = 2048;

/// `sums += a·b`, where `a` is row-major.
pub(super) fn add_product<T: Narrow>(
    [k, columns]: [usize; 2],
    a: Matrix<'_>,
    b: Matrix<'_, T>,
    sums: &mut [f32],
    panel: &mut Panel,
) {
    if b.is_row_major([k, columns]) {
        let lines = panel.take(LINES * columns);
        for first in (0..k).step_by(LINES) {
            let count = LINES.min(k - first);
            let (used, spare) = lines.split_at_mut(count * columns);
            b.starting_at(first, 0).widen_rows(columns, used);
            spare.fill(0.0);
            add_rows(a.starting_at(0, first), count, lines, sums);
        }
    } else {
        let lines = panel.take(LINES * k);
        for first in (0..columns).step_by(LINES) {
            let count = LINES.min(columns - first);
            (b.starting_at(0, first).t()).widen_rows(k, &mut lines[..count * k]);
            for (row, sums) in sums.chunks_exact_mut(columns).enumerate() {
                let dots = dots(&a.starting_at(row, 0).0[..k], lines);
                (sums[first..].iter_mut().zip(dots)).for_each(|(sum, dot)| *sum += dot);
            }
        }
    }
}

/// Adds the first `count` lines, times the elements of a row of `a`, to each row of `sums`. The other
/// lines are zeros.
fn add_rows(a: Matrix<'_>, count: usize, lines: &[f32], sums: &mut [f32]) {
    let len = lines.len() / LINES;
    for (row, sums) in sums.chunks_exact_mut(len).enumerate() {
        let factors = &a.starting_at(row, 0).0[..count];
        let [p, q, r, s] = from_fn::<_, LINES, _>(|at| factors.get(at).copied().unwrap_or(0.0));
        vectorised(
            #[inline(always)]
            move || {
                let [w, x, y, z] = from_fn(|line| &lines[line * len..][..len]);
                for ((sum, (w, x)), (y, z)) in
                    (sums.iter_mut().zip(w.iter().zip(x))).zip(y.iter().zip(z))
                {
                    *sum += (p * w + q * x) + (r * y + s * z);
                }
            },
        );
    }
}

/// The dot product of `row` with each line.
fn dots(row: &[f32], lines: &[f32]) -> [f32; LINES] {
    #[inline(always)]
    fn add(sums: &mut [f32; LANES], a: &[f32; LANES], b: &[f32; LANES]) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let (vectors, rest) = row.as_chunks::<LANES>();
    let lines: [_; LINES] = from_fn(|line| lines[line * row.len()..][..row.len()].as_chunks());
    let [(w, _), (x, _), (y, _), (z, _)] = lines;
    let sums = vectorised(
        #[inline(always)]
        || {
            // Written out, so that the sums stay in registers.
            let mut sums = [[0.0; LANES]; LINES];
            for (at, a) in vectors.iter().enumerate() {
                add(&mut sums[0], a, &w[at]);
                add(&mut sums[1], a, &x[at]);
                add(&mut sums[2], a, &y[at]);
                add(&mut sums[3], a, &z[at]);
            }
            sums
        },
    );
    from_fn(|line| {
        let terms = rest.iter().zip(lines[line].1);
        terms.fold(reduce(sums[line], |x, y| x + y), |sum, (a, b)| sum + a * b)
    })
}

//! The multi-threaded GEMM behind convolutions.

use rayon::prelude::*;

use crate::libraries::cpu::{Matrix, sgemm};

/// The fewest rows worth a core, since each core repacks the whole right-hand matrix.
const MIN_ROWS: usize = 16;

/// `c = a·b + beta·c` on up to `cores` cores, where `c` is contiguous and row-major, and `depth` is K. No
/// size is 0.
pub(super) fn multiply(
    [depth, columns]: [usize; 2],
    [a, b]: [Matrix<'_>; 2],
    beta: f32,
    c: &mut [f32],
    cores: usize,
) {
    let rows = c.len() / columns;
    let share = rows.div_ceil(cores).next_multiple_of(MIN_ROWS);
    let parts = c.par_chunks_mut(share * columns).enumerate();
    parts.for_each(|(part, c)| {
        sgemm(
            [depth, columns],
            [a.starting_at(part * share, 0), b],
            beta,
            c,
        );
    });
}

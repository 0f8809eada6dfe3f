//! Reductions that keep the elements' order, and whose grouping depends only on the lengths.
//!
//! Elements of type `X` are accumulated as `T`. `N` is the elements' [`run_len`](super::run_len).

use bytemuck::Pod;
use cupric_kernel::{Cells, Thread, Warp, Wide};
use cupric_macros::unroll;

use super::operator::{Combine, Convert, fold_lanes};
use super::search::count_while;
use super::{RUNS, part};

/// The threads in a block.
pub const THREADS: usize = 256;
/// The elements that a warp reduces to one.
pub const CHUNK: usize = 4096;
/// A segment up to this long is reduced by a single lane.
pub const SHORT: usize = 32;

/// Each warp reduces a chunk. With `offsets`, chunks that do not lie within one segment are
/// skipped.
#[inline(always)]
pub fn chunks<X: Convert<T>, T: Convert<X> + Convert<Y>, Y: Pod, const N: usize>(
    t: &Thread<'_>,
    operator: impl Combine<T>,
    x: &[X],
    offsets: Option<&[usize]>,
    out: Cells<'_, Y>,
) {
    let chunk = t.global_index().x / 32;
    let start = chunk * CHUNK;
    let is_needed = offsets.is_none_or(|offsets| {
        let next = count_while(offsets, |offset| offset <= start);
        offsets.get(next).is_some_and(|end| *end >= start + CHUNK)
    });
    if is_needed && chunk < out.len() {
        let total = fold::<X, T, N>(t.warp(), operator, part(x, start, CHUNK));
        if t.warp().lane() == 0 {
            out.set(chunk, total.convert());
        }
    }
}

/// Each warp reduces up to 32 segments. For a long segment it uses the results of [`chunks`].
#[inline(always)]
pub fn segments<X: Convert<T>, T: Convert<X>, const N: usize>(
    t: &Thread<'_>,
    operator: impl Combine<T>,
    segments_in_warp: usize,
    (x, chunks): (&[X], &[T]),
    offsets: &[usize],
    out: Cells<'_, X>,
) {
    let (warp, lane) = (t.warp(), t.warp().lane());
    let segment = t.global_index().x / 32 * segments_in_warp + lane;
    let has_segment = lane < segments_in_warp && segment < out.len();
    let [start, end] = if has_segment {
        [offsets[segment], offsets[segment + 1]]
    } else {
        [0; 2]
    };
    assert!(
        start <= end && end <= x.len(),
        "the offsets must not fall, nor pass the end of the elements"
    );

    let mut own = operator.identity();
    if end - start <= SHORT {
        unroll!(
            1,
            for value in part(x, start, end - start) {
                own = operator.combine(own, X::convert(*value));
            }
        );
    }
    let mut long = warp.ballot(end - start > SHORT);
    unroll!(
        1,
        while long != 0 {
            let owner = long.trailing_zeros() as usize;
            long &= long - 1;
            let [start, end] = warp.shuffle([start, end], owner);
            let (first, last) = (start.div_ceil(CHUNK), end / CHUNK);
            unroll!(
                1,
                for piece in 0..if first < last { 3 } else { 1 } {
                    let total = if piece == 1 {
                        fold::<T, T, N>(warp, operator, part(chunks, first, last - first))
                    } else {
                        let elements = match piece {
                            _ if first >= last => part(x, start, end - start),
                            0 => part(x, start, first * CHUNK - start),
                            _ => part(x, last * CHUNK, end % CHUNK),
                        };
                        fold::<X, T, N>(warp, operator, elements)
                    };
                    let total = warp.shuffle(total, 0);
                    if lane == owner {
                        own = operator.combine(own, total);
                    }
                }
            );
        }
    );
    if has_segment {
        out.set(segment, own.convert());
    }
}

/// Reduces `x` with one warp. Only lane 0 gets the result.
#[inline(always)]
fn fold<X: Convert<T>, T: Convert<X>, const N: usize>(
    warp: Warp<'_>,
    operator: impl Combine<T>,
    x: &[X],
) -> T {
    let fill: X = operator.identity().convert();
    let (mut total, mut start) = (operator.identity(), 0);
    unroll!(
        1,
        while start < x.len() {
            let runs = x.load_runs::<N, RUNS>(start + warp.lane() * N, 32 * N, fill);
            unroll!(for run in 0..RUNS {
                let mut own: T = runs[run][0].convert();
                unroll!(for item in 1..N {
                    own = operator.combine(own, runs[run][item].convert());
                });
                let of_run = fold_lanes(warp, operator, own);
                if warp.lane() == 0 {
                    total = operator.combine(total, of_run);
                }
            });
            start += RUNS * 32 * N;
        }
    );
    total
}

//! Casts from 128-bit integers to floats, for which the GPU has no instruction.

use crate::support;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) fn floats(x: u128) -> [f64; 4] {
        let signed = x as i128;
        [
            x as f64,
            signed as f64,
            (x as f32).into(),
            (signed as f32).into(),
        ]
    }

    #[kernel]
    pub(super) fn to_floats(t: Thread, x: &[u128], mut y: Out<[f64; 4]>) {
        for (i, y) in y.mine(&t) {
            *y = floats(x[i]);
        }
    }
}

#[test]
fn integers_round_to_the_nearest_even() -> cupric::Result<()> {
    let top = 1u128 << 127;
    let ties = [top >> 24, 3 * (top >> 24), top >> 53, 3 * (top >> 53)].map(|low| top | low);
    let patterns = ties.into_iter().chain([top, u128::MAX, u128::MAX / 7]);
    let shifted = patterns.flat_map(|x| (0..128).flat_map(move |by| [x >> by, x >> by | 1]));
    let x: Vec<_> = shifted.flat_map(|x| [x, x.wrapping_neg()]).collect();
    let stream = support::stream();
    let mut y = stream.zeros(x.len())?;
    kernels::to_floats(stream.over(x.len()), &stream.upload(&x)?, &mut y)?;
    for (x, y) in x.into_iter().zip(y.to_vec()?) {
        assert_eq!(y, kernels::floats(x), "{x:#x}");
    }
    Ok(())
}

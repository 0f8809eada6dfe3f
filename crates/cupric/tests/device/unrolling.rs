//! `unroll!`: the copies in the PTX, and the results.

use cupric::Result;

use crate::support;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// One `brev` in the PTX for each copy.
    pub(super) fn mix(state: u32, x: u32) -> u32 {
        (state ^ x).wrapping_mul(0x9e37_79b9).reverse_bits()
    }

    /// Far more than LLVM unrolls by itself.
    #[kernel(instances(<3>, <700>))]
    pub(super) fn full<const N: usize>(seed: u32, y: Cells<u32>) {
        let mut state = seed;
        unroll!(for i in 1..=N + 1 {
            state = mix(state, i as u32);
        });
        y.set(0, state);
    }

    #[kernel]
    pub(super) fn by_three(x: &[u32], y: Cells<u32>) {
        let mut state = 0;
        unroll!(
            3,
            for i in (0..x.len()).step_by(2) {
                match x[i] {
                    0 => continue,
                    1 => break,
                    x => state = mix(state, x),
                }
            }
        );
        y.set(0, state);
    }

    #[kernel]
    pub(super) fn by_four(x: &[u32], y: Cells<u32>) {
        let mut state = 0;
        unroll!(
            4,
            for i in 0..x.len() {
                state = mix(state, x[i]);
            }
        );
        y.set(0, state);
    }

    #[kernel]
    pub(super) fn rolled(seed: u32, y: Cells<u32>) {
        let mut state = seed;
        unroll!(
            1,
            for i in 0..4 {
                state = mix(state, i);
            }
        );
        y.set(0, state);
    }
}

#[test]
fn the_ptx_has_the_copies_that_were_asked_for() {
    for (name, copies, loops) in [
        ("full__3", 4, 0),
        ("full__700", 701, 0),
        ("by_three", 3 + 1, 2),
        ("by_four", 4 + 1, 2),
        ("rolled", 1, 1),
    ] {
        let start = format!(".entry cupric_{name}(");
        let (_, entry) = kernels::ptx().unwrap().split_once(&start).unwrap();
        let (entry, _) = entry.split_once("\n}").unwrap();
        assert_eq!(entry.matches("brev").count(), copies, "{entry}");
        let pragmas = entry.matches(":\n\t.pragma \"nounroll\"").count();
        assert_eq!(pragmas, loops, "{entry}");
    }
}

#[test]
fn unrolled_loops_compute_what_plain_ones_do() -> Result<()> {
    let stream = support::stream();
    let (launch, mut y) = (stream.grid(1, 1), stream.zeros(1)?);
    kernels::full::<700>(launch, 5, &mut y)?;
    assert_eq!(y.to_vec()?, [(1..=701).fold(5, kernels::mix)]);
    kernels::rolled(launch, 5, &mut y)?;
    assert_eq!(y.to_vec()?, [(0..4).fold(5, kernels::mix)]);

    for (len, stop) in (0..16).flat_map(|len| (0..=len).map(move |stop| (len, stop))) {
        let value = |i: u32| if i == stop { 1 } else { i % 5 * 7 };
        let x: Vec<u32> = (0..len).map(value).collect();
        let on_device = stream.upload(&x)?;
        kernels::by_four(launch, &on_device, &mut y)?;
        assert_eq!(y.to_vec()?, [x.iter().copied().fold(0, kernels::mix)]);
        kernels::by_three(launch, &on_device, &mut y)?;
        let taken = x.into_iter().step_by(2).take_while(|&x| x != 1);
        assert_eq!(
            y.to_vec()?,
            [taken.filter(|&x| x != 0).fold(0, kernels::mix)]
        );
    }
    Ok(())
}

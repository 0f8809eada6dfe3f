//! The code that the GPU gets.

use cupric::kernel::{F16, Float};

use crate::{language, support};

#[track_caller]
pub(crate) fn entry(ptx: Option<&'static str>, name: &str) -> &'static str {
    let ptx = ptx.expect("there is no PTX; run `rustup component add rust-src`");
    let (_, entry) = ptx.split_once(&format!(".entry {name}(")).unwrap();
    entry.split_once("\n}").unwrap().0
}

#[cupric::kernels]
mod branches {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn in_a_loop(t: Thread, rounds: u32, is_odd: bool, cells: Cells<u32>) {
        let mut round = 0;
        while core::hint::black_box(round) < rounds {
            let is_mine = is_odd == (t.thread_rank() % 2 == 1);
            if is_mine {
                cells.set(0, round);
            }
            // In this form the build does not guess at a barrier, and must find it in the PTX.
            Thread::barrier(&t);
            if is_mine {
                cells.set(1, round);
            }
            round += 1;
        }
    }
}

#[test]
fn a_barrier_is_never_copied_into_the_arms_of_a_branch() -> cupric::Result<()> {
    let mirror = entry(language::kernels::ptx(), "cupric_mirror");
    for entry in [mirror, entry(branches::ptx(), "cupric_in_a_loop")] {
        assert_eq!(entry.matches("barrier.sync").count(), 1, "{entry}");
        assert!(!entry.contains("bar.sync") && !entry.contains("aligned"));
    }
    let stream = support::stream();
    let mut cells = stream.zeros(2)?;
    branches::in_a_loop(stream.grid(1, 2), 5, true, &mut cells)?;
    assert_eq!(cells.to_vec()?, [4, 4]);
    Ok(())
}

#[test]
fn an_element_wise_kernel_gets_wide_accesses_and_no_bounds_check() {
    let wide = entry(support::kernels::ptx(), "cupric4_scale");
    assert!(
        wide.contains("ld.global.nc.v4") && wide.contains("st.global.v4"),
        "{wide}"
    );
    assert!(!wide.contains("call"), "{wide}");
}

#[cupric::kernels]
mod halves {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn scale(t: Thread, a: F16, x: &[F16], mut y: Out<F16>) {
        for (i, y) in y.mine(&t) {
            *y = a * x[i] + F16::from_f32(math::fast::exp2(y.to_f32()));
        }
    }
}

#[test]
fn arithmetic_in_inline_ptx_keeps_the_wide_entry() -> cupric::Result<()> {
    let wide = entry(halves::ptx(), "cupric4_scale");
    assert!(
        wide.contains("ld.global.nc.v4") && wide.contains("st.global.v4"),
        "{wide}"
    );
    let (stream, half) = (support::stream(), F16::from_f32);
    let (x, mut y) = (
        stream.filled(1 << 18, half(1.5))?,
        stream.filled(1 << 18, half(3.0))?,
    );
    halves::scale(stream.over(1 << 18), half(2.0), &x, &mut y)?;
    assert!(y.to_vec()?.into_iter().all(|y| y == half(11.0)));
    Ok(())
}

#[test]
fn a_panic_cannot_overwrite_the_uniform_registers_of_its_warp() {
    let ptx = support::kernels::ptx().unwrap();
    assert!(ptx.contains("panic_bounds_check") && !ptx.contains(".noreturn"));
}

#[test]
fn modules_ask_for_the_oldest_architecture_and_fixed_blocks_are_declared() {
    let ptx = language::kernels::ptx();
    assert!(ptx.is_some_and(|ptx| ptx.contains(".version 8.0\n.target sm_70")));
    assert!(entry(ptx, "cupric_mirror").contains(".reqntid 256, 1, 1"));
}

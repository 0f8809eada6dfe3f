// Two ways to catch bad numbers: list where they are, or assert that there are none.
// A failed assert comes back as an error with its file, line and thread, and the device lives on.

use cupric::{Device, ErrorKind};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// It counts them all, and lists as many as there is room for.
    #[kernel]
    pub fn find_bad(t: Thread, x: &[f32], count: Cells<usize>, positions: Cells<usize>) {
        if x.get(t.global_rank()).is_some_and(|x| !x.is_finite()) {
            let slot = count.atomic(0).add(1);
            if slot < positions.len() {
                positions.set(slot, t.global_rank());
            }
        }
    }

    #[kernel]
    pub fn forbid_nan(t: Thread, x: &[f32]) {
        if let Some(x) = x.get(t.global_rank()) {
            assert!(!x.is_nan(), "the input has a NaN");
        }
    }
}

const LEN: usize = 1003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut x = Vec::from_iter((0..LEN).map(|_| random.f32()));
    (x[17], x[300], x[1002]) = (f32::INFINITY, f32::NAN, f32::NEG_INFINITY);
    let x = stream.upload(&x)?;

    kernels::forbid_nan(stream.grid(LEN.div_ceil(128), 128), &x)?;
    let error = stream.synchronize().expect_err("there is a NaN");
    let message = error.to_string();
    println!("{message}");
    assert_eq!(error.kind(), ErrorKind::KernelPanic);
    let source = include_str!("error_check.rs").lines();
    let line = 1 + source.take_while(|line| !line.contains("assert!")).count();
    assert!(message.contains(&format!("error_check.rs:{line}")));
    assert!(message.contains("block (2,0,0), thread (44,0,0)"));

    let (mut count, mut positions) = (stream.zeros(1)?, stream.filled(8, usize::MAX)?);
    kernels::find_bad(stream.over(LEN), &x, &mut count, &mut positions)?;
    let mut positions = positions.to_vec()?;
    positions.truncate(count.to_vec()?[0]);
    positions.sort_unstable();
    println!("The values at {positions:?} are not finite.");
    assert_eq!(positions, [17, 300, 1002]);
    Ok(())
}

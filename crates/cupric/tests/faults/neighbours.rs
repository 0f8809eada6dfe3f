//! Sharing the process with other users of the driver, and with a forked child.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use cupric::ErrorKind::InvalidState;
use cupric::sys::driver::CUcontext;
use cupric::{Device, Result};

use crate::kernels;
use crate::machine::{ONE_GPU, TWO_GPUS};
use crate::probe::{self, assert_error, raw};

/// Does what another library would to start using a GPU.
pub(crate) fn enter(gpu: i32) -> CUcontext {
    let mut context = null_mut();
    raw!(cuDevicePrimaryCtxRetain(&mut context, gpu));
    raw!(cuCtxSetCurrent(context));
    context
}

pub(crate) fn current() -> CUcontext {
    let mut context = null_mut();
    raw!(cuCtxGetCurrent(&mut context));
    context
}

/// Opens the first GPU, works on it and closes it, calling `between` after each step.
fn visit(between: impl Fn()) -> Result<()> {
    let stream = Device::gpu(0)?.stream()?;
    between();
    let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
    kernels::add(stream.over(3), &x, &mut y)?;
    between();
    assert!(stream.alloc::<u8>(1 << 30).is_err());
    between();
    assert_eq!(x.to_vec()?, [1, 2, 3]);
    drop((stream, x, y));
    between();
    Ok(())
}

#[test]
fn another_librarys_current_context_is_put_back() {
    TWO_GPUS.run(|| {
        let theirs = enter(1);
        visit(|| assert_eq!(current(), theirs))?;
        raw!(cuCtxPopCurrent_v2(null_mut()));
        assert!(current().is_null(), "the stack has grown");
        raw!(cuDevicePrimaryCtxRelease_v2(1));
        Ok(())
    });
}

#[test]
fn another_librarys_hold_on_the_primary_context_outlasts_ours() {
    ONE_GPU.run(|| {
        let (theirs, mut address) = (enter(0), 0);
        raw!(cuMemAlloc_v2(&mut address, 8));
        visit(|| assert_eq!(current(), theirs))?;
        assert_eq!(probe::live(), ["Context 0", "Memory 0"]);
        raw!(cuMemFree_v2(address));
        raw!(cuDevicePrimaryCtxRelease_v2(0));
        Ok(())
    });
}

#[test]
fn a_forked_child_gets_errors_that_name_the_fork_and_the_parent_goes_on() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
        let (event, calls) = (stream.record()?, probe::calls());
        // SAFETY: the only other thread is the test harness's, which waits and holds no lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: it takes no pointer. It ends the child if that hangs.
            unsafe { libc::alarm(60) };
            let checked = catch_unwind(AssertUnwindSafe(move || {
                for outcome in [
                    x.to_vec().map(drop),
                    kernels::add(stream.over(3), &x, &mut y),
                    stream.zeros::<u8>(1).map(drop),
                    stream.synchronize(),
                    event.synchronize(),
                    stream.device().free_memory_bytes().map(drop),
                    Device::gpu(0).map(drop),
                    Device::best().map(drop),
                ] {
                    assert_error(outcome, InvalidState, &["fork"]);
                }
                drop((stream, x, y, event));
                assert_eq!(probe::calls(), calls, "the child called the driver");
            }));
            // SAFETY: the child must not return into the test harness.
            unsafe { libc::_exit(checked.is_err().into()) };
        }
        let mut status = -1;
        // SAFETY: the pointer is valid for one write.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert_eq!(status, 0);
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

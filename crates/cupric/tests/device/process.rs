//! Exit, fork, settings, and other users of the GPU in this process.

use std::sync::mpsc;
use std::thread;

use cupric::sys::driver::{CUresult, Driver};
use cupric::{Device, ErrorKind, Result};

use crate::support::{alone, as_child, child, fails, kernels, refused, succeeds};

#[test]
fn a_detached_thread_may_drop_handles_while_main_returns() {
    if as_child().is_none() {
        let mut children: Vec<_> = (0..300).map(|_| child("")).collect();
        return thread::scope(|scope| {
            for children in children.chunks_mut(50) {
                scope.spawn(|| children.iter_mut().for_each(succeeds));
            }
        });
    }
    let (started, has_started) = mpsc::channel();
    thread::spawn(move || -> Result<()> {
        let device = Device::best()?;
        loop {
            let stream = device.stream()?;
            kernels::add(stream.over(99), 1, &mut stream.zeros(99)?)?;
            stream.record()?;
            _ = started.send(());
        }
    });
    has_started.recv().unwrap();
}

#[test]
#[cfg(unix)]
fn the_child_of_a_fork_gets_an_error_and_the_parent_goes_on() -> Result<()> {
    alone(|| {
        let stream = Device::best()?.stream()?;
        let mut x = stream.filled(9, 1)?;
        stream.synchronize()?;
        // SAFETY: the child only calls cupric, and leaves without running exit handlers.
        let status = unsafe {
            let child = libc::fork();
            if child == 0 {
                let errors = [
                    x.to_vec().err(),
                    kernels::add(stream.over(9), 1, &mut x).err(),
                ];
                drop((x, stream));
                let names_fork = |e: &cupric::Error| e.to_string().contains("fork");
                libc::_exit(errors.into_iter().flatten().filter(names_fork).count() as i32);
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert_eq!(libc::WEXITSTATUS(status), 2);
        kernels::add(stream.over(9), 1, &mut x)?;
        assert_eq!(x.to_vec()?, [2; 9]);
        Ok(())
    })
}

#[test]
fn the_setting_chooses_the_device() {
    match as_child().as_deref() {
        None => ["cpu", "gpu", "cuda:99"]
            .into_iter()
            .for_each(|setting| succeeds(child(setting).env("CUPRIC_DEVICE", setting))),
        Some("cpu") => assert!(!Device::best().unwrap().is_gpu()),
        Some("gpu") => refused(Device::best(), &["`gpu`", "`cuda:N`"]),
        Some(_) => _ = fails(Device::best(), ErrorKind::Unavailable, &["cuda:99"]),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn closing_the_device_leaves_other_users_of_its_context_alone() -> Result<()> {
    alone(|| {
        let driver = Driver::load().unwrap();
        let ok = |status| assert_eq!(status, Ok(CUresult::SUCCESS));
        let (mut context, mut theirs, mut read) = (std::ptr::null_mut(), 0, [0u32; 4]);
        // SAFETY: the pointers are valid, and the allocation has 16 bytes.
        unsafe {
            ok(driver.cuInit(0));
            ok(driver.cuDevicePrimaryCtxRetain(&mut context, 0));
            ok(driver.cuCtxSetCurrent(context));
            ok(driver.cuMemAlloc_v2(&mut theirs, 16));
            ok(driver.cuMemsetD32_v2(theirs, 42, 4));
            assert_eq!(Device::gpu(0)?.stream()?.filled(1, 5u8)?.to_vec()?, [5]);
            ok(driver.cuMemcpyDtoH_v2(read.as_mut_ptr().cast(), theirs, 16));
        }
        assert_eq!(read, [42; 4]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_works_under_any_context_and_leaves_it_current() -> Result<()> {
    alone(|| {
        let (stream, driver) = (Device::gpu(0)?.stream()?, Driver::load().unwrap());
        let ok = |status| assert_eq!(status, Ok(CUresult::SUCCESS));
        let (mut x, mut private, mut current) =
            (stream.zeros(3)?, std::ptr::null_mut(), std::ptr::null_mut());
        kernels::add(stream.over(3), 1, &mut x)?;
        thread::scope(|scope| {
            scope
                .spawn(|| kernels::add(stream.over(3), 2, &mut x))
                .join()
                .unwrap()
        })?;
        // SAFETY: the pointers are valid.
        unsafe {
            ok(driver.cuCtxCreate_v2(&mut private, 0, 0));
            kernels::add(stream.over(3), 4, &mut x)?;
            assert_eq!(x.to_vec()?, [7; 3]);
            ok(driver.cuCtxGetCurrent(&mut current));
            ok(driver.cuCtxDestroy_v2(private));
        }
        assert_eq!(current, private);
        Ok(())
    })
}

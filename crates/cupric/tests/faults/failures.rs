//! A driver that fails, or lacks a function.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cupric::ErrorKind::{Driver, KernelPanic, Unsupported};
use cupric::sys::driver::CUresult;
use cupric::{Buffer, Device, Result, Stream};

use crate::kernels;
use crate::machine::{Machine, ONE_GPU, driver_path};
use crate::probe::{self, assert_error};

/// Ten buffers with work queued on two streams, of a GPU that is then lost.
fn lost_gpu() -> Result<(Stream, Vec<Buffer<u32>>)> {
    let device = Device::gpu(0)?;
    let (a, b) = (device.stream()?, device.stream()?);
    let buffers = (0..10).map(|i| a.upload(&[i; 4]));
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    for buffer in &buffers {
        kernels::add(b.over(4), buffer, &mut b.zeros(4)?)?;
    }
    probe::fail(0, usize::MAX, CUresult::ERROR_ILLEGAL_ADDRESS);
    Ok((a, buffers))
}

#[test]
fn a_lost_gpu_gives_a_fatal_error_and_drops_quietly() {
    ONE_GPU.run(|| {
        let (stream, mut buffers) = lost_gpu()?;
        for outcome in [
            buffers[0].to_vec().map(drop),
            stream.fill(1, &mut buffers[1]),
            stream.zeros::<u8>(1).map(drop),
            stream.record().map(drop),
            stream.device().stream().map(drop),
            stream.device().synchronize(),
        ] {
            let error = assert_error(outcome, Driver, &["ILLEGAL_ADDRESS (700)", "restart"]);
            assert!(error.is_fatal());
            assert_eq!(error.code(), Some(700));
            assert_eq!(error.code_name(), Some("CUDA_ERROR_ILLEGAL_ADDRESS"));
        }
        drop((stream, buffers));
        assert!(Device::best().unwrap_err().is_fatal());
        probe::reset();
        Ok(())
    });
}

#[test]
fn a_lost_gpu_drops_quietly_during_unwinding() {
    ONE_GPU.run(|| {
        let handles = lost_gpu()?;
        // A panic in one of the drops would abort the process.
        let caught = catch_unwind(AssertUnwindSafe(move || {
            let _handles = handles;
            resume_unwind(Box::new("the caller's own"))
        }));
        assert_eq!(
            caught.unwrap_err().downcast_ref(),
            Some(&"the caller's own")
        );
        let calls = probe::calls();
        assert_eq!(calls.last().unwrap(), "cuDevicePrimaryCtxRelease_v2");
        probe::reset();
        Ok(())
    });
}

/// A typical program. It notes how many calls it has made before it starts to drop things.
fn program(worked: &mut usize) -> Result<()> {
    let device = Device::gpu(0)?;
    let (a, b) = (device.stream()?, device.stream()?);
    let start = a.record()?;
    let (x, mut y) = (a.upload(&[1, 2, 3])?, a.zeros(3)?);
    let large = a.upload(&[7u8; 100_000])?;
    let _odd = b.filled(5, [1u8, 2, 3])?;
    b.copy(&x, &mut y)?;
    assert_eq!(y.to_vec()?, [1, 2, 3]);
    assert_eq!(b.download(large.slice(..2)?)?, [7, 7]);
    let end = a.record()?;
    end.elapsed_since(&start)?;
    device.synchronize()?;
    b.upload_into(&[4, 5, 6], &mut y)?;
    kernels::add(a.over(3), &x, &mut y)?;
    *worked = probe::calls().len();
    Ok(())
}

fn is_release(call: &str) -> bool {
    let verbs = ["Destroy", "Free", "Unload", "Release"];
    verbs.iter().any(|verb| call.contains(verb))
}

#[test]
fn each_call_of_a_program_fails_in_turn() {
    for machine in [ONE_GPU, Machine::with("poolless")] {
        machine.run(|| {
            // The driver is initialised once in a process, so those calls are left out.
            assert_eq!(Device::gpu_count(), 1);
            probe::reset();
            let (mut worked, mut faults) = (0, Vec::new());
            program(&mut worked)?;
            let calls = probe::calls();
            for (index, call) in calls.iter().enumerate() {
                probe::reset();
                probe::fail(index, 1, CUresult::ERROR_UNKNOWN);
                let outcome = program(&mut 0);
                // Nobody can act on a release that fails, so only there may an error be dropped.
                let purpose = calls[index..].iter().find(|call| !probe::is_binding(call));
                let is_dropping = index >= worked || purpose.is_none_or(|call| is_release(call));
                let mut found = probe::violations();
                // When the closing device's own wait fails, nothing is left to order its releases.
                if index >= worked && purpose.is_some_and(|call| call == "cuEventSynchronize") {
                    found.retain(|fault| !fault.contains("running") && !fault.contains("ordered"));
                }
                match outcome {
                    Err(error) => {
                        let error = assert_error::<()>(Err(error), Driver, &[call, "(999)"]);
                        assert_eq!((error.call(), error.is_fatal()), (Some(&**call), false));
                        found.extend(probe::live().iter().map(|leak| format!("leaked {leak}")));
                    }
                    Ok(()) if is_dropping => {}
                    Ok(()) => found.push("no error".into()),
                }
                faults.extend(found.iter().map(|fault| format!("{index} {call}: {fault}")));
            }
            probe::reset();
            assert!(faults.is_empty(), "{}", faults.join("\n"));
            Ok(())
        });
    }
}

/// Tries once more after an error, which it counts.
fn retry<T>(errors: &mut usize, mut step: impl FnMut() -> Result<T>) -> Result<T> {
    step().or_else(|_| {
        *errors += 1;
        step()
    })
}

#[test]
fn a_step_that_failed_can_be_tried_again() {
    /// Gives the number of errors met.
    fn program(fail_after: Option<usize>) -> Result<usize> {
        let (device, errors) = (Device::gpu(0)?, &mut 0);
        let (a, b) = (device.stream()?, device.stream()?);
        if let Some(calls) = fail_after {
            probe::fail(calls, 1, CUresult::ERROR_UNKNOWN);
        }
        let mut x = retry(errors, || a.upload(&[1, 2, 3]))?;
        let mut y = retry(errors, || b.zeros(3))?;
        retry(errors, || kernels::add(a.over(3), &x, &mut y))?;
        retry(errors, || b.copy(&x, &mut y))?;
        retry(errors, || a.fill(9, &mut x))?;
        assert_eq!(retry(errors, || y.to_vec())?, [1, 2, 3]);
        assert_eq!(retry(errors, || b.download(&x))?, [9; 3]);
        probe::fail(0, 0, CUresult::SUCCESS);
        Ok(*errors)
    }
    ONE_GPU.run(|| {
        assert_eq!(program(None)?, 0);
        let mut errors = 0;
        for index in 0..probe::calls().len() {
            probe::reset();
            errors += program(Some(index))?;
            assert_eq!(probe::violations(), [""; 0], "call {index}");
        }
        assert!(errors > 20, "only {errors} failures were met");
        Ok(())
    });
}

#[test]
fn a_missing_function_fails_only_the_call_that_needs_it() {
    let lacks = Some("cuEventElapsedTime");
    Machine { lacks, ..ONE_GPU }.run(|| {
        let stream = Device::best()?.stream()?;
        let (start, end) = (stream.record()?, stream.record()?);
        let path = driver_path();
        let parts = ["`cuEventElapsedTime`", path.to_str().unwrap()];
        let error = assert_error(end.elapsed_since(&start), Unsupported, &parts);
        assert_eq!((error.call(), error.is_fatal()), (lacks, false));
        assert!(stream.device().is_gpu());
        assert_eq!(stream.upload(&[1, 2, 3])?.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn a_cpu_stream_that_reads_from_a_lost_gpu_says_so() {
    ONE_GPU.run(|| {
        let (gpu, cpu) = (Device::gpu(0)?.stream()?, Device::cpu()?.stream()?);
        let mut x = gpu.pinned::<u32>(4)?;
        gpu.fill(7, &mut x)?;
        probe::fail_one("cuEventSynchronize", 0, CUresult::ERROR_UNKNOWN);
        assert_error(cpu.download(&x), Driver, &["cuEventSynchronize"]);
        drop((gpu, cpu, x));
        probe::wait_for_releases();
        Ok(())
    });
}

#[test]
fn a_copy_that_another_device_makes_reports_a_panic_to_the_stream_that_asked() {
    ONE_GPU.run(|| {
        let (gpu, cpu) = (Device::gpu(0)?.stream()?, Device::cpu()?.stream()?);
        let (mut bad, mut copy) = (cpu.zeros(4)?, gpu.pinned(4)?);
        kernels::add(cpu.over(4), &cpu.zeros(3)?, &mut bad)?;
        gpu.copy(&bad, &mut copy)?;
        assert_error(gpu.synchronize(), KernelPanic, &["`add`"]);
        assert_error(cpu.synchronize(), KernelPanic, &["`add`"]);
        cpu.device().synchronize()
    });
}

//! Work that involves two devices.

use std::thread;

use cupric::ErrorKind::InvalidArgument;
use cupric::{Device, Result, Stream};

use crate::kernels;
use crate::machine::TWO_GPUS;
use crate::neighbours;
use crate::probe::{self, assert_error, calls_of};

/// A stream of each GPU, and one of the CPU.
pub(crate) fn streams() -> Result<[Stream; 3]> {
    let [a, b, cpu] = [Device::gpu(0)?, Device::gpu(1)?, Device::cpu()?];
    Ok([a.stream()?, b.stream()?, cpu.stream()?])
}

/// Returns once the thread has ended, and dropped its thread-locals.
pub(crate) fn on_a_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn a_kernel_refuses_another_devices_buffer() {
    TWO_GPUS.run(|| {
        let [a, b, cpu] = streams()?;
        for (here, there) in [(&a, &b), (&b, &a), (&a, &cpu), (&cpu, &a)] {
            let (mut near, mut far) = (here.zeros(4)?, there.zeros(4)?);
            for (name, outcome) in [
                ("x", kernels::add(here.over(4), &far, &mut near)),
                ("y", kernels::add(here.over(4), &near, &mut far)),
            ] {
                let culprit = format!("`{name}` is on {}", there.device());
                let parts = ["kernel `add`", &culprit, &here.device().to_string()];
                assert_error(outcome, InvalidArgument, &parts);
            }
        }
        assert_eq!(probe::count(&probe::calls(), "cuLaunchKernel"), 0);
        Ok(())
    });
}

#[test]
fn a_kernel_is_loaded_once_on_each_gpu() {
    TWO_GPUS.run(|| {
        let [a, b, _] = streams()?;
        for stream in [&a, &b, &a, &b] {
            kernels::add(stream.over(4), &stream.zeros(4)?, &mut stream.zeros(4)?)?;
        }
        let mut modules = probe::live();
        modules.retain(|handle| handle.starts_with("Module"));
        assert_eq!(modules, ["Module 0", "Module 1"]);
        Ok(())
    });
}

#[test]
fn a_stream_waits_for_another_devices_event() {
    TWO_GPUS.run(|| {
        let [a, b, cpu] = streams()?;
        let mut x = a.alloc::<u32>(4)?;
        for waiter in [&b, &cpu] {
            a.fill(7, &mut x)?;
            let event = a.record()?;
            let calls = calls_of(|| waiter.wait(&event))?;
            if waiter.device().is_gpu() {
                assert_eq!(calls, ["cuStreamWaitEvent"], "the host must not wait");
            }
            waiter.synchronize()?;
            assert!(event.is_done()?);
        }
        // The fake runs nothing that is not waited for.
        a.fill(8, &mut x)?;
        assert!(!a.record()?.is_done()?);
        Ok(())
    });
}

#[test]
fn events_of_two_gpus_share_no_clock() {
    TWO_GPUS.run(|| {
        let [a, b, _] = streams()?;
        let elapsed = a.record()?.elapsed_since(&b.record()?);
        assert_error(elapsed, InvalidArgument, &["cuda:0", "cuda:1"]);
        Ok(())
    });
}

#[test]
fn each_thread_has_its_own_current_device() {
    TWO_GPUS.run(|| {
        let devices = Device::all()?;
        let visit = |device: &Device| {
            assert_eq!(
                Device::current()?,
                devices[0],
                "the best one, until one is set"
            );
            device.set_current()?;
            // Work on another GPU leaves the choice alone.
            assert_eq!(devices[0].stream()?.upload(&[1])?.to_vec()?, [1]);
            assert_eq!(Device::current()?, *device);
            if let Some(context) = device.as_raw() {
                assert_eq!(neighbours::current(), context);
            }
            Ok(())
        };
        // Each starts while the one before it has its own device set.
        on_a_thread(|| {
            visit(&devices[1])?;
            on_a_thread(|| visit(&devices[2]))?;
            assert_eq!(Device::current()?, devices[1]);
            Ok(())
        })
    });
}

#[test]
fn a_current_gpu_stays_open_until_it_is_replaced_or_its_thread_ends() {
    TWO_GPUS.run(|| {
        on_a_thread(|| {
            for index in [1, 0] {
                Device::gpu(index)?.set_current()?;
                let open = ["Context", "Pool"].map(|kind| format!("{kind} {index}"));
                assert_eq!(probe::live(), open);
            }
            Ok(())
        })
    });
}

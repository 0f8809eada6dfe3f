//! One GPU's kernels on another's memory.

use cupric::ErrorKind::{InvalidArgument, Unsupported};
use cupric::{Buffer, Device, Result, Stream};

use crate::devices::streams;
use crate::kernels;
use crate::machine::{Machine, TWO_GPUS};
use crate::neighbours::enter;
use crate::probe::{self, assert_error, calls_of, count, raw};

/// The fake checks that the kernel's GPU can reach `x`.
fn read(stream: &Stream, x: &Buffer<u32>) -> Result<()> {
    kernels::add(stream.over(4), x, &mut stream.zeros(4)?)
}

#[track_caller]
fn assert_refused(stream: &Stream, x: &Buffer<u32>) {
    assert!(!stream.device().has_peer_access(x.device()));
    assert_error(
        read(stream, x),
        InvalidArgument,
        &["`x`", "enable peer access"],
    );
}

#[test]
fn a_kernel_takes_a_peers_buffer_only_while_access_is_enabled() {
    for machine in [TWO_GPUS, Machine::with("poolless poolless")] {
        machine.run(|| {
            let [a, b, _] = streams()?;
            let (first, second, x) = (a.device(), b.device(), b.zeros(4)?);
            assert!(first.can_access_peer(second)?);
            for _ in 0..2 {
                assert_refused(&a, &x);
                first.enable_peer_access(second)?;
                assert!(first.has_peer_access(second));
                read(&a, &x)?;
                assert_refused(&b, &a.zeros(4)?);
                // The kernel is still queued.
                first.disable_peer_access(second)?;
            }
            assert_refused(&a, &x);
            let calls = probe::calls();
            assert_eq!(count(&calls, "cuLaunchKernel"), 2);
            assert_eq!(count(&calls, "cuCtxDisablePeerAccess"), 2);
            Ok(())
        });
    }
}

#[test]
fn enabling_or_disabling_twice_is_as_once() {
    TWO_GPUS.run(|| {
        let (first, second) = (Device::gpu(0)?, Device::gpu(1)?);
        first.enable_peer_access(&second)?;
        assert_eq!(
            calls_of(|| first.enable_peer_access(&second))?,
            ["cuDeviceCanAccessPeer"]
        );
        first.disable_peer_access(&second)?;
        assert!(!first.has_peer_access(&second));
        assert_eq!(calls_of(|| first.disable_peer_access(&second))?, [""; 0]);
        Ok(())
    });
}

#[test]
fn pools_made_before_and_after_enabling_are_reached() {
    TWO_GPUS.run(|| {
        let [a, b, _] = streams()?;
        let (first, second) = (a.device(), b.device());
        drop(second.new_pool()?);
        let before = second.new_pool()?;
        // This pool lives on in its buffer alone.
        let orphan = second.new_pool()?.alloc(&b, 4)?;
        first.enable_peer_access(second)?;
        let after = second.new_pool()?;
        let buffers = [orphan, before.alloc(&b, 4)?, after.alloc(&b, 4)?];
        buffers.iter().try_for_each(|x| read(&a, x))?;
        let calls = calls_of(|| first.disable_peer_access(second))?;
        assert_eq!(count(&calls, "cuMemPoolSetAccess"), 4);
        let calls = calls_of(|| second.new_pool().map(drop))?;
        assert_eq!(count(&calls, "cuMemPoolSetAccess"), 0);
        Ok(())
    });
}

#[test]
fn devices_that_cannot_be_peers_say_so() {
    Machine::with("plain apart").run(|| {
        let [a, b, cpu] = streams()?;
        for (here, there) in [(&a, &b), (&b, &a), (&a, &cpu), (&cpu, &a)] {
            let (here, there) = (here.device(), there.device());
            assert!(!here.can_access_peer(there)?);
            let parts = [&here.to_string(), &there.to_string(), "copy"];
            assert_error(here.enable_peer_access(there), Unsupported, &parts);
            assert!(!here.has_peer_access(there));
            here.disable_peer_access(there)?;
        }
        Ok(())
    });
}

#[test]
fn a_device_always_has_access_to_itself() {
    TWO_GPUS.run(|| {
        for device in Device::all()? {
            let calls = calls_of(|| {
                assert!(device.can_access_peer(&device)?);
                device.enable_peer_access(&device)?;
                device.disable_peer_access(&device)
            })?;
            assert_eq!(calls, [""; 0]);
            assert!(device.has_peer_access(&device));
        }
        Ok(())
    });
}

#[test]
fn access_that_another_library_enabled_is_extended_to_our_pools() {
    TWO_GPUS.run(|| {
        let [a, b, _] = streams()?;
        enter(0);
        raw!(cuCtxEnablePeerAccess(b.device().as_raw().unwrap(), 0));
        raw!(cuDevicePrimaryCtxRelease_v2(0));
        let x = b.zeros(4)?;
        assert_refused(&a, &x);
        a.device().enable_peer_access(b.device())?;
        read(&a, &x)
    });
}

#[test]
fn access_ends_when_either_gpu_is_closed() {
    TWO_GPUS.run(|| {
        for closed in [0, 1] {
            let [a, b, _] = streams()?;
            a.device().enable_peer_access(b.device())?;
            let mut open = vec![a, b];
            open.remove(closed);
            open.insert(closed, Device::gpu(closed)?.stream()?);
            let x = open[1].zeros(4)?;
            assert_refused(&open[0], &x);
            open[0].device().enable_peer_access(x.device())?;
            read(&open[0], &x)?;
        }
        Ok(())
    });
}

//! The fake notices misuse. Without that, the other tests would prove little.

use std::ffi::c_void;
use std::ptr::null_mut;

use cupric::Device;
use cupric::sys::driver::CU_STREAM_PER_THREAD;

use crate::devices::on_a_thread;
use crate::machine::{ONE_GPU, TWO_GPUS};
use crate::neighbours::enter;
use crate::probe::{self, raw};

#[track_caller]
fn assert_violation(part: &str) {
    let found = probe::violations();
    assert!(found.len() == 1 && found[0].contains(part), "{found:?}");
}

#[test]
fn an_unordered_use_or_free_is_noticed() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let streams = [device.stream()?, device.stream()?];
        let [a, b] = streams.each_ref().map(|stream| stream.as_raw().unwrap());
        let mut address = 0;
        raw!(cuMemAlloc_v2(&mut address, 8));
        raw!(cuMemsetD8Async(address, 1, 8, a));
        raw!(cuMemsetD8Async(address, 2, 8, b));
        assert_violation("Write is not ordered");
        raw!(cuMemsetD8Async(address, 1, 9, a));
        assert_violation("out of bounds");
        raw!(cuMemFreeAsync(address, b));
        assert_violation("free is not ordered");
        raw!(cuMemsetD8Async(address, 1, 8, a));
        assert_violation("has been freed");
        Ok(())
    });
}

#[test]
fn a_release_in_another_context_or_a_second_one_is_noticed() {
    TWO_GPUS.run(|| {
        let (mut contexts, mut event) = ([null_mut(); 2], null_mut());
        raw!(cuDevicePrimaryCtxRetain(&mut contexts[0], 0));
        raw!(cuDevicePrimaryCtxRetain(&mut contexts[1], 1));
        raw!(cuCtxSetCurrent(contexts[0]));
        raw!(cuEventCreate(&mut event, 0));
        assert_eq!(probe::live(), ["Context 0", "Context 1", "Event 0"]);
        raw!(cuCtxSetCurrent(contexts[1]));
        raw!(cuEventDestroy_v2(event));
        assert_violation("is of GPU 0, but 1 is current");
        raw!(cuCtxSetCurrent(contexts[0]));
        raw!(cuEventDestroy_v2(event));
        raw!(cuEventDestroy_v2(event));
        assert_violation("has been released");
        for device in [0, 1, 1] {
            raw!(cuDevicePrimaryCtxRelease_v2(device));
        }
        assert_violation("no open context");
        Ok(())
    });
}

#[test]
fn a_call_from_a_host_callback_is_noticed() {
    extern "C" fn callback(_: *mut c_void) {
        raw!(cuDeviceGetCount(&mut 0));
    }
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        raw!(cuLaunchHostFunc(
            stream.as_raw().unwrap(),
            Some(callback),
            null_mut()
        ));
        stream.synchronize()?;
        assert_violation("cuDeviceGetCount: called from a host callback");
        Ok(())
    });
}

#[test]
fn the_default_streams_of_two_threads_are_not_in_order() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let x = stream.alloc::<u8>(8)?;
        stream.synchronize()?;
        let set = || {
            raw!(cuMemsetD8Async(
                x.as_raw() as u64,
                1,
                8,
                CU_STREAM_PER_THREAD
            ))
        };
        set();
        on_a_thread(|| {
            enter(0);
            set();
            raw!(cuDevicePrimaryCtxRelease_v2(0));
        });
        assert_violation("Write is not ordered");
        raw!(cuStreamSynchronize(CU_STREAM_PER_THREAD));
        Ok(())
    });
}

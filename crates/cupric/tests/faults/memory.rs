//! A GPU of 64 MiB that runs out of memory.

use cupric::ErrorKind::{OutOfMemory, Overflow};
use cupric::{Device, Result, Stream};

use crate::kernels;
use crate::machine::{Machine, ONE_GPU};
use crate::probe::{self, assert_error, calls_of, count};

const MIB: usize = 1 << 20;
const POOLLESS: Machine = Machine::with("poolless");

/// Leaves all the GPU's free memory in the pool.
fn fill_the_pool(stream: &Stream) -> Result<()> {
    drop(stream.alloc::<u8>(stream.device().free_memory_bytes()?)?);
    assert_eq!(stream.device().free_memory_bytes()?, 0);
    Ok(())
}

/// Asserts that `work` makes `call`, trims the pool, and makes `call` again.
#[track_caller]
fn assert_retried(call: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut calls = calls_of(work)?;
    calls.retain(|made| made.starts_with(call) || made == "cuMemPoolTrimTo");
    assert!(
        calls.len() == 3 && calls[1] == "cuMemPoolTrimTo",
        "{calls:?}"
    );
    Ok(())
}

#[test]
fn running_out_says_how_much_was_asked_and_free_and_is_not_final() {
    for machine in [ONE_GPU, POOLLESS] {
        machine.run(|| {
            let stream = Device::gpu(0)?.stream()?;
            let held = stream.alloc::<u8>(48 * MIB)?;
            let free = stream.device().free_memory_bytes()?;
            assert!(0 < free && free <= 16 * MIB);
            let parts = ["cuda:0", "33554432 bytes", &format!("{free} are free")];
            let error = assert_error(stream.alloc::<u8>(32 * MIB), OutOfMemory, &parts);
            assert!(!error.is_fatal());
            drop(held);
            assert_eq!(stream.alloc::<u8>(32 * MIB)?.len(), 32 * MIB);
            Ok(())
        });
    }
}

#[test]
fn freed_memory_is_reused_on_its_stream_without_a_wait() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        fill_the_pool(&stream)?;
        let calls = calls_of(|| stream.alloc::<u8>(48 * MIB).map(drop))?;
        assert_eq!(calls, ["cuMemAllocFromPoolAsync", "cuMemFreeAsync"]);
        Ok(())
    });
}

#[test]
fn memory_freed_on_another_stream_is_waited_for() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        fill_the_pool(&a)?;
        assert_retried("cuMemAlloc", || b.alloc::<u8>(48 * MIB).map(drop))?;
        // The same when that stream is gone.
        drop(b);
        assert_retried("cuMemAlloc", || a.alloc::<u8>(48 * MIB).map(drop))
    });
}

#[test]
fn the_pool_is_trimmed_for_a_stream() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        fill_the_pool(&stream)?;
        assert_retried("cuStreamCreate", || stream.device().stream().map(drop))
    });
}

#[test]
fn the_pool_is_trimmed_for_a_kernels_module() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let (x, mut y) = (stream.zeros(4)?, stream.zeros(4)?);
        fill_the_pool(&stream)?;
        assert_retried("cuModuleLoad", || kernels::add(stream.over(4), &x, &mut y))
    });
}

#[test]
fn the_pool_is_trimmed_for_the_module_behind_a_fill() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let mut pixels = stream.alloc(4)?;
        fill_the_pool(&stream)?;
        assert_retried("cuModuleLoad", || stream.fill([1u8, 2, 3], &mut pixels))
    });
}

#[test]
fn without_pools_memory_is_freed_after_every_stream_that_used_it() {
    POOLLESS.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let free = device.free_memory_bytes()?;
        let (x, mut y) = (a.filled(4, 7u32)?, b.alloc(4)?);
        b.copy(&x, &mut y)?;
        drop(x);
        assert_eq!(y.to_vec()?, [7; 4]);
        drop(y);
        assert_eq!(device.free_memory_bytes()?, free);
        assert_eq!(count(&probe::calls(), "cuMemFree_v2"), 2);
        Ok(())
    });
}

#[test]
fn a_size_that_overflows_never_reaches_the_driver() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let before = probe::calls();
        assert_error(stream.alloc::<f64>(1 << 61), Overflow, &["f64"]);
        assert_eq!(probe::calls(), before);
        Ok(())
    });
}

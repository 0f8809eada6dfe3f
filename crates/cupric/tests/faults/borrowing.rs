//! Streams and memory that belong to another library.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use cupric::ErrorKind::InvalidArgument;
use cupric::sys::driver::{CU_STREAM_PER_THREAD, CUresult, CUstream};
use cupric::{Buffer, Device, Result, Stream};

use crate::devices::on_a_thread;
use crate::machine::{ONE_GPU, TWO_GPUS};
use crate::neighbours::enter;
use crate::probe::{self, assert_error, raw};

/// Counts its drops, and releases what it stands for. The fake notices any later use of that.
struct Owner(Arc<AtomicUsize>, Box<dyn Fn() + Send + Sync>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
        self.1();
    }
}

/// Makes raw calls on a GPU that cupric has open.
fn on_gpu<R>(gpu: i32, calls: impl FnOnce() -> R) -> R {
    raw!(cuCtxPushCurrent_v2(enter(gpu)));
    let result = calls();
    raw!(cuCtxPopCurrent_v2(null_mut()));
    raw!(cuDevicePrimaryCtxRelease_v2(gpu));
    result
}

fn their_stream(gpu: i32, drops: &Arc<AtomicUsize>) -> (CUstream, Owner) {
    let mut stream = null_mut();
    on_gpu(gpu, || raw!(cuStreamCreateWithPriority(&mut stream, 1, 0)));
    let handle = stream as usize;
    let destroy = move || _ = on_gpu(gpu, || raw!(cuStreamDestroy_v2(handle as CUstream)));
    (stream, Owner(drops.clone(), Box::new(destroy)))
}

/// Four words on the first GPU.
fn their_memory(drops: &Arc<AtomicUsize>) -> (u64, Owner) {
    let mut address = 0;
    on_gpu(0, || raw!(cuMemAlloc_v2(&mut address, 16)));
    let free = move || _ = on_gpu(0, || raw!(cuMemFree_v2(address)));
    (address, Owner(drops.clone(), Box::new(free)))
}

fn per_thread(device: &Device) -> Result<Stream> {
    // SAFETY: this stream is always valid.
    unsafe { device.borrow_stream(CU_STREAM_PER_THREAD) }
}

/// Sets four words on the calling thread's default stream.
fn set(address: u64, word: u32) {
    let status = on_gpu(0, || {
        raw!(cuMemsetD32Async(address, word, 4, CU_STREAM_PER_THREAD))
    });
    assert_eq!(status, CUresult::SUCCESS, "{:?}", probe::violations());
}

fn borrow(stream: &Stream, address: u64) -> Result<Buffer<u32>> {
    // SAFETY: each caller keeps four words there for longer than the buffer.
    unsafe { stream.borrow_raw(address as *mut u32, 4) }
}

#[test]
fn the_per_thread_stream_is_in_order_with_that_of_each_caller() {
    ONE_GPU.run(|| {
        let stream = per_thread(&Device::gpu(0)?)?;
        let round = |word| {
            let (x, mut y) = (stream.alloc::<u32>(4)?, stream.alloc(4)?);
            set(x.as_raw() as u64, word);
            stream.copy(&x, &mut y)?;
            set(x.as_raw() as u64, 0);
            drop(x);
            Ok(y)
        };
        let outputs: [Result<_>; _] = [round(1), on_a_thread(|| round(2)), round(3)];
        let other = stream.device().stream()?;
        for (word, y) in (1..).zip(outputs) {
            assert_eq!(other.download(&y?)?, [word; 4]);
        }
        Ok(())
    });
}

#[test]
fn waiting_for_the_per_thread_stream_waits_for_the_callers_raw_work() {
    ONE_GPU.run(|| {
        let stream = per_thread(&Device::gpu(0)?)?;
        let x = stream.pinned::<u32>(4)?;
        set(x.as_raw() as u64, 1);
        assert!(!stream.is_done()?);
        set(x.as_raw() as u64, 2);
        stream.synchronize()?;
        assert_eq!(*x.host()?, [2; 4]);
        set(x.as_raw() as u64, 3);
        stream.record()?.synchronize()?;
        assert_eq!(*x.host()?, [3; 4]);
        Ok(())
    });
}

#[test]
fn memory_borrowed_on_one_threads_stream_is_ready_for_another_thread() {
    ONE_GPU.run(|| {
        let stream = per_thread(&Device::gpu(0)?)?;
        let (address, _owner) = their_memory(&Arc::default());
        set(address, 7);
        let x = borrow(&stream, address)?;
        assert_eq!(on_a_thread(|| x.to_vec())?, [7; 4]);
        Ok(())
    });
}

#[test]
fn the_thread_that_gives_memory_back_goes_on_after_other_threads_work() {
    ONE_GPU.run(|| {
        let stream = per_thread(&Device::gpu(0)?)?;
        let (address, _owner) = their_memory(&Arc::default());
        let (x, mut y) = (borrow(&stream, address)?, stream.alloc(4)?);
        on_a_thread(|| {
            set(address, 7);
            stream.copy(&x, &mut y)
        })?;
        drop(x);
        set(address, 8);
        assert_eq!(y.to_vec()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn a_stream_or_memory_of_another_gpu_is_refused() {
    TWO_GPUS.run(|| {
        let (first, second, drops) = (Device::gpu(0)?, Device::gpu(1)?, Arc::default());
        let (raw, owner) = their_stream(1, &drops);
        // SAFETY: the owner keeps the stream.
        let adopted = unsafe { first.adopt_stream(raw, owner) };
        assert_error(adopted, InvalidArgument, &["primary context of GPU 0"]);
        assert_eq!(drops.load(SeqCst), 1);
        let (address, _owner) = their_memory(&drops);
        let borrowed = borrow(&second.stream()?, address);
        assert_error(borrowed, InvalidArgument, &["on GPU 0", "on GPU 1"]);
        Ok(())
    });
}

#[test]
fn an_adopted_streams_owner_is_dropped_once_after_its_last_use() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        for is_per_thread in [false, true] {
            let drops = Arc::default();
            let (own, owner) = their_stream(0, &drops);
            let raw = if is_per_thread {
                CU_STREAM_PER_THREAD
            } else {
                own
            };
            // SAFETY: the owner keeps the stream.
            let stream = unsafe { device.adopt_stream(raw, owner) }?;
            let x = stream.filled(4, 7u32)?;
            drop(stream);
            assert_eq!(device.stream()?.download(&x)?, [7; 4]);
            assert_eq!(drops.load(SeqCst), 0, "{raw:?}");
            drop(x);
            assert_eq!(drops.load(SeqCst), 1, "{raw:?}");
        }
        Ok(())
    });
}

#[test]
fn adopted_memorys_owner_is_dropped_once_after_every_streams_work() {
    TWO_GPUS.run(|| {
        let (a, b) = (Device::gpu(0)?.stream()?, Device::gpu(1)?.stream()?);
        let drops = Arc::default();
        let (address, owner) = their_memory(&drops);
        // SAFETY: the owner keeps four words there.
        let mut x = unsafe { a.adopt_raw(address as *mut u32, 4, owner) }?;
        let mut y = b.alloc(4)?;
        a.fill(7, &mut x)?;
        b.copy(&x, &mut y)?;
        assert_eq!(drops.load(SeqCst), 0);
        drop(x);
        assert_eq!(drops.load(SeqCst), 1);
        assert_eq!(y.to_vec()?, [7; 4]);
        Ok(())
    });
}

// Each thread has a current device, handles move between threads, and the runtime API shares our context.
// Only the last part needs a GPU.

use std::error::Error;
use std::thread;

use cupric::sys::cudart::{Cudart, cudaError_t};
use cupric::sys::driver::{CUresult, Driver};
use cupric::{Buffer, Device};

fn main() -> Result<(), Box<dyn Error>> {
    let (device, cpu) = (Device::best()?, Device::cpu()?);
    device.set_current()?;
    let mut buffer = Device::current()?.stream()?.filled(4, 1u8)?;

    let worker = thread::spawn(move || -> cupric::Result<Buffer<u8>> {
        cpu.set_current()?;
        assert_eq!(Device::current()?, cpu);
        // A handle knows its own device, whichever is current.
        buffer.device().stream()?.fill(2, buffer.slice_mut(2..)?)?;
        Ok(buffer)
    });
    // The streams and the thread are gone, but the buffer keeps all that it needs.
    let mut buffer = worker.join().map_err(|_| "the worker panicked")??;
    assert_eq!(Device::current()?, device);
    assert_eq!(buffer.to_vec()?, [1, 1, 2, 2]);
    println!("A buffer on {device} went to another thread and came back.");

    let stream = device.stream()?;
    let Some((index, raw_stream)) = device.gpu_index().zip(stream.as_raw()) else {
        println!("The runtime API is left out, as it needs a GPU.");
        return Ok(());
    };
    let (runtime, mut context) = (Cudart::load()?, std::ptr::null_mut());
    // SAFETY: the pointer is valid for one write.
    unsafe {
        assert_eq!(runtime.cudaSetDevice(index as i32)?, cudaError_t::Success);
        assert_eq!(
            Driver::load()?.cuCtxGetCurrent(&mut context)?,
            CUresult::SUCCESS
        );
    }
    assert_eq!(Some(context), device.as_raw());

    let start = buffer.as_raw().cast();
    // SAFETY: the buffer has more than 3 bytes, and `external` orders the write.
    let set = || unsafe { runtime.cudaMemsetAsync(start, 7, 3, raw_stream) };
    assert_eq!(stream.external((&mut buffer,), set)??, cudaError_t::Success);
    assert_eq!(buffer.to_vec()?, [7, 7, 7, 2]);
    println!("The runtime API chose the same context, and wrote to that buffer.");
    Ok(())
}

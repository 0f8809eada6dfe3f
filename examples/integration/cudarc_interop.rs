// A cupric kernel on memory and a stream that cudarc owns, with no copy and no wait between them.
// It needs a GPU. Both libraries use its primary context, so their handles pass freely.

use std::error::Error;

use cudarc::driver::{CudaContext, DevicePtrMut};
use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn square(t: Thread, mut values: Out<u32>) {
        for (_, value) in values.mine(&t) {
            *value *= *value;
        }
    }
}

const LEN: usize = 10_000;

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    // This comes first, since cudarc panics where there is no driver.
    if let Some(reason) = Device::why_no_gpu() {
        eprintln!("This example needs a GPU, as cudarc has no other device: {reason}");
        std::process::exit(77);
    }
    let index = device.gpu_index().ok_or("the device is not a GPU")?;
    let their_stream = CudaContext::new(index)?.new_stream()?;
    let mut their_values = their_stream.clone_htod(&Vec::from_iter(0..LEN as u32))?;

    // SAFETY: the clone keeps the stream alive.
    let stream =
        unsafe { device.adopt_stream(their_stream.cu_stream().cast(), their_stream.clone()) }?;
    {
        // When it is dropped, the guard tells cudarc that this stream wrote the memory.
        let (address, _guard) = their_values.device_ptr_mut(&their_stream);
        // SAFETY: the memory holds `LEN` elements, and stays borrowed for longer than the buffer lives.
        let mut values = unsafe { stream.borrow_raw(address as *mut u32, LEN) }?;
        kernels::square(stream.over(LEN), &mut values)?;
    }

    let squares = their_stream.clone_dtoh(&their_values)?;
    // cudarc would not hear of a panic in the kernel, but this does.
    stream.synchronize()?;
    assert!(squares.into_iter().eq((0..LEN as u32).map(|i| i * i)));
    println!("cudarc uploaded {LEN} numbers, cupric squared them, and cudarc downloaded them.");
    Ok(())
}

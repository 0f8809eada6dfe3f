// A CUDA C++ kernel, compiled at run time, feeds a Rust kernel on the same stream.

use cupric::nvrtc::Program;
use cupric::{Device, Module};

const SOURCE: &str = r#"
extern "C" __global__ void squares(unsigned len, unsigned *values) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) values[i] = i * i;
}"#;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn differences(t: Thread, values: &[u32], mut steps: Out<u32>) {
        for (i, step) in steps.mine(&t) {
            *step = values[i + 1] - values[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    if !device.is_gpu() {
        eprintln!("This example needs a GPU, and the device is {device}.");
        std::process::exit(77);
    }
    let stream = device.stream()?;
    let compiled = Program::new(SOURCE).compile(&device)?;
    let squares = Module::load(&device, &compiled)?.function("squares")?;

    let len: usize = 10_000;
    let (mut values, mut steps) = (stream.zeros::<u32>(len)?, stream.zeros::<u32>(len - 1)?);
    let grid = stream.grid(len.div_ceil(256), 256);
    // SAFETY: the arguments match the kernel's, and it writes only the first `len` elements.
    unsafe { squares.launch(grid, (len as u32, &mut values)) }?;
    kernels::differences(stream.over(len - 1), &values, &mut steps)?;

    let odd_numbers: Vec<u32> = (1..).step_by(2).take(len - 1).collect();
    assert!(steps.to_vec()? == odd_numbers);
    println!("The first {len} squares are apart by the odd numbers");
    Ok(())
}

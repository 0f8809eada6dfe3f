// Compiles a CUDA C++ kernel while the program runs, and launches it.

use cupric::nvrtc::Program;
use cupric::{Device, Module};

const SOURCE: &str = r#"
extern "C" __global__ void add(size_t len, const float *a, const float *b, float *sum) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < len) sum[i] = a[i] + b[i];
}"#;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    if !device.is_gpu() {
        eprintln!("This example needs a GPU, and the device is {device}.");
        std::process::exit(77);
    }
    let stream = device.stream()?;
    let compiled = Program::new(SOURCE).compile(&device)?;
    let add = Module::load(&device, &compiled)?.function("add")?;

    let len: usize = 50_000;
    let a: Vec<f32> = (0..len).map(|i| i as f32).collect();
    let b: Vec<f32> = (0..len).map(|i| (i as f32).sin()).collect();
    let (a_buffer, b_buffer) = (stream.upload(&a)?, stream.upload(&b)?);
    let mut sum = stream.zeros::<f32>(len)?;
    let grid = stream.grid(len.div_ceil(256), 256);
    // SAFETY: the arguments match the kernel's, and it stays within `len` elements of each buffer.
    unsafe { add.launch(grid, (len, &a_buffer, &b_buffer, &mut sum)) }?;

    let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    assert!(sum.to_vec()? == expected);
    println!("{len} sums are right, compiled for {}", compiled.target());
    Ok(())
}

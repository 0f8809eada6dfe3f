// Loads a kernel from a PTX file and from a cubin, and launches each. It needs a GPU and NVRTC.
// NVRTC writes the files here, but those of `nvcc --ptx` and `nvcc --cubin` load in the same way.

use std::error::Error;
use std::fs;

use cupric::nvrtc::{self, Program, Target};
use cupric::{Device, Module};

const SOURCE: &str = r#"
extern "C" __global__ void scale(float factor, const float *x, float *y, size_t len) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < len) y[i] = factor * x[i];
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    if let Some(reason) = Device::why_no_gpu().or_else(|| nvrtc::version().err()) {
        eprintln!(
            "This example needs NVRTC to make PTX and a cubin, and a GPU to run them: {reason}"
        );
        std::process::exit(77);
    }
    let capability = device
        .properties()
        .compute_capability
        .ok_or("the device is not a GPU")?;
    let folder = tempfile::tempdir()?;
    let files = ["scale.ptx", "scale.cubin"].map(|name| folder.path().join(name));
    for (file, target) in files
        .iter()
        .zip([Target::ptx(capability), Target::cubin(capability)])
    {
        fs::write(file, Program::new(SOURCE).compile_for(target)?)?;
    }

    let stream = device.stream()?;
    let values: Vec<f32> = (0..1000u16).map(f32::from).collect();
    let x = stream.upload(&values)?;
    for file in &files {
        let scale = Module::load(&device, fs::read(file)?)?.function("scale")?;
        let mut y = stream.zeros::<f32>(x.len())?;
        // SAFETY: the arguments have the kernel's types, and it stays below the length of both buffers.
        unsafe { scale.launch(stream.over(x.len()), (0.5f32, &x, &mut y, x.len())) }?;
        assert!(y.to_vec()?.into_iter().eq(values.iter().map(|x| x / 2.0)));
        println!("Launched `scale` from {}.", file.display());
    }
    Ok(())
}

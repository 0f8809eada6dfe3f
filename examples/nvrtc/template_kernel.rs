// Instantiates a C++ template for several types, and finds each kernel by its name expression.

use std::ops::Mul;

use cupric::nvrtc::Program;
use cupric::{Device, Function, Module, Stream};

const SOURCE: &str = "
template <class T> __global__ void square(T *values) {
    values[threadIdx.x] *= values[threadIdx.x];
}";

const INSTANCES: [&str; 3] = ["square<int>", "square<float>", "square<double>"];

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    if !device.is_gpu() {
        eprintln!("This example needs a GPU, and the device is {device}.");
        std::process::exit(77);
    }
    let stream = device.stream()?;
    let program = INSTANCES
        .into_iter()
        .fold(Program::new(SOURCE), Program::name_expression);
    let compiled = program.compile(&device)?;
    let module = Module::load(&device, &compiled)?;
    let [for_i32, for_f32, for_f64] = INSTANCES.map(|instance| {
        let symbol = compiled.lowered_name(instance)?;
        println!("{instance} is {symbol}");
        module.function(symbol)
    });

    // SAFETY: each instance is given the Rust type that matches its own.
    unsafe {
        check(&stream, &for_i32?, [-3i32, 0, 40_000])?;
        check(&stream, &for_f32?, [0.1f32, -2.5, 1e10])?;
        check(&stream, &for_f64?, [0.1f64, -2.5, 1e100])
    }
}

/// # Safety
///
/// `square` must be the instance for `T`.
unsafe fn check<T>(stream: &Stream, square: &Function, values: [T; 3]) -> cupric::Result<()>
where
    T: bytemuck::Pod + Mul<Output = T> + PartialEq + std::fmt::Debug + Send + Sync,
{
    let mut buffer = stream.upload(&values)?;
    // SAFETY: there is one thread for each element, and the caller vouches for their type.
    unsafe { square.launch(stream.grid(1, values.len()), (&mut buffer,)) }?;
    assert_eq!(buffer.to_vec()?, values.map(|value| value * value));
    Ok(())
}

// Compiles CUDA C++ to PTX and to a cubin, and shows the log of a failure. It needs NVRTC, but no GPU.

use cupric::nvrtc::{self, Program, Target};
use cupric::{ErrorKind, Version};

const SOURCE: &str = r#"
#include "shape.h"

extern "C" __global__ void squash(float *values) {
    values[threadIdx.x] = squashed(values[threadIdx.x]) * GAIN;
}"#;

const SHAPE: &str = "__device__ inline float squashed(float x) { return x / (1 + fabsf(x)); }";

fn main() -> cupric::Result<()> {
    match nvrtc::version() {
        Ok(version) => println!("NVRTC {version}"),
        Err(reason) => {
            eprintln!("This example needs NVRTC: {reason}");
            std::process::exit(77);
        }
    }
    let without_gain = Program::new(SOURCE)
        .name("squash.cu")
        .header("shape.h", SHAPE);
    let program = without_gain.clone().option("-DGAIN=3.0f");

    let ampere = Target::ptx(Version::new(8, 0));
    let exact = program.compile_for(ampere)?;
    let fast = program
        .clone()
        .option("--use_fast_math")
        .compile_for(ampere)?;
    assert!(exact.ptx().is_some_and(|ptx| ptx.contains("div.rn.f32")));
    assert!(fast.ptx().is_some_and(|ptx| ptx.contains("div.approx")));

    let cubin = program.compile_for(Target::cubin(Version::new(9, 0)))?;
    assert!(cubin.image().starts_with(b"\x7fELF"));
    for compiled in [exact, cubin] {
        println!("{}: {} bytes", compiled.target(), compiled.image().len());
    }

    let error = without_gain
        .compile_for(ampere)
        .expect_err("GAIN is not defined");
    println!("\nWithout -DGAIN:\n{error}");
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(error.to_string().contains("squash.cu(5)"));
    Ok(())
}

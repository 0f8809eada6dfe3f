//! `cupric-bench [--json] [PREFIX]...`: times cupric against its peers, after comparing their results.
//!
//! docs/performance.md has the method and the figures.

mod algo;
mod blas;
mod blur;
mod contest;
mod cpu;
mod cuda_cpp;
mod dnn;
mod drafts;
mod fft;
mod first_screen;
mod graph;
mod jpeg;
mod launch;
mod linear_systems;
mod maths;
mod matmul;
mod measure;
mod memory;
mod patterns;
mod python;
mod rand;
mod resnet;
mod tensor;
mod tensor_cores;
mod wide;

use std::process::ExitCode;

use anyhow::{Result, bail};
use cupric::Device;

use crate::measure::Times;

struct Row {
    name: &'static str,
    peer: &'static str,
    on_gpu: bool,
    run: fn(&Device) -> Result<Times>,
}

const fn on_gpu(name: &'static str, peer: &'static str, run: fn(&Device) -> Result<Times>) -> Row {
    Row {
        name,
        peer,
        on_gpu: true,
        run,
    }
}

const fn on_cpu(name: &'static str, peer: &'static str, run: fn(&Device) -> Result<Times>) -> Row {
    Row {
        name,
        peer,
        on_gpu: false,
        run,
    }
}

const CUDA_CPP: &str = "same algorithm in CUDA C++, nvcc -O3";
const COMPILED: &str = "torch.compile";
const EAGER: &str = "PyTorch eager";
const CUDNN: &str = "PyTorch, cuDNN back end";
const FLASH: &str = "PyTorch, flash back end";
const TORCHVISION: &str = "torchvision on the GPU";
const FUSED_CONVOLUTIONS: &str =
    "PyTorch with batch norm folded and cuDNN's fused convolutions, as a CUDA graph";
const ROWS: &[Row] = &[
    on_gpu("kernel.blur", CUDA_CPP, blur::run),
    on_gpu("launch", "cuLaunchKernel in a bare loop", launch::run),
    on_gpu(
        "launch.changing",
        "cuLaunchKernel in a bare loop",
        launch::changing,
    ),
    on_gpu(
        "kernel.first_screen",
        "PyTorch's add with alpha",
        first_screen::against_pytorch,
    ),
    on_gpu("kernel.matmul_tiled", CUDA_CPP, matmul::run),
    on_gpu("kernel.saxpy", CUDA_CPP, first_screen::against_cuda_cpp),
    on_gpu("kernel.reduce", CUDA_CPP, patterns::reduce::run),
    on_gpu("kernel.scan", CUDA_CPP, patterns::scan::run),
    on_gpu("kernel.histogram", CUDA_CPP, patterns::histogram::run),
    on_gpu("kernel.transpose", CUDA_CPP, patterns::transpose::run),
    on_gpu("kernel.matmul_naive", CUDA_CPP, patterns::matmul_naive::run),
    on_gpu("kernel.stencil", CUDA_CPP, patterns::stencil::run),
    on_gpu("kernel.softmax", CUDA_CPP, patterns::softmax::run),
    on_gpu("kernel.nbody", CUDA_CPP, maths::nbody),
    on_gpu("kernel.black_scholes", CUDA_CPP, maths::black_scholes),
    on_gpu("kernel.sincos", CUDA_CPP, maths::sincos),
    on_gpu("gemm.bf16.4096", "cuBLAS", tensor_cores::gemm_bf16::<4096>),
    on_gpu("gemm.bf16.8192", "cuBLAS", tensor_cores::gemm_bf16::<8192>),
    on_gpu("gemm.fp8.8192", "cuBLASLt", tensor_cores::gemm_fp8::<true>),
    on_gpu("attention.bf16", CUDNN, tensor_cores::against_cudnn::<4096>),
    on_gpu("fft.c2c", "CuPy", fft::against_cupy),
    on_gpu("solver.lu", "CuPy", linear_systems::lu),
    on_gpu("sparse.spmv", "CuPy", linear_systems::spmv),
    on_gpu("rand.normal", "PyTorch's normal_", rand::normal),
    on_gpu("dnn.conv", "PyTorch with cudnn.benchmark", dnn::conv),
    on_gpu("jpeg.decode", TORCHVISION, jpeg::decode::<false>),
    on_cpu("cpu.fft", "SciPy", fft::against_scipy),
    on_cpu("cpu.saxpy", "rayon loop", first_screen::against_rayon),
    on_cpu("cpu.barrier", "bare coroutine switches", cpu::barrier),
    on_gpu("blas.gemm.small", "bare cuBLAS calls", blas::small),
    on_gpu("blas.gemm.bf16", "PyTorch", blas::against_pytorch),
    on_cpu("cpu.gemm", "NumPy", blas::against_numpy),
    on_gpu("tensor.chain", COMPILED, |device| {
        tensor::chain(device, "compile")
    }),
    on_gpu("tensor.mse", COMPILED, tensor::mse),
    on_gpu("tensor.sum_axis", EAGER, tensor::sum_axis),
    on_gpu("tensor.softmax", COMPILED, tensor::softmax),
    on_gpu("tensor.transpose", COMPILED, tensor::transpose),
    on_gpu("tensor.first_call", COMPILED, tensor::first_call),
    on_gpu("tensor.small", EAGER, tensor::small),
    on_cpu("cpu.tensor.chain", COMPILED, |device| {
        tensor::chain(device, "compile")
    }),
    on_gpu("algo.sort", "CUB", algo::sort),
    on_gpu("algo.sort_pairs", "CUB", algo::sort_pairs),
    on_gpu("algo.scan", "CUB", algo::scan),
    on_gpu("algo.select", "CUB", algo::select),
    on_gpu("resnet18.batch1", FUSED_CONVOLUTIONS, |device| {
        resnet::run(device, 1, "cudnn")
    }),
    on_gpu(
        "resnet18.batch256",
        "torch.compile with batch norm folded, as a CUDA graph",
        |device| resnet::run(device, 256, "compile"),
    ),
    on_gpu("upload.vec", "cudarc", memory::upload_large),
    on_gpu("download.vec", "cudarc", memory::download),
    on_gpu("upload.small", "cudarc", memory::upload_small),
    on_gpu("alloc", "cudarc", memory::alloc),
    on_gpu("graph.replay", "cuGraphLaunch in a bare loop", graph::run),
];

macro_rules! sweep {
    ($work:literal, $size:literal $(, $suffix:literal)?: $peer:expr, $run:ident) => {
        on_gpu(concat!("sweep.", $work, ".", $size $(, $suffix)?), $peer, tensor_cores::$run::<$size>)
    };
}

/// Benchmarks that have no performance target, and run only when a prefix names them.
const FURTHER_ROWS: &[Row] = &[
    on_gpu(
        "also.gemm.fp8.accurate",
        "cuBLASLt",
        tensor_cores::gemm_fp8::<false>,
    ),
    on_gpu("also.tensor.chain.eager", EAGER, |device| {
        tensor::chain(device, "eager")
    }),
    on_gpu("also.tensor.chain.cupy", "CuPy", |device| {
        tensor::chain(device, "cupy")
    }),
    on_cpu("also.cpu.tensor.chain.numpy", "NumPy", |device| {
        tensor::chain(device, "numpy")
    }),
    on_gpu("also.resnet18.batch1.eager", EAGER, |device| {
        resnet::run(device, 1, "eager")
    }),
    on_gpu(
        "also.resnet18.batch256.cudnn",
        FUSED_CONVOLUTIONS,
        |device| resnet::run(device, 256, "cudnn"),
    ),
    on_gpu("also.jpeg.interpolated", TORCHVISION, jpeg::decode::<true>),
    sweep!("gemm", 1024: "cuBLAS", gemm_bf16),
    sweep!("gemm", 1536: "cuBLAS", gemm_bf16),
    sweep!("gemm", 2048: "cuBLAS", gemm_bf16),
    sweep!("gemm", 3072: "cuBLAS", gemm_bf16),
    sweep!("gemm", 4096: "cuBLAS", gemm_bf16),
    sweep!("gemm", 6144: "cuBLAS", gemm_bf16),
    sweep!("gemm", 8192: "cuBLAS", gemm_bf16),
    sweep!("attention", 512: CUDNN, against_cudnn),
    sweep!("attention", 1024: CUDNN, against_cudnn),
    sweep!("attention", 4096: CUDNN, against_cudnn),
    sweep!("attention", 16384: CUDNN, against_cudnn),
    sweep!("attention", 512, ".flash": FLASH, against_flash),
    sweep!("attention", 4096, ".flash": FLASH, against_flash),
    sweep!("attention", 16384, ".flash": FLASH, against_flash),
];

fn main() -> Result<ExitCode> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let as_json = arguments
        .extract_if(.., |argument| argument == "--json")
        .count()
        > 0;
    if arguments.iter().any(|prefix| prefix.starts_with('-')) {
        bail!("usage: bench [--json] [PREFIX]...");
    }
    let rows = select(&arguments)?;

    if rows.iter().any(|row| row.name == "tensor.first_call") {
        // SAFETY: no other thread has been started.
        unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    }
    let (best, cpu) = (Device::best()?, Device::cpu()?);
    let mut status = ExitCode::SUCCESS;
    for Row {
        name,
        peer,
        on_gpu,
        run,
    } in rows
    {
        let device = if *on_gpu { &best } else { &cpu };
        if *on_gpu && !device.is_gpu() {
            eprintln!("{name}: skipped, it needs a GPU");
            continue;
        }
        match run(device) {
            Ok(times) => report(name, peer, device, times, as_json),
            Err(error) => {
                eprintln!("{name}: failed: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

/// The rows that start with any of the prefixes. With no prefix, all but the further rows.
fn select(prefixes: &[String]) -> Result<Vec<&'static Row>> {
    let usual = [ROWS, drafts::GPU_ROWS, drafts::SUMMARIES, wide::ROWS]
        .into_iter()
        .flatten();
    if prefixes.iter().all(String::is_empty) {
        return Ok(usual.collect());
    }
    let all = usual
        .chain(FURTHER_ROWS)
        .chain(drafts::CPU_ROWS)
        .chain(wide::FURTHER_ROWS);
    let names: Vec<_> = all.clone().map(|row| row.name).collect();
    for prefix in prefixes {
        if !names.iter().any(|name| name.starts_with(prefix)) {
            bail!(
                "no benchmark starts with `{prefix}`; there are: {}",
                names.join(", ")
            );
        }
    }
    let is_named = |row: &&Row| prefixes.iter().any(|prefix| row.name.starts_with(prefix));
    Ok(all.filter(is_named).collect())
}

fn report(name: &str, peer_name: &str, device: &Device, times: Times, as_json: bool) {
    let (Times { ours, peer }, speedup) = (times, times.speedup());
    if as_json {
        let (device, ours_s, peer_s) = (device.to_string(), ours.as_secs_f64(), peer.as_secs_f64());
        let row = serde_json::json!({
            "name": name, "device": device, "peer": peer_name, "ours_s": ours_s, "peer_s": peer_s, "speedup": speedup,
        });
        println!("{row}");
    } else {
        println!(
            "{name:<22} {speedup:>6.3}×  {ours:>10.3?} against {peer:>10.3?} for {peer_name}, on {device}"
        );
    }
}

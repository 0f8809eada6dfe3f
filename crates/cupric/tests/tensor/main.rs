//! Tensors on the best device, against ndarray and plain loops.

#[macro_use]
extern crate cupric_harness;

mod arguments;
mod complex;
mod dlpack;
mod dtypes;
mod einsum;
mod expressions;
mod extremes;
#[cfg(target_os = "linux")]
mod file_limits;
#[cfg(target_os = "linux")]
mod file_replacement;
mod file_sets;
mod files;
mod fourier;
mod fusion;
mod graphs;
mod indexing;
mod layers;
mod laziness;
mod lending;
mod making;
mod matmul;
mod memory;
mod mistakes;
mod model;
mod ordering;
mod programs;
mod rearranging;
mod reductions;
mod schedules;
mod solvers;
mod summaries;
#[allow(dead_code, reason = "it is the device suite's")]
#[path = "../device/support.rs"]
mod support;

use cupric::tensor::{Storable, statistics};
use cupric::{Result, Stream, Tensor};

use crate::support::for_types;

fn vector<T: Storable>(stream: &Stream, elements: &[T]) -> Tensor<T> {
    Tensor::from_slice(stream, elements, [elements.len()]).unwrap()
}

fn address<T: Storable>(tensor: &mut Tensor<T>) -> Result<usize> {
    Ok(tensor.flat_mut()?.view().as_raw().addr())
}

/// The fused kernels that some work takes.
fn kernels(work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let before = statistics().kernels;
    work().map(|()| statistics().kernels - before)
}

fn main() -> std::process::ExitCode {
    cupric_harness::run()
}

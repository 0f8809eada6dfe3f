//! What kernel code calls. Use it through `cupric::kernel`.
//!
//! The crate is compiled twice, like the kernels themselves: for NVPTX, and natively for the CPU
//! device. Each operation has its two forms side by side.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        core_float_math,
        link_llvm_intrinsics,
        rustc_attrs,
        stdarch_nvptx
    )
)]

mod access;
mod cells;
mod constant;
mod dim;
#[doc(hidden)]
pub mod entry;
mod float;
mod out;
mod shared;
mod thread;
mod tile;

pub use cells::{AtomicAdd, Cells};
pub use constant::Constant;
pub use dim::Dim3;
pub use float::{Float, remainder};
pub use out::{Out, Out2};
pub use shared::Shared;
pub use thread::Thread;
pub use tile::Tile;

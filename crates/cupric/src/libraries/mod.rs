//! A module for each optional library. The crate's root exports them all.

// A user's kernels call into these three, so they are compiled for the GPU too.
#[cfg(feature = "algo")]
pub mod algo;
#[cfg(feature = "ops")]
pub mod ops;
#[cfg(feature = "rand")]
pub mod rand;

cfg_if! {
    if #[cfg(not(target_arch = "nvptx64"))] {
        #[cfg(feature = "blas")]
        pub mod blas;
        #[cfg(any(feature = "blas", feature = "dnn", feature = "ops"))]
        pub(crate) mod cpu;
        #[cfg(feature = "dnn")]
        pub mod dnn;
        #[cfg(feature = "fft")]
        pub mod fft;
        #[cfg(feature = "image")]
        pub mod image;
        #[cfg(feature = "jpeg")]
        pub mod jpeg;
        #[cfg(feature = "library")]
        pub mod library;
        #[cfg(feature = "nccl")]
        pub mod nccl;
        #[cfg(feature = "nvml")]
        pub mod nvml;
        #[cfg(feature = "nvrtc")]
        pub mod nvrtc;
        #[cfg(feature = "nvtx")]
        pub mod nvtx;
        #[cfg(feature = "solver")]
        pub mod solver;
        #[cfg(feature = "sparse")]
        pub mod sparse;
    }
}

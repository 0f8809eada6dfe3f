//! NVTX and NVRTC beside stand-ins, which these tests build with rustc.

#![cfg(all(target_os = "linux", feature = "nvrtc", feature = "nvtx"))]

mod child;
mod nvrtc;
mod nvtx;

//! The suite that runs on the best device. Tests that need a GPU are ignored without one.

mod buffers;
mod callbacks;
mod casts;
mod constants;
#[cfg(feature = "cudart")]
mod cudart;
mod foreign;
mod graphs;
mod host_memory;
mod interop;
mod language;
mod launches;
mod model;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod ordering;
mod panics;
mod pools;
mod process;
mod ptx;
mod support;

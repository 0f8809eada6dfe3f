//! The suite that runs on the best device. Tests that need a GPU are ignored without one.

mod buffers;
#[cfg(feature = "cudart")]
mod cudart;
mod language;
mod launches;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod ordering;
mod panics;
mod process;
mod ptx;
mod support;

//! The loader, against fake libraries.

#![cfg(target_os = "linux")]

mod abort;
mod driver;
mod installations;
mod machine;
mod parts;
#[cfg(feature = "cudart")]
mod runtime;
mod search;

//! Small crates with kernels, built by real cargo in temporary folders.

mod distribution;
mod errors;
mod places;
mod project;
mod publishing;
mod rebuilds;
mod settings;
mod tools;
mod without;

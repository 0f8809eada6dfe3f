//! Kernel code, with a child in another file.

pub mod square;

const SIDES: u32 = 4;

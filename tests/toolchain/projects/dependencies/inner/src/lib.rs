#![no_std]

pub const FACTOR: u32 = include!(concat!(env!("OUT_DIR"), "/factor.rs"));

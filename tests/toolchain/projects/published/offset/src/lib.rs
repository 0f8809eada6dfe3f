#![no_std]

pub const OFFSET: f32 = 1.5;

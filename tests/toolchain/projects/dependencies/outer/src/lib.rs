#![cfg_attr(not(feature = "std"), no_std)]

pub fn scale(x: u32) -> u32 {
    x.wrapping_mul(factors::FACTOR)
}

#[cfg(feature = "std")]
pub fn describe(x: u32) -> String {
    x.to_string()
}

//! ```
//! const STEP: u32 = 4;
//!
//! #[cupric::kernels]
//! mod kernels {
//!     use cupric::kernel::*;
//!
//!     #[kernel]
//!     pub fn merged(t: Thread, mut y: Out<u32>) {
//!         y.mine(&t).for_each(|(_, y)| *y += super::STEP);
//!     }
//! }
//!
//! fn main() {
//!     assert_eq!(places::run!(kernels::merged), [7]);
//! }
//! ```
//!
//! ```standalone_crate
//! #[cupric::kernels]
//! mod kernels {
//!     use cupric::kernel::*;
//!
//!     #[kernel]
//!     pub fn alone(t: Thread, mut y: Out<u32>) {
//!         y.mine(&t).for_each(|(_, y)| *y += 5);
//!     }
//! }
//!
//! assert_eq!(places::run!(kernels::alone), [8]);
//! ```

#![no_std]

#[macro_use]
mod macros;
#[cfg(test)]
mod filters;
pub mod shapes;

/// Checks that a kernel has PTX, and runs it on `[3]`.
#[macro_export]
macro_rules! run {
    ($module:ident::$kernel:ident) => {{
        let entry = concat!(".entry cupric_", stringify!($kernel), "(");
        assert!($module::ptx().unwrap().contains(entry));
        let stream = cupric::Device::best().unwrap().stream().unwrap();
        let mut y = stream.upload(&[3u32]).unwrap();
        $module::$kernel(stream.over(1), &mut y).unwrap();
        y.to_vec().unwrap()
    }};
}

map_kernel!(doubling, |x| x * 2, 0);

#[cfg(test)]
mod tests {
    #[cupric::kernels]
    mod kernels {
        use cupric::kernel::*;

        #[kernel]
        pub fn double(t: Thread, mut y: Out<u32>) {
            y.mine(&t).for_each(|(_, y)| *y = twice!(*y));
        }
    }

    #[test]
    fn in_a_unit_test() {
        assert_eq!(crate::run!(kernels::double), [6]);
    }
}

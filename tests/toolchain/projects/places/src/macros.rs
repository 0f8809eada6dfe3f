#[allow(unused_macros)]
macro_rules! twice {
    ($x:expr) => {
        $x * 2
    };
}

#[macro_export]
macro_rules! map_kernel {
    ($module:ident, $function:expr, $offset:expr) => {
        #[cupric::kernels]
        pub mod $module {
            use cupric::kernel::*;

            #[kernel]
            pub fn map(t: Thread, mut y: Out<u32>) {
                const _: () = assert!($offset * 2 % 2 == 0);
                for (_, y) in y.mine(&t) {
                    *y = $function(*y) + $offset * 2 * $crate::shapes::square::area(1);
                }
            }
        }
    };
}

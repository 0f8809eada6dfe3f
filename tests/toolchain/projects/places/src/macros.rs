macro_rules! twice {
    ($x:expr) => {
        $x * 2
    };
}

macro_rules! map_kernel {
    ($module:ident, $function:expr, $offset:expr) => {
        #[cupric::kernels]
        pub mod $module {
            use cupric::kernel::*;

            #[kernel]
            pub fn map(t: Thread, mut y: Out<u32>) {
                let function: fn(u32) -> u32 = $function;
                for (_, y) in y.mine(&t) {
                    *y = function(*y) + twice!($offset) * $crate::shapes::square::area(1);
                }
            }
        }
    };
}

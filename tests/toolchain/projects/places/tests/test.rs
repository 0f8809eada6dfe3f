#[test]
fn in_a_test() {
    #[cupric::kernels]
    mod kernels {
        use cupric::kernel::*;

        #[kernel]
        pub fn clear(t: Thread, mut y: Out<u32>) {
            y.mine(&t).for_each(|(_, y)| *y = 0);
        }
    }

    assert_eq!(places::run!(kernels::clear), [0]);
}

const ADDED: u32 = 20;

places::map_kernel!(adding, |x| x + super::ADDED, 1);

#[test]
fn in_a_foreign_macro() {
    assert_eq!(places::run!(adding::map), [25]);
}

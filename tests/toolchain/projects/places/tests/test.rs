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

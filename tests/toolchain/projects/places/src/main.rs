use places::doubling;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn double(t: Thread, mut y: Out<u32>) {
        y.mine(&t).for_each(|(_, y)| *y *= 2);
    }
}

fn main() {
    assert_eq!(places::run!(doubling::map), [6]);
    println!("{:?}", places::run!(kernels::double));
}

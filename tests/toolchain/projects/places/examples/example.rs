#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;
    use places::shapes::square::area;

    #[kernel]
    pub fn areas(t: Thread, mut y: Out<u32>) {
        y.mine(&t).for_each(|(_, y)| *y = area(*y));
    }
}

fn main() {
    println!("{:?}", places::run!(kernels::areas));
}

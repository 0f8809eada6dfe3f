mod factor;

#[cupric::kernels(publish = "ptx")]
pub mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn scale(t: Thread, mut y: Out<f32>) {
        for (_, y) in y.mine(&t) {
            *y = *y * crate::factor::FACTOR + offset::OFFSET;
            if cfg!(feature = "negated") {
                *y = -*y;
            }
        }
    }
}

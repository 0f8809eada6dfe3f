mod weights;

const BIAS: u32 = 100;

#[cupric::kernels]
mod kernels {
    use super::weights::WEIGHTS;
    use crate::shapes::square;
    use cupric::kernel::*;

    #[kernel]
    pub fn filter(t: Thread, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = square::perimeter(*y) * u32::from(WEIGHTS[i] - b'0') + super::BIAS;
        }
    }
}

map_kernel!(biased, |x| x + super::BIAS, 1 + 1);

#[test]
fn in_a_file() {
    assert_eq!(crate::run!(kernels::filter), [124]);
}

#[test]
fn in_a_macro() {
    assert_eq!(crate::run!(biased::map), [107]);
}

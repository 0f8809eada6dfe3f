// From floats to integers: four ways to round, saturation, and the bare bits.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::math::Rounding::*;
    use cupric::kernel::*;

    #[kernel]
    pub fn convert(t: Thread, x: &[f32], mut y: Out<[i32; 6]>) {
        for (i, y) in y.mine(&t) {
            let x = x[i];
            let [a, b, c, d] = [Nearest, TowardZero, Down, Up].map(|way| math::convert(x, way));
            *y = [a, b, c, d, (x as u8).into(), x.to_bits() as i32];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = ([2.5, -1.5, 1e20, f32::NAN], stream.zeros(4)?);
    kernels::convert(stream.over(4), &stream.upload(&x)?, &mut y)?;
    let expected = [
        [2, 2, 2, 3, 2],
        [-2, -1, -2, -1, 0],
        [i32::MAX, i32::MAX, i32::MAX, i32::MAX, 255],
        [0; 5],
    ];
    for (i, y) in y.to_vec()?.into_iter().enumerate() {
        assert_eq!(y[..5], expected[i]);
        assert_eq!(y[5] as u32, x[i].to_bits());
    }
    Ok(())
}

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn saxpy(t: Thread, a: f32, x: &[f32], mut y: Out<f32>) {
        for (i, y) in y.mine(&t) {
            *y += a * x[i];
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?; // the first GPU, else the CPU
    let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
    let mut y = stream.zeros::<f32>(3)?;
    kernels::saxpy(stream.over(3), 2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
    Ok(())
}

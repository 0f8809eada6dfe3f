// A band-pass filter over a spectrum, with edges that fall off as a raised cosine.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn band_pass(t: Thread, low: f32, high: f32, edge: f32, mut spectrum: Out<[f32; 2]>) {
        for (bin, value) in spectrum.mine(&t) {
            let outside = (low - bin as f32).max(bin as f32 - high);
            let phase = (outside / edge).clamp(0.0, 1.0) * core::f32::consts::PI;
            let gain = 0.5 + 0.5 * phase.cos();
            *value = value.map(|part| part * gain);
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut spectrum = stream.filled(512, [2.0f32, -4.0])?;
    kernels::band_pass(stream.over(512), 100.0, 200.0, 12.0, &mut spectrum)?;
    let spectrum = spectrum.to_vec()?;
    for (bin, gain) in [
        (0, 0.0),
        (88, 0.0),
        (94, 0.5),
        (150, 1.0),
        (204, 0.75),
        (511, 0.0),
    ] {
        let [re, im] = spectrum[bin];
        assert!((re - 2.0 * gain).hypot(im + 4.0 * gain) < 1e-5);
    }
    Ok(())
}

// A signal made as a sum of sines, whose amplitudes are then recovered on the host.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// A tone is its cycles over the whole signal, and its amplitude.
    #[kernel]
    pub fn generate(t: Thread, tones: &[[f32; 2]], mut signal: Out<f32>) {
        let step = core::f32::consts::TAU / signal.len() as f32;
        for (i, sample) in signal.mine(&t) {
            let phase = i as f32 * step;
            *sample = tones
                .iter()
                .map(|[cycles, amplitude]| amplitude * (cycles * phase).sin())
                .sum();
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let (n, tones) = (4096, [[5.0, 1.0], [40.0, 0.5], [333.0, 0.25]]);
    let mut signal = stream.zeros(n)?;
    kernels::generate(stream.over(n), &stream.upload(&tones)?, &mut signal)?;
    let signal = signal.to_vec()?;
    for [cycles, amplitude] in tones {
        let step = std::f64::consts::TAU * f64::from(cycles) / n as f64;
        let overlap: f64 = (0..n)
            .map(|i| f64::from(signal[i]) * (i as f64 * step).sin())
            .sum();
        assert!((2.0 * overlap / n as f64 - f64::from(amplitude)).abs() < 1e-3);
    }
    Ok(())
}

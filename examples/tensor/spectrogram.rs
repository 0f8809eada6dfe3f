// `spectrogram [OUT.png]`: the short-time Fourier transform of a rising chirp and a steady tone, as a
// picture. Time runs to the right, and frequency upwards.

use std::env;
use std::f64::consts::TAU;
use std::path::PathBuf;

use cupric::{Complex64, Device, Tensor};
use image::RgbImage;

/// Samples in a second. The signal lasts 4 s.
const RATE: f64 = 8000.0;
const SAMPLES: usize = 32_000;
/// The samples in a frame, and from one frame to the next.
const FRAME: usize = 512;
const HOP: usize = 48;
/// In Hz, and in Hz per second.
const TONE: f64 = 1000.0;
const SWEEP: f64 = 900.0;
/// The picture shows this many decibels below the loudest bin.
const RANGE: f32 = 80.0;

fn main() -> anyhow::Result<()> {
    let default = || env::temp_dir().join("spectrogram.png");
    let path = env::args_os().nth(1).map_or_else(default, PathBuf::from);
    let stream = Device::best()?.stream()?;
    let count = |len: usize| Tensor::arange(&stream, 0, len as i64, 1);

    let time = count(SAMPLES)?.cast::<f64>() / RATE;
    let chirp = (time.square() * (TAU * SWEEP / 2.0)).sin();
    let signal = (chirp + (time * (TAU * TONE)).sin() * 0.1).cast::<f32>();

    // Each row is a frame, which a Hann window fades in and out.
    let (frames, bins) = ((SAMPLES - FRAME) / HOP + 1, FRAME / 2 + 1);
    let indices = count(frames)?.unsqueeze(1) * HOP as i64 + count(FRAME)?;
    let window = (count(FRAME)?.cast::<f32>() * (TAU / 2.0 / FRAME as f64) as f32)
        .sin()
        .square();
    let windowed = signal.take(0, &indices) * window;
    let spectrum = windowed.rfft(-1)?; // a Tensor<Complex32>

    let magnitudes = spectrum.abs();
    let decibels = (&magnitudes / magnitudes.max()).log10() * 20.0;
    let heat = (decibels / RANGE + 1.0).t().flip(0).unsqueeze(-1);
    // Red rises first, then green, then blue. The cast saturates.
    let colours = ((heat * 3.0 - count(3)?.cast()) * 255.0).cast::<u8>();
    let picture = RgbImage::from_vec(frames as u32, bins as u32, colours.to_vec()?);
    picture.expect("three bytes for each pixel").save(&path)?;
    println!("wrote {frames} frames of {bins} bins to {}", path.display());

    // Each frame's loudest bin is the chirp's frequency in the middle of that frame.
    for (frame, bin) in magnitudes.argmax_over(1).to_vec()?.into_iter().enumerate() {
        let frequency = SWEEP * (frame * HOP + FRAME / 2) as f64 / RATE;
        assert!((bin as f64 - frequency * FRAME as f64 / RATE).abs() < 2.0);
    }
    // One frame agrees with the definition, and the inverse restores them all.
    let samples = windowed.at(0, 100).to_vec()?;
    for (bin, found) in spectrum
        .at(0, 100)
        .cast::<Complex64>()
        .to_vec()?
        .into_iter()
        .enumerate()
    {
        let term = |(at, &sample): (usize, &f32)| {
            let (sin, cos) = (-TAU * (at * bin) as f64 / FRAME as f64).sin_cos();
            Complex64::new(cos, sin) * f64::from(sample)
        };
        let expected: Complex64 = samples.iter().enumerate().map(term).sum();
        assert!((found - expected).norm_sqr().sqrt() < 1e-3);
    }
    assert!(spectrum.irfft(-1, FRAME)?.allclose(&windowed, 0.0, 1e-5)?);
    Ok(())
}

//! The `blur` example's kernels on 8192×8192 pixels, with sigma 2.
#![allow(dead_code, unreachable_pub, reason = "the example is included whole")]

include!("../../examples/apps/blur.rs");

use crate::cuda_cpp::Program;
use crate::measure::{Times, alternate, on_device, random};

const SIDE: usize = 8192;

pub(crate) fn run(device: &Device) -> anyhow::Result<Times> {
    let stream = device.stream()?;
    let program = Program::compile(&stream, include_str!("../peers/blur.cu"))?;
    let passes = [program.function(c"across")?, program.function(c"down")?];
    let sharp = stream.upload(&random(SIDE * SIDE, 1, |random| random.u32(..)))?;
    let (mut ours, theirs) = (
        stream.filled(sharp.len(), 1)?,
        stream.filled(sharp.len(), 2u32)?,
    );
    let mut blur = Blur::new(&stream, SIDE, SIDE, &gaussian(2.0))?;

    let their_halfway = stream.zeros::<Colour>(sharp.len())?;
    let images = [
        sharp.as_raw().addr(),
        their_halfway.as_raw().addr(),
        theirs.as_raw().addr(),
    ];
    let (weights, taps, radius) = (
        blur.weights.as_raw().addr(),
        blur.weights.len() - (RUN - 1),
        blur.radius,
    );
    let peer = || {
        passes
            .iter()
            .zip(images.windows(2))
            .try_for_each(|(&pass, images)| {
                let arguments = [images[0], weights, taps, radius, images[1], SIDE, SIDE];
                // SAFETY: these are the kernels' arguments, with their true sizes.
                unsafe {
                    program.launch(
                        pass,
                        [SIDE / BLOCK[0], SIDE / (BLOCK[1] * RUN)],
                        BLOCK,
                        arguments,
                    )
                }
            })
    };
    let times = alternate(
        21,
        || on_device(&stream, 10, || Ok(blur.run(&stream, &sharp, &mut ours)?)),
        || on_device(&stream, 10, peer),
    )?;
    anyhow::ensure!(ours.to_vec()? == theirs.to_vec()?, "the images differ");
    Ok(times)
}

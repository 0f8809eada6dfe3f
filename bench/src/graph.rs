//! The whole time, on the host and the GPU, to replay a chain of 100 small kernels.

use std::ptr::null_mut;
use std::time::Duration;

use anyhow::{Result, ensure};
use cupric::sys::driver::CUstreamCaptureMode;
use cupric::{Buffer, Device, Graph, Stream};

use crate::cuda_cpp::{Program, check};
use crate::launch::{LEN, kernels};
use crate::measure::{Times, alternate, on_host, random_floats};

const KERNELS: usize = 100;
const REPLAYS: u32 = 20;

pub(crate) fn run(device: &Device) -> Result<Times> {
    let stream = device.stream()?;
    let program = Program::compile(&stream, include_str!("../peers/add.cu"))?;
    let (function, driver) = (program.function(c"add")?, program.driver);
    let step = stream.upload(&random_floats(LEN, 1))?;
    let pair =
        || -> Result<[Buffer<f32>; 2]> { Ok([stream.zeros(LEN)?, stream.filled(LEN, f32::NAN)?]) };
    let (mut ours, mut theirs) = (pair()?, pair()?);

    let (graph, ()) = Graph::capture(device, || {
        (0..KERNELS).try_for_each(|_| {
            ours.swap(0, 1);
            let [to, from] = &mut ours;
            kernels::add(stream.over(LEN), &*from, &step, to)
        })
    })?;
    let (mut template, mut their_graph) = (null_mut(), null_mut());
    // SAFETY: the pointers are valid, and these are the kernel's arguments, with their true sizes.
    unsafe {
        check(driver.cuStreamBeginCapture_v2(program.stream, CUstreamCaptureMode::THREAD_LOCAL))?;
        for _ in 0..KERNELS {
            theirs.swap(0, 1);
            let [from, step, to] =
                [&theirs[1], &step, &theirs[0]].map(|buffer| buffer.as_raw().addr());
            program.launch(function, [1, 1], [LEN, 1], [from, step, to, LEN])?;
        }
        check(driver.cuStreamEndCapture(program.stream, &mut template))?;
        check(driver.cuGraphInstantiateWithFlags(&mut their_graph, template, 0))?;
    }
    // SAFETY: the graph and its buffers are alive.
    let peer = || check(unsafe { driver.cuGraphLaunch(their_graph, program.stream) });
    let times = alternate(
        101,
        || burst(&stream, || Ok(graph.replay(&stream)?)),
        || burst(&stream, peer),
    )?;
    // SAFETY: both are ours, and have run.
    unsafe {
        check(driver.cuGraphExecDestroy(their_graph)).and(check(driver.cuGraphDestroy(template)))
    }?;
    ensure!(ours[0].to_vec()? == theirs[0].to_vec()?, "the sums differ");
    Ok(times)
}

fn burst(stream: &Stream, mut replay: impl FnMut() -> Result<()>) -> Result<Duration> {
    let all = on_host(1, || {
        (0..REPLAYS).try_for_each(|_| replay())?;
        Ok(stream.synchronize()?)
    });
    Ok(all? / REPLAYS)
}

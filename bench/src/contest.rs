//! Times a Rust kernel against a peer in CUDA C++, on one stream.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytemuck::Pod;
use cupric::sys::driver::CUfunction;
use cupric::{Buffer, Device, Stream};

use crate::cuda_cpp::Program;
use crate::measure::{Times, alternate, on_device};

/// A peer's kernels, and the stream that both sides run on.
pub(crate) struct Contest {
    program: Program,
    pub(crate) stream: Stream,
}

impl Contest {
    pub(crate) fn new(device: &Device, source: &str) -> Result<Self> {
        let stream = device.stream()?;
        let program = Program::compile(
            &stream,
            &[include_str!("../peers/common.cuh"), source].concat(),
        )?;
        Ok(Self { program, stream })
    }

    pub(crate) fn function(&self, name: &CStr) -> Result<CUfunction> {
        self.program.function(name)
    }

    pub(crate) fn set_global(&self, name: &CStr, bytes: &[u8]) -> Result<()> {
        self.program.set_global(name, bytes)?;
        Ok(self.stream.synchronize()?)
    }

    /// An output for each side, filled with values that differ, so that two idle kernels disagree.
    pub(crate) fn outputs<T: Pod + From<u8>>(&self, len: usize) -> Result<(Buffer<T>, Buffer<T>)> {
        Ok((
            self.stream.filled(len, 1.into())?,
            self.stream.filled(len, 2.into())?,
        ))
    }

    /// # Safety
    /// As for [`Program::launch`].
    pub(crate) unsafe fn launch<const N: usize>(
        &self,
        function: CUfunction,
        grid: [usize; 2],
        block: [usize; 2],
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.program.launch(function, grid, block, words) }
    }

    /// Launches in the blocks that `Stream::over` takes for one axis.
    ///
    /// # Safety
    /// As for [`Program::launch`].
    pub(crate) unsafe fn over<const N: usize>(
        &self,
        function: CUfunction,
        threads: usize,
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(function, [threads.div_ceil(256), 1], [256, 1], words) }
    }

    /// Launches in the blocks that `Stream::over` takes for two axes.
    ///
    /// # Safety
    /// As for [`Program::launch`].
    pub(crate) unsafe fn over_2d<const N: usize>(
        &self,
        function: CUfunction,
        [x, y]: [usize; 2],
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(function, [x.div_ceil(32), y.div_ceil(8)], [32, 8], words) }
    }

    /// As [`time`](Self::time), after both sides have run for long enough that cupric has
    /// specialised its kernel, and has compared the two entries.
    pub(crate) fn time_when_warm(
        &self,
        mut ours: impl FnMut() -> cupric::Result<()>,
        mut peer: impl FnMut() -> Result<()>,
    ) -> Result<Times> {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(2) {
            ours()?;
            peer()?;
            self.stream.synchronize()?;
        }
        self.time(ours, peer)
    }

    pub(crate) fn time(
        &self,
        mut ours: impl FnMut() -> cupric::Result<()>,
        mut peer: impl FnMut() -> Result<()>,
    ) -> Result<Times> {
        alternate(
            21,
            || on_device(&self.stream, 10, || Ok(ours()?)),
            || on_device(&self.stream, 10, &mut peer),
        )
    }
}

pub(crate) fn ensure_equal<T: Pod + PartialEq>(ours: &Buffer<T>, theirs: &Buffer<T>) -> Result<()> {
    ensure!(ours.to_vec()? == theirs.to_vec()?, "the results differ");
    Ok(())
}

/// Compares with a tolerance, for results that the two sides round differently.
pub(crate) fn ensure_close(ours: &Buffer<f32>, theirs: &Buffer<f32>) -> Result<()> {
    let is_close = |(ours, theirs): (f32, f32)| (ours - theirs).abs() <= 1e-5 * theirs.abs();
    let mut pairs = ours.to_vec()?.into_iter().zip(theirs.to_vec()?);
    ensure!(pairs.all(is_close), "the results differ");
    Ok(())
}

//! Times a draft against its peer: CUDA C++ on a GPU, and rayon on the CPU device.

mod cuda;
mod data;

use std::ffi::CStr;

use anyhow::{Result, bail};
use bytemuck::Pod;
use cupric::{Device, Stream};

pub(super) use self::cuda::{Cuda, Word};
use crate::measure::{Times, alternate_after, on_host};

/// Few, because some drafts take seconds on the CPU.
const CPU_ROUNDS: usize = 5;

/// The device that a draft runs on, and the peer that it meets there.
pub(super) enum Harness {
    Gpu(Cuda),
    Cpu(Stream),
}

impl Harness {
    pub(super) fn new(device: &Device, cuda_source: &str) -> Result<Self> {
        Ok(if device.is_gpu() {
            Self::Gpu(Cuda::compile(device, cuda_source)?)
        } else {
            Self::Cpu(device.stream()?)
        })
    }

    pub(super) fn stream(&self) -> &Stream {
        match self {
            Self::Gpu(cuda) => &cuda.contest.stream,
            Self::Cpu(stream) => stream,
        }
    }

    /// Fills a `__constant__` array of the CUDA C++ peer, if that is the peer.
    pub(super) fn set_constant<T: Pod>(&self, name: &CStr, values: &[T]) -> Result<()> {
        match self {
            Self::Gpu(cuda) => cuda.contest.set_global(name, bytemuck::cast_slice(values)),
            Self::Cpu(_) => Ok(()),
        }
    }

    /// Times `ours` against whichever of the two peers suits the device.
    pub(super) fn time(
        &self,
        mut ours: impl FnMut() -> cupric::Result<()>,
        cuda: impl FnMut(&Cuda) -> Result<()>,
        mut rayon: impl FnMut(),
    ) -> Result<Times> {
        let Self::Cpu(stream) = self else {
            return self.time_on_gpu(ours, cuda);
        };
        let mut ours = || Ok(ours().and_then(|()| stream.synchronize())?);
        let mut peer = || {
            rayon();
            Ok(())
        };
        stream.synchronize()?;
        alternate_after(
            1,
            CPU_ROUNDS,
            || on_host(1, &mut ours),
            || on_host(1, &mut peer),
        )
    }

    /// Times `ours` against CUDA C++. A draft with barriers calls this, as it has no rayon peer.
    pub(super) fn time_on_gpu(
        &self,
        ours: impl FnMut() -> cupric::Result<()>,
        mut peer: impl FnMut(&Cuda) -> Result<()>,
    ) -> Result<Times> {
        let Self::Gpu(cuda) = self else {
            bail!("it needs a GPU");
        };
        cuda.contest.time_when_warm(ours, || peer(cuda))
    }
}

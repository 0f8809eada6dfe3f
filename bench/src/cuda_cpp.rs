//! Peers in CUDA C++, compiled by nvcc and launched straight through the driver.

use std::ffi::{CStr, c_void};
use std::fs;
use std::process::Command;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use cupric::Stream;
use cupric::sys::MissingSymbol;
use cupric::sys::driver::{CUfunction, CUmodule, CUresult, CUstream, Driver};
use tempfile::TempDir;

pub(crate) const OUTPUT: &str = "peer.out";

pub(crate) fn check(status: Result<CUresult, MissingSymbol>) -> Result<()> {
    ensure!(
        status? == CUresult::SUCCESS,
        "the peer's call failed with {:?}",
        status?
    );
    Ok(())
}

/// Compiles `source` for the stream's GPU, and returns the folder that holds [`OUTPUT`].
pub(crate) fn nvcc(stream: &Stream, source: &str, options: &[&str]) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("peer.cu"), source)?;
    let capability = stream
        .device()
        .properties()
        .compute_capability
        .context("it needs a GPU")?;
    let output = Command::new("nvcc")
        .current_dir(&folder)
        .args(["-O3", "peer.cu", "-o", OUTPUT])
        .args(options)
        .arg(format!("-arch=sm_{}{}", capability.major, capability.minor))
        .output()
        .context("the peer needs `nvcc` on the PATH")?;
    ensure!(
        output.status.success(),
        "nvcc failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(folder)
}

pub(crate) struct Program {
    pub(crate) driver: &'static Driver,
    pub(crate) stream: CUstream,
    module: CUmodule,
}

impl Program {
    /// Compiles and loads `source`. The stream must have been created on this thread, which leaves
    /// its context current.
    pub(crate) fn compile(stream: &Stream, source: &str) -> Result<Self> {
        let folder = nvcc(stream, source, &["--cubin"])?;
        let (driver, mut module) = (Driver::load()?, null_mut());
        let cubin = fs::read(folder.path().join(OUTPUT))?;
        // SAFETY: nvcc has just made the image.
        check(unsafe { driver.cuModuleLoadData(&mut module, cubin.as_ptr().cast()) })?;
        Ok(Self {
            driver,
            stream: stream.as_raw().context("it needs a GPU")?,
            module,
        })
    }

    pub(crate) fn function(&self, name: &CStr) -> Result<CUfunction> {
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the pointers are valid.
        check(unsafe {
            self.driver
                .cuModuleGetFunction(&mut function, self.module, name.as_ptr())
        })?;
        Ok(function)
    }

    /// Copies `bytes` to the start of a `__constant__` or `__device__` variable, in stream order.
    pub(crate) fn set_global(&self, name: &CStr, bytes: &[u8]) -> Result<()> {
        let (driver, mut address, mut size) = (self.driver, 0, 0);
        // SAFETY: the module is loaded, and the pointers are valid.
        check(unsafe {
            driver.cuModuleGetGlobal_v2(&mut address, &mut size, self.module, name.as_ptr())
        })?;
        ensure!(bytes.len() <= size, "{name:?} holds only {size} bytes");
        // SAFETY: the variable is large enough, and the driver stages pageable memory before it
        // returns.
        check(unsafe {
            driver.cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream)
        })
    }

    /// # Safety
    /// The words are the function's arguments: addresses, or numbers of which an `int` takes the
    /// low half. The kernel stays inside what they point to.
    #[inline]
    pub(crate) unsafe fn launch<const N: usize>(
        &self,
        function: CUfunction,
        grid: [usize; 2],
        block: [usize; 2],
        mut words: [usize; N],
    ) -> Result<()> {
        let mut pointers = words
            .each_mut()
            .map(|word| (&raw mut *word).cast::<c_void>());
        let ([gx, gy], [bx, by]) = (grid.map(|n| n as u32), block.map(|n| n as u32));
        let (stream, arguments) = (self.stream, pointers.as_mut_ptr());
        // SAFETY: the caller's promise.
        check(unsafe {
            self.driver.cuLaunchKernel(
                function,
                gx,
                gy,
                1,
                bx,
                by,
                1,
                0,
                stream,
                arguments,
                null_mut(),
            )
        })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its results have been waited for.
        _ = unsafe { self.driver.cuModuleUnload(self.module) };
    }
}

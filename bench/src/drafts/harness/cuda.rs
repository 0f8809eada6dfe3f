//! Launches the kernels of a draft's CUDA C++ peer by name.

use std::cell::RefCell;
use std::ffi::CStr;

use anyhow::Result;
use bytemuck::Pod;
use cupric::sys::driver::CUfunction;
use cupric::{Buffer, Device};

use super::data::Input;
use crate::contest::Contest;

pub(crate) struct Cuda {
    pub(super) contest: Contest,
    /// Cached, so that the peer's time does not include a driver lookup for each launch.
    functions: RefCell<Vec<(&'static CStr, CUfunction)>>,
}

impl Cuda {
    pub(super) fn compile(device: &Device, source: &str) -> Result<Self> {
        Ok(Self {
            contest: Contest::new(device, source)?,
            functions: RefCell::default(),
        })
    }

    fn function(&self, name: &'static CStr) -> Result<CUfunction> {
        let mut functions = self.functions.borrow_mut();
        if let Some(&(_, function)) = functions.iter().find(|(known, _)| *known == name) {
            return Ok(function);
        }
        let function = self.contest.function(name)?;
        functions.push((name, function));
        Ok(function)
    }

    /// # Safety
    /// As for [`Contest::launch`].
    pub(crate) unsafe fn launch<const N: usize>(
        &self,
        name: &'static CStr,
        grid: [usize; 2],
        block: [usize; 2],
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.contest
                .launch(self.function(name)?, grid, block, words)
        }
    }

    /// # Safety
    /// As for [`Contest::over`].
    pub(crate) unsafe fn over<const N: usize>(
        &self,
        name: &'static CStr,
        threads: usize,
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.contest.over(self.function(name)?, threads, words) }
    }

    /// # Safety
    /// As for [`Contest::over_2d`].
    pub(crate) unsafe fn over_2d<const N: usize>(
        &self,
        name: &'static CStr,
        threads: [usize; 2],
        words: [usize; N],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.contest.over_2d(self.function(name)?, threads, words) }
    }
}

/// An argument of a peer's kernel.
pub(crate) trait Word {
    fn word(&self) -> usize;
}

impl<T: Pod> Word for Buffer<T> {
    fn word(&self) -> usize {
        self.as_raw().addr()
    }
}

impl<T: Pod> Word for Input<T> {
    fn word(&self) -> usize {
        self.buffer.word()
    }
}

macro_rules! numbers {
    ($($type:ty: $bits:expr),*) => {$(
        impl Word for $type {
            fn word(&self) -> usize {
                $bits(*self) as usize
            }
        }
    )*};
}
numbers!(usize: usize::from, u32: u32::from, u64: u64::from, i32: i32::cast_unsigned);
numbers!(f32: f32::to_bits, f64: f64::to_bits);

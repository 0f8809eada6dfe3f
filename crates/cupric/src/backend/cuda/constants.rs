//! Fills the constant memory behind a kernel's `Constant` parameters.

use std::sync::PoisonError;

use cupric_sys::driver::{CUmod_st, Driver};

use super::event::untimed;
use super::{Context, Handle, Stream, module};
use crate::Result;
use crate::command::{KernelLaunch, word_at};
use crate::process::lock;

impl Stream {
    /// Runs `issue` after all earlier work that uses constant memory, since a module has only one
    /// copy of its constants.
    pub(super) fn with_constants(
        &self,
        driver: &Driver,
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut in_use = lock(&self.context.constants_in_use);
        let event = in_use.map_or_else(|| untimed(driver), Ok)?;
        *in_use = Some(event);
        // SAFETY: both handles are alive.
        unsafe {
            call!(driver.cuStreamWaitEvent(self.raw.0, event.0, 0))?;
            issue().and(call!(driver.cuEventRecord(event.0, self.raw.0)))
        }
    }

    /// Fills the constants of a specialised entry's module, or else of the kernel's own.
    ///
    /// # Safety
    /// The launch's buffers are valid, and the call is inside `with_constants` or a graph capture.
    pub(super) unsafe fn copy_constants(
        &self,
        driver: &Driver,
        launch: &KernelLaunch,
        specialised: Option<Handle<CUmod_st>>,
    ) -> Result<()> {
        let entry = launch.kernel.entry;
        for (index, constant) in launch
            .constants
            .iter()
            .enumerate()
            .filter(|(_, constant)| constant.bytes > 0)
        {
            let (to, _) = module::global(
                driver,
                specialised.map_or_else(|| self.context.module_of(launch.kernel), Ok)?,
                &format!("constant{index}_{entry}"),
            )?;
            let from = word_at(&launch.arguments, constant.offset);
            // SAFETY: the caller's promise, and the launch has checked that the bytes fit.
            unsafe { call!(driver.cuMemcpyAsync(to, from, constant.bytes, self.raw.0)) }?;
        }
        Ok(())
    }
}

impl Context {
    pub(super) fn free_constants(&mut self) {
        if let Some(event) = *self
            .constants_in_use
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
        {
            // SAFETY: the event is ours.
            self.release(|driver| unsafe { call!(driver.cuEventDestroy_v2(event.0)) });
        }
    }
}

//! Runs a library's call on the CPU device.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Cores;
use crate::command::{Call, CallKind, LibraryCall, panic_message};
use crate::{Error, ErrorKind};

impl LibraryCall {
    /// # Safety
    /// The memory that it names is valid, and nothing races with it.
    pub(crate) unsafe fn run(&self, cores: &Cores) {
        let call = || {
            (self.function)(&Call {
                library_call: self,
                gpu_stream: None,
            })
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| match self.kind {
            CallKind::Waiting => cores.streams.block_in_place(call),
            CallKind::Brief => call(),
            CallKind::Plain | CallKind::WithStatus => cores.install(call)?,
        }));
        let outcome = outcome.unwrap_or_else(|payload| {
            let message = format!("the call panicked: {}", panic_message(&*payload));
            Err(Error::new(ErrorKind::KernelPanic, message))
        });
        if let (Err(error), Some((error_slot, number))) = (outcome, &self.error_target) {
            error_slot.report(*number, error.context(self.name));
        }
    }
}

//! A status that a library leaves on the GPU, reported as a kernel's panic is, with no wait.

use std::mem::offset_of;

use cupric_kernel::entry::{PanicRecord, PanicReport};

use super::Stream;
use super::builtin::Builtin;
use crate::Result;
use crate::command::status;

/// A status that has details is followed by five words of them.
const MAX_STATUS_WORDS: u64 = 6;

const _: () = assert!(
    offset_of!(PanicRecord, last) == 8
        && offset_of!(PanicReport, block) == 0
        && offset_of!(PanicReport, thread) == 12
        && offset_of!(PanicReport, line) == 24,
    "the kernel writes these fields in this order"
);

#[cupric::kernels(release, publish = "generated/status_check")]
#[allow(dead_code, reason = "`Builtin` launches it")]
mod code {
    use cupric::kernel::*;

    /// Unless the status is 0, sets a panic record's `tags`, and reports the number of the status's
    /// explanation and then the status. If that is `detailed`, the rest of `status` follows.
    #[kernel]
    fn check_status(
        tag: u64,
        explanation: u64,
        detailed: u64,
        status: Cells<u32>,
        tags: Cells<u64>,
        report: Cells<u32>,
    ) {
        let code = status.get(0);
        if code == 0 {
            return;
        }
        tags.atomic(1).max(tag);
        if tags.atomic(0).compare_exchange(0, tag).is_ok() {
            report.set(0, explanation as u32);
            let words = if u64::from(code) == detailed {
                status.len()
            } else {
                1
            };
            (0..words).for_each(|word| report.set(1 + word, status.get(word)));
        }
    }
}

impl Stream {
    /// # Safety
    /// The status and the record stay valid until the work has run.
    pub(crate) unsafe fn check_status(
        &self,
        status: *const i32,
        (record, tag): (u64, u64),
        explain: status::Explain,
    ) -> Result<()> {
        let values = [
            tag,
            status::register(explain) as u64,
            status::DETAILED.into(),
        ];
        let buffer = |address, len| [address, len, 1, len];
        let buffers = [
            buffer(status.addr() as u64, MAX_STATUS_WORDS),
            buffer(record, 2),
            buffer(
                record + offset_of!(PanicRecord, report) as u64,
                1 + MAX_STATUS_WORDS,
            ),
        ];
        let launch = Builtin {
            ptx: code::ptx(),
            entry: "cupric_check_status",
            blocks: 1,
            threads: 1,
            shared_bytes: 0,
            arguments: &[&values, buffers.as_flattened()].concat(),
        };
        // SAFETY: the caller's promise. The kernel reads past the status only if it has details.
        unsafe { launch.launch(self) }
    }
}

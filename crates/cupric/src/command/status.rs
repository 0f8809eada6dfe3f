//! Turns a status that a library left on the GPU into an error.

use std::mem::offset_of;
use std::sync::Mutex;

use cupric_kernel::entry::PanicRecord;

use super::{KERNEL_NUMBER_BITS, Panic};
use crate::Error;
use crate::process::lock;

/// The reserved kernel number that marks a tag as a library's status instead of a panic.
pub(crate) const KERNEL_NUMBER: usize = (1 << KERNEL_NUMBER_BITS) - 1;

/// A status that is followed by details.
pub(crate) const DETAILED: u32 = 0x8000_0000;

/// Where a status and its details go in a [`PanicRecord`]: after the number of its explanation,
/// which a status from [`detailed_status`] does without.
#[allow(dead_code, reason = "tensors are optional")]
pub(crate) const STATUS_OFFSET: usize = offset_of!(PanicRecord, report) + 4;

pub(crate) type Explain = fn(i32) -> Error;
type ExplainDetails = Box<dyn Fn([i64; 2]) -> Error + Send>;

static EXPLANATIONS: Mutex<Vec<Explain>> = Mutex::new(Vec::new());
static DETAILED_EXPLANATIONS: Mutex<Vec<ExplainDetails>> = Mutex::new(Vec::new());

/// Registers `explain`, and returns the index by which a GPU's report refers to it.
pub(crate) fn register(explain: Explain) -> usize {
    let mut known = lock(&EXPLANATIONS);
    let is_same = |other: &_| std::ptr::fn_addr_eq(explain, *other);
    known.iter().position(is_same).unwrap_or_else(|| {
        known.push(explain);
        known.len() - 1
    })
}

/// Registers `explain` for the life of the process. Returns eight bytes that a kernel can store as
/// its status, followed by two `i64` to pass to `explain`.
#[cfg(feature = "tensor")]
pub(crate) fn detailed_status(explain: impl Fn([i64; 2]) -> Error + Send + 'static) -> u64 {
    let mut known = lock(&DETAILED_EXPLANATIONS);
    known.push(Box::new(explain));
    bytemuck::cast([DETAILED, known.len() as u32 - 1])
}

/// The error behind a report that is tagged [`KERNEL_NUMBER`].
pub(crate) fn explain(report: &Panic) -> Error {
    let ([explanation, status, detailed], [a, b, c]) = (report.block, report.thread);
    if status == DETAILED
        && let Some(explain) = lock(&DETAILED_EXPLANATIONS).get(detailed as usize)
    {
        return explain(bytemuck::cast([a, b, c, report.line]));
    }
    let explain = lock(&EXPLANATIONS).get(explanation as usize).copied();
    explain.map_or_else(
        || Error::state("a library's call failed"),
        |explain| explain(status as i32),
    )
}

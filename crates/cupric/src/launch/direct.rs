//! The fast path for a small launch on a GPU, whose cost is all host overhead.
//!
//! The driver leaves the CPU's caches cold, so each instruction here costs several times more than
//! usual. This is straight-line code that copies nothing, and leaves every unusual case to
//! `Request`.

use super::{Geometry, Launch};
use crate::Result;
use crate::backend::Engine;
use crate::backend::cuda::Dispatch;
use crate::command::{Kernel, set_error_slot};
use crate::runtime::Access;

/// Launches the kernel. `None` if the fast path does not apply, and nothing was done.
///
/// # Safety
/// The arguments are the kernel's, the accesses are those of its buffers, and none has a
/// `Requirement`.
#[inline(never)]
pub(super) unsafe fn launch<const BUFFERS: usize>(
    launch: &Launch<'_>,
    kernel: &'static Kernel,
    arguments: &mut [u8],
    accesses: &[Access<'_>; BUFFERS],
) -> Option<Result<()>> {
    let queue = &launch.stream.queue;
    let Engine::Cuda(stream) = &queue.engine else {
        return None;
    };
    // A kernel is loaded only after the general path has checked it against the device's limits.
    let function = stream.known_function(kernel)?;
    let geometry = Geometry::new(&launch.extent, kernel.block).ok()?;
    if geometry.threads == 0 || launch.shared_bytes > 0 {
        return None;
    }
    queue.try_launch(
        accesses,
        #[inline(always)]
        |error_slot, number| {
            set_error_slot(arguments, kernel, error_slot, number);
            let dispatch = Dispatch {
                function,
                grid: geometry.grid.map(|blocks| blocks as u32),
                block: geometry.block.map(|threads| threads as u32),
                shared_bytes: kernel.shared_bytes as u32,
                arguments,
            };
            // SAFETY: the caller's promise, and the queue has the buffers to itself.
            let outcome = unsafe {
                if kernel.may_specialise {
                    let buffers = accesses.each_ref().map(Access::as_argument);
                    stream.specialised(kernel, dispatch, &buffers, &|one, _| stream.launch(one))
                } else {
                    stream.launch(dispatch)
                }
            };
            outcome.map_err(|error| kernel.add_context(error))
        },
    )
}

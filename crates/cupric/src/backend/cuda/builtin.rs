//! Launches the Rust kernels that this back end itself runs, such as the one behind strided copies.
//!
//! They run inside other commands, on raw addresses, so their typed launchers are of no use. Their
//! PTX is published, so they need no `rust-src`. They have no error slot, and must not panic.

use cupric_kernel::entry::Header;
use smallvec::SmallVec;

use super::kernels::Dispatch;
use super::{Context, Stream, module};
use crate::{Error, ErrorKind, Result};

pub(super) struct Builtin<'a> {
    /// The `ptx()` of the kernel's module.
    pub(super) ptx: Option<&'static str>,
    /// The kernel's name in the PTX, which is `cupric_` and then its name in Rust.
    pub(super) entry: &'static str,
    pub(super) blocks: usize,
    pub(super) threads: usize,
    pub(super) shared_bytes: usize,
    /// The kernel's arguments. A buffer is its address, its length, 1 and its length again.
    pub(super) arguments: &'a [u64],
}

impl Builtin<'_> {
    pub(super) fn dispatch(
        &self,
        context: &Context,
        run: impl FnOnce(Dispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        let ptx = self.ptx.ok_or_else(|| {
            let message =
                "cupric's own kernels were built for the CPU device only; see the build's warning";
            Error::new(ErrorKind::Compile, message)
        })?;
        let blocks = i32::try_from(self.blocks).map_err(|_| {
            let message = "the data is too large for one launch; process it in parts";
            Error::new(ErrorKind::Unsupported, message)
        })?;
        let mut words = SmallVec::<[u64; 64]>::from_slice(&[0; size_of::<Header>() / 8]);
        words.extend_from_slice(self.arguments);
        let module = context.module(ptx, self.entry, None)?;
        run(Dispatch {
            function: module::function(&*context.bind()?, module, self.entry)?,
            grid: [blocks as u32, 1, 1],
            block: [self.threads as u32, 1, 1],
            shared_bytes: self.shared_bytes as u32,
            arguments: bytemuck::cast_slice(&words),
        })
    }

    /// # Safety
    /// The arguments are the kernel's, and what they point to stays valid until it has run.
    pub(super) unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.dispatch(&stream.context, |dispatch| unsafe {
            stream.launch(dispatch)
        })
    }
}

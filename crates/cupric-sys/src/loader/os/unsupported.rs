//! Systems without CUDA, where no library can be opened.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

pub(super) type Handle = ();

pub(super) fn open(_file: &Path) -> Result<Handle, String> {
    Err("CUDA is not available on this system".into())
}

pub(super) fn already_loaded(_file: &str) -> Option<Handle> {
    None
}

pub(super) fn symbol(_handle: &Handle, _name: &str) -> Option<*mut c_void> {
    None
}

pub(super) fn locate(handle: Handle) -> (Handle, Option<PathBuf>) {
    (handle, None)
}

pub(in crate::loader) fn cached_copies(_file: &str) -> Vec<PathBuf> {
    Vec::new()
}

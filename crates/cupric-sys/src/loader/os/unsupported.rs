//! Systems without CUDA, where no library can be opened.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

pub(super) enum Handle {}

pub(super) fn open(_file: &Path) -> Result<Handle, String> {
    Err("CUDA is not available on this system".into())
}

pub(super) fn already_loaded(_file: &str) -> Option<Handle> {
    None
}

pub(super) fn symbol(handle: &Handle, _name: &str) -> Option<*mut c_void> {
    match *handle {}
}

pub(super) fn locate(handle: Handle) -> (Handle, Option<PathBuf>) {
    match handle {}
}

pub(in crate::loader) fn cached_copies(_file: &str) -> Vec<PathBuf> {
    Vec::new()
}

//! The system loader on Linux.

use std::error::Error;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, ptr};

pub(super) use libloading::os::unix::Library as Handle;

pub(super) fn open(file: &Path) -> Result<Handle, String> {
    // Lazy binding would turn a mismatched dependency into an abort at some later call.
    // SAFETY: loading runs the file's initialisers, and a file with NVIDIA's name in a place that
    // the user controls is trusted as one that the program linked would be.
    unsafe { Handle::open(Some(file), libc::RTLD_NOW | libc::RTLD_LOCAL) }.map_err(|error| {
        error
            .source()
            .map_or(error.to_string(), ToString::to_string)
    })
}

pub(super) fn already_loaded(file: &str) -> Option<Handle> {
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no code runs.
    unsafe { Handle::open(Some(file), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

pub(super) fn symbol(handle: &Handle, name: &str) -> Option<*mut c_void> {
    // SAFETY: the symbol is only taken as an address.
    unsafe { handle.get::<*mut c_void>(name) }
        .ok()
        .map(|symbol| *symbol)
}

/// The start of `struct link_map`, which glibc and musl share.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
}

pub(super) fn locate(handle: Handle) -> (Handle, Option<PathBuf>) {
    let raw = handle.into_raw();
    let mut map: *const LinkMap = ptr::null();
    // SAFETY: the handle is open, and this request writes one pointer.
    let found = unsafe { libc::dlinfo(raw, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) } == 0;
    // SAFETY: `dlinfo` succeeded, and the map and its name live while the handle is open.
    let name = found.then(|| unsafe { CStr::from_ptr((*map).name) });
    let path = name.and_then(|name| std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok());
    // SAFETY: `raw` came from `into_raw` above.
    (unsafe { Handle::from_raw(raw) }, path)
}

/// Every file of this name in glibc's cache, whose formats all hold paths as C strings.
pub(in crate::loader) fn cached_copies(file: &str) -> Vec<PathBuf> {
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let paths = cache
        .split(|byte| *byte == 0)
        .map(|text| Path::new(OsStr::from_bytes(text)));
    paths
        .filter(|path| path.is_absolute() && path.ends_with(file) && path.is_file())
        .map(Path::to_owned)
        .collect()
}

//! The system loader. Each system's file has the same few functions.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "unsupported.rs")]
mod system;

use std::ffi::c_void;
use std::path::{Path, PathBuf};

pub(super) use system::cached_copies;

pub(super) const IS_SUPPORTED: bool = cfg!(all(
    any(target_os = "linux", windows),
    target_pointer_width = "64"
));

/// An open shared library, closed on drop.
pub(crate) struct Module {
    handle: system::Handle,
    location: PathBuf,
    path: PathBuf,
}

impl Module {
    /// Opens a file, or has the system loader search for a bare file name.
    pub(super) fn open(file: &Path) -> Result<Self, String> {
        system::open(file).map(|handle| Self::new(handle, file))
    }

    /// The library that the process already has under this file name.
    pub(super) fn already_loaded(file: &str) -> Option<Self> {
        system::already_loaded(file).map(|handle| Self::new(handle, Path::new(file)))
    }

    fn new(handle: system::Handle, asked_for: &Path) -> Self {
        let (handle, location) = system::locate(handle);
        let location = location.unwrap_or_else(|| asked_for.to_owned());
        Self {
            handle,
            path: real_path(&location),
            location,
        }
    }

    /// Where the system loader found it. Its companions are here, even if it is a link.
    pub(super) fn location(&self) -> &Path {
        &self.location
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<*mut c_void> {
        system::symbol(&self.handle, name).filter(|address| !address.is_null())
    }
}

pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

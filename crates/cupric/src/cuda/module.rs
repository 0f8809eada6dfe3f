//! Loads code into a context.

use std::ffi::{CStr, CString};
use std::ptr::without_provenance_mut;

use cupric_sys::driver::{CUfunc_st, CUjit_option, CUmod_st, Driver};

use super::{Handle, output};
use crate::{Error, Result};

/// Compiles PTX. A failure carries the compiler's log.
pub(super) fn load_ptx(driver: &Driver, ptx: &str) -> Result<Handle<CUmod_st>> {
    let image = CString::new(ptx).map_err(|_| Error::invalid("the PTX holds a zero byte"))?;
    let mut log = vec![0u8; 16 << 10];
    let mut options = [
        CUjit_option::ERROR_LOG_BUFFER,
        CUjit_option::ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    let mut values = [
        log.as_mut_ptr().cast(),
        without_provenance_mut(log.len() - 1),
    ];
    let (image, options, values) = (
        image.as_ptr().cast(),
        options.as_mut_ptr(),
        values.as_mut_ptr(),
    );
    // SAFETY: the image ends with a zero, and the log has the size given.
    let module =
        output(|raw| unsafe { call!(driver.cuModuleLoadDataEx(raw, image, 2, options, values)) });
    let log = CStr::from_bytes_until_nul(&log)
        .unwrap_or_default()
        .to_string_lossy();
    module.map(Handle).map_err(|error| match log.trim() {
        "" => error,
        log => error.note(log),
    })
}

pub(super) fn function(
    driver: &Driver,
    module: Handle<CUmod_st>,
    name: &str,
) -> Result<Handle<CUfunc_st>> {
    let name = CString::new(name).map_err(|_| Error::invalid("the name holds a zero byte"))?;
    // SAFETY: the module is loaded, and the pointers are valid.
    output(|raw| unsafe { call!(driver.cuModuleGetFunction(raw, module.0, name.as_ptr())) })
        .map(Handle)
}

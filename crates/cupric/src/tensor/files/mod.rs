//! Tensors in files.

mod array;
mod contents;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npy")]
mod npz;
mod replace;
#[cfg(feature = "safetensors")]
mod safetensors;
mod source;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

#[cfg(feature = "npy")]
pub use self::npz::Npz;
#[cfg(feature = "safetensors")]
pub use self::safetensors::SafeTensors;
use super::{Storable, Tensor};
use crate::{DType, Error, ErrorKind, Result, View};

/// The subject of an error about a file, such as "x.npy cannot be read".
fn cannot_be(path: &Path, what: &str) -> String {
    format!("{} cannot be {what}", path.display())
}

/// The subject of an error about one of a file's tensors.
fn cannot_read_tensor(name: &str) -> String {
    format!("the tensor `{name}` cannot be read")
}

fn fault(subject: &str, reason: impl Display) -> Error {
    Error::new(ErrorKind::File, format!("{subject}: {reason}"))
}

/// Looks up one of a file's tensors.
fn find<'a, Entry>(entries: &'a BTreeMap<String, Entry>, name: &str) -> Result<&'a Entry> {
    entries.get(name).ok_or_else(|| {
        let (count, some) = (entries.len(), Vec::from_iter(entries.keys().take(5)));
        let reason = format!("there is none of that name among {count}, which start with {some:?}");
        fault(&cannot_read_tensor(name), reason)
    })
}

/// Waits for the elements, and returns their bytes in row-major order, with no second copy on the
/// host.
fn download_bytes<T: Storable>(tensor: &Tensor<T>) -> Result<Vec<u8>> {
    let (value, stream) = (tensor.value()?, tensor.stream()?);
    stream.device().check_live()?;
    let packed = value.packed()?;
    let region = packed.flat::<T::Stored>(value.len()).region;
    let mut bytes = stream.download(View::<u8>::new(region))?;
    if T::DTYPE == DType::Bool {
        // A kernel may have stored any byte but 0 for `true`.
        bytes
            .iter_mut()
            .for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(bytes)
}

//! NumPy's `.npy`.

pub(super) mod header;
mod literal;

use std::io::Write;
use std::path::Path;

use super::replace::replace;
use super::source::Source;
use super::{cannot_be, download_bytes, fault};
use crate::tensor::{Storable, Tensor};
use crate::{Result, Stream};

impl<T: Storable> Tensor<T> {
    /// Reads a `.npy` file, in C or Fortran order, and in either byte order.
    ///
    /// Fails if the file cannot be read, is malformed or truncated, or holds a type other than `T`.
    #[doc(alias = "load")]
    #[track_caller]
    pub fn read_npy(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        let mut source = Source::open(path.as_ref(), "read")?;
        let (array, _) = header::read(&mut source)?;
        array.upload("read_npy", stream, &mut source)
    }

    /// Like [`read_npy`](Self::read_npy), but converts elements of any other type, as
    /// [`cast`](Self::cast) does.
    #[track_caller]
    pub fn read_npy_as(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        let mut source = Source::open(path.as_ref(), "read")?;
        let (array, _) = header::read(&mut source)?;
        array.upload_as("read_npy_as", stream, &mut source)
    }

    /// Waits for the elements, and writes them as a `.npy` file. An existing file is replaced only
    /// once the new one is complete.
    ///
    /// Fails if the elements cannot be read, the file cannot be written, or NumPy lacks `T`, as it
    /// does [`Bf16`](crate::kernel::Bf16).
    #[doc(alias = "save")]
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, header) = (path.as_ref(), header::encode(T::DTYPE, self.shape()?));
        let header = header.map_err(|reason| fault(&cannot_be(path, "written"), reason))?;
        let elements = download_bytes(self)?;
        replace(path, |file| {
            file.write_all(&header)
                .and_then(|()| file.write_all(&elements))
        })
    }
}

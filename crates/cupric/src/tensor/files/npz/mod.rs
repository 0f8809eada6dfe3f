//! NumPy's `.npz`: a zip archive of `.npy` files.

mod directory;
mod member;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::Path;

use zip::{CompressionMethod, ZipWriter};

use self::directory::{MAX_HEADER_BYTES, MAX_MEMBERS};
use self::member::Member;
use super::array::StoredArray;
use super::contents::Contents;
use super::npy::header;
use super::replace::replace;
use super::source::Source;
use super::{cannot_be, cannot_read_tensor, download_bytes, fault, find};
use crate::tensor::{Storable, Tensor};
use crate::{DType, Error, Result, Stream};

const EXTENSION: &str = ".npy";
/// A zip archive gives the length of a member's name in 16 bits.
const MAX_NAME_BYTES: usize = u16::MAX as usize - EXTENSION.len();

/// Named tensors, as NumPy's `.npz` file holds them.
///
/// ```
/// use cupric::tensor::{Npz, Tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// let stream = cupric::Device::best()?.stream()?;
/// let mut data = Npz::new();
/// data.insert("labels", &Tensor::from_slice(&stream, &[7u8, 2, 1], [3])?)?;
/// data.write_compressed(&path)?;
///
/// let labels: Tensor<i64> = Npz::read(&path)?.get_as(&stream, "labels")?;
/// assert_eq!(labels.to_vec()?, [7, 2, 1]);
/// # Ok::<(), cupric::Error>(())
/// ```
#[doc(alias = "NpzFile")]
#[derive(Clone, Default)]
pub struct Npz {
    arrays: BTreeMap<String, (StoredArray, Member)>,
    /// The members that are not `.npy` files, which are only written back.
    others: BTreeMap<String, Member>,
}

impl Npz {
    /// An empty collection.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens a file, whose members are stored or deflated.
    ///
    /// Only headers are read now, and a tensor's elements are read when it is asked for. A pipe, or
    /// a file of up to 1 MiB, is read whole.
    ///
    /// Fails if the file cannot be read, is malformed or truncated, or is a zip archive of
    /// something else.
    #[doc(alias = "load")]
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let file = Source::open(path.as_ref(), "read as .npz")?;
        // An archive starts with a member, or if it has none with its end record.
        if !matches!(
            file.prefix(),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]
        ) {
            return Err(file.refuse_format("it is not a zip archive"));
        }
        let (subject, mut all, mut header_bytes) = (file.subject().to_owned(), Self::new(), 0);
        let archive = file.into_contents(u64::MAX)?;
        let directory = directory::read(&subject, &archive)?;
        for index in 0..directory.len() {
            let file_name = directory
                .entry(index)
                .and_then(|entry| Ok(entry.name()?.into_owned()));
            let file_name = file_name.map_err(|reason| fault(&subject, reason))?;
            let member = Member::Archived(archive.clone(), directory.clone(), index);
            let Some(name) = file_name.strip_suffix(EXTENSION) else {
                all.others.insert(file_name, member);
                continue;
            };
            let (array, len) = member.read(&format!("{subject}: `{file_name}`"), header::read)?;
            all.arrays.insert(name.into(), (array, member));
            header_bytes += len;
            if header_bytes > MAX_HEADER_BYTES {
                let reason = format!("its headers are over the limit of {MAX_HEADER_BYTES} bytes");
                return Err(fault(&subject, reason));
            }
        }
        match all.others.keys().next() {
            Some(other) if all.arrays.is_empty() => Err(fault(
                &subject,
                format!("it holds `{other}` and no .npy file; it may be a PyTorch checkpoint"),
            )),
            _ => Ok(all),
        }
    }

    /// Writes a file without compression. An existing file is replaced only once the new one is
    /// complete, and may be the file that was read.
    ///
    /// Fails if the file cannot be written or would have over a million members, or if a file that
    /// was read is damaged or has changed.
    #[doc(alias = "savez")]
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), CompressionMethod::Stored)
    }

    /// Like [`write`](Self::write), with each tensor deflated.
    #[doc(alias = "savez_compressed")]
    pub fn write_compressed(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), CompressionMethod::Deflated)
    }

    fn write_with(&self, path: &Path, method: CompressionMethod) -> Result<()> {
        if self.arrays.len() + self.others.len() > MAX_MEMBERS {
            let reason = format!("it would be over the limit of {MAX_MEMBERS} members");
            return Err(fault(&cannot_be(path, "written"), reason));
        }
        let arrays = self
            .arrays
            .iter()
            .map(|(name, (_, member))| (format!("{name}{EXTENSION}"), member));
        let members = arrays.chain(
            self.others
                .iter()
                .map(|(name, member)| (name.clone(), member)),
        );
        replace(path, |file| {
            if file.get_ref().metadata()?.is_file() {
                member::write(ZipWriter::new(file), method, members)
            } else {
                member::write(ZipWriter::new_stream(file), method, members)
            }
        })
    }

    /// The tensors' names, sorted, and without `.npy`.
    #[doc(alias = "files")]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.arrays.keys().map(String::as_str)
    }

    /// The named tensor's shape.
    ///
    /// Fails if there is no tensor of that name.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&find(&self.arrays, name)?.0.shape)
    }

    /// The named tensor's element type.
    ///
    /// Fails if there is no tensor of that name, or a [`Tensor`] cannot hold its type.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        find(&self.arrays, name)?.0.dtype(&cannot_read_tensor(name))
    }

    /// Uploads the named tensor.
    ///
    /// Fails if there is no tensor of that name, its type is not `T`, it is truncated or does not
    /// match its checksum, the file has changed since [`read`](Self::read), or device memory runs out.
    pub fn get<T: Storable>(&self, stream: &Stream, name: &str) -> Result<Tensor<T>> {
        self.read_array(name, |array, source| array.upload("get", stream, source))
    }

    /// Like [`get`](Self::get), but converts elements of any other type, as [`Tensor::cast`] does.
    #[doc(alias = "astype")]
    pub fn get_as<T: Storable>(&self, stream: &Stream, name: &str) -> Result<Tensor<T>> {
        self.read_array(name, |array, source| {
            array.upload_as("get_as", stream, source)
        })
    }

    fn read_array<R>(
        &self,
        name: &str,
        upload: impl FnOnce(&StoredArray, &mut Source<dyn Read + '_>) -> Result<R>,
    ) -> Result<R> {
        let (_, member) = find(&self.arrays, name)?;
        member.read(&cannot_read_tensor(name), |source| {
            let tensor = upload(&header::read(source)?.0, source)?;
            // Reading the end checks the checksum.
            if !source.read_to_end(1)?.is_empty() {
                return Err(source.refuse("it goes on after its last element"));
            }
            Ok(tensor)
        })
    }

    /// Waits for a tensor's elements, and stores a host copy under `name`, replacing any tensor of
    /// that name.
    ///
    /// Fails if the elements cannot be read, NumPy lacks `T`, or `name` has a zero byte or is
    /// longer than a zip archive allows.
    pub fn insert<T: Storable>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<()> {
        let refuse = |reason| Error::invalid(format!("insert: {reason}"));
        if name.len() > MAX_NAME_BYTES || name.contains('\0') {
            return Err(refuse(format!(
                "a name in an .npz file has at most {MAX_NAME_BYTES} bytes, and no zero byte"
            )));
        }
        let array = StoredArray {
            dtype: Ok(T::DTYPE),
            shape: tensor.shape()?.to_vec(),
            is_fortran: false,
            is_swapped: false,
        };
        let header = Contents::in_memory(header::encode(T::DTYPE, &array.shape).map_err(refuse)?);
        let member = Member::Inserted(header, Contents::in_memory(download_bytes(tensor)?));
        self.arrays.insert(name.into(), (array, member));
        Ok(())
    }
}

impl fmt::Debug for Npz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut map = f.debug_map();
        for (name, (array, _)) in &self.arrays {
            match &array.dtype {
                Ok(dtype) => map.entry(name, &(dtype, &array.shape)),
                Err(descr) => map.entry(name, &(descr, &array.shape)),
            };
        }
        map.finish()
    }
}

//! The safetensors format.

mod header;
mod index;
mod json;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::array::StoredArray;
use super::contents::{Contents, OpenFile};
use super::replace::{copy, replace};
use super::source::Source;
use super::{cannot_be, cannot_read_tensor, download_bytes, fault, find};
use crate::tensor::{Storable, Tensor};
use crate::{DType, Error, Result, Stream};

/// The header key that holds metadata rather than a tensor.
const METADATA: &str = "__metadata__";

/// Named tensors, as a `.safetensors` file or a set of shards holds them.
///
/// ```
/// use cupric::tensor::{SafeTensors, Tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.safetensors");
/// let stream = cupric::Device::best()?.stream()?;
/// let mut model = SafeTensors::new();
/// model.insert("bias", &Tensor::<f32>::ones(&stream, [3])?)?;
/// model.write(&path)?;
///
/// let model = SafeTensors::read(&path)?;
/// assert_eq!((model.shape("bias")?, model.dtype("bias")?), (&[3][..], cupric::DType::F32));
/// let bias: Tensor<f64> = model.get_as(&stream, "bias")?;
/// assert_eq!(bias.to_vec()?, [1.0; 3]);
/// # Ok::<(), cupric::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct SafeTensors {
    entries: BTreeMap<String, Entry>,
    metadata: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Entry {
    dtype: Dtype,
    shape: Vec<usize>,
    data: Contents,
}

impl Entry {
    fn array(&self) -> StoredArray {
        let mut all = DType::OF_TENSORS.into_iter();
        let held = all.find(|&ty| dtype(ty) == Some(self.dtype));
        StoredArray {
            dtype: held.ok_or_else(|| self.dtype.to_string()),
            shape: self.shape.clone(),
            is_fortran: false,
            is_swapped: false,
        }
    }
}

/// The format's name for a type, if it has the type.
fn dtype(ty: DType) -> Option<Dtype> {
    Some(match ty {
        DType::Bool => Dtype::BOOL,
        DType::U8 => Dtype::U8,
        DType::I8 => Dtype::I8,
        DType::U16 => Dtype::U16,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::U32 => Dtype::U32,
        DType::I64 => Dtype::I64,
        DType::U64 => Dtype::U64,
        DType::E4M3 => Dtype::F8_E4M3,
        DType::E5M2 => Dtype::F8_E5M2,
        DType::F16 => Dtype::F16,
        DType::Bf16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
        // The format counts the bits of both parts.
        DType::C32 => Dtype::C64,
        DType::C64 => return None,
    })
}

impl SafeTensors {
    /// An empty collection.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens a file, or all the shards that an index such as `model.safetensors.index.json` names.
    ///
    /// Only headers are read now, and a tensor's elements are read when it is asked for. A pipe, or
    /// a file of up to 1 MiB, is read whole.
    ///
    /// Fails if a file cannot be read, or is malformed or truncated, or if an index names a shard
    /// outside its own folder.
    #[doc(alias("load_file", "safe_open"))]
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let file = Source::open(path.as_ref(), "read as safetensors")?;
        if index::starts_index(file.prefix()) {
            return index::read(path.as_ref(), file);
        }
        Self::read_one(file)
    }

    fn read_one(mut file: Source<OpenFile>) -> Result<Self> {
        let header = header::read(&mut file)?;
        file.require(header.data_len(), "its tensors")?;
        let (len, subject) = (header.data_len() as u64, file.subject().to_owned());
        let data = file.into_contents(len.saturating_add(1))?;
        if data.len() < len {
            return Err(fault(&subject, "it is cut short"));
        } else if data.len() > len {
            return Err(fault(&subject, "it goes on after its last tensor"));
        }
        let entries = header.tensors().into_iter().map(|(name, info)| {
            let entry = Entry {
                dtype: info.dtype,
                shape: info.shape.clone(),
                data: data.part(info.data_offsets.0 as u64..info.data_offsets.1 as u64),
            };
            (name, entry)
        });
        Ok(Self {
            entries: entries.collect(),
            metadata: header.metadata().clone().into_iter().flatten().collect(),
        })
    }

    /// Writes one file. An existing file is replaced only once the new one is complete, and may be
    /// the file that was read.
    ///
    /// Fails if the file cannot be written, its header would exceed the format's limit of 100 MB,
    /// its name is that of a shard index, or a file that was read has changed.
    #[doc(alias = "save_file")]
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let refuse = |reason: &str| fault(&cannot_be(path, "written"), reason);
        if path.to_string_lossy().ends_with(".index.json") {
            return Err(refuse(
                "that is the name of a shard index, and `write` makes one .safetensors file",
            ));
        }
        // The widest types come first, so that every tensor is aligned.
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_by_key(|(_, entry)| Reverse(entry.dtype));
        let (mut infos, mut end) = (Vec::new(), 0);
        for &(name, entry) in &entries {
            let info = TensorInfo {
                dtype: entry.dtype,
                shape: entry.shape.clone(),
                data_offsets: (end, end + entry.data.len() as usize),
            };
            end = info.data_offsets.1;
            infos.push((name.clone(), info));
        }
        let notes =
            (!self.metadata.is_empty()).then(|| self.metadata.clone().into_iter().collect());
        let header = Metadata::new(notes, infos).map_err(|reason| reason.to_string());
        let header = header.and_then(|header| header::encode(&header));
        let header = header.map_err(|reason| refuse(&reason))?;
        replace(path, |file| {
            file.write_all(&header)?;
            entries
                .iter()
                .try_for_each(|(_, entry)| copy(entry.data.clone(), file))
        })
    }

    /// The tensors' names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The named tensor's shape.
    ///
    /// Fails if there is no tensor of that name.
    #[doc(alias = "get_shape")]
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&find(&self.entries, name)?.shape)
    }

    /// The named tensor's element type.
    ///
    /// Fails if there is no tensor of that name, or a [`Tensor`] cannot hold its type.
    #[doc(alias = "get_dtype")]
    pub fn dtype(&self, name: &str) -> Result<DType> {
        find(&self.entries, name)?
            .array()
            .dtype(&cannot_read_tensor(name))
    }

    /// The `__metadata__` entries, such as `format`, of the file or of all the shards.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Mutable access to the [`metadata`](Self::metadata).
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// Uploads the named tensor.
    ///
    /// Fails if there is no tensor of that name, its type is not `T`, its file has changed since
    /// [`read`](Self::read), or device memory runs out.
    #[doc(alias = "get_tensor")]
    #[track_caller]
    pub fn get<T: Storable>(&self, stream: &Stream, name: &str) -> Result<Tensor<T>> {
        let (array, mut source) = self.open(name)?;
        array.upload("get", stream, &mut source)
    }

    /// Like [`get`](Self::get), but converts elements of any other type, as [`Tensor::cast`] does.
    #[doc(alias = "astype")]
    #[track_caller]
    pub fn get_as<T: Storable>(&self, stream: &Stream, name: &str) -> Result<Tensor<T>> {
        let (array, mut source) = self.open(name)?;
        array.upload_as("get_as", stream, &mut source)
    }

    fn open(&self, name: &str) -> Result<(StoredArray, Source<Contents>)> {
        let entry = find(&self.entries, name)?;
        let source = Source::new(
            cannot_read_tensor(name),
            entry.data.clone(),
            Some(entry.data.len()),
        )?;
        Ok((entry.array(), source))
    }

    /// Waits for a tensor's elements, and stores a host copy under `name`, replacing any tensor of
    /// that name.
    ///
    /// Fails if the elements cannot be read, the format lacks `T`, or `name` is the reserved `__metadata__`.
    pub fn insert<T: Storable>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<()> {
        if name == METADATA {
            return Err(Error::invalid(format!(
                "insert: safetensors keeps the name `{METADATA}` for itself"
            )));
        }
        let lacking = || {
            Error::invalid(format!(
                "insert: safetensors has no `{}`; `cast` it",
                T::DTYPE
            ))
        };
        let entry = Entry {
            dtype: dtype(T::DTYPE).ok_or_else(lacking)?,
            data: Contents::in_memory(download_bytes(tensor)?),
            shape: tensor.shape()?.to_vec(),
        };
        self.entries.insert(name.into(), entry);
        Ok(())
    }
}

impl fmt::Debug for SafeTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self
            .entries
            .iter()
            .map(|(name, entry)| (name, (entry.dtype, &entry.shape)));
        f.debug_map().entries(entries).finish()
    }
}

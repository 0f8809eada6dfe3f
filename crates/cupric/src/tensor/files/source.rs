//! Reads a file from front to back, without trusting the sizes that it claims.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use super::contents::{Contents, OpenFile};
use super::{cannot_be, fault};
use crate::library::zeros;
use crate::{Error, ErrorKind, Result};

/// The number of bytes that [`identify`] needs.
const PREFIX_BYTES: u64 = 32;
/// A file up to this size is read whole and closed, so that many small ones do not use up the
/// process's file descriptors.
const MAX_SMALL_BYTES: u64 = 1 << 20;

pub(super) struct Source<R: ?Sized> {
    /// What errors start with, such as "x.npy cannot be read".
    subject: String,
    /// The first bytes, which are kept after they have been read.
    prefix: Cursor<Vec<u8>>,
    /// At least the number of bytes left. `None` if that is unknown, as for a pipe.
    bytes_left: Option<u64>,
    rest: R,
}

impl Read for OpenFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read(bytes)
    }
}

impl Source<OpenFile> {
    /// `action` is what errors say cannot be done, such as "read as safetensors".
    pub(super) fn open(path: &Path, action: &str) -> Result<Self> {
        let file = File::open(path).and_then(|file| {
            let (opened, path) = (file.metadata()?, path.into());
            Ok(OpenFile { file, path, opened })
        });
        let file = file.map_err(|reason| fault(&cannot_be(path, "read"), reason))?;
        let len = file.opened.is_file().then_some(file.opened.len());
        Self::new(cannot_be(path, action), file, len)
    }

    /// Gives random access to the bytes that are left. Those of a pipe or a small file are read
    /// now, up to `limit`.
    pub(super) fn into_contents(mut self, limit: u64) -> Result<Contents> {
        let len = self.rest.opened.len();
        match self.bytes_left {
            Some(left) if len > MAX_SMALL_BYTES => {
                Ok(Contents::in_file(self.rest).part(len - left..len))
            }
            _ => self.read_to_end(limit).map(Contents::in_memory),
        }
    }
}

impl<R: Read> Source<R> {
    /// `len`, if it is known, is at least the number of bytes in `rest`.
    pub(super) fn new(subject: String, mut rest: R, len: Option<u64>) -> Result<Self> {
        let mut prefix = Vec::new();
        let read = (&mut rest).take(PREFIX_BYTES).read_to_end(&mut prefix);
        read.map_err(|reason| fault(&subject, reason))?;
        Ok(Self {
            subject,
            prefix: Cursor::new(prefix),
            bytes_left: len,
            rest,
        })
    }
}

impl<R: Read + ?Sized> Source<R> {
    /// The first bytes, however much has been read.
    pub(super) fn prefix(&self) -> &[u8] {
        self.prefix.get_ref()
    }

    pub(super) fn subject(&self) -> &str {
        &self.subject
    }

    pub(super) fn refuse(&self, reason: impl Display) -> Error {
        fault(&self.subject, reason)
    }

    /// The error for a file with the wrong signature. It names the file's actual format, if that is
    /// recognised.
    pub(super) fn refuse_format(&self, reason: impl Display) -> Error {
        match identify(self.prefix()) {
            Some(kind) => self.refuse(format_args!("{reason}; it is {kind}")),
            None => self.refuse(reason),
        }
    }

    fn refuse_read(&self, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => self.refuse("it is cut short"),
            io::ErrorKind::OutOfMemory => {
                Error::new(ErrorKind::OutOfMemory, "it does not fit in host memory")
                    .context(&self.subject)
            }
            _ => self.refuse(error),
        }
    }

    /// Fails if fewer than `bytes` are known to be left for `part`. Call this before allocating them.
    pub(super) fn require(&self, bytes: usize, part: impl Display) -> Result<()> {
        match self.bytes_left {
            Some(left) if left < bytes as u64 => Err(self.refuse(format_args!(
                "it is cut short; {bytes} bytes are needed for {part}, but {left} are left"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        let read = (&mut self.prefix).chain(&mut self.rest).read_exact(bytes);
        self.bytes_left = self
            .bytes_left
            .map(|left| left.saturating_sub(bytes.len() as u64));
        read.map_err(|error| self.refuse_read(error))
    }

    pub(super) fn read(&mut self, len: usize, part: impl Display) -> Result<Vec<u8>> {
        self.require(len, part)?;
        let mut bytes = zeros(len).map_err(|error| error.context(&self.subject))?;
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// Reads what is left, up to `limit` bytes.
    pub(super) fn read_to_end(&mut self, limit: u64) -> Result<Vec<u8>> {
        let (mut bytes, left) = (Vec::new(), (&mut self.prefix).chain(&mut self.rest));
        let read = left.take(limit).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|error| self.refuse_read(error))
    }
}

/// Fails unless `bytes` can be allocated. Call this before code that aborts if an allocation fails.
pub(super) fn require_memory(subject: &str, bytes: usize) -> Result<()> {
    let room = std::hint::black_box(zeros::<u8>(bytes));
    room.map(drop).map_err(|error| error.context(subject))
}

/// Recognises formats that are often mistaken for a tensor file.
fn identify(prefix: &[u8]) -> Option<&'static str> {
    let text = prefix.trim_ascii_start().to_ascii_lowercase();
    Some(match prefix {
        [] => "empty",
        _ if text.starts_with(b"version https://git-lfs") => {
            "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"
        }
        _ if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") => {
            "a web page, which a download may have saved in place of the file"
        }
        [b'P', b'K', 3, 4, ..] => {
            "a zip archive, such as a PyTorch checkpoint, or an .npz file for `Npz::read`"
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "a .npy file; use `Tensor::read_npy`",
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => "a safetensors file; use `SafeTensors::read`",
        [b'G', b'G', b'U', b'F', ..] => "a GGUF file",
        [0x89, b'H', b'D', b'F', ..] => "an HDF5 file",
        [0x1f, 0x8b, 8, ..] => "compressed with gzip",
        [0x80, 2..=5, ..] => "a Python pickle, such as an old PyTorch checkpoint",
        _ => return None,
    })
}

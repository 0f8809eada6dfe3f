//! Bytes that are read on demand, from an open file or from memory.
//!
//! A file is read at explicit positions, and is not mapped: if another process truncated a mapped
//! file, touching the map would raise SIGBUS.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// A range of bytes, and a position in it. Clones share the bytes, and have their own positions.
#[derive(Clone)]
pub(super) struct Contents {
    storage: Arc<Storage>,
    start: u64,
    len: u64,
    position: u64,
}

enum Storage {
    Memory(Vec<u8>),
    File(OpenFile),
}

pub(super) struct OpenFile {
    pub(super) file: File,
    pub(super) path: PathBuf,
    /// The file's metadata before anything was read from it.
    pub(super) opened: Metadata,
}

impl Contents {
    pub(super) fn in_memory(bytes: Vec<u8>) -> Self {
        Self::new(bytes.len() as u64, Storage::Memory(bytes))
    }

    pub(super) fn in_file(file: OpenFile) -> Self {
        Self::new(file.opened.len(), Storage::File(file))
    }

    fn new(len: u64, storage: Storage) -> Self {
        Self {
            storage: Arc::new(storage),
            start: 0,
            len,
            position: 0,
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// The bytes in `range`, which must be within these.
    pub(super) fn part(&self, range: Range<u64>) -> Self {
        Self {
            storage: self.storage.clone(),
            start: self.start + range.start,
            len: range.end - range.start,
            position: 0,
        }
    }
}

impl OpenFile {
    /// Reads at least one byte, unless the file has changed.
    fn read_at(&self, bytes: &mut [u8], at: u64) -> io::Result<usize> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&self.file, bytes, at)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&self.file, bytes, at)?;
        // A write sets the time first, so checking after the read also catches one in progress.
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        if read == 0 || stamp(&self.file.metadata()?) != stamp(&self.opened) {
            let path = self.path.display();
            return Err(io::Error::other(format!(
                "{path} has changed since it was opened"
            )));
        }
        Ok(read)
    }
}

impl Read for Contents {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = (self.len.saturating_sub(self.position)).min(bytes.len() as u64) as usize;
        if len == 0 {
            return Ok(0);
        }
        let (bytes, at) = (&mut bytes[..len], self.start + self.position);
        let read = match &*self.storage {
            Storage::Memory(all) => (&all[at as usize..]).read(bytes)?,
            Storage::File(file) => file.read_at(bytes, at)?,
        };
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Contents {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

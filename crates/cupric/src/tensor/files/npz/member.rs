//! Reads and writes the members of a zip archive.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use zip::read::ZipArchiveMetadata;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipReadOptions, ZipWriter};

use crate::Result;
use crate::tensor::files::contents::Contents;
use crate::tensor::files::fault;
use crate::tensor::files::replace::copy;
use crate::tensor::files::source::Source;

/// Deflate needs at least two bits for each 258 bytes.
const MAX_EXPANSION: u64 = 1032;

#[derive(Clone)]
pub(super) enum Member {
    /// A member of an archive that was read: the archive, its directory, and the member's index.
    Archived(Contents, Arc<ZipArchiveMetadata>, usize),
    /// A `.npy` header and its elements.
    Inserted(Contents, Contents),
}

impl Member {
    /// Calls `use_bytes` with the member's bytes, and with an upper bound on their number. The
    /// checksum is checked when their end is read.
    fn with_bytes<R>(&self, use_bytes: impl FnOnce(&mut dyn Read, u64) -> R) -> io::Result<R> {
        match self.clone() {
            Self::Archived(mut archive, directory, index) => {
                let entry = directory.entry(index)?;
                let is_stored = entry.compression() == CompressionMethod::Stored;
                let expansion = if is_stored { 1 } else { MAX_EXPANSION };
                let compressed = entry.compressed_size().min(archive.len());
                let len = entry.size().min(compressed.saturating_mul(expansion));
                Ok(use_bytes(
                    &mut entry.with_reader(&mut archive, ZipReadOptions::new())?,
                    len,
                ))
            }
            Self::Inserted(header, elements) => {
                let len = header.len() + elements.len();
                Ok(use_bytes(&mut header.chain(elements), len))
            }
        }
    }

    /// Calls `read` with the member's bytes. `subject` starts any error.
    pub(super) fn read<R>(
        &self,
        subject: &str,
        read: impl FnOnce(&mut Source<dyn Read + '_>) -> Result<R>,
    ) -> Result<R> {
        let outcome =
            self.with_bytes(|bytes, len| read(&mut Source::new(subject.into(), bytes, Some(len))?));
        outcome.map_err(|reason| fault(subject, reason))?
    }
}

pub(super) fn write<'a>(
    mut archive: ZipWriter<impl Write + Seek>,
    method: CompressionMethod,
    members: impl Iterator<Item = (String, &'a Member)>,
) -> io::Result<()> {
    // As NumPy does, always leave room for zip64 sizes, and give no time, so that equal arrays
    // make equal files.
    let options = SimpleFileOptions::DEFAULT
        .compression_method(method)
        .large_file(true);
    for (name, member) in members {
        archive.start_file(name, options)?;
        member.with_bytes(|bytes, _| copy(bytes, &mut archive))??;
    }
    Ok(archive.finish().map(drop)?)
}

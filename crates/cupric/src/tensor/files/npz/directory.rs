//! Reads a zip archive's directory, within limits that the `zip` crate lacks.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config, ZipArchiveMetadata};

use crate::Result;
use crate::tensor::files::contents::Contents;
use crate::tensor::files::fault;
use crate::tensor::files::source::require_memory;

pub(super) const MAX_MEMBERS: usize = 1_000_000;
/// The limit on the directory, and the limit on all the `.npy` headers together.
pub(super) const MAX_HEADER_BYTES: usize = 100_000_000;
/// A bound on the memory that describes a member with an ordinary name and shape.
const MEMORY_PER_MEMBER: usize = 1024;
/// The zip64 locator, the end record and its comment are within this many bytes of the end.
const MAX_TAIL_BYTES: u64 = 1 << 17;

pub(super) fn read(subject: &str, archive: &Contents) -> Result<Arc<ZipArchiveMetadata>> {
    let too_long = || {
        fault(
            subject,
            format!("its directory is over the limit of {MAX_HEADER_BYTES} bytes"),
        )
    };
    let [bytes, members] = zip64_claims(archive).map_err(|reason| fault(subject, reason))?;
    if bytes > MAX_HEADER_BYTES as u64 {
        return Err(too_long());
    } else if members > MAX_MEMBERS as u64 {
        return Err(fault(
            subject,
            format!("it claims {members} members, which is over the limit of {MAX_MEMBERS}"),
        ));
    }
    require_memory(
        subject,
        bytes as usize + members as usize * MEMORY_PER_MEMBER,
    )?;

    let mut reader = Limited {
        reader: BufReader::new(archive.clone()),
        bytes_left: MAX_HEADER_BYTES,
    };
    let config = Config {
        archive_offset: ArchiveOffset::Known(0),
    };
    match ZipArchive::with_config(config, &mut reader).map(|archive| archive.metadata()) {
        Ok(directory) => Ok(directory),
        Err(_) if reader.bytes_left == 0 => Err(too_long()),
        Err(reason) => Err(fault(
            subject,
            format!("it is damaged or cut short: {reason}"),
        )),
    }
}

/// The greatest length, and the greatest number of members, that any zip64 end record claims. The
/// `zip` crate allocates for both before it reads them. Without zip64, both are small.
fn zip64_claims(archive: &Contents) -> io::Result<[u64; 2]> {
    let (start, mut tail) = (archive.len().saturating_sub(MAX_TAIL_BYTES), Vec::new());
    archive.part(start..archive.len()).read_to_end(&mut tail)?;
    let number =
        |bytes: &[u8], at: usize| u64::from_le(bytemuck::pod_read_unaligned(&bytes[at..at + 8]));
    let (mut len, mut members) = (0, 0);
    // A locator has 20 bytes. It follows its zip64 end record, and the ordinary end record follows it.
    for (at, locator) in (start..).zip(tail.windows(24)) {
        let (position, mut record) = (number(locator, 8), [0; 40]);
        if locator.starts_with(b"PK\x06\x07") && locator.ends_with(b"PK\x05\x06") && position < at {
            let is_whole = archive.part(position..at).read_exact(&mut record).is_ok();
            if is_whole && record.starts_with(b"PK\x06\x06") {
                len = len.max(at - position);
                members = members.max(number(&record, 24)).max(number(&record, 32));
            }
        }
    }
    Ok([len, members])
}

/// A reader that ends once it has given some number of bytes, from whatever positions.
struct Limited {
    reader: BufReader<Contents>,
    bytes_left: usize,
}

impl Read for Limited {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.bytes_left);
        let read = self.reader.read(&mut bytes[..len])?;
        self.bytes_left -= read;
        Ok(read)
    }
}

impl Seek for Limited {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}

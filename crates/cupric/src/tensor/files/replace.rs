//! Atomic replacement of a file.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::{cannot_be, fault};
use crate::Result;

/// Linux's limit on a chain of symbolic links.
const MAX_LINKS: usize = 40;
const COPY_BYTES: usize = 1 << 18;

pub(super) type Writer<'a> = BufWriter<&'a File>;

/// Has `write` fill a temporary file beside `path`, syncs it, and renames it to `path`. So `write`
/// may read the old file.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut Writer<'_>) -> io::Result<()>,
) -> Result<()> {
    let write = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    try_replace(path, write).map_err(|reason| fault(&cannot_be(path, "written"), reason))
}

/// Like [`io::copy`], with a buffer large enough that system calls cost little.
pub(super) fn copy(from: impl Read, to: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(COPY_BYTES, from), to).map(drop)
}

fn try_replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    // A rename would ignore that the old file is read-only, so it is opened, but not truncated.
    let old = match File::options().write(true).open(path) {
        Ok(file) => Some((file.metadata()?, file)),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = follow_links(path)?;
    let old = match old {
        // A pipe or a device has no contents to keep.
        Some((metadata, file)) if !metadata.is_file() => return write(&file),
        // A file that is reached only through `/proc/self/fd` has no name to rename to.
        Some((_, file)) if !target.exists() => {
            let mut new = tempfile::tempfile()?;
            write(&new).and_then(|()| new.rewind())?;
            return file.set_len(0).and_then(|()| copy(new, &mut &file));
        }
        old => old.map(|(metadata, _)| metadata),
    };

    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if old.is_none() {
        // The umask applies to this, as it does in `File::create`.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let folder = target.parent().unwrap_or(&target);
    let new = builder.prefix(".cupric-").tempfile_in(folder)?;
    write(new.as_file())?;
    if let Some(old) = old {
        copy_access(&old, new.as_file())?;
    }
    new.as_file().sync_all()?;
    // On Windows, `persist` cannot replace a file that is open, as one that is read on demand is.
    let (_, new) = new.keep()?;
    rename(&new, &target).inspect_err(|_| _ = fs::remove_file(&new))
}

fn rename(new: &Path, target: &Path) -> io::Result<()> {
    match fs::rename(new, target) {
        // FAT and some network drives cannot replace an open file, but can move it aside.
        Err(error) if cfg!(windows) && error.kind() == ErrorKind::PermissionDenied => {
            let old = new.with_added_extension("old");
            fs::rename(target, &old)?;
            fs::rename(new, target).inspect_err(|_| _ = fs::rename(&old, target))?;
            _ = fs::remove_file(old);
            Ok(())
        }
        outcome => outcome,
    }
}

/// Unlike `fs::canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        let target = fs::read_link(&path)?;
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but any member of a group may give it to that group.
        _ = fchown(new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new, None, Some(old.gid())));
    }
    // Some file systems refuse every change of mode, and give all files the same one.
    if new.metadata()?.permissions() == old.permissions() {
        return Ok(());
    }
    new.set_permissions(old.permissions())
}

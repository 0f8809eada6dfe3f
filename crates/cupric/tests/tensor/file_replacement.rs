//! A write replaces a file whole or not at all, and keeps its mode and the links to it.

use std::fs::{self, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::thread;

use cupric::tensor::{Npz, SafeTensors};
use cupric::{ErrorKind, Result, Tensor};

use crate::file_limits::with_limit;
use crate::files::file;
use crate::support::{alone, fails, stream};

const LEN: usize = 100_000;

type Write = Box<dyn Fn(&Path) -> Result<()>>;

/// For each format, what writes a file of over [`LEN`] bytes.
fn writers() -> Result<[Write; 3]> {
    let (tensor, mut set) = (
        Tensor::from_slice(&stream(), &[1u8; LEN], [LEN])?,
        SafeTensors::new(),
    );
    let mut arrays = Npz::new();
    set.insert("x", &tensor).and(arrays.insert("x", &tensor))?;
    Ok([
        Box::new(move |path| tensor.write_npy(path)),
        Box::new(move |path| set.write(path)),
        Box::new(move |path| arrays.write(path)),
    ])
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

fn is_written(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap();
    bytes.split(|&byte| byte != 1).any(|ones| ones.len() == LEN)
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() -> Result<()> {
    alone(|| {
        // SAFETY: ignoring a signal needs no handler.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        for write in writers()? {
            let (folder, old) = file(b"old");
            for path in [&old, &folder.path().join("new")] {
                let outcome = with_limit(libc::RLIMIT_FSIZE as _, 64 << 10, || write(path));
                fails(outcome, ErrorKind::File, &["cannot be written"]);
            }
            assert_eq!(fs::read(old).unwrap(), b"old");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
        Ok(())
    })
}

#[test]
fn an_old_file_keeps_its_mode_and_a_new_one_follows_the_umask() -> Result<()> {
    alone(|| {
        // SAFETY: it only sets a number, in a process that runs no other test.
        unsafe { libc::umask(0o027) };
        for write in writers()? {
            let (folder, old) = file(b"old");
            for old_mode in [0o664, 0o600] {
                fs::set_permissions(&old, Permissions::from_mode(old_mode)).unwrap();
                write(&old)?;
                assert_eq!(mode(&old), old_mode);
            }
            std::env::set_current_dir(&folder).unwrap();
            write("new".as_ref())?;
            assert_eq!(mode("new".as_ref()), 0o640);
        }
        Ok(())
    })
}

#[test]
fn symbolic_links_are_followed_and_kept() -> Result<()> {
    for write in writers()? {
        let (folder, old) = file(b"old");
        let path = |name: &str| folder.path().join(name);
        fs::create_dir(path("inner")).unwrap();
        for (link, target) in [
            ("first", "inner/second"),
            ("inner/second", "../données"),
            ("dangling", "inner/new"),
            ("loop", "loop"),
        ] {
            symlink(target, path(link)).unwrap();
        }
        write(&path("first"))?;
        write(&path("dangling"))?;
        assert!(is_written(&old) && is_written(&path("inner/new")));
        for name in ["loop", "inner", "absent/new"] {
            fails(write(&path(name)), ErrorKind::File, &[name]);
        }
        let links = ["first", "inner/second", "dangling", "loop"];
        assert!(links.iter().all(|link| path(link).is_symlink()));
    }
    Ok(())
}

#[test]
fn a_pipe_is_written_and_read_in_place() -> Result<()> {
    let (folder, stream) = (tempfile::tempdir().unwrap(), stream());
    let pipe = folder.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let readers: [&(dyn Fn() -> Result<Tensor<u8>> + Sync); 3] = [
        &|| Tensor::read_npy(&stream, &pipe),
        &|| SafeTensors::read(&pipe)?.get(&stream, "x"),
        &|| Npz::read(&pipe)?.get(&stream, "x"),
    ];
    for (write, read) in writers()?.into_iter().zip(readers) {
        let elements = thread::scope(|scope| {
            let reader = scope.spawn(|| read()?.to_vec());
            write(&pipe).and(reader.join().unwrap())
        })?;
        assert!(elements == [1; LEN]);
        assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
    }
    Ok(())
}

#[test]
fn a_file_without_a_name_is_written_back() -> Result<()> {
    let (stream, unnamed, mut set) = (stream(), tempfile::tempfile().unwrap(), SafeTensors::new());
    let path = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
    set.insert("x", &Tensor::filled(&stream, [20 * LEN], 1u8)?)?;
    set.write(&path)?;
    SafeTensors::read(&path)?.write(&path)?;
    assert!(
        SafeTensors::read(&path)?
            .get::<u8>(&stream, "x")?
            .to_vec()?
            == vec![1; 20 * LEN]
    );
    Ok(())
}

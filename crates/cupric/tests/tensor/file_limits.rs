//! Files that claim too much, and memory that runs out, are errors.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use cupric::tensor::{Npz, SafeTensors};
use cupric::{Device, ErrorKind, Result, Tensor};
use tempfile::TempDir;
use zip::CompressionMethod;

use crate::file_sets::zip;
use crate::files::{file, npy, safetensors};
use crate::support::{alone, fails, stream};

/// Lowers one of the process's limits for the time of some work.
pub(crate) fn with_limit<R>(resource: i32, limit: u64, work: impl FnOnce() -> R) -> R {
    let mut old = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is valid.
    assert_eq!(unsafe { libc::getrlimit(resource as _, &mut old) }, 0);
    // SAFETY: as above.
    let set = |limits| assert_eq!(unsafe { libc::setrlimit(resource as _, &limits) }, 0);
    set(libc::rlimit {
        rlim_cur: limit,
        ..old
    });
    let result = work();
    set(old);
    result
}

/// Runs work with only 256 MiB of address space to spare.
fn with_little_memory<R>(work: impl FnOnce() -> R) -> R {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmSize:");
    let used_kib: u64 = words.nth(1).unwrap().parse().unwrap();
    with_limit(libc::RLIMIT_AS as _, (used_kib << 10) + (256 << 20), work)
}

/// A header and then zeros, which take no room on the disk.
fn sparse_file(header: &[u8], zeros: u64) -> (TempDir, PathBuf) {
    let (folder, path) = file(header);
    let file = File::options().write(true).open(&path).unwrap();
    file.set_len(header.len() as u64 + zeros).unwrap();
    (folder, path)
}

#[test]
fn headers_past_the_limits_are_refused() {
    let stream = stream();
    let read = |bytes: &[u8]| Tensor::<f32>::read_npy(&stream, &file(bytes).1);
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let claims_4_gib = b"\x93NUMPY\x02\x00\xf0\xff\xff\xff{'descr': '<f4', ";
    fails(
        read(claims_4_gib),
        ErrorKind::File,
        &["4294967280", "limit of 65535"],
    );
    let deep = npy("<f4", "False", &nested(24), &[]);
    fails(read(&deep), ErrorKind::File, &["more than 16 levels"]);
    let deepest = [&b"\x93NUMPY\x01\x00\xff\xff"[..], &[b'('; 65535]].concat();
    fails(read(&deepest), ErrorKind::File, &["more than 16 levels"]);

    let read = |bytes: &[u8]| SafeTensors::read(&file(bytes).1);
    let claims_4_gib = b"\xf0\xff\xff\xff\0\0\0\0{}";
    fails(
        read(claims_4_gib),
        ErrorKind::File,
        &["4294967280", "limit of 100000000"],
    );
    let deep = safetensors(&format!(r#"{{"x":{}}}"#, nested(100_000)), &[]);
    fails(read(&deep), ErrorKind::File, &["more than 16 levels"]);
    let quoted = format!(r#"{{"__metadata__":{{"note":"\"{}"}}}}"#, nested(100));
    assert!(read(&safetensors(&quoted, &[])).is_ok());
}

#[test]
fn sizes_that_add_up_to_the_address_space_are_refused() {
    let size = u64::MAX / 8;
    let tensor = |index: u64| {
        let offsets = [index * size, (index + 1) * size];
        format!(r#""{index}":{{"dtype":"U8","shape":[{size}],"data_offsets":{offsets:?}}}"#)
    };
    let header = format!("{{{}}}", Vec::from_iter((0..8).map(tensor)).join(","));
    let outcome = SafeTensors::read(&file(&safetensors(&header, &[])).1);
    fails(outcome, ErrorKind::File, &["cut short"]);
}

#[test]
fn an_npz_file_that_claims_too_much_is_refused() -> Result<()> {
    /// The end of an archive: a zip64 end record at `at` that `gap` bytes extend, and then the rest.
    fn ends(at: u64, gap: u64, members: u64) -> [Vec<u8>; 2] {
        let numbers = [
            44 + gap,
            45 << 16 | 45,
            members,
            members,
            46 * members,
            at - 46 * members,
        ]
        .map(u64::to_le_bytes);
        let record = [
            &b"PK\x06\x06"[..],
            &numbers[0],
            &numbers[1],
            &[0; 4],
            &numbers[2..].concat(),
        ];
        let locator = [&b"PK\x06\x07\0\0\0\0"[..], &at.to_le_bytes(), &[1, 0, 0, 0]];
        let end = [&b"PK\x05\x06\0\0\0\0"[..], &[0xff; 12], &[0; 2]];
        [record.concat(), [locator.concat(), end.concat()].concat()]
    }
    alone(|| {
        let (stream, at) = (Device::cpu()?.stream()?, 10_000_000_000);
        for (gap, members, kind, cause) in [
            (0, 100_000_000, ErrorKind::File, "100000000 members"),
            (0, 1_000_000, ErrorKind::OutOfMemory, "the host"),
            (at, 0, ErrorKind::File, "directory is over the limit"),
        ] {
            let ((_folder, path), [record, rest]) =
                (sparse_file(b"PK\x03\x04", at - 4), ends(at, gap, members));
            let mut file = File::options().append(true).open(&path).unwrap();
            file.write_all(&record)
                .and(file.set_len(at + 56 + gap))
                .and(file.write_all(&rest))
                .unwrap();
            fails(
                with_little_memory(|| Npz::read(&path)),
                kind,
                &["données", cause],
            );
        }

        for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
            let mut bytes = zip(
                method,
                &[("x.npy", &npy("|u1", "False", "(4000000000,)", &[]))],
            );
            // The directory claims the same size as the header.
            let at = bytes
                .windows(4)
                .position(|bytes| bytes == b"PK\x01\x02")
                .unwrap();
            bytes[at + 24..at + 28].copy_from_slice(&4_000_000_128u32.to_le_bytes());
            let outcome =
                with_little_memory(|| Npz::read(&file(&bytes).1)?.get::<u8>(&stream, "x"));
            fails(outcome, ErrorKind::File, &["`x"]);
        }
        Ok(())
    })
}

#[test]
fn running_out_of_host_memory_is_an_error() -> Result<()> {
    alone(|| {
        // The cap on the address space would also hit a GPU's driver.
        let (stream, kind) = (Device::cpu()?.stream()?, ErrorKind::OutOfMemory);
        let (_folder, path) =
            sparse_file(&npy("<f4", "False", "(2000000000,)", &[]), 8_000_000_000);
        fails(
            with_little_memory(|| Tensor::<f32>::read_npy(&stream, &path)),
            kind,
            &[],
        );

        let header = r#"{"x":{"dtype":"U8","shape":[8000000000],"data_offsets":[0,8000000000]}}"#;
        let (_folder, path) = sparse_file(&safetensors(header, &[]), 8_000_000_000);
        let set = with_little_memory(|| SafeTensors::read(&path))?;
        fails(
            with_little_memory(|| set.get::<u8>(&stream, "x")),
            kind,
            &[],
        );

        let header = format!(r#"{{"x":{{"shape":[{}1]}}}}"#, "1,".repeat(10_000_000));
        let (_folder, path) = file(&safetensors(&header, &[]));
        fails(
            with_little_memory(|| SafeTensors::read(&path)),
            kind,
            &["données"],
        );

        let (large, mut set) = (Tensor::<u8>::alloc(&stream, [1 << 30])?, SafeTensors::new());
        fails(with_little_memory(|| set.insert("x", &large)), kind, &[]);
        fails(with_little_memory(|| large.write_npy(&path)), kind, &[]);
        Ok(())
    })
}

#[test]
fn memory_for_one_copy_is_enough() -> Result<()> {
    alone(|| {
        let (stream, len) = (Device::cpu()?.stream()?, 160 << 20);
        let (_folder, path) = sparse_file(&npy("|u1", "False", &format!("({len},)"), &[]), len);
        // The first read starts the device's threads, whose stacks and heaps count too.
        let first = Tensor::<u8>::read_npy(&stream, &path)?;
        SafeTensors::new().insert("x", &first)?;
        let second = with_little_memory(|| Tensor::<u8>::read_npy(&stream, &path))?;
        with_little_memory(|| SafeTensors::new().insert("x", &second))?;

        let header =
            format!(r#"{{"x":{{"dtype":"U8","shape":[{len}],"data_offsets":[0,{len}]}}}}"#);
        let (_folder, path) = sparse_file(&safetensors(&header, &[]), len);
        let _third = with_little_memory(|| SafeTensors::read(&path)?.get::<u8>(&stream, "x"))?;
        let mut arrays = Npz::new();
        arrays.insert("x", &first).and(arrays.write(&path))?;
        with_little_memory(|| Npz::read(&path)?.get::<u8>(&stream, "x")).map(drop)
    })
}

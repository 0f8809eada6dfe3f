//! `.npz` files, shards, and tensors that are read on demand. `data/write.py` wrote the files in `data`.

use std::fs::{self, File};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cupric::kernel::{Bf16, E4M3, E5M2, F16, Float};
use cupric::tensor::{Npz, SafeTensors, Storable};
use cupric::{Complex32, Complex64, DType, ErrorKind, Result, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::files::{file, npy};
use crate::support::{fails, random, refused, stream};
use crate::vector;

const VALUES: [u8; 6] = [0, 1, 2, 3, 6, 112];
/// Enough `u32`s that a file is read on demand.
const LARGE: usize = 300_000;

fn data(name: &str) -> PathBuf {
    Path::new("tests/tensor/data").join(name)
}

pub(crate) fn zip(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        let options = SimpleFileOptions::DEFAULT.compression_method(method);
        archive.start_file(name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Reads the array that NumPy or safetensors wrote under this name, converts it, and writes it in
/// every format that has the type.
fn is_exchanged<T: Storable>(name: &str, element: fn(u8) -> T) -> Result<()> {
    let (stream, (_folder, path), expected) = (stream(), file(&[]), VALUES.map(element));
    let check = |tensor: Tensor<T>| {
        assert_eq!(
            (tensor.shape()?, tensor.to_vec()?),
            (&[2, 3][..], expected.to_vec()),
            "{name}"
        );
        Result::Ok(tensor)
    };
    let ours = Tensor::from_slice(&stream, &expected, [2, 3])?;
    let converted = ours.cast::<f64>().to_vec()?;

    let (theirs, mut set) = (
        SafeTensors::read(data("all.safetensors"))?,
        SafeTensors::new(),
    );
    if theirs.names().any(|own| own == name) {
        assert_eq!(
            (theirs.shape(name)?, theirs.dtype(name)?),
            (&[2, 3][..], T::DTYPE)
        );
        check(theirs.get(&stream, name)?)?;
        assert_eq!(theirs.get_as::<f64>(&stream, name)?.to_vec()?, converted);
        set.insert(name, &ours).and(set.write(&path))?;
        check(SafeTensors::read(&path)?.get_as(&stream, name)?)?;
    } else {
        refused(set.insert(name, &ours), &["safetensors has no"]);
    }

    let mut set = Npz::new();
    if !Npz::read(data("stored.npz"))?
        .names()
        .any(|own| own == name)
    {
        refused(set.insert(name, &ours), &["NumPy has no"]);
        fails(ours.write_npy(&path), ErrorKind::File, &["NumPy has no"]);
        return Ok(());
    }
    for theirs in ["stored.npz", "deflated.npz"] {
        let theirs = Npz::read(data(theirs))?;
        for name in [name, &format!("{name} turned")] {
            assert_eq!(
                (theirs.shape(name)?, theirs.dtype(name)?),
                (&[2, 3][..], T::DTYPE)
            );
            check(theirs.get(&stream, name)?)?;
            assert_eq!(theirs.get_as::<f64>(&stream, name)?.to_vec()?, converted);
        }
    }
    set.insert(name, &ours)?;
    check(set.get(&stream, name)?)?;
    for write in [Npz::write, Npz::write_compressed] {
        write(&set, &path)?;
        check(Npz::read(&path)?.get(&stream, name)?)?;
    }
    ours.write_npy(&path)?;
    check(Tensor::read_npy(&stream, &path)?)?;
    assert_eq!(
        Tensor::<f64>::read_npy_as(&stream, &path)?.to_vec()?,
        converted
    );
    let mut theirs = ::zip::ZipArchive::new(File::open(data("stored.npz")).unwrap()).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(
        &mut theirs.by_name(&format!("{name}.npy")).unwrap(),
        &mut bytes,
    )
    .unwrap();
    assert_eq!(fs::read(&path).unwrap(), bytes, "{name}");
    Ok(())
}

#[test]
fn every_type_is_exchanged_with_python() -> Result<()> {
    is_exchanged("b1", |x| x != 0)?;
    is_exchanged("u1", |x| x)?;
    is_exchanged("i1", |x| x as i8)?;
    is_exchanged("u2", u16::from)?;
    is_exchanged("i2", i16::from)?;
    is_exchanged("u4", u32::from)?;
    is_exchanged("i4", i32::from)?;
    is_exchanged("u8", u64::from)?;
    is_exchanged("i8", i64::from)?;
    is_exchanged("float8_e4m3fn", |x| E4M3::from_f32(x.into()))?;
    is_exchanged("float8_e5m2", |x| E5M2::from_f32(x.into()))?;
    is_exchanged("f2", |x| F16::from_f32(x.into()))?;
    is_exchanged("bfloat16", |x| Bf16::from_f32(x.into()))?;
    is_exchanged("f4", f32::from)?;
    is_exchanged("f8", f64::from)?;
    is_exchanged("c8", |x| Complex32::new(x.into(), 0.0 - 2.0 * f32::from(x)))?;
    is_exchanged("c16", |x| {
        Complex64::new(x.into(), 0.0 - 2.0 * f64::from(x))
    })
}

#[test]
fn an_npz_file_keeps_what_no_tensor_holds() -> Result<()> {
    let (stream, (_folder, path)) = (stream(), file(&[]));
    Npz::read(data("deflated.npz"))?.write(&path)?;
    let set = Npz::read(&path)?;
    assert!(set.names().eq(Npz::read(data("stored.npz"))?.names()));
    assert_eq!(set.get::<f32>(&stream, "scalar")?.item()?, 1.5);
    assert_eq!(set.get_as::<u8>(&stream, "empty")?.shape()?, [3, 0]);
    assert_eq!(set.shape("a/é")?, [1]);
    fails(set.dtype("a/é"), ErrorKind::File, &["`a/é`", "<U4"]);
    fails(
        set.get_as::<u8>(&stream, "a/é"),
        ErrorKind::File,
        &["no tensor can"],
    );
    fails(
        set.get::<u8>(&stream, "f4"),
        ErrorKind::File,
        &["`f32`, not `u8`", "`get_as`"],
    );
    fails(
        set.shape("absent"),
        ErrorKind::File,
        &["`absent`", "\"b1\""],
    );

    let members = [
        ("notes.txt", &b"kept"[..]),
        ("x.npy", &npy("|u1", "False", "()", &[7])),
    ];
    fs::write(&path, zip(CompressionMethod::Deflated, &members)).unwrap();
    Npz::read(&path)?.write(&path)?;
    assert!(Npz::read(&path)?.names().eq(["x"]));
    assert!(String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("kept"));
    Npz::new().write(&path)?;
    assert_eq!(Npz::read(&path)?.names().count(), 0);
    refused(
        Npz::new().insert("a\0b", &vector(&stream, &[1])),
        &["zero byte"],
    );
    Ok(())
}

#[test]
fn more_arrays_than_a_plain_zip_archive_holds() -> Result<()> {
    let (stream, (_folder, path), mut set) = (stream(), file(&[]), Npz::new());
    let tensor = vector(&cupric::Device::cpu()?.stream()?, &[7u8]);
    (0..=1 << 16).try_for_each(|index| set.insert(&index.to_string(), &tensor))?;
    set.write(&path)?;
    let set = Npz::read(&path)?;
    assert_eq!(
        (
            set.names().count(),
            set.get::<u8>(&stream, "65536")?.item()?
        ),
        (65_537, 7)
    );
    Ok(())
}

#[test]
fn bad_npz_files_are_named() -> Result<()> {
    let stream = stream();
    let array = npy("|u1", "False", "(4,)", b"wxyz");
    let stored = |bytes: &[u8]| zip(CompressionMethod::Stored, &[("x.npy", bytes)]);
    let sound = stored(&array);
    for (bytes, cause) in [
        (&array[..], "`Tensor::read_npy`"),
        (&sound[..sound.len() - 30], "cut short"),
        (&stored(b"text"), "`x.npy`: it lacks the magic"),
        (
            &zip(CompressionMethod::Stored, &[("archive/data.pkl", &[])]),
            "PyTorch",
        ),
    ] {
        fails(
            Npz::read(&file(bytes).1),
            ErrorKind::File,
            &["données", cause],
        );
    }

    let mut flipped = sound.clone();
    flipped[sound.windows(4).position(|bytes| bytes == b"wxyz").unwrap()] ^= 1;
    let (_folder, path) = file(&flipped);
    fails(
        Npz::read(&path)?.write(&path),
        ErrorKind::File,
        &["checksum"],
    );
    for (bytes, cause) in [
        (flipped, "checksum"),
        (stored(&array[..array.len() - 1]), "cut short"),
        (
            stored(&[&array[..], &[0]].concat()),
            "after its last element",
        ),
    ] {
        fails(
            Npz::read(&file(&bytes).1)?.get::<u8>(&stream, "x"),
            ErrorKind::File,
            &["`x`", cause],
        );
    }
    Ok(())
}

#[test]
fn a_damaged_npz_file_gives_an_error_or_the_right_elements() -> Result<()> {
    let (stream, mut random, (_folder, path), mut set) =
        (stream(), fastrand::Rng::with_seed(1), file(&[]), Npz::new());
    set.insert("x", &vector(&stream, &VALUES))?;
    for write in [Npz::write, Npz::write_compressed] {
        write(&set, &path)?;
        let sound = fs::read(&path).unwrap();
        for _ in 0..1000 {
            let mut bytes = sound.clone();
            let at = random.usize(..bytes.len() - 4);
            bytes[at..at + random.usize(1..=4)].fill([0, 255, random.u8(..)][random.usize(..3)]);
            fs::write(&path, bytes).unwrap();
            match Npz::read(&path).and_then(|set| set.get::<u8>(&stream, "x")) {
                Ok(tensor) => assert_eq!(tensor.to_vec()?, VALUES),
                Err(error) => assert_eq!(error.kind(), ErrorKind::File, "{error}"),
            }
        }
    }
    Ok(())
}

/// Tests a large file of each format: `$set` is the type, and `$write` its method.
macro_rules! on_demand {
    ($($name:ident: $set:ident::$write:ident;)+) => {$(
        #[test]
        fn $name() -> Result<()> {
            let (stream, (folder, path), values) = (stream(), file(&[]), random(LARGE, 1));
            let mut set = $set::new();
            set.insert("x", &vector(&stream, &values)).and(set.$write(&path))?;

            let mut set = $set::read(&path)?;
            for name in ["a", "z"] {
                set.insert(name, &vector(&stream, &[1.5])).and(set.$write(&path))?;
            }
            let again = $set::read(&path)?;
            assert!(again.names().eq(["a", "x", "z"]));
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
            std::thread::scope(|scope| {
                for set in [&set, &again, &again] {
                    scope.spawn(|| assert!(set.get::<u32>(&stream, "x").unwrap().to_vec().unwrap() == values));
                }
            });

            let changes: [fn(&mut File) -> std::io::Result<()>; 2] =
                [|file| file.set_len(1000), |file| file.write_all(&[0; 1000])];
            for change in changes {
                set.$write(&path)?;
                let mut file = File::options().write(true).open(&path).unwrap();
                // The clock of a file system may not have ticked since the file was written.
                file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
                let stale = $set::read(&path)?;
                change(&mut file).unwrap();
                fails(stale.get::<u32>(&stream, "x"), ErrorKind::File, &["`x`", "données has changed"]);
                fails(stale.$write(folder.path().join("new")), ErrorKind::File, &["données has changed"]);
            }
            Ok(())
        }
    )+};
}

on_demand! {
    safetensors_are_read_on_demand: SafeTensors::write;
    a_stored_npz_file_is_read_on_demand: Npz::write;
    a_deflated_npz_file_is_read_on_demand: Npz::write_compressed;
}

#[test]
fn an_index_is_followed_within_its_folder() -> Result<()> {
    let (stream, outer, values) = (stream(), tempfile::tempdir().unwrap(), random(LARGE, 2));
    let folder = outer.path().join("model");
    fs::create_dir_all(folder.join("inner")).unwrap();
    let (mut first, mut second) = (SafeTensors::new(), SafeTensors::new());
    first.insert("a", &vector(&stream, &values))?;
    first.insert("b", &vector(&stream, &[0]))?;
    second.insert("b", &vector(&stream, &[Bf16::ONE]))?;
    second.metadata_mut().insert("format".into(), "pt".into());
    first.write(folder.join("1.safetensors"))?;
    first.write(outer.path().join("outside"))?;
    second.write(folder.join("inner/2.safetensors"))?;

    let index = folder.join("model.safetensors.index.json");
    let read = |map: &str| {
        fs::write(
            &index,
            format!("{{\n  \"metadata\": {{\"total_size\": 1}}, \"weight_map\": {map}}}"),
        )
        .unwrap();
        SafeTensors::read(&index)
    };
    let set = read(r#"{"a": "1.safetensors", "b": "./inner/2.safetensors"}"#)?;
    fails(set.write(&index), ErrorKind::File, &["shard index"]);
    set.write(folder.join("whole"))?;
    for set in [set, SafeTensors::read(folder.join("whole"))?] {
        assert!(set.names().eq(["a", "b"]) && set.get::<u32>(&stream, "a")?.to_vec()? == values);
        assert_eq!(
            (set.dtype("b")?, &*set.metadata()["format"]),
            (DType::Bf16, "pt")
        );
        assert_eq!(set.get_as::<f32>(&stream, "b")?.to_vec()?, [1.0]);
    }

    let absolute = format!("{:?}", outer.path().join("outside"));
    let outside = [
        r#""../outside""#,
        r#""inner/../../outside""#,
        r#""..\\outside""#,
        r#""C:x""#,
        r#""""#,
        "1",
        &absolute,
    ];
    for shard in outside {
        fails(
            read(&format!(r#"{{"a": {shard}}}"#)),
            ErrorKind::File,
            &["`a`", "inside its own folder"],
        );
    }
    for (map, cause) in [
        (r#"{"c": "1.safetensors"}"#, "lacks the tensor `c`"),
        (r#"{"a": "3.safetensors"}"#, "3.safetensors cannot be read"),
        (r#"{"a": "inner"}"#, "not a file"),
        (
            r#"{"a": "model.safetensors.index.json"}"#,
            "does not start with a header",
        ),
        ("[]", "`weight_map`"),
        ("{", "index is malformed"),
        (&"[".repeat(100), "more than 16 levels"),
    ] {
        fails(read(map), ErrorKind::File, &["index.json", cause]);
    }

    // Hugging Face's cache links each shard to a file in another folder.
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../outside", folder.join("link")).unwrap();
        assert_eq!(read(r#"{"a": "link"}"#)?.shape("a")?, [LARGE]);
    }
    Ok(())
}

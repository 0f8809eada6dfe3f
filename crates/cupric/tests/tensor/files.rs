//! `.npy` and safetensors. The files' bytes are put together here, as NumPy and PyTorch write them.

use std::fs;
use std::path::PathBuf;

use cupric::kernel::{Bf16, Float};
use cupric::tensor::SafeTensors;
use cupric::{ErrorKind, Result, Tensor};
use tempfile::TempDir;

use crate::model::{Case, Model, same};
use crate::support::{fails, stream};
use crate::{for_types, vector};

pub(crate) fn file(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("données");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

pub(crate) fn npy(descr: &str, is_fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {is_fortran}, 'shape': {shape}, }}");
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        format!("{header:117}\n").as_bytes(),
        data,
    ]
    .concat()
}

pub(crate) fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn round_trips<T: Model>() -> Result<()> {
    let (mut case, (_folder, path)) = (Case::new(1), file(&[]));
    for shape in [&[][..], &[4], &[3, 0], &[2, 5, 3]] {
        let (tensor, array) = case.packed(shape, T::draw);
        let (tensor, array) = (
            tensor.permute(Vec::from_iter((0..shape.len()).rev())),
            array.reversed_axes(),
        );
        tensor.write_npy(&path)?;
        same(&(Tensor::read_npy(&case.stream, &path)?, array.clone()))?;
        let mut set = SafeTensors::new();
        set.insert("x", &tensor).and(set.write(&path))?;
        same(&(SafeTensors::read(&path)?.get(&case.stream, "x")?, array))?;
    }
    Ok(())
}
for_types!(round_trips: u8 i8 i32 u32 i64 F16 f32 f64);

#[test]
fn npy_files_are_read_in_either_order_of_axes_and_of_bytes() -> Result<()> {
    let stream = stream();
    let [little, big] =
        [i32::to_le_bytes, i32::to_be_bytes].map(|bytes| Vec::from_iter((1..=6).flat_map(bytes)));
    for (bytes, expected) in [
        (npy("<i4", "False", "(2, 3)", &little), [1, 2, 3, 4, 5, 6]),
        (npy("<i4", "True", "(2, 3)", &little), [1, 3, 5, 2, 4, 6]),
        (npy(">i4", "True", "(2, 3)", &big), [1, 3, 5, 2, 4, 6]),
    ] {
        let tensor = Tensor::<i32>::read_npy(&stream, &file(&bytes).1)?;
        assert_eq!(
            (tensor.shape()?, tensor.to_vec()?),
            (&[2, 3][..], expected.to_vec())
        );
    }
    let (_folder, path) = file(&npy("|b1", "False", "(2,)", &[0, 1]));
    (!Tensor::<bool>::read_npy(&stream, &path)?).write_npy(&path)?;
    let written = fs::read(&path).unwrap();
    assert!(
        written.ends_with(b"\n\x01\x00") && String::from_utf8_lossy(&written).contains("'|b1'")
    );
    Ok(())
}

#[test]
fn npy_headers_are_read_in_every_spelling() -> Result<()> {
    let (stream, data) = (stream(), [1.5, -2.0].map(f64::to_ne_bytes).concat());
    let versioned = |version: u8, header: &str| {
        let len = (header.len() as u32).to_le_bytes();
        let len = &len[..if version == 1 { 2 } else { 4 }];
        [
            b"\x93NUMPY",
            &[version, 0][..],
            len,
            header.as_bytes(),
            &data,
        ]
        .concat()
    };
    let descrs = ["=f8", "f8", "|f8", "d", "=d", "float64"];
    let mut files = Vec::from(descrs.map(|descr| npy(descr, "False", "(1, 2)", &data)));
    files.extend([
        npy("=f8", "False", "(1L, 2L)", &data),
        // As cupric 0.1.0 wrote it.
        npy("=f8", "False", "(1, 2, )", &data),
        versioned(
            1,
            "{u'descr': u'=f8', u'fortran_order': False, u'shape': (1L, 2L)}\n",
        ),
        versioned(2, r#"{"shape":[1,2,],"fortran_order":False,"descr":"f8"}"#),
        versioned(
            3,
            " { 'descr' : 'f8' ,\n'fortran_order' : True , 'shape' : ( 1 , 2 ) }",
        ),
    ]);
    for bytes in files {
        let tensor = Tensor::<f64>::read_npy(&stream, &file(&bytes).1)?;
        assert_eq!(
            (tensor.shape()?, tensor.to_vec()?),
            (&[1, 2][..], vec![1.5, -2.0])
        );
    }
    Ok(())
}

#[test]
fn npy_files_are_written_as_numpy_writes_them() -> Result<()> {
    let (stream, (_folder, path)) = (stream(), file(&[]));
    for (shape, text) in [(&[][..], "()"), (&[1], "(1,)"), (&[1, 1], "(1, 1)")] {
        Tensor::filled(&stream, shape, 7)?.write_npy(&path)?;
        assert_eq!(
            fs::read(&path).unwrap(),
            npy("<i4", "False", text, &[7, 0, 0, 0])
        );
    }
    Ok(())
}

#[test]
fn an_npy_file_of_several_chunks_is_read_whole() -> Result<()> {
    let values = Vec::from_iter(0..(4 << 20) + 3);
    let mut data = bytemuck::cast_slice::<i32, u8>(&values).to_vec();
    data.chunks_exact_mut(4).for_each(<[u8]>::reverse);
    let bytes = npy(">i4", "False", &format!("({},)", values.len()), &data);
    assert!(Tensor::<i32>::read_npy(&stream(), &file(&bytes).1)?.to_vec()? == values);
    Ok(())
}

#[test]
fn a_file_of_another_kind_is_called_what_it_is() {
    let stream = stream();
    let as_npy = |bytes: &[u8]| Tensor::<f32>::read_npy(&stream, &file(bytes).1);
    let as_safetensors = |bytes: &[u8]| SafeTensors::read(&file(bytes).1);
    for (bytes, kind) in [
        (&b""[..], "it is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
            "Git LFS pointer",
        ),
        (b"\n<!DOCTYPE html>\n<html>", "web page"),
        (b"PK\x03\x04\0\0\x08\x08\0\0", "zip archive"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "gzip"),
        (b"GGUF\x03\0\0\0\x23\x01", "GGUF"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9", "pickle"),
    ] {
        fails(as_npy(bytes), ErrorKind::File, &["données", kind]);
        fails(as_safetensors(bytes), ErrorKind::File, &["données", kind]);
    }
    fails(
        as_npy(&safetensors("{}", &[])),
        ErrorKind::File,
        &["`SafeTensors::read`"],
    );
    let array = npy("<f4", "False", "()", &[0; 4]);
    fails(
        as_safetensors(&array),
        ErrorKind::File,
        &["`Tensor::read_npy`"],
    );
}

#[test]
fn damaged_headers_do_not_panic() {
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(1));
    let json =
        r#"{"__metadata__":{"a":"b"},"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}"#;
    let sound = [
        npy("<f4", "False", "(1, 2)", &[0; 8]),
        safetensors(json, &[0; 8]),
    ];
    let letters = b"()[]{}'\"\\,:-09L \0\xff";
    for round in 0..2000 {
        let mut bytes = sound[round % 2].clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(..90)] = letters[random.usize(..letters.len())];
        }
        let (_folder, path) = file(&bytes);
        _ = Tensor::<f32>::read_npy(&stream, &path);
        _ = SafeTensors::read(&path).and_then(|set| set.get::<f32>(&stream, "w"));
    }
}

#[test]
fn bad_npy_files_are_named() {
    let stream = stream();
    for (bytes, cause) in [
        (b"1.0,2.0".to_vec(), "magic"),
        (b"\x93NUMPY\x04\x00".to_vec(), "version, 4.0"),
        (npy("<f4", "False", "(1,)", &[])[..40].to_vec(), "cut short"),
        (npy("<f4", "0", "(1,)", &[0; 4]), "`fortran_order`"),
        (npy("<f4", "False", "(-1,)", &[0; 4]), "`shape`"),
        (npy("<f4", "False", "((1,),)", &[0; 4]), "`shape`"),
        (npy("<f4", "False", "(1 1)", &[0; 4]), "malformed at `1)"),
        (
            npy(
                "', 'descr': [('a', '<f4', (2,))], 'x': '",
                "False",
                "()",
                &[0; 8],
            ),
            "structured",
        ),
        (
            npy("<f8", "False", "(1,)", &[0; 8]),
            "holds `f64`, not `f32`",
        ),
        (npy("<c32", "False", "(1,)", &[0; 32]), "<c32"),
        (npy("|O", "False", "(1,)", &[0; 8]), "no tensor can"),
        (npy("<f4", "False", "(3,)", &[0; 11]), "cut short"),
        (npy("<f4", "False", "(1000000000000,)", &[]), "cut short"),
        (
            npy("<f4", "False", "(4294967296, 4294967296)", &[]),
            "overflows",
        ),
        (
            npy("<f4", "False", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", &[0; 4]),
            "at most 8 axes",
        ),
    ] {
        fails(
            Tensor::<f32>::read_npy(&stream, &file(&bytes).1),
            ErrorKind::File,
            &["données", cause],
        );
    }
    let (folder, path) = file(b"kept");
    fails(
        Tensor::<f32>::read_npy(&stream, folder.path().join("gone")),
        ErrorKind::File,
        &["gone"],
    );
    fails(
        vector(&stream, &[Bf16::ONE]).write_npy(&path),
        ErrorKind::File,
        &["no `Bf16`"],
    );
    assert_eq!(fs::read(path).unwrap(), b"kept");
}

#[test]
fn safetensors_keep_their_notes_and_what_no_tensor_holds() -> Result<()> {
    let stream = stream();
    let header = r#"{"__metadata__":{"format":"pt"},"mask":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]},
        "w":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]},"odd":{"dtype":"F4","shape":[4],"data_offsets":[5,7]}}"#;
    let bytes = safetensors(header, &[1, 0x80, 0x3f, 0, 0xc0, 7, 0]);
    let (_folder, path) = file(&bytes);
    SafeTensors::read(&path)?.write(&path)?;
    let set = SafeTensors::read(&path)?;
    assert_eq!(
        (Vec::from_iter(set.names()), &*set.metadata()["format"]),
        (vec!["mask", "odd", "w"], "pt")
    );
    assert_eq!(
        set.get::<Bf16>(&stream, "w")?.cast::<f32>().to_vec()?,
        [1.0, -2.0]
    );
    assert!(set.get::<bool>(&stream, "mask")?.item()?);
    fails(
        set.get::<f32>(&stream, "w"),
        ErrorKind::File,
        &["`w`", "holds `Bf16`, not `f32`"],
    );
    fails(
        set.get::<i32>(&stream, "odd"),
        ErrorKind::File,
        &["`F4`, which no tensor can"],
    );
    fails(
        set.get::<f32>(&stream, "v"),
        ErrorKind::File,
        &["`v`", "\"mask\""],
    );
    for (bad, cause) in [
        (&bytes[..bytes.len() - 1], "cut short"),
        (&bytes[..20], "cut short"),
        (&bytes[..3], "does not start"),
        (&[&bytes[..], &[0]].concat(), "after its last tensor"),
        (b"weights, as text", "does not start"),
    ] {
        fails(
            SafeTensors::read(&file(bad).1),
            ErrorKind::File,
            &["données", "safetensors", cause],
        );
    }
    Ok(())
}

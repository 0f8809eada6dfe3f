//! A `.npy` file's header, as `numpy.lib.format` describes it.

use std::io::Read;

use super::literal::Literal;
use crate::tensor::files::array::StoredArray;
use crate::tensor::files::source::Source;
use crate::{DType, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that format version 1 allows. An array of numbers needs about 120 bytes, and
/// NumPy stops at 10,000.
const MAX_HEADER_BYTES: usize = u16::MAX as usize;
/// NumPy starts the elements at a multiple of this.
const DATA_ALIGNMENT: usize = 64;
const NATIVE_ORDER: char = if cfg!(target_endian = "big") {
    '>'
} else {
    '<'
};

/// The names that NumPy accepts for a type on every platform. NumPy writes the first.
fn names(ty: DType) -> &'static [&'static str] {
    match ty {
        DType::Bool => &["b1", "?", "bool"],
        DType::U8 => &["u1", "B", "uint8"],
        DType::I8 => &["i1", "b", "int8"],
        DType::I32 => &["i4", "i", "int32"],
        DType::U32 => &["u4", "I", "uint32"],
        DType::I64 => &["i8", "q", "int64"],
        DType::F16 => &["f2", "e", "float16"],
        DType::U16 => &["u2", "H", "uint16"],
        DType::I16 => &["i2", "h", "int16"],
        DType::U64 => &["u8", "Q", "uint64"],
        DType::F32 => &["f4", "f", "float32"],
        DType::F64 => &["f8", "d", "float64"],
        DType::C32 => &["c8", "F", "complex64"],
        DType::C64 => &["c16", "D", "complex128"],
        DType::Bf16 | DType::E4M3 | DType::E5M2 => &[],
    }
}

/// Returns what the header says, and its length in bytes.
pub(in crate::tensor::files) fn read(
    source: &mut Source<dyn Read + '_>,
) -> Result<(StoredArray, usize)> {
    if !source.prefix().starts_with(MAGIC) {
        return Err(source.refuse_format("it lacks the magic string of a .npy file"));
    }
    let mut start = [0; MAGIC.len() + 2];
    source.fill(&mut start)?;
    let mut len = [0; 4];
    match start {
        [.., 1, 0] => source.fill(&mut len[..2])?,
        [.., 2 | 3, 0] => source.fill(&mut len)?,
        [.., major, minor] => {
            return Err(source.refuse(format!("its version, {major}.{minor}, is unknown")));
        }
    }
    let len = u32::from_le_bytes(len) as usize;
    if len > MAX_HEADER_BYTES {
        return Err(source.refuse(format!(
            "its header claims {len} bytes, which is over the limit of {MAX_HEADER_BYTES}"
        )));
    }
    let text = source.read(len, "its header")?;
    // Only the fields of a structured type can have names outside ASCII.
    let array = parse(&String::from_utf8_lossy(&text));
    Ok((array.map_err(|reason| source.refuse(reason))?, len))
}

fn parse(text: &str) -> Result<StoredArray, String> {
    let Literal::Dictionary(entries) = Literal::parse(text)? else {
        return Err("its header is not a dictionary".into());
    };
    let get = |name: &str| {
        let mut entries = entries.iter().rev();
        let entry = entries.find(|(key, _)| matches!(key, Literal::Text(key) if *key == name));
        entry.map(|(_, value)| value)
    };
    let invalid = |name| format!("its header has no valid `{name}`");
    let descr = match get("descr") {
        Some(Literal::Text(descr)) => format!("{descr:.40}"),
        Some(Literal::Sequence(_)) => "a structured type".into(),
        _ => return Err(invalid("descr")),
    };
    let is_fortran = match get("fortran_order") {
        Some(Literal::Word("True")) => true,
        Some(Literal::Word("False")) => false,
        _ => return Err(invalid("fortran_order")),
    };
    let length = |length: &Literal<'_>| match length {
        // Python 2 ends long integers with `L`.
        Literal::Word(word) => word.strip_suffix('L').unwrap_or(word).parse().ok(),
        _ => None,
    };
    let shape = match get("shape") {
        Some(Literal::Sequence(lengths)) => lengths.iter().map(length).collect(),
        _ => None,
    };
    let name = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(&descr);
    let dtype = DType::OF_TENSORS
        .into_iter()
        .find(|&ty| names(ty).contains(&name));
    Ok(StoredArray {
        is_fortran,
        is_swapped: descr.starts_with(['<', '>']) && !descr.starts_with(NATIVE_ORDER),
        dtype: dtype.ok_or(descr),
        shape: shape.ok_or_else(|| invalid("shape"))?,
    })
}

/// The header of a row-major array. Fails if NumPy lacks the type.
pub(in crate::tensor::files) fn encode(ty: DType, shape: &[usize]) -> Result<Vec<u8>, String> {
    let lacking = || format!("NumPy has no `{ty}`; `cast` it, or use safetensors");
    let name = names(ty).first().ok_or_else(lacking)?;
    let order = if ty.size() == 1 { '|' } else { NATIVE_ORDER };
    let lengths = Vec::from_iter(shape.iter().map(usize::to_string)).join(", ");
    let comma = if shape.len() == 1 { "," } else { "" };
    let text = format!(
        "{{'descr': '{order}{name}', 'fortran_order': False, 'shape': ({lengths}{comma}), }}"
    );
    let start = MAGIC.len() + 4;
    let len = (start + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - start;
    let text = format!("{text:width$}\n", width = len - 1);
    Ok([MAGIC, &[1, 0], &(len as u16).to_le_bytes(), text.as_bytes()].concat())
}

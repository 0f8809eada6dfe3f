//! A safetensors file's header: its length, and then JSON.

use safetensors::tensor::Metadata;

use super::json::{self, MAX_BYTES};
use crate::Result;
use crate::tensor::files::contents::OpenFile;
use crate::tensor::files::source::Source;

pub(super) fn read(source: &mut Source<OpenFile>) -> Result<Metadata> {
    // Expect a length under 4 GiB, and then the start of a JSON object.
    let len = match *source.prefix() {
        [
            a,
            b,
            c,
            d,
            0,
            0,
            0,
            0,
            b'{' | b' ' | b'\t' | b'\n' | b'\r',
            ..,
        ] => u32::from_le_bytes([a, b, c, d]) as usize,
        _ => return Err(source.refuse_format("it does not start with a header")),
    };
    if len > MAX_BYTES {
        return Err(source.refuse(too_long(len)));
    }
    source.fill(&mut [0; size_of::<u64>()])?;
    let json = source.read(len, "its header")?;
    json::parse(source.subject(), "header", &json, |json| {
        serde_json::from_slice(json)
    })
}

/// Encodes the header: its length, and JSON padded to a multiple of 8 bytes.
pub(super) fn encode(metadata: &Metadata) -> Result<Vec<u8>, String> {
    let mut json = serde_json::to_vec(metadata).map_err(|reason| reason.to_string())?;
    json.resize(json.len().next_multiple_of(size_of::<u64>()), b' ');
    if json.len() > MAX_BYTES {
        return Err(too_long(json.len()));
    }
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

fn too_long(len: usize) -> String {
    format!("its header has {len} bytes, which is over the limit of {MAX_BYTES}")
}

//! Parses the JSON of a header or an index, within limits.

use crate::Result;
use crate::tensor::files::fault;
use crate::tensor::files::source::require_memory;

/// The format's own limit on a header.
pub(super) const MAX_BYTES: usize = 100_000_000;
/// The format needs three levels: the tensors, their fields, and a shape.
const MAX_NESTING: usize = 16;
/// Bounds on the parser's memory, for each byte of JSON and for each value in it.
const MEMORY_PER_BYTE: usize = 4;
const MEMORY_PER_VALUE: usize = 160;

/// Calls `parser` if `json`, which is the file's `part`, is within the limits and there is memory
/// for its values.
pub(super) fn parse<T>(
    subject: &str,
    part: &str,
    json: &[u8],
    parser: impl FnOnce(&[u8]) -> serde_json::Result<T>,
) -> Result<T> {
    let too_deep = || {
        fault(
            subject,
            format!("its {part} nests more than {MAX_NESTING} levels deep"),
        )
    };
    let values = count_values(json).ok_or_else(too_deep)?;
    require_memory(
        subject,
        MEMORY_PER_BYTE * json.len() + MEMORY_PER_VALUE.saturating_mul(values),
    )?;
    parser(json).map_err(|reason| fault(subject, format!("its {part} is malformed: {reason}")))
}

/// An upper bound on the number of keys and values in `json`, or `None` if it nests too deep.
fn count_values(json: &[u8]) -> Option<usize> {
    let (mut values, mut depth, mut is_quoted) = (1, 0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            _ if is_quoted => {}
            b'{' | b'[' if depth == MAX_NESTING => return None,
            b'{' | b'[' => (values, depth) = (values + 1, depth + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' | b':' => values += 1,
            _ => {}
        }
    }
    Some(values)
}

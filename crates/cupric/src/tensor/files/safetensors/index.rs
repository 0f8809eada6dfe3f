//! A shard index: JSON whose `weight_map` gives the file that holds each tensor.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::SafeTensors;
use super::json::{self, MAX_BYTES};
use crate::Result;
use crate::tensor::files::contents::OpenFile;
use crate::tensor::files::source::Source;

/// Whether a file starts as a JSON object. The length that starts a safetensors file has zero
/// bytes, which JSON cannot have.
pub(super) fn starts_index(prefix: &[u8]) -> bool {
    prefix.trim_ascii_start().starts_with(b"{") && !prefix.contains(&0)
}

pub(super) fn read(path: &Path, mut index: Source<OpenFile>) -> Result<SafeTensors> {
    let (folder, mut all) = (path.parent().unwrap_or(path), SafeTensors::new());
    for (shard, names) in names_by_shard(&mut index)? {
        let path = folder.join(shard);
        // Opening a pipe or a device could wait for ever.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(index.refuse(format_args!("its shard {} is not a file", path.display())));
        }
        let shard = Source::open(&path, "read as safetensors").and_then(SafeTensors::read_one);
        let mut shard = shard.map_err(|error| error.context(index.subject()))?;
        for name in names {
            let Some(entry) = shard.entries.remove(&name) else {
                let path = path.display();
                return Err(
                    index.refuse(format_args!("its shard {path} lacks the tensor `{name}`"))
                );
            };
            all.entries.insert(name, entry);
        }
        all.metadata.extend(shard.metadata);
    }
    Ok(all)
}

fn names_by_shard(index: &mut Source<OpenFile>) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let text = index.read_to_end(MAX_BYTES as u64 + 1)?;
    if text.len() > MAX_BYTES {
        return Err(index.refuse(format_args!(
            "its index is over the limit of {MAX_BYTES} bytes"
        )));
    }
    let mut all: Value = json::parse(index.subject(), "index", &text, |text| {
        serde_json::from_slice(text)
    })?;
    let Some(Value::Object(files)) = all.get_mut("weight_map").map(Value::take) else {
        return Err(index.refuse("it is JSON, but lacks the `weight_map` of a shard index"));
    };
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (name, file) in files {
        let Some(shard) = file.as_str().and_then(inside_folder) else {
            return Err(index.refuse(format_args!(
                "it puts `{name}` in {:.200}, which is not a path inside its own folder",
                file.to_string()
            )));
        };
        shards.entry(shard).or_default().push(name);
    }
    Ok(shards)
}

/// The path without any `.`, unless it could lead out of a folder on some platform. Symbolic links
/// are not examined, since Hugging Face's cache makes every shard one.
fn inside_folder(file: &str) -> Option<PathBuf> {
    let parts = Path::new(file).components();
    let path = PathBuf::from_iter(parts.filter(|part| *part != Component::CurDir));
    let is_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    (is_inside && path.file_name().is_some() && !file.contains(['\\', ':'])).then_some(path)
}

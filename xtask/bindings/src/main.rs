//! Generates `crates/cupric-sys/src/generated` from NVIDIA's headers.

mod api;
mod config;
mod defines;
mod emit;
mod headers;
mod merge;
mod naming;
mod output;
mod parse;
#[cfg(test)]
mod tests;
mod wheels;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

const USAGE: &str = "usage: cargo xtask bindings [--check]

Regenerates the bindings in cupric-sys. With --check, only verifies them.";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let deliver = match &arguments[..] {
        [] => output::write,
        [flag] if flag == "--check" => output::check,
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            return Ok(());
        }
        _ => bail!("unknown arguments {arguments:?}\n{USAGE}"),
    };
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = package.join("../..");
    let target = env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
    let config = config::parse(&fs::read_to_string(package.join("libraries.toml"))?)
        .context("in libraries.toml")?;
    headers::require_libclang()?;
    let files = generate(&config, &target.join("nvidia-wheels"))?;
    deliver(&root.join("crates/cupric-sys/src/generated"), &files)
}

fn generate(config: &config::Config, cache: &Path) -> Result<output::Files> {
    let mut sources = vec![
        ("mod", emit::index(config)?),
        ("components", emit::components(config)?),
    ];
    let mut apis = BTreeMap::new();
    for (name, library) in config {
        let Some(bindings) = &library.bindings else {
            continue;
        };
        let api = merged_api(bindings, cache)
            .with_context(|| format!("cannot bind {}", library.title))?;
        sources.push((name, emit::module(name, library, bindings, &api, &apis)?));
        apis.insert(name.as_str(), api);
    }
    sources
        .iter()
        .map(|(name, source)| Ok((format!("{name}.rs"), output::finish(source)?)))
        .collect()
}

fn merged_api(bindings: &config::Bindings, cache: &Path) -> Result<api::Api> {
    let mut releases = BTreeMap::new();
    for (release, wheels) in &bindings.wheels {
        let mut includes = Vec::new();
        for wheel in wheels {
            includes.extend(wheels::include_folders(wheel, cache)?);
        }
        let api = headers::read(bindings, &includes)
            .with_context(|| format!("in the headers of CUDA {release}"))?;
        releases.insert(*release, api);
    }
    merge::releases(releases, &bindings.differences)
}

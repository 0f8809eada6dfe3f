//! The crates that kernel code names, compiled for the GPU from the very sources that the host uses.
//!
//! Each gets the features that the user's `Cargo.toml` asks for, less `std` and `alloc`.

mod compile;
mod graph;
mod manifest;
mod package;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, mem};

use self::compile::Compiler;
use self::graph::Graph;
use self::manifest::Manifest;
use self::package::Package;
use crate::host::HostBuild;
use crate::toolchain::Toolchain;
use crate::{Failure, Result};

#[derive(Clone, Default)]
pub(crate) struct Externs {
    /// rustc's options for using them.
    pub(crate) arguments: Vec<String>,
    pub(crate) artifacts: Vec<PathBuf>,
    /// Why a crate is left out. That is an error only where kernel code really uses it.
    pub(crate) failed: BTreeMap<String, String>,
    /// Sources that the host's build does not read.
    pub(crate) watched: Vec<PathBuf>,
}

impl Externs {
    /// Builds `cupric`, and those of `names` that are dependencies of the crate.
    pub(crate) fn build(
        host: &HostBuild,
        toolchain: &Toolchain,
        names: &BTreeSet<String>,
    ) -> Result<Self> {
        // A crate may have hundreds of kernel modules, mostly with the same needs.
        static DONE: Mutex<BTreeMap<Vec<String>, Externs>> = Mutex::new(BTreeMap::new());
        let mut done = DONE.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = host
            .externs
            .keys()
            .filter(|name| *name == "cupric" || names.contains(*name));
        let wanted: Vec<String> = wanted.cloned().collect();
        if let Some(externs) = done.get(&wanted) {
            return Ok(externs.clone());
        }
        let mut externs = Self::build_afresh(host, toolchain, &wanted)?;
        let watched = mem::take(&mut externs.watched);
        done.insert(wanted, externs.clone());
        Ok(Self { watched, ..externs })
    }

    fn build_afresh(host: &HostBuild, toolchain: &Toolchain, names: &[String]) -> Result<Self> {
        let dir = env::var_os("CARGO_MANIFEST_DIR");
        let dir =
            dir.ok_or_else(|| Failure::Other("kernels must be built through cargo".into()))?;
        let own = Manifest::above(Path::new(&dir))?;

        let mut graph = Graph::new(host, toolchain);
        let mut add = |name: &String| -> Result<usize> {
            let package = Package::of_artifact(&host.externs[name])?;
            let features = requested_features(&own, host, &package.manifest);
            let id = graph.add(package)?;
            features
                .iter()
                .try_for_each(|feature| graph.enable(id, feature))?;
            Ok(id)
        };
        let roots: Vec<_> = names.iter().map(|name| (name, add(name))).collect();

        let mut compiler = Compiler {
            host,
            toolchain,
            nodes: &graph.nodes,
            artifacts: BTreeMap::new(),
            watched: vec![own.dir.join("Cargo.toml")],
        };
        let mut externs = Self::default();
        for (name, id) in roots {
            match id.and_then(|id| compiler.artifact(id)) {
                Ok(artifact) => externs
                    .arguments
                    .push(format!("--extern={name}={}", artifact.display())),
                Err(Failure::Other(reason)) if name != "cupric" => {
                    externs.failed.insert(name.clone(), reason);
                }
                Err(failure) => return Err(failure),
            }
        }
        externs.arguments.extend(compiler.search_options());
        externs.artifacts = compiler.artifacts.into_values().collect();
        externs.watched = compiler.watched;
        Ok(externs)
    }
}

/// The name of the direct dependency that a source file is part of.
pub fn dependency_with_file(file: &Path) -> Option<&'static str> {
    let file = std::path::absolute(file).ok()?;
    let has_file =
        |artifact| Package::of_artifact(artifact).is_ok_and(|p| p.sources.contains(&file));
    let mut externs = HostBuild::current().ok()?.externs.iter();
    externs.find_map(|(name, artifact)| has_file(artifact).then_some(name.as_str()))
}

/// The features that the crate being compiled asks of a direct dependency.
fn requested_features(own: &Manifest, host: &HostBuild, wanted: &Manifest) -> Vec<String> {
    // A binary, an example or a test uses its own package's library.
    if own.dir == wanted.dir {
        return host.features().map(Into::into).collect();
    }
    let mut features = Vec::new();
    for dependency in own.dependencies.iter().filter(|d| d.package == wanted.name) {
        features.extend_from_slice(&dependency.features);
        let entries = host
            .features()
            .filter_map(|name| own.features.get(name))
            .flatten();
        let forwarded = entries.filter_map(|entry| entry.split_once('/'));
        let forwarded = forwarded.filter(|(key, _)| key.trim_end_matches('?') == dependency.key);
        features.extend(forwarded.map(|(_, feature)| feature.to_owned()));
    }
    features
}

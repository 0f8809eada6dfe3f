//! Compiles the crates of a graph for the GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_platform::Cfg;

use super::graph::Node;
use crate::cache::Inputs;
use crate::flags::TARGET;
use crate::host::HostBuild;
use crate::toolchain::Toolchain;
use crate::{Result, cache};

pub(super) struct Compiler<'a> {
    pub(super) host: &'a HostBuild,
    pub(super) toolchain: &'a Toolchain,
    pub(super) nodes: &'a [Node],
    /// The library or procedural macro of each node that has been compiled.
    pub(super) artifacts: BTreeMap<usize, PathBuf>,
    pub(super) watched: Vec<PathBuf>,
}

impl Compiler<'_> {
    pub(super) fn artifact(&mut self, id: usize) -> Result<PathBuf> {
        if let Some(done) = self.artifacts.get(&id) {
            return Ok(done.clone());
        }
        let node = &self.nodes[id];
        let artifact = if node.package.manifest.is_proc_macro {
            node.package.artifact.clone()
        } else {
            self.compile(node)?
        };
        self.artifacts.insert(id, artifact.clone());
        Ok(artifact)
    }

    /// The options through which rustc finds indirect dependencies.
    pub(super) fn search_options(&self) -> impl Iterator<Item = String> {
        let dirs = self.artifacts.values().filter_map(|file| file.parent());
        dirs.map(|dir| format!("-Ldependency={}", dir.display()))
    }

    fn compile(&mut self, node: &Node) -> Result<PathBuf> {
        let (package, manifest) = (&node.package, &node.package.manifest);
        let mut rustc = self.toolchain.rustc(self.host, Some(&manifest.dir));
        rustc.arg(crate::flags::NO_JUMP_THREADING);
        rustc
            .args([
                "--crate-type=rlib",
                "--emit=link,dep-info",
                "-Clinker-plugin-lto",
            ])
            .args([
                "--crate-name",
                &package.crate_name,
                "--edition",
                &manifest.edition,
            ])
            .args(
                node.features
                    .iter()
                    .map(|f| format!("--cfg=feature=\"{f}\"")),
            )
            .args(package.sources.first())
            .envs(package_variables(node));
        let mut used = vec![manifest.dir.join("Cargo.toml")];
        for (key, &child) in &node.edges {
            let artifact = self.artifact(child)?;
            let child = &self.nodes[child].package;
            let name = if *key == child.manifest.name {
                child.crate_name.clone()
            } else {
                key.replace('-', "_")
            };
            rustc.arg(format!("--extern={name}={}", artifact.display()));
            used.push(artifact);
        }

        let key = cache::hash(cache::describe(&rustc));
        let dep_info = format!("{}.d", package.crate_name);
        let dir = cache::ensure(&self.host.cache, &package.crate_name, &key, |dir| {
            if let Some(script) = &manifest.build_script {
                self.run_build_script(node, script, dir, &mut rustc)?;
                used.push(script.clone());
            }
            rustc
                .arg(format!("-Cmetadata={key}"))
                .args(self.search_options());
            let purpose = format!("building `{}` for the GPU", manifest.name);
            cache::run(rustc.arg("--out-dir").arg(dir), &purpose)?;
            let mut inputs = Inputs::read(&dir.join(&dep_info))?.and_files(&used);
            inputs.files.retain(|file| !file.starts_with(dir));
            inputs
                .variables
                .retain(|name| !rustc.get_envs().any(|(set, _)| set == &**name));
            Ok(inputs)
        })?
        .dir;

        let sources = Inputs::read(&dir.join(dep_info))?.files.into_iter();
        let gpu_only = |file: &PathBuf| !package.sources.contains(file) && !file.starts_with(&dir);
        self.watched.extend(sources.filter(gpu_only));
        Ok(dir.join(format!("lib{}.rlib", package.crate_name)))
    }

    /// Runs a build script as cargo would for the GPU target, and passes its `cfg`s and environment
    /// variables on to `rustc`.
    fn run_build_script(
        &self,
        node: &Node,
        source: &Path,
        dir: &Path,
        rustc: &mut Command,
    ) -> Result<()> {
        let manifest = &node.package.manifest;
        let out_dir = dir.join("out");
        fs::create_dir_all(&out_dir)?;
        let mut cfgs = BTreeMap::<String, Vec<&str>>::new();
        for cfg in &self.toolchain.cfgs {
            match cfg {
                Cfg::Name(name) => cfgs.entry(name.to_string()).or_default().clear(),
                Cfg::KeyPair(name, value) => cfgs.entry(name.to_string()).or_default().push(value),
            }
        }
        cfgs.insert(
            "feature".into(),
            node.features.iter().map(|f| &**f).collect(),
        );
        let variable = |prefix, name: &str| {
            format!("CARGO_{prefix}_{}", name.to_uppercase().replace('-', "_"))
        };
        let sysroot = format!("--sysroot={}", self.toolchain.sysroot.display());

        let mut script = Command::new(node.package.compiled_build_script(source, self.host)?);
        script
            .current_dir(&manifest.dir)
            .envs(package_variables(node))
            .envs(
                cfgs.iter()
                    .map(|(name, values)| (variable("CFG", name), values.join(","))),
            )
            .envs(
                node.features
                    .iter()
                    .map(|name| (variable("FEATURE", name), "1")),
            )
            .envs([("TARGET", TARGET), ("HOST", &self.toolchain.host_triple)])
            .envs([
                ("PROFILE", "release"),
                ("OPT_LEVEL", "3"),
                ("DEBUG", "false"),
            ])
            .envs([("NUM_JOBS", "1"), ("CARGO_ENCODED_RUSTFLAGS", &sysroot)])
            .envs([("RUSTC", &self.toolchain.program), ("OUT_DIR", &out_dir)]);
        let purpose = format!(
            "running the build script of `{}` for the GPU",
            manifest.name
        );
        for line in cache::run(&mut script, &purpose)?.lines() {
            let instruction = line
                .strip_prefix("cargo:")
                .map(|rest| rest.trim_start_matches(':'));
            match instruction.and_then(|instruction| instruction.split_once('=')) {
                Some(("rustc-cfg", cfg)) => rustc.args(["--cfg", cfg]),
                Some(("rustc-env", setting)) => rustc.envs(setting.split_once('=')),
                _ => continue,
            };
        }
        rustc.env("OUT_DIR", out_dir);
        Ok(())
    }
}

fn package_variables(node: &Node) -> [(&'static str, String); 9] {
    let manifest = &node.package.manifest;
    let version = &manifest.version;
    [
        ("CARGO_MANIFEST_DIR", manifest.dir.display().to_string()),
        (
            "CARGO_MANIFEST_PATH",
            manifest.dir.join("Cargo.toml").display().to_string(),
        ),
        ("CARGO_CRATE_NAME", node.package.crate_name.clone()),
        ("CARGO_PKG_NAME", manifest.name.clone()),
        ("CARGO_PKG_VERSION", version.to_string()),
        ("CARGO_PKG_VERSION_MAJOR", version.major.to_string()),
        ("CARGO_PKG_VERSION_MINOR", version.minor.to_string()),
        ("CARGO_PKG_VERSION_PATCH", version.patch.to_string()),
        ("CARGO_PKG_VERSION_PRE", version.pre.to_string()),
    ]
}

//! Build steps that are skipped while their inputs stay the same.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, io};

use crate::{Failure, Result};

/// The files and environment variables that a step read.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) variables: Vec<String>,
}

impl Inputs {
    /// Reads rustc's dep-info file. The first file is the crate's root.
    pub(crate) fn read(dep_info: &Path) -> Result<Self> {
        Ok(Self::parse(&read(dep_info)?))
    }

    fn parse(dep_info: &str) -> Self {
        let mut inputs = Self::default();
        for line in dep_info.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                let name = variable.split('=').next().unwrap_or(variable);
                inputs.variables.push(name.into());
            } else if let Some(file) = line.strip_suffix(':') {
                inputs.files.push(file.replace("\\ ", " ").into());
            }
        }
        inputs
    }

    pub(crate) fn and_files(mut self, files: &[PathBuf]) -> Self {
        self.files.extend_from_slice(files);
        self
    }

    /// A dep-info file that ends with the state of everything it lists.
    fn stamp(&self) -> String {
        let file_state = |file| {
            let metadata = fs::metadata(file).ok()?;
            Some((metadata.len(), metadata.modified().ok()))
        };
        let state = hash((
            self.files.iter().map(file_state).collect::<Vec<_>>(),
            self.variables.iter().map(env::var_os).collect::<Vec<_>>(),
        ));
        let files = self.files.iter().map(|f| format!("{}:\n", f.display()));
        let variables = self.variables.iter().map(|v| format!("# env-dep:{v}\n"));
        files.chain(variables).chain([state]).collect()
    }

    fn changed_between(&self, start: SystemTime, end: SystemTime) -> bool {
        let modified = |file| fs::metadata(file).ok()?.modified().ok();
        let mut times = self.files.iter().filter_map(modified);
        times.any(|time| start < time && time <= end)
    }
}

/// Returns the folder that holds a step's outputs, after running `build` there if they are stale.
pub(crate) fn ensure(
    cache: &Path,
    name: &str,
    key: impl Hash,
    build: impl FnOnce(&Path) -> Result<Inputs>,
) -> Result<PathBuf> {
    let dir = cache.join(format!("{name}-{}", hash((env!("CARGO_PKG_VERSION"), key))));
    // Cargo compiles crates in parallel, and they all want `core`.
    let lock = fs::create_dir_all(&dir)
        .and_then(|()| File::create(dir.join("lock")))
        .map_err(failure_at(&dir))?;
    lock.lock().map_err(failure_at(&dir))?;

    let stamp = dir.join("stamp");
    if fs::read_to_string(&stamp).is_ok_and(|saved| Inputs::parse(&saved).stamp() == saved) {
        return Ok(dir);
    }
    fs::write(&stamp, "")?;
    let start = SystemTime::now();
    let inputs = build(&dir)?;
    // A file saved during the build may have been read before or after the change.
    if !inputs.changed_between(start, SystemTime::now()) {
        fs::write(&stamp, inputs.stamp())?;
    }
    Ok(dir)
}

/// What makes one call of a program differ from another.
pub(crate) fn describe(command: &Command) -> impl Hash {
    let arguments: Vec<&OsStr> = command.get_args().collect();
    (arguments, command.get_envs().collect::<Vec<_>>())
}

/// Runs a program and returns its output, or fails with what it printed.
pub(crate) fn run(command: &mut Command, purpose: &str) -> Result<String> {
    let output = command.output();
    let output = output.map_err(failure_at(Path::new(command.get_program())))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let start: Vec<_> = stderr.lines().take(30).collect();
        return Err(Failure::Other(format!(
            "{purpose} failed:\n{}",
            start.join("\n")
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).map_err(failure_at(file))
}

pub(crate) fn failure_at(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Other(format!("{}: {error}", path.display()))
}

pub(crate) fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

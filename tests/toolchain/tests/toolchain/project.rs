//! A user's crate in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

pub(crate) const FIRST_PROGRAM: &str = include_str!("../../../../examples/basics/saxpy.rs");

pub(crate) fn checkout() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap()
}

/// What the projects share, so that cupric and `core` are built once.
pub(crate) fn shared_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("toolchain")
}

pub(crate) fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = {name:?}\nversion = \"0.1.0\"\nedition = \"2024\"\n{rest}\n")
}

pub(crate) fn cupric_by_path() -> String {
    format!("cupric.path = {:?}", checkout().join("crates/cupric"))
}

pub(crate) struct Project {
    name: String,
    dir: TempDir,
}

impl Project {
    /// A package that depends on cupric alone. Its name must be unique among the tests.
    pub(crate) fn new(name: &str) -> Self {
        Self::with_dependencies(name, &cupric_by_path())
    }

    pub(crate) fn with_dependencies(name: &str, dependencies: &str) -> Self {
        // Users' paths have spaces.
        let dir = TempDir::with_prefix("cupric test ").unwrap();
        // The workspace's versions are downloaded already.
        fs::copy(checkout().join("Cargo.lock"), dir.path().join("Cargo.lock")).unwrap();
        let name = name.to_owned();
        let project = Self { name, dir };
        let rest = format!("[workspace]\n[dependencies]\n{dependencies}");
        project.write("Cargo.toml", &manifest(&project.name, &rest));
        project
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, text: &str) -> &Self {
        let file = self.path(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self
    }

    /// Adds the files of a folder in `projects/`.
    pub(crate) fn copy(&self, folder: &str) -> &Self {
        let root = checkout().join("tests/toolchain/projects").join(folder);
        let mut unread = vec![root.clone()];
        while let Some(path) = unread.pop() {
            if path.is_dir() {
                unread.extend(fs::read_dir(path).unwrap().map(|file| file.unwrap().path()));
            } else {
                let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
                self.write(file, &fs::read_to_string(&path).unwrap());
            }
        }
        self
    }

    pub(crate) fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(from), "{file} has no `{from}`");
        self.write(file, &text.replace(from, to));
    }

    /// Cargo as in a fresh terminal, on the CPU device.
    pub(crate) fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        for (name, _) in env::vars_os() {
            let ours = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BUILD_", "CUPRIC_"];
            let text = name.to_string_lossy();
            if ours.iter().any(|start| text.starts_with(start)) && text != "CUPRIC_RUST_SRC" {
                cargo.env_remove(name);
            }
        }
        cargo
            .current_dir(self.dir.path())
            .args(arguments.split(' '))
            .env("CARGO_TARGET_DIR", shared_target())
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TERM_COLOR", "never")
            .env("CUPRIC_DEVICE", "cpu");
        cargo
    }

    /// The program that `cargo build` wrote.
    pub(crate) fn program(&self) -> PathBuf {
        let file = format!("debug/{}{}", self.name, env::consts::EXE_SUFFIX);
        shared_target().join(file)
    }
}

pub(crate) struct Printed {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) trait Outcome {
    fn ends(&mut self, successfully: bool) -> Printed;

    #[track_caller]
    fn succeeds(&mut self) -> Printed {
        self.ends(true)
    }

    #[track_caller]
    fn fails(&mut self) -> Printed {
        self.ends(false)
    }
}

impl Outcome for Command {
    #[track_caller]
    fn ends(&mut self, successfully: bool) -> Printed {
        let output = self.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        let (status, arguments) = (output.status, self.get_args());
        assert!(
            status.success() == successfully,
            "{arguments:?} ended with {status}\n{stdout}\n{stderr}"
        );
        Printed { stdout, stderr }
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` in:\n{text}");
}

pub(crate) fn holds(program: &Path, text: &str) -> bool {
    String::from_utf8_lossy(&fs::read(program).unwrap()).contains(text)
}

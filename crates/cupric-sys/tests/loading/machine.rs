//! Runs a check in a child process, on a made-up machine: a folder of fakes, and an environment.

use std::any::type_name_of_val;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use wait_timeout::ChildExt;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const SETTINGS: [&str; 6] = [
    "CUPRIC_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
];

pub(crate) struct Machine {
    root: PathBuf,
    child: Command,
}

/// Runs `set_up` here, then the calling test again in a child, which runs only `check` on the folder.
///
/// Unless `set_up` says otherwise, the child searches `CUPRIC_LIBRARY_PATH` alone, so that it never
/// meets what is really installed. `label` tells apart the cases of one test.
pub(crate) fn case(label: &str, set_up: impl FnOnce(&mut Machine), check: impl FnOnce(&Path)) {
    if let Some(root) = env::var_os("CASE_ROOT") {
        if env::var("CASE_LABEL").unwrap() == label {
            check(Path::new(&root));
            fs::write(Path::new(&root).join("checked"), "").unwrap();
        }
        return;
    }
    let (_crate, test) = type_name_of_val(&check)
        .trim_end_matches("::{{closure}}")
        .split_once("::")
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let log = File::create(root.join("log")).unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .args(["--exact", test])
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    child
        .env("CASE_ROOT", &root)
        .env("CASE_LABEL", label)
        .env("CUPRIC_SEARCH", "path");
    for setting in SETTINGS {
        child.env_remove(setting);
    }
    let mut machine = Machine {
        root: root.clone(),
        child,
    };
    set_up(&mut machine);

    let mut child = machine.child.spawn().unwrap();
    let status = child.wait_timeout(TIME_LIMIT).unwrap();
    if status.is_none() {
        child.kill().unwrap();
    }
    let passed = child.wait().unwrap().success() && root.join("checked").exists();
    let log = fs::read_to_string(root.join("log")).unwrap();
    assert!(passed, "case `{label}` ended with {status:?}:\n{log}");
}

impl Machine {
    /// Sets a variable to a list of this machine's folders.
    pub(crate) fn set(&mut self, variable: &str, folders: &[&str]) {
        let folders = folders.iter().map(|folder| self.root.join(folder));
        self.child.env(variable, env::join_paths(folders).unwrap());
    }

    pub(crate) fn search(&mut self, places: &str) {
        self.child.env("CUPRIC_SEARCH", places);
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(crate) fn driver(&self, folder: &str, version: i32) {
        self.failing_driver(folder, version, 0, 0);
    }

    pub(crate) fn failing_driver(
        &self,
        folder: &str,
        version: i32,
        version_status: u32,
        init_status: u32,
    ) {
        let source = format!(
            "{} const VERSION: i32 = {version}; const VERSION_STATUS: u32 = {version_status};
            const INIT_STATUS: u32 = {init_status};",
            include_str!("fakes/driver.rs")
        );
        self.build(&format!("{folder}/libcuda.so.1"), &source, None);
    }

    /// A library that exports nothing.
    pub(crate) fn library(&self, file: &str) {
        self.build(file, "", None);
    }

    pub(crate) fn exporting(&self, file: &str, symbol: &str) {
        self.build(
            file,
            &format!(r#"#[unsafe(no_mangle)] extern "C" fn {symbol}() {{}}"#),
            None,
        );
    }

    /// A library that calls `symbol`, and names `need` without saying where it is.
    pub(crate) fn importing(&self, file: &str, symbol: &str, need: &str) {
        let source = format!(
            r#"unsafe extern "C" {{ safe fn {symbol}(); }}
            #[unsafe(no_mangle)] extern "C" fn work() {{ {symbol}() }}"#
        );
        self.build(file, &source, Some(need));
    }

    pub(crate) fn build(&self, file: &str, source: &str, need: Option<&str>) {
        let (library, source_file) = (self.path(file), self.path("fake.rs"));
        let handler = "#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }";
        fs::write(&source_file, format!("#![no_std]\n{source}\n{handler}")).unwrap();
        let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args([
                "--edition=2024",
                "--crate-type=cdylib",
                "-Cpanic=abort",
                "-O",
            ])
            .arg(format!(
                "-Clink-arg=-Wl,-soname,{}",
                library.file_name().unwrap().display()
            ))
            .args(need.map(|need| format!("-Clink-arg={}", self.path(need).display())))
            .arg(source_file)
            .arg("-o")
            .arg(library)
            .output()
            .expect("these tests build their fakes with rustc");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

/// Whether this process has the file loaded.
pub(crate) fn is_mapped(file: &Path) -> bool {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains(file.to_str().unwrap())
}

/// Asserts that `result` is an error with each of `parts` in its message, with `root` written as `~`.
#[track_caller]
pub(crate) fn assert_error<T: fmt::Debug>(
    result: Result<T, impl fmt::Display>,
    root: &Path,
    parts: &[&str],
) {
    let message = result
        .unwrap_err()
        .to_string()
        .replace(root.to_str().unwrap(), "~");
    for part in parts {
        assert!(message.contains(part), "no `{part}` in:\n{message}");
    }
}

//! Builds a stand-in library, and runs the calling test again in a process that meets it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use wait_timeout::ChildExt;

const MARK: &str = "CUPRIC_TEST_CHILD";

/// `source` is relative to the folder of tests.
pub(crate) fn build(source: &str, library: &Path) {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=cdylib", "--crate-name=fake"])
        .args(["-Cpanic=abort", "-Cstrip=debuginfo"])
        .arg(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests")
                .join(source),
        )
        .arg("-o")
        .arg(library)
        .output()
        .expect("these tests build their fakes with rustc");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{messages}");
}

pub(crate) fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// Runs the child, which must pass, and gives what it wrote to standard error.
pub(crate) fn run(set_up: impl FnOnce(&mut Command) -> &mut Command) -> String {
    let [output, errors] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .arg(thread::current().name().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture"])
        .env(MARK, "")
        .stdout(output.reopen().unwrap())
        .stderr(errors.reopen().unwrap());
    let mut child = set_up(&mut command).spawn().unwrap();
    let status = child.wait_timeout(Duration::from_secs(120)).unwrap();
    _ = child.kill();
    _ = child.wait();
    let [output, errors] = [output, errors].map(|file| std::fs::read_to_string(file).unwrap());
    assert!(
        status.is_some_and(|status| status.success()) && output.contains("1 passed"),
        "ended with {status:?}:\n{output}{errors}"
    );
    errors
}

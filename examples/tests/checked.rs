//! The checker finds nothing in the examples.

use std::process::Command;

#[test]
fn every_example_passes_under_the_checker() {
    let output = Command::new(env!("CARGO_BIN_EXE_cupric-examples"))
        .args(["--all", concat!(env!("CARGO_MANIFEST_DIR"), "/data")])
        .envs([("CUPRIC_CHECK", "1"), ("CUPRIC_DEVICE", "cpu")])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
}

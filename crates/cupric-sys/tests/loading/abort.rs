//! A whole program that cannot unwind, on a machine with nothing from NVIDIA.

use std::fs;
use std::path::Path;
use std::process::Command;

const PROGRAM: &str = r#"
    fn main() -> cupric::Result<()> {
        const { assert!(cfg!(panic = "abort")) };
        let _range = cupric::nvtx::range("all");
        assert!(cupric::nvrtc::version().is_err() && cupric::sys::cudart::Cudart::load().is_err());
        let device = cupric::Device::best()?;
        assert_eq!(device.stream()?.upload(&[1, 2])?.to_vec()?, [1, 2]);
        println!("{device}\n{}", cupric::Device::why_no_gpu().unwrap());
        Ok(())
    }"#;

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn without_a_driver_it_gets_the_cpu_and_links_nothing_from_nvidia() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    // Kept between runs, so that cupric is built once.
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aborting");
    let manifest = format!(
        r#"package = {{ name = "aborting", edition = "2024" }}
        dependencies.cupric = {{ path = {:?}, features = ["cudart", "nvrtc", "nvtx"] }}
        profile.dev = {{ panic = "abort", debug = false, incremental = false }}
        [workspace]"#,
        crates.join("cupric")
    );
    fs::create_dir_all(package.join("src")).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::write(package.join("src/main.rs"), PROGRAM).unwrap();
    fs::copy(crates.join("../Cargo.lock"), package.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    output(
        cargo
            .current_dir(&package)
            .args(["build", "--target-dir=target"]),
    );

    let program = package.join("target/debug/aborting");
    let printed = output(
        Command::new(&program)
            .env_clear()
            .env("CUPRIC_SEARCH", "path"),
    );
    assert!(printed.starts_with("cpu ("), "{printed}");
    assert!(
        printed.contains("(libcuda.so.1) was not found"),
        "{printed}"
    );

    let dynamic = output(Command::new("readelf").arg("-d").arg(program));
    assert!(dynamic.contains("libc."), "{dynamic}");
    assert!(
        !dynamic.contains("[libcu") && !dynamic.contains("[libnv"),
        "{dynamic}"
    );
}

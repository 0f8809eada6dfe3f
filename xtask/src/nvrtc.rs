//! Installs NVRTC and the runtime for the tests. NVRTC needs no GPU.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::process::run;
use crate::setup::cargo_home;

/// Both majors, so that one suits any driver. The runtime brings the toolkit's headers.
const WHEELS: [&str; 4] = [
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-nvrtc-cu12==12.9.86",
    "nvidia-cuda-runtime-cu12==12.9.79",
];
const FOLDERS: [&str; 3] = match cfg!(windows) {
    true => ["cu13/bin/x86_64", "cuda_nvrtc/bin", "cuda_runtime/bin"],
    false => ["cu13/lib", "cuda_nvrtc/lib", "cuda_runtime/lib"],
};

/// The variable under which programs find them, or none on a system that has no NVRTC.
pub(crate) fn install() -> Result<Option<(&'static str, OsString)>> {
    if cfg!(target_os = "macos") {
        eprintln!("NVRTC: skipped, there is none for macOS");
        return Ok(None);
    }
    let prefix = cargo_home()?.join("cupric/nvrtc");
    // Written last, so that an interrupted install does not pass for a finished one.
    let (stamp, wheels) = (prefix.join("wheels.txt"), WHEELS.join("\n"));
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == wheels) {
        eprintln!("Installing NVRTC, which compiles CUDA C++ for the tests.");
        let mut pip = Command::new(if cfg!(windows) { "python" } else { "python3" });
        pip.args("-m pip install --quiet --no-deps --upgrade --target".split(' '));
        run(pip.arg(&prefix).args(WHEELS))?;
        fs::write(stamp, wheels)?;
    }
    const VARIABLE: &str = "CUPRIC_LIBRARY_PATH";
    let own = env::var_os(VARIABLE);
    let ours = FOLDERS.map(|folder| prefix.join("nvidia").join(folder));
    let folders = own.iter().flat_map(env::split_paths).chain(ours);
    Ok(Some((VARIABLE, env::join_paths(folders)?)))
}

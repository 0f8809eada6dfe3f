//! The real NVRTC, with a fake driver for CUDA 12.4.

use std::{env, iter};

use cupric::nvrtc::{self, Cache, Program, Target};
use cupric::{Device, Result, Version};

use crate::child::{build, is_child, run};

#[test]
#[ignore = "needs NVRTC 12.5 to 12.9"]
fn a_newer_nvrtc_makes_a_cubin_for_an_older_driver() -> Result<()> {
    if !is_child() {
        let folder = tempfile::tempdir().unwrap();
        build("faults/fake/mod.rs", &folder.path().join("libcuda.so.1"));
        let others = env::var_os("CUPRIC_LIBRARY_PATH").unwrap_or_default();
        let folders = iter::once(folder.path().into()).chain(env::split_paths(&others));
        run(|child| {
            child
                .env("CUPRIC_LIBRARY_PATH", env::join_paths(folders).unwrap())
                .env("FAKE_GPUS", "plain")
        });
        return Ok(());
    }
    let device = Device::gpu(0)?;
    let (driver, nvrtc) = (device.properties().driver_version, nvrtc::version()?);
    assert_eq!(driver, Some(Version::new(12, 4)));
    assert!(nvrtc.major == 12 && Some(nvrtc) > driver, "NVRTC {nvrtc}");

    let compiled = Program::new("__global__ void f() {}")
        .cache(Cache::off())
        .compile(&device)?;
    assert_eq!(compiled.target(), Target::cubin(Version::new(9, 0)));
    assert!(compiled.image().starts_with(b"\x7fELF"));
    Ok(())
}

#[test]
#[ignore = "needs NVRTC 12"]
fn an_architecture_that_13_dropped_is_compiled_by_12() -> Result<()> {
    let program = Program::new("__global__ void f() {}").cache(Cache::off());
    let compiled = program.compile_for(Target::ptx(Version::new(7, 0)))?;
    let ptx = compiled.ptx().unwrap();
    assert!(ptx.contains(".target sm_70") && ptx.contains("release 12."));
    Ok(())
}

//! `cargo xtask test`.

use std::process::Command;
use std::time::SystemTime;

use anyhow::Result;

use crate::interpreter::{Interpreter, SPECIALISE};
use crate::process::{build, cargo, run};
use crate::{libraries, photo, ptx, setup, target};

pub(crate) fn all() -> Result<()> {
    setup::rust_src()?;
    let start = SystemTime::now();
    ptx::check_published()?;
    // Every command selects the whole workspace, so that features unify alike and nothing is
    // rebuilt.
    let programs = build(&mut cargo("build --workspace --bins --tests"))?;
    let examples = programs.named("cupric-examples")?;
    let has_gpu = Command::new(examples).arg("--has-gpu").status()?.success();
    let on_gpu = has_gpu.then_some("--include-ignored");

    let libraries = libraries::install()?;
    let ptxas = libraries.as_ref().map(|_| setup::ptxas()).transpose()?;
    let ptxas = ptxas.map(|path| ("CUPRIC_PTXAS", path));
    let mut tests = cargo("test --workspace --tests --no-fail-fast --");
    run(tests
        .args(on_gpu)
        .envs(libraries.clone())
        .envs(ptxas.clone()))?;
    if !has_gpu && libraries.is_some() {
        let mut tests = cargo(
            "test --workspace --tests -- --ignored nvrtc:: curand:: ptxas_ tensor::codegen:: --skip on_gpu",
        );
        run(tests.envs(libraries.clone()).envs(ptxas))?;
    }
    if has_gpu {
        for mode in ["0", "eager"] {
            run(Command::new(programs.named("cupric-fuzz")?).env(SPECIALISE, mode))?;
        }
    }
    Interpreter::install(cargo("build"), &target()?)?.test(&programs)?;
    run(&mut cargo("test --workspace --doc"))?;
    run(Command::new(examples)
        .envs(libraries)
        .arg("--all")
        .arg(photo().with_file_name("")))?;
    ptx::assemble_built(programs.0.iter().map(|(_, file)| &**file), start)
}

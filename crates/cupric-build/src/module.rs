//! Runs rustc on a kernel module's crate, and caches the output.

use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs, thread};

use cupric_ptx::{Instruction, Module, ParseError, passes};

use crate::cache::{self, Inputs};
use crate::dependencies::Externs;
use crate::flags::{KEEP_STATICS, MODULE_FLAGS, NO_JUMP_THREADING, NO_STRENGTH_REDUCTION};
use crate::host::HostBuild;
use crate::source::{self, Crate};
use crate::toolchain::Toolchain;
use crate::{
    Entry, Failure, GENERATED_FILE, KernelModule, Result, Run, diagnostic, finish, lines,
    strength_reduction,
};

/// How many versions of a module the cache holds, so that undoing an edit costs nothing.
const KEPT_VERSIONS: usize = 4;

/// Words that suggest a barrier or a warp operation.
const CONVERGENT: [&str; 4] = [".barrier", ".warp()", ".block_reduce", ".block_scan"];

const BARE_PTX: &str = "kernels.ptx";
/// The PTX with source lines and LLVM's remarks as comments.
const COMMENTED_PTX: &str = "commented.ptx";
const ENTRIES: &str = "entries";

/// A compiled module's folder in the cache.
pub(crate) struct Built(cache::Unit);

impl Built {
    pub(crate) fn ensure(
        host: &HostBuild,
        toolchain: &Toolchain,
        module: &KernelModule<'_>,
        krate: &Crate,
        externs: &Externs,
    ) -> Result<Self> {
        let rustc = || {
            let mut rustc = toolchain.rustc(host, None);
            rustc
                .args(MODULE_FLAGS)
                .arg(format!("--edition={}", host.edition))
                .args(host.cfgs.iter().map(|cfg| format!("--cfg={cfg}")))
                .args(&externs.arguments);
            rustc
        };
        let (command, name) = (rustc(), name_in_cache(host, module, krate));
        let key = (cache::describe(&command), &krate.text);
        let unit = cache::ensure(&host.cache, &name, key, |dir| {
            cache::trim(&host.cache, &name, KEPT_VERSIONS);
            // The guess only saves a build: the PTX decides. cupric's own loops are in cupric-ops.
            let may_converge =
                host.is_cupric() || CONVERGENT.iter().any(|word| krate.text.contains(word));
            if may_converge
                || compile(&rustc, dir, krate, externs)?
                    .instructions()
                    .any(Instruction::is_convergent)
            {
                let without_threading = || {
                    let mut rustc = rustc();
                    rustc.arg(NO_JUMP_THREADING);
                    rustc
                };
                compile(&without_threading, dir, krate, externs)?;
            }
            Ok(sources(dir)?.and_files(&externs.artifacts))
        });
        unit.map(Self)
    }

    pub(crate) fn ptx(&self) -> Result<String> {
        cache::read(&self.0.dir.join(BARE_PTX))
    }

    pub(crate) fn ptx_with_lines(&self, runs: &[Run]) -> Result<String> {
        let file = self.0.dir.join(COMMENTED_PTX);
        let damaged = |error| Failure::Other(format!("{}: {error}", file.display()));
        let mut module: Module = cache::read(&file)?.parse().map_err(damaged)?;
        lines::to_directives(&mut module, runs);
        Ok(module.to_string())
    }

    pub(crate) fn entries(&self) -> Result<Vec<Entry>> {
        Ok(Entry::parse_lines(&cache::read(&self.0.dir.join(ENTRIES))?))
    }

    pub(crate) fn sources(&self) -> Result<Inputs> {
        sources(&self.0.dir)
    }
}

/// A cache name that all versions of one module share, and that differs from that of every other
/// module in use.
fn name_in_cache(host: &HostBuild, module: &KernelModule<'_>, krate: &Crate) -> String {
    // Use only the file's name, since a doctest's folder is new each time.
    let file = module.position.as_ref().and_then(|at| at.file.file_name());
    let place = (env::var_os("CARGO_PKG_NAME"), file, &krate.module_path);
    let settings = (&host.cfgs, host.overflow_checks, host.debug_assertions);
    // Each function of a file may hold a `mod kernels`.
    static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let own = cache::hash((place, settings));
    let duplicates = seen.iter().filter(|other| **other == own).count();
    let tag = cache::hash((&own, duplicates));
    seen.push(own);
    format!("{}.{}-{}", host.crate_name, module.name, &tag[..8])
}

fn compile(
    rustc: &(impl Fn() -> Command + Sync),
    dir: &Path,
    krate: &Crate,
    externs: &Externs,
) -> Result<Module> {
    let root = dir.join("kernels.rs");
    fs::write(&root, &krate.text)?;
    // Runs rustc, and returns the LLVM IR and the process's output.
    let run = |options: &[&str], out: &Path| {
        fs::create_dir_all(out)?;
        let output = rustc()
            .args(options)
            .arg("--error-format=short")
            .arg(format!(
                "--remap-path-prefix={}={GENERATED_FILE}",
                root.display()
            ))
            .args([&root, Path::new("--out-dir"), out])
            .output()?;
        Ok::<_, Failure>((take_ir(out)?, output))
    };
    // Builds with one extra option, and returns the IR and the PTX.
    let build_again = |name, option| {
        let out = dir.join(name);
        let (ir, output) = run(&[option, "--emit=asm,llvm-ir,link"], &out)?;
        if !output.status.success() {
            return Err(diagnostic::parse(&output, &krate.origins, &externs.failed).by_compiler());
        }
        let assembly = fs::read(out.join("kernels.s"))?;
        fs::remove_dir_all(out)?;
        Ok((ir, assembly))
    };
    // Optimised code no longer shows which statics it read, so finding them takes a second build.
    let refuse_statics = || {
        let (ir, _) = build_again("statics", KEEP_STATICS)?;
        diagnostic::refuse_mutable_statics(&ir, &krate.origins)
    };
    let may_have_statics = externs.has_foreign_code || source::has_statics(&krate.text);
    let (built, statics) = thread::scope(|scope| {
        let statics = may_have_statics.then(|| scope.spawn(refuse_statics));
        let built = run(&["--emit=asm,llvm-ir,link,dep-info"], dir);
        (built, statics.and_then(|statics| statics.join().ok()))
    });

    let (ir, output) = built?;
    diagnostic::refuse_unsupported(&ir, &krate.origins)?;
    if !output.status.success() {
        return Err(diagnostic::parse(&output, &krate.origins, &externs.failed));
    }
    let has_statics = |file| fs::read_to_string(file).is_ok_and(|text| source::has_statics(&text));
    match statics {
        Some(outcome) => outcome?,
        None if sources(dir)?.files.into_iter().any(has_statics) => refuse_statics()?,
        None => {}
    }

    let mut module = parse(&fs::read(dir.join("kernels.s"))?)?;
    if strength_reduction::functions(&ir).any(|(_, is_at_risk)| is_at_risk) {
        let (_, safe) = build_again("safe", NO_STRENGTH_REDUCTION)?;
        module = strength_reduction::merge(parse(&safe)?, &module, &ir);
    }
    let (mut module, entries) = finish::finish(module)?;
    fs::write(
        dir.join(ENTRIES),
        String::from_iter(entries.iter().map(Entry::to_string)),
    )?;
    fs::write(dir.join(COMMENTED_PTX), module.to_string())?;
    passes::remove_comments(&mut module);
    fs::write(dir.join(BARE_PTX), module.to_string())?;
    for by_product in ["kernels.s", "libkernels.a"] {
        fs::remove_file(dir.join(by_product))?;
    }
    Ok(module)
}

/// Parses rustc's PTX. `trials::kernel` has shown that LLVM's own output parses, so an error here
/// comes from an `asm!`.
fn parse(assembly: &[u8]) -> Result<Module> {
    let text = String::from_utf8_lossy(assembly);
    text.parse().map_err(|error: ParseError| {
        let line = text
            .lines()
            .nth(error.line() - 1)
            .unwrap_or_default()
            .trim();
        Failure::Other(format!(
            "an `asm!` in kernel code is not valid PTX: {error}\nnote: that line is `{line}`"
        ))
    })
}

/// Reads and removes the LLVM IR file in `dir`. If LLVM failed, the file still has a temporary
/// name.
fn take_ir(dir: &Path) -> Result<String> {
    let mut ir = String::new();
    for entry in fs::read_dir(dir)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "ll") {
            ir = cache::read(&file)?;
            fs::remove_file(file)?;
        }
    }
    Ok(ir)
}

/// The files and variables that rustc read for a module, except the generated file.
fn sources(dir: &Path) -> Result<Inputs> {
    let mut inputs = Inputs::read(&dir.join("kernels.d"))?;
    inputs.files.retain(|file| !file.starts_with(dir));
    Ok(inputs)
}

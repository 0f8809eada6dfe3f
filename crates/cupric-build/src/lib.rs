//! Rust to PTX, through rustc's own NVPTX back end.
//!
//! `#[cupric::kernels]` calls this while rustc compiles the user's crate. It is an implementation
//! detail of that macro, with no stable API.
//!
//! The command line of that rustc tells what the crate depends on and how it is compiled. From it,
//! `core`, the crates that kernel code names and finally the kernel module are compiled again for the
//! GPU, each by a direct call of rustc and each cached. Cargo is never run, so nothing is resolved or
//! downloaded a second time.

mod architecture;
mod brevity;
mod cache;
mod dependencies;
mod diagnostic;
mod flags;
mod hopper;
mod host;
mod jumps;
mod lines;
mod ptx;
mod published;
mod rolled;
mod saturation;
mod settings;
mod source;
mod toolchain;
mod version;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

pub use architecture::Architecture;
pub use brevity::is_short;
pub use dependencies::dependency_with_file;
pub use diagnostic::{Diagnostic, Position};
pub use hopper::map_name;
pub use host::is_gpu_build;
pub use lines::Run;
pub use ptx::{FACTS_PREFIX, entry_code, entry_name, wide_entry_name};
pub use settings::SETTINGS;
pub use source::GENERATED_FILE;
pub use toolchain::find_core;

use crate::dependencies::Externs;
use crate::host::HostBuild;
use crate::published::{Lookup, Shelf};
use crate::settings::{Publish, Settings};
use crate::source::{Crate, Origin};
use crate::toolchain::Toolchain;

/// How many versions of a module the cache holds, so that undoing an edit costs nothing.
const KEPT_VERSIONS: usize = 4;

/// The PTX with source lines and LLVM's remarks as comments, beside the bare `kernels.ptx`.
const COMMENTED_PTX: &str = "commented.ptx";

/// A module of kernels, as the GPU should see it.
pub struct KernelModule<'a> {
    /// The module's name.
    pub name: &'a str,
    /// Its items.
    pub text: &'a str,
    /// Where its name stands, if that is in a file on disk.
    pub position: Option<Position>,
    /// The user's file and line for each line of the text.
    pub lines: &'a [(&'a str, u32)],
    /// The oldest that its kernels run on.
    pub architecture: Architecture,
    /// The folder of its published PTX, within the package.
    pub published: Option<&'a str>,
    /// Whether it goes without overflow checks and debug assertions, whatever the profile says.
    pub is_release: bool,
}

/// A compiled module.
pub struct Compiled {
    /// The PTX, without comments and unused code.
    pub ptx: String,
    /// The words of each line that the module emitted behind [`FACTS_PREFIX`].
    pub facts: Vec<Vec<String>>,
    /// Where the lines of [`GENERATED_FILE`] came from.
    pub origins: Vec<Run>,
    /// Sources that the host's build may not read, which cargo must be told to watch.
    pub watched: Vec<PathBuf>,
}

/// Why there is no PTX.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The source of `core` is not installed.
    NoRustSrc {
        /// A file that changes with every build. A crate that includes it is compiled again by the
        /// next build, and so gets its PTX once the source is there.
        marker: PathBuf,
    },
    /// The kernel code has errors on the GPU.
    Errors(Vec<Diagnostic>),
    /// Anything else.
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

type Result<T, E = Failure> = std::result::Result<T, E>;

/// Compiles a module, or finds it published or in the cache.
pub fn compile(module: &KernelModule<'_>) -> Result<Compiled> {
    let (host, settings) = (HostBuild::current()?, Settings::current()?);
    let unchecked = module.is_release.then(|| host.without_checks());
    let host = unchecked.as_ref().unwrap_or(host);
    let architecture = module.architecture.raised_to(settings.least_architecture);
    let shelf = Shelf::of(module, host, architecture);
    let mut watched = Vec::new();
    if let Some(shelf) = shelf
        .as_ref()
        .filter(|_| settings.publish != Some(Publish::Write))
    {
        let problem = |what: &str| {
            format!(
                "the published PTX of `{}` {what}; its author renews it by running this build \
                 with CUPRIC_PUBLISH=write",
                module.name
            )
        };
        let must_be_current = settings.publish == Some(Publish::Check);
        match shelf.look_up() {
            // It has no source lines.
            Lookup::Current(_) if settings.line_info == Some(true) => {}
            Lookup::Current(found) => {
                return Ok(Compiled::new(
                    &found.ptx,
                    module,
                    &found.krate,
                    false,
                    found.watched,
                ));
            }
            Lookup::Stale(file) => {
                let problem = problem(&format!("in {} is stale, and is not used", file.display()));
                if must_be_current {
                    return Err(Failure::Other(problem));
                }
                // Cargo shows this even for a dependency, whose lints it hides.
                eprintln!("warning: {problem}");
                watched.push(file);
            }
            Lookup::Missing if must_be_current => {
                return Err(Failure::Other(problem("has no file for this build")));
            }
            Lookup::Missing => {}
        }
    }

    let toolchain = Toolchain::current(host, architecture)?;
    let krate = Crate::assemble(module, host, &toolchain.cfgs);
    let externs = Externs::build(host, &toolchain, &krate.first_segments)?;
    let unit = ensure_compiled(host, &toolchain, module, &krate, &externs)?;
    let (ptx, inputs) = (
        cache::read(&unit.dir.join(COMMENTED_PTX))?,
        sources(&unit.dir)?,
    );
    if let Some(shelf) = shelf.filter(|_| settings.publish == Some(Publish::Write)) {
        watched.push(shelf.write(&ptx, &toolchain.cfgs, &inputs)?);
    }
    watched.extend(externs.watched.into_iter().chain(inputs.files));
    let has_lines = settings.line_info.unwrap_or(host.has_debug_info);
    Ok(Compiled::new(&ptx, module, &krate, has_lines, watched))
}

impl Compiled {
    fn new(
        commented: &str,
        module: &KernelModule<'_>,
        krate: &Crate,
        has_lines: bool,
        watched: Vec<PathBuf>,
    ) -> Self {
        let origins = lines::runs(&krate.origins, module);
        Self {
            ptx: match has_lines {
                true => lines::to_directives(commented, &origins),
                false => ptx::without_comments(commented),
            },
            facts: ptx::facts(commented),
            origins,
            watched,
        }
    }
}

fn ensure_compiled(
    host: &HostBuild,
    toolchain: &Toolchain,
    module: &KernelModule<'_>,
    krate: &Crate,
    externs: &Externs,
) -> Result<cache::Unit> {
    let mut rustc = toolchain.rustc(host, None);
    rustc
        .args([
            "--crate-name=kernels",
            "--crate-type=staticlib",
            "-Clto=fat",
        ])
        .args(lines::FLAGS)
        .arg(format!("--edition={}", host.edition))
        .args(host.cfgs.iter().map(|cfg| format!("--cfg={cfg}")))
        .args(&externs.arguments);
    let key = (cache::describe(&rustc), &krate.text);
    let name = name_in_cache(host, module, krate);
    cache::ensure(&host.cache, &name, key, |dir| {
        cache::trim(&host.cache, &name, KEPT_VERSIONS);
        let outcome = compile_crate(&rustc, dir, krate, externs);
        Ok(outcome?.and_files(&externs.artifacts))
    })
}

/// What the versions of one module share, and no module that is needed beside it has.
fn name_in_cache(host: &HostBuild, module: &KernelModule<'_>, krate: &Crate) -> String {
    // Without its folder, which for a doctest is new each time.
    let file = module.position.as_ref().and_then(|at| at.file.file_name());
    let place = (env::var_os("CARGO_PKG_NAME"), file, &krate.module_path);
    let settings = (&host.cfgs, host.overflow_checks, host.debug_assertions);
    // Each function of a file may hold a `mod kernels`.
    static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let own = cache::hash((place, settings));
    let namesakes = seen.iter().filter(|other| **other == own).count();
    let tag = cache::hash((&own, namesakes));
    seen.push(own);
    format!("{}.{}-{}", host.crate_name, module.name, &tag[..8])
}

/// Leaves `kernels.ptx` in `dir`, and returns what went into it.
fn compile_crate(
    rustc: &Command,
    dir: &Path,
    krate: &Crate,
    externs: &Externs,
) -> Result<cache::Inputs> {
    let root = dir.join("kernels.rs");
    fs::write(&root, &krate.text)?;
    let output = Command::new(rustc.get_program())
        .args(rustc.get_args())
        .envs(
            rustc
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .args(["--emit=asm,llvm-ir,link,dep-info", "--error-format=short"])
        .arg(format!(
            "--remap-path-prefix={}={GENERATED_FILE}",
            root.display()
        ))
        .args([&root, Path::new("--out-dir"), dir])
        .output()?;
    let ir = take_ir(dir)?;
    if diagnostic::has_unsupported(&ir) {
        return Err(diagnostic::unsupported(&ir, &krate.origins));
    }
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(diagnostic::parse(&stderr, &krate.origins, &externs.failed));
    }
    let assembly = fs::read(dir.join("kernels.s"))?;
    let assembly = lines::to_comments(&String::from_utf8_lossy(&assembly));
    let ptx = jumps::in_place_of_calls(ptx::finish(&rolled::add_pragmas(&assembly))?);
    let ptx = hopper::with_ordered_loads(ptx);
    let ptx = version::raised_as_needed(&ptx::without_noreturn(&ptx));
    fs::write(dir.join("kernels.ptx"), ptx::without_comments(&ptx))?;
    fs::write(dir.join(COMMENTED_PTX), ptx)?;
    for by_product in ["kernels.s", "libkernels.a"] {
        fs::remove_file(dir.join(by_product))?;
    }
    sources(dir)
}

/// Reads and removes LLVM's IR. If LLVM gave up on it, it still has a temporary name.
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

/// What rustc read for a module, besides the generated file.
fn sources(dir: &Path) -> Result<cache::Inputs> {
    let mut inputs = cache::Inputs::read(&dir.join("kernels.d"))?;
    inputs.files.retain(|file| !file.starts_with(dir));
    Ok(inputs)
}

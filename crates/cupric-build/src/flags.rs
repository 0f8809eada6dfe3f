//! All the unstable options and features with which rustc is run. The features that kernel code
//! needs are in `cupric-kernel/src/nvptx`.

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";

/// Options for every crate.
pub(crate) const FLAGS: &[&str] = &[
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cpanic=abort",
    "-Zub-checks=no",
    "--cap-lints=allow",
    // Each of these passes would copy a barrier into both arms of a branch.
    "-Cllvm-args=-jump-threading-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    // An array stays in registers only if the loops over it are unrolled in full.
    "-Cllvm-args=-unroll-threshold=2000",
    // Loop strength reduction gives each access in a loop its own 64-bit counter. ptxas does this
    // better.
    "-Cllvm-args=-disable-lsr",
    // A cast from a 128-bit integer to a float would call a library that the GPU lacks.
    "-Cllvm-args=-expand-fp-convert-bits=64",
];

/// Options for `core` and `compiler_builtins`.
pub(crate) const CORE_FLAGS: &[&str] = &[
    "--crate-type=rlib",
    "--edition=2024",
    "-Clinker-plugin-lto",
    "-Zforce-unstable-if-unmarked",
    NO_JUMP_THREADING,
];

/// Options for a kernel module.
pub(crate) const MODULE_FLAGS: &[&str] = &[
    "--crate-name=kernels",
    "--crate-type=staticlib",
    "-Clto=fat",
    "-Cdebuginfo=line-directives-only",
    // Merging the stores of an `Option`'s two cases into one, through a chosen pointer, would keep
    // it in local memory, as for the items of a `zip`.
    "-Cllvm-args=-sink-common-insts=false",
    // Only the comment on a `.loc` tells where inlined code was called from.
    "-Zverbose-asm",
];

/// Keeps rustc's own jump threading from copying a barrier. That leaves a `for` over a range in a form
/// that LLVM cannot analyse, so a kernel module gets this option only if it needs it.
pub(crate) const NO_JUMP_THREADING: &str = "-Zmir-enable-passes=-JumpThreading";

/// Disables straight-line strength reduction; `strength_reduction.rs` says when and why.
pub(crate) const NO_STRENGTH_REDUCTION: &str = "-Cllvm-args=-opt-disable=slsr";

/// Disables the passes that would replace a static that no kernel writes by its initial value.
pub(crate) const KEEP_STATICS: &str = "-Cllvm-args=-opt-disable=globalopt,ipsccp";

/// An empty `compiler_builtins`. rustc requires the crate, but LLVM expands its operations inline.
pub(crate) const COMPILER_BUILTINS: &str =
    "#![no_std]\n#![feature(compiler_builtins)]\n#![compiler_builtins]\n";

/// The start of the generated crate. The user's crate root becomes the module `root`, because only
/// a module can take a `#[path]` for its children's files. `core` is also named `std`, because code
/// shared with the host writes `std::ops` for `core::ops`.
pub(crate) const CRATE_START: &str = "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch)]\n\
                                      extern crate core as std;\npub use root::*;\n";

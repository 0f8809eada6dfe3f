//! How rustc generates code for the GPU.

pub(crate) const FLAGS: &[&str] = &[
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cpanic=abort",
    "-Zub-checks=no",
    "--cap-lints=allow",
    // Each of these passes would copy a barrier into both arms of a branch.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-jump-threading-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    // An array stays in registers only if the loops over it are unrolled in full.
    "-Cllvm-args=-unroll-threshold=2000",
    // It gives each access in a loop a 64-bit counter of its own. ptxas does this better.
    "-Cllvm-args=-disable-lsr",
    // A cast from a 128-bit integer to a float would call a library that the GPU lacks.
    "-Cllvm-args=-expand-fp-convert-bits=64",
];

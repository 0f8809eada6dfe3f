//! Cargo's other commands on a crate with kernels.

use std::fs;

use crate::project::*;

#[test]
fn strict_lints_find_nothing_in_generated_code() {
    let project = Project::new("strict");
    project.copy("strict").write("src/main.rs", FIRST_PROGRAM);
    let arguments = "clippy --all-targets -- --deny warnings --warn clippy::all";
    assert_lacks(&project.cargo(arguments).succeeds().stderr, "warning");
}

#[test]
fn lints_still_see_kernel_code() {
    let project = Project::new("linted");
    project.write("src/main.rs", &FIRST_PROGRAM.replace("*y +=", "*y = *y +"));
    let printed = project.cargo("clippy").succeeds();
    assert_contains(&printed.stderr, "clippy::assign_op_pattern");
    assert_contains(&printed.stderr, "main.rs:10:");
}

#[test]
fn check_reports_what_only_the_gpu_refuses() {
    let project = Project::new("checked");
    project.write("src/main.rs", FIRST_PROGRAM);
    assert_lacks(&project.cargo("check").succeeds().stderr, "warning");
    project.edit("src/main.rs", "x[i]", "x.to_vec()[i]");
    assert_contains(&project.cargo("check").fails().stderr, "on the GPU");
}

#[test]
fn documentation_shows_the_launchers() {
    let project = Project::new("documented");
    let printed = project.copy("strict").cargo("doc --no-deps").succeeds();
    assert_lacks(&printed.stderr, "warning");
    let page = shared_target().join("doc/documented/kernels/fn.saxpy.html");
    let page = fs::read_to_string(page).unwrap();
    assert_contains(&page, "Adds <code>a * x</code>");
    assert_contains(&page, "Launch");
}

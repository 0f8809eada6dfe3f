//! Where kernels may stand, and what they see from there.

use crate::project::*;

#[test]
fn kernels_work_in_every_kind_of_target() {
    let project = Project::new("places");
    project.copy("places");
    let printed = project.cargo("test --no-fail-fast").succeeds();
    assert_lacks(&printed.stderr, "warning");
    for test in [
        "in_a_file",
        "in_a_macro",
        "in_a_foreign_macro",
        "in_a_unit_test",
        "in_a_test",
    ] {
        assert_contains(&printed.stdout, &format!("{test} ... ok"));
    }
    // The two doctests are compiled in different ways, and reported apart.
    assert_eq!(printed.stdout.matches("test src/lib.rs - ").count(), 2);
    assert_contains(&project.cargo("run").succeeds().stdout, "[6]");
    let example = project.cargo("run --example example").succeeds();
    assert_contains(&example.stdout, "[9]");
}

#[test]
fn kernels_use_items_that_stand_among_host_code() {
    let dependencies = format!("{}\nbytemuck = '1'", cupric_by_path());
    let project = Project::with_dependencies("surroundings", &dependencies);
    let printed = project.copy("surroundings").cargo("run").succeeds();
    assert_lacks(&printed.stderr, "warning");
    assert_contains(&printed.stdout, "(23, 46) [3, 1007]");
}

#[test]
fn features_choose_kernel_code_and_std_stays_on_the_host() {
    let features = "[features]\ndefault = ['std']\nstd = []\nlarge = []";
    let dependencies = format!("{}\n{features}", cupric_by_path());
    let project = Project::with_dependencies("features", &dependencies);
    project.copy("features");
    assert_contains(&project.cargo("run").succeeds().stdout, "1234");
    let large = project.cargo("run --features large").succeeds();
    assert_contains(&large.stdout, "5678");
}

#[test]
fn older_editions_work() {
    for edition in ["2018", "2021"] {
        let project = Project::new(&format!("edition_{edition}"));
        project.edit("Cargo.toml", "2024", edition);
        project.write("src/main.rs", FIRST_PROGRAM);
        assert_lacks(&project.cargo("run").succeeds().stderr, "warning");
        assert!(holds(&project.program(), ".entry cupric_saxpy("));
    }
}

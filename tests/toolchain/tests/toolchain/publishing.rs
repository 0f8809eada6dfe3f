//! A library that ships its PTX.

use std::fs;

use crate::project::*;

fn application() -> Project {
    let project = Project::with_dependencies("published", "library.path = 'library'");
    let library = format!(
        "[features]\nnegated = []\nunrelated = []\n[dependencies]\noffset.path = '../offset'\n{}",
        cupric_by_path()
    );
    project
        .copy("published")
        .write("offset/Cargo.toml", &manifest("offset", ""))
        .write("library/Cargo.toml", &manifest("library", &library));
    project
}

#[test]
fn published_ptx_needs_no_rust_src_and_is_never_used_stale() {
    let author = application();
    let publish = |project: &Project, mode| {
        let mut cargo = project.cargo("check --package library");
        cargo.env("CUPRIC_PUBLISH", mode);
        cargo
    };
    assert_contains(&publish(&author, "check").fails().stderr, "has no file");
    publish(&author, "write").succeeds();
    publish(&author, "check").succeeds();

    // In another folder, and with another system's line endings.
    let user = application();
    for file in fs::read_dir(author.path("library/ptx")).unwrap().flatten() {
        let text = fs::read_to_string(file.path()).unwrap();
        let name = format!("library/ptx/{}", file.file_name().display());
        user.write(&name, &text.replace('\n', "\r\n"));
    }
    user.edit("library/src/factor.rs", "\n", "\r\n");
    user.edit(
        "library/src/lib.rs",
        "mod factor;",
        "mod factor;\npub fn host() {}",
    );
    let run = |feature: &str| {
        let mut cargo = user.cargo(&format!("run --features library/{feature}"));
        cargo
            .env("CUPRIC_RUST_SRC", user.path("nowhere"))
            .succeeds()
    };
    let printed = run("unrelated");
    assert_lacks(&printed.stderr, "warning");
    assert_contains(&printed.stdout, &format!("0f{:X}", 21.5f32.to_bits()));
    assert_eq!(run("negated").stdout, "no PTX");

    for (file, old, new) in [
        ("library/src/lib.rs", "*y * crate", "*y / crate"),
        ("library/src/factor.rs", "21.5", "22.5"),
        ("offset/src/lib.rs", "1.5", "2.5"),
    ] {
        user.edit(file, old, new);
        let printed = run("unrelated");
        assert_eq!(printed.stdout, "no PTX", "{file}");
        assert_contains(&printed.stderr, "is stale");
        assert_contains(&printed.stderr, "CUPRIC_PUBLISH=write");
        user.edit(file, new, old);
    }

    author.edit("library/src/factor.rs", "21.5", "43.5");
    assert_contains(&publish(&author, "check").fails().stderr, "is stale");
    let afresh = author.cargo("run").succeeds().stdout;
    assert_contains(&afresh, &format!("0f{:X}", 43.5f32.to_bits()));
}

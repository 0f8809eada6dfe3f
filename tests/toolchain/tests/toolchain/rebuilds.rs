//! Which edits compile kernels again, judged by the cache's contents.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::project::*;

/// A crate's cached modules, and when each was written.
fn cached(name: &str) -> BTreeMap<PathBuf, SystemTime> {
    let units = fs::read_dir(shared_target().join("cupric")).unwrap();
    let own = units.map(Result::unwrap).filter(|unit| {
        let unit = unit.file_name();
        unit.to_string_lossy().starts_with(&format!("{name}."))
    });
    let written = |ptx: PathBuf| Some((ptx.clone(), fs::metadata(ptx).ok()?.modified().unwrap()));
    own.filter_map(|unit| written(unit.path().join("kernels.ptx")))
        .collect()
}

#[test]
fn only_edits_of_kernel_code_compile_kernels() {
    let project = Project::new("edited");
    let program = FIRST_PROGRAM.replace("*y +=", "*y += crate::helper::ZERO + super::ZERO +");
    let main = format!("mod helper;\nmod host;\nconst ZERO: f32 = 0.0;\n{program}");
    project
        .write("src/main.rs", &main)
        .write("src/helper.rs", "pub const ZERO: f32 = 0.0;")
        .write("src/host.rs", "");
    project.cargo("build").succeeds();
    let first = cached("edited");
    assert!(!first.is_empty());
    assert_lacks(&project.cargo("build").succeeds().stderr, "Compiling");

    project.edit("src/main.rs", "mod host;", "\n\nmod host;\nfn _new() {}");
    project.edit("src/main.rs", "zeros::<f32>(3)", "upload(&[0.0f32; 3])");
    project.edit("src/main.rs", "#[kernel]", "// A comment.\n#[kernel]");
    project.write("src/host.rs", "fn _host() -> String { String::new() }");
    assert_contains(&project.cargo("run").succeeds().stderr, "Compiling edited");
    assert_eq!(cached("edited"), first);

    // The PTX then holds the constants' sum.
    for (file, sum) in [("src/helper.rs", 21.5f32), ("src/main.rs", 43.0)] {
        project.edit(file, "ZERO: f32 = 0.0", "ZERO: f32 = 21.5");
        project.cargo("build").succeeds();
        assert!(holds(&project.program(), &format!("0f{:X}", sum.to_bits())));
    }
}

#[test]
fn a_file_that_only_the_gpu_reads_is_watched() {
    let project = Project::new("gpu_only");
    let statement = "#[cfg(target_arch = \"nvptx64\")] { *y += include!(\"gpu.rs\"); } *y +=";
    project.write("src/main.rs", &FIRST_PROGRAM.replace("*y +=", statement));
    for value in [21.5f32, 43.5] {
        project.write("src/gpu.rs", &value.to_string());
        project.cargo("build").succeeds();
        assert!(holds(
            &project.program(),
            &format!("0f{:X}", value.to_bits())
        ));
    }
}

#[test]
fn the_cache_keeps_few_versions_of_a_module() {
    let project = Project::new("bounded");
    for version in 0..6 {
        let statement = format!("*y += {version}.0 +");
        project.write("src/main.rs", &FIRST_PROGRAM.replace("*y +=", &statement));
        project.cargo("build").succeeds();
    }
    assert_eq!(cached("bounded").len(), 4);
}

#[test]
fn modules_of_one_name_do_not_displace_each_other() {
    let project = Project::new("namesakes");
    let function = |number| {
        let program = FIRST_PROGRAM.replace("*y +=", &format!("*y += {number}.0 +"));
        format!("fn _{number}() {{ {program} }}\n")
    };
    project.write("src/lib.rs", &(0..6).map(function).collect::<String>());
    project.cargo("check").succeeds();
    assert!(cached("namesakes").len() >= 6);
}

//! Libraries that open parts of themselves by name.

use std::fs;
use std::os::unix::fs::symlink;

use cupric_sys::components::{CUDNN, NVRTC};

use crate::machine::{Machine, assert_error, case, is_mapped};

const CUDNN_PARTS: [&str; 7] = [
    "graph",
    "ops",
    "cnn",
    "adv",
    "engines_precompiled",
    "engines_runtime_compiled",
    "heuristic",
];

fn install_cudnn(machine: &mut Machine) {
    machine.build("far/libcudnn.so.9", include_str!("fakes/cudnn.rs"), None);
    for part in CUDNN_PARTS {
        machine.library(&format!("far/libcudnn_{part}.so.9"));
    }
    machine.set("CUPRIC_LIBRARY_PATH", &["far"]);
}

#[test]
fn cudnn_finds_its_parts_in_a_folder_on_no_search_path() {
    case("", install_cudnn, |root| {
        let path = CUDNN.load().unwrap().path();
        // SAFETY: this is the fake, and the function has this signature there.
        let status = unsafe {
            let cudnn = libloading::Library::new(path).unwrap();
            cudnn.get::<extern "C" fn() -> u32>("cudnnCreate").unwrap()()
        };
        assert_eq!(status, 0);
        for part in CUDNN_PARTS {
            assert!(is_mapped(&root.join(format!("far/libcudnn_{part}.so.9"))));
        }
    });
}

#[test]
fn cudnn_without_one_part_is_an_error_that_names_it() {
    for part in ["graph", "heuristic"] {
        let file = format!("libcudnn_{part}.so.9");
        case(
            part,
            |machine| {
                install_cudnn(machine);
                fs::remove_file(machine.path(&format!("far/{file}"))).unwrap();
            },
            |root| {
                let reason = format!("Refused ~/far/libcudnn.so.9: its part {file} is missing");
                assert_error(CUDNN.load(), root, &[&reason, "pip install nvidia-cudnn"]);
                assert!(!is_mapped(&root.join("far")));
            },
        );
    }
}

fn install_nvrtc(machine: &mut Machine, builtins: &[&str]) {
    let source = r#"#[unsafe(no_mangle)]
        extern "C" fn nvrtcVersion(major: &mut i32, minor: &mut i32) -> u32 {
            (*major, *minor) = (12, 8);
            0
        }"#;
    machine.build("far/libnvrtc.so.12", source, None);
    for version in builtins {
        machine.library(&format!("far/libnvrtc-builtins.so.{version}"));
    }
    machine.set("CUPRIC_LIBRARY_PATH", &["far"]);
}

#[test]
fn nvrtc_gets_the_builtins_of_its_own_version_even_through_a_link() {
    case(
        "",
        |machine| {
            install_nvrtc(machine, &["12.8", "12.9"]);
            let link = machine.path("links/libnvrtc.so.12");
            symlink(machine.path("far/libnvrtc.so.12"), link).unwrap();
            machine.set("CUPRIC_LIBRARY_PATH", &["links"]);
        },
        |root| {
            NVRTC.load().unwrap();
            assert!(is_mapped(&root.join("far/libnvrtc-builtins.so.12.8")));
            assert!(!is_mapped(&root.join("far/libnvrtc-builtins.so.12.9")));
        },
    );
}

#[test]
fn nvrtc_without_its_builtins_is_refused() {
    case(
        "",
        |machine| install_nvrtc(machine, &["12.9"]),
        |root| {
            let reason = "its part libnvrtc-builtins.so.12.8 is missing";
            assert_error(NVRTC.load(), root, &[reason]);
        },
    );
}

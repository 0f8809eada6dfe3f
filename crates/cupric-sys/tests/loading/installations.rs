//! A library and those it needs come from one installation.

use std::fs;

use cupric_sys::components::{CUDNN, CUSPARSE, NVJITLINK};

use crate::machine::{Machine, assert_error, case, is_mapped};

/// Installs a cuSPARSE and its nvJitLink, and an older nvJitLink in `old`.
fn install(machine: &Machine, cusparse: &str, nvjitlink: &str, old_export: &str) {
    let nvjitlink = format!("{nvjitlink}/libnvJitLink.so.12");
    machine.exporting("old/libnvJitLink.so.12", old_export);
    machine.exporting(&nvjitlink, "link_12_4");
    machine.importing(
        &format!("{cusparse}/libcusparse.so.12"),
        "link_12_4",
        &nvjitlink,
    );
}

#[test]
fn an_older_nvjitlink_first_on_the_path_is_passed_over() {
    // The older one lacks a symbol, or would bind without complaint.
    for old_export in ["link_12_1", "link_12_4"] {
        for (variable, place) in [
            ("CUPRIC_LIBRARY_PATH", "path"),
            ("LD_LIBRARY_PATH", "system"),
        ] {
            case(
                &format!("{old_export} {place}"),
                |machine| {
                    install(machine, "new", "new", old_export);
                    machine.set("LD_LIBRARY_PATH", &["old"]);
                    machine.set(variable, &["old", "new"]);
                    machine.search(place);
                },
                |root| {
                    assert_eq!(
                        CUSPARSE.load_major(12).unwrap().path(),
                        root.join("new/libcusparse.so.12")
                    );
                    assert!(
                        is_mapped(&root.join("new/libnvJitLink.so.12"))
                            && !is_mapped(&root.join("old"))
                    );
                },
            );
        }
    }
}

#[test]
fn the_packages_of_a_python_environment_are_one_installation() {
    let folder = |package| format!("venv/lib/python3.12/site-packages/nvidia/{package}/lib");
    case(
        "",
        |machine| {
            install(
                machine,
                &folder("cusparse"),
                &folder("nvjitlink"),
                "link_12_1",
            );
            machine.library(&format!("{}/libcusparse.so.12", folder("cu13")));
            machine.set("LD_LIBRARY_PATH", &["old"]);
            machine.set("VIRTUAL_ENV", &["venv"]);
            machine.search("python");
        },
        |root| {
            assert!(
                CUSPARSE
                    .load_major(12)
                    .unwrap()
                    .path()
                    .starts_with(root.join(folder("cusparse")))
            );
            assert!(is_mapped(&root.join(folder("nvjitlink"))));
            assert!(
                CUSPARSE
                    .load_major(13)
                    .unwrap()
                    .path()
                    .starts_with(root.join(folder("cu13")))
            );
        },
    );
}

#[test]
fn cudnn_for_13_is_recognised_among_packages_for_12() {
    let packages = "venv/lib/python3.12/site-packages";
    case(
        "",
        |machine| {
            machine.library(&format!("{packages}/nvidia/cublas/lib/libcublas.so.12"));
            machine.library(&format!("{packages}/nvidia/cudnn/lib/libcudnn.so.9"));
            fs::create_dir(machine.path(&format!("{packages}/nvidia_cudnn_cu13-9.0.dist-info")))
                .unwrap();
            machine.set("VIRTUAL_ENV", &["venv"]);
            machine.search("python");
        },
        |root| {
            assert_error(
                CUDNN.load_major(12),
                root,
                &["it is part of CUDA 13, not 12"],
            );
            assert_eq!(CUDNN.load().unwrap().cuda_major(), 13);
        },
    );
}

#[test]
fn folders_named_together_are_one_installation() {
    case(
        "",
        |machine| {
            install(machine, "a", "b", "link_12_1");
            machine.set("LD_LIBRARY_PATH", &["old"]);
            machine.set("CUPRIC_LIBRARY_PATH", &["a", "b"]);
        },
        |root| {
            assert_eq!(CUSPARSE.load().unwrap().cuda_major(), 12);
            assert!(is_mapped(&root.join("b/libnvJitLink.so.12")));
        },
    );
}

#[test]
fn a_library_that_would_borrow_from_elsewhere_is_refused() {
    case(
        "",
        |machine| {
            install(machine, "alone", "unlisted", "link_12_4");
            machine.set("LD_LIBRARY_PATH", &["old"]);
            machine.set("CUPRIC_LIBRARY_PATH", &["alone"]);
        },
        |root| {
            assert_error(
                CUSPARSE.load_major(12),
                root,
                &["would use ~/old/libnvJitLink.so.12, from another installation"],
            );
            assert!(!is_mapped(&root.join("old")));
        },
    );
}

#[test]
fn a_companion_already_loaded_from_elsewhere_is_named() {
    case(
        "",
        |machine| {
            install(machine, "new", "new", "link_12_4");
            machine.set("CUPRIC_LIBRARY_PATH", &["old", "new"]);
        },
        |root| {
            NVJITLINK.load().unwrap();
            let reason = "needs ~/new/libnvJitLink.so.12, but the process already has ~/old/libnvJitLink.so.12";
            assert_error(CUSPARSE.load(), root, &[reason]);
        },
    );
}

//! Where libraries are looked for, under which names, and for which CUDA major.

use cupric_sys::components::{CUBLAS, CUDNN, CUFFT, CURAND};

use crate::machine::{assert_error, case};

#[test]
fn a_folder_with_only_versioned_names_is_enough() {
    let files = [
        (&CUBLAS, "libcublas.so.12"),
        (&CUFFT, "libcufft.so.11"),
        (&CURAND, "libcurand.so.10"),
        (&CUDNN, "libcudnn.so.9"),
    ];
    case(
        "",
        |machine| {
            files
                .iter()
                .for_each(|(_, file)| machine.library(&format!("lib/{file}")));
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
            machine.search("");
        },
        |root| {
            for (component, file) in files {
                let library = component.load().unwrap();
                assert_eq!(
                    (library.path(), library.cuda_major()),
                    (&*root.join("lib").join(file), 12)
                );
            }
        },
    );
}

#[test]
fn an_unversioned_name_is_never_opened() {
    case(
        "",
        |machine| {
            machine.library("lib/libcublas.so");
            machine.driver("lib", 12_040);
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |root| {
            let parts = [
                "cuBLAS (libcublas.so.12) was not found",
                "~/lib",
                "`pip install nvidia-cublas-cu12`",
            ];
            assert_error(CUBLAS.load(), root, &parts);
        },
    );
}

#[test]
fn places_are_searched_in_order() {
    // The variable, its value, the folder that this leads to, and the place.
    let order = [
        ("CUPRIC_LIBRARY_PATH", "named", "named", "path"),
        ("LD_LIBRARY_PATH", "system", "system", "system"),
        ("CUDA_HOME", "home", "home/lib64", "toolkit"),
        ("CUDA_PATH", "cuda", "cuda/lib", "toolkit"),
        (
            "VIRTUAL_ENV",
            "venv",
            "venv/lib/python3.12/site-packages/nvidia/cublas/lib",
            "python",
        ),
        ("CONDA_PREFIX", "conda", "conda/lib", "python"),
    ];
    for first in 0..order.len() {
        let remaining = &order[first..];
        let (variable, _, folder, _) = remaining[0];
        case(
            variable,
            |machine| {
                for (variable, value, folder, _) in remaining {
                    machine.library(&format!("{folder}/libcublas.so.12"));
                    machine.set(variable, &[value]);
                }
                // Backwards, since the setting chooses places but not their order.
                let places: Vec<&str> = remaining.iter().rev().map(|(.., place)| *place).collect();
                machine.search(&format!("usual,{}", places.join(",")));
            },
            |root| {
                assert_eq!(
                    CUBLAS.load_major(12).unwrap().path(),
                    root.join(folder).join("libcublas.so.12")
                )
            },
        );
    }
}

#[test]
fn the_newest_major_that_the_driver_runs_is_taken_unless_one_is_named() {
    for (driver, expected) in [
        (Some(12_080), 12),
        (Some(13_000), 13),
        (Some(14_010), 13),
        (None, 13),
    ] {
        case(
            &format!("{driver:?}"),
            |machine| {
                driver.inspect(|version| machine.driver("a", *version));
                machine.library("a/libcublas.so.12");
                machine.library("b/libcublas.so.13");
                machine.set("CUPRIC_LIBRARY_PATH", &["a", "b"]);
            },
            |root| {
                assert_eq!(CUBLAS.load().unwrap().cuda_major(), expected);
                assert_eq!(
                    CUBLAS.load_major(12).unwrap().path(),
                    root.join("a/libcublas.so.12")
                );
                assert_eq!(
                    CUBLAS.load_major(13).unwrap().path(),
                    root.join("b/libcublas.so.13")
                );
                assert_error(
                    CUBLAS.load_major(11),
                    root,
                    &["no known build of cuBLAS for CUDA 11"],
                );
            },
        );
    }
}

#[test]
fn libraries_too_new_for_the_driver_are_refused() {
    case(
        "",
        |machine| {
            machine.driver("lib", 12_080);
            machine.library("lib/libcublas.so.13");
            machine.library("lib/libcurand.so.10");
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |root| {
            assert_error(
                CUBLAS.load(),
                root,
                &["libcublas.so.13: it is for CUDA 13, but the driver runs CUDA 12"],
            );
            assert_error(
                CURAND.load(),
                root,
                &["libcurand.so.10: it is part of CUDA 13, not 12"],
            );
        },
    );
}

#[test]
fn an_unknown_place_is_an_error() {
    case(
        "",
        |machine| machine.search("path,sytem"),
        |root| {
            assert_error(
                CUBLAS.load(),
                root,
                &["CUPRIC_SEARCH has `sytem`", "path, system, toolkit"],
            );
        },
    );
}

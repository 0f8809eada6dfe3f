//! Which driver is accepted, and how its functions are reached.

use std::os::unix::fs::symlink;
use std::{fs, ptr, thread};

use cupric_sys::driver::{CUresult, Driver};

use crate::machine::{assert_error, case, is_mapped};

const STUB: u32 = 34;

#[test]
fn no_driver_is_an_error_that_says_where_and_what_to_do() {
    case(
        "",
        |machine| machine.set("CUPRIC_LIBRARY_PATH", &["empty"]),
        |root| {
            let parts = [
                "(libcuda.so.1) was not found",
                "CUPRIC_LIBRARY_PATH: ~/empty",
                "Install NVIDIA's driver",
            ];
            assert_error(Driver::load(), root, &parts);
        },
    );
}

#[test]
fn the_real_driver_wins_over_an_earlier_stub() {
    for (variable, place) in [
        ("CUPRIC_LIBRARY_PATH", "path"),
        ("LD_LIBRARY_PATH", "system"),
    ] {
        for (version_status, init_status) in [(STUB, STUB), (0, STUB)] {
            case(
                &format!("{place} {version_status}"),
                |machine| {
                    machine.failing_driver("stubs", 13_000, version_status, init_status);
                    machine.driver("real", 12_040);
                    machine.set(variable, &["stubs", "real"]);
                    machine.search(place);
                },
                |root| {
                    assert_eq!(
                        Driver::load().unwrap().path(),
                        root.join("real/libcuda.so.1")
                    );
                    // NVIDIA's other libraries ask for the driver by name.
                    // SAFETY: the name is one of the two fakes, which have no initialisers.
                    let _by_name = unsafe { libloading::Library::new("libcuda.so.1") }.unwrap();
                    assert!(!is_mapped(&root.join("stubs")));
                },
            );
        }
    }
}

#[test]
fn with_only_the_stub_the_error_names_it() {
    case(
        "",
        |machine| {
            machine.failing_driver("stubs", 0, STUB, STUB);
            machine.set("CUPRIC_LIBRARY_PATH", &["stubs"]);
        },
        |root| {
            assert_error(
                Driver::load(),
                root,
                &["~/stubs/libcuda.so.1: it is the toolkit's stub"],
            )
        },
    );
}

#[test]
fn each_unusable_file_is_refused_with_its_reason() {
    case(
        "",
        |machine| {
            machine.driver("old", 11_080);
            machine.failing_driver("failing", 0, 999, 0);
            machine.library("other/libcuda.so.1");
            fs::write(machine.path("text/libcuda.so.1"), "not a library").unwrap();
            machine.set("CUPRIC_LIBRARY_PATH", &["old", "failing", "other", "text"]);
        },
        |root| {
            let parts = [
                "~/old/libcuda.so.1: it runs CUDA 11.8, but 12.0 or later is needed",
                "~/failing/libcuda.so.1: `cuDriverGetVersion` failed with CUDA_ERROR_UNKNOWN",
                "~/other/libcuda.so.1: it has no `cuDriverGetVersion`",
                "Refused ~/text/libcuda.so.1",
            ];
            assert_error(Driver::load(), root, &parts);
        },
    );
}

#[test]
fn a_driver_without_devices_loads() {
    case(
        "",
        |machine| {
            machine.failing_driver("lib", 13_990, 0, CUresult::ERROR_NO_DEVICE.0);
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |_| {
            // SAFETY: 0 is the valid argument.
            let status = unsafe { Driver::load().unwrap().cuInit(0) };
            assert_eq!(status, Ok(CUresult::ERROR_NO_DEVICE));
        },
    );
}

#[test]
fn a_missing_symbol_fails_only_its_own_call() {
    case(
        "",
        |machine| {
            machine.driver("lib", 12_000);
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |root| {
            let driver = Driver::load().unwrap();
            let [start, end] = [10, 17].map(ptr::without_provenance_mut);
            // The second round meets what the first remembered.
            for _ in 0..2 {
                let mut time = 0.0;
                // SAFETY: the fake only writes `time`, and takes the events as numbers.
                let (newer, older) = unsafe {
                    (
                        driver.cuEventElapsedTime_v2(&mut time, start, end),
                        driver.cuEventElapsedTime(&mut time, start, end),
                    )
                };
                assert_eq!((older, time), (Ok(CUresult::SUCCESS), 7.0));
                assert_eq!(newer.unwrap_err().symbol(), "cuEventElapsedTime_v2");
                assert_error(
                    newer,
                    root,
                    &[
                        "`cuEventElapsedTime_v2`",
                        "the CUDA driver at ~/lib/libcuda.so.1",
                    ],
                );
            }
        },
    );
}

#[test]
fn all_threads_share_one_driver_known_by_its_real_path() {
    case(
        "",
        |machine| {
            machine.driver("store", 12_000);
            symlink(
                machine.path("store/libcuda.so.1"),
                machine.path("lib/libcuda.so.1"),
            )
            .unwrap();
            machine.set("CUPRIC_LIBRARY_PATH", &["lib"]);
        },
        |root| {
            let threads = [(); 8].map(|()| thread::spawn(|| Driver::load().unwrap()));
            let drivers = threads.map(|thread| thread.join().unwrap());
            assert!(drivers.iter().all(|driver| ptr::eq(*driver, drivers[0])));
            assert_eq!(drivers[0].path(), root.join("store/libcuda.so.1"));
        },
    );
}

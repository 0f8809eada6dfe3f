//! Which device `Device::best` gives, and what it says when that is no GPU.

use cupric::ErrorKind::{InvalidArgument, OutOfMemory, Unavailable};
use cupric::sys::driver::CUresult;
use cupric::{Device, Result, Version};

use crate::kernels;
use crate::machine::{Machine, ONE_GPU, TWO_GPUS, root};
use crate::probe::{self, assert_error};

const NO_DRIVER: Machine = Machine {
    folders: &["empty"],
    ..ONE_GPU
};

fn set(machine: Machine, setting: &'static str) -> Machine {
    let setting = Some(setting);
    Machine { setting, ..machine }
}

/// Asserts that the best device is a working CPU, for a reason with these parts.
#[track_caller]
fn assert_cpu(reason: &[&str]) -> Result<()> {
    let stream = Device::best()?.stream()?;
    assert!(!stream.device().is_gpu());
    assert_error(
        Device::why_no_gpu().map_or(Ok(()), Err),
        Unavailable,
        reason,
    );
    let (x, mut y) = (stream.upload(&[1, 2])?, stream.filled(2, 10)?);
    kernels::add(stream.over(2), &x, &mut y)?;
    assert_eq!(y.to_vec()?, [11, 12]);
    Ok(())
}

#[test]
fn without_a_driver_the_cpu_is_best() {
    NO_DRIVER.run(|| {
        assert_eq!(Device::gpu_count(), 0);
        assert_cpu(&["libcuda.so.1", "was not found"])
    });
}

#[test]
fn with_only_the_stub_the_cpu_is_best_and_the_reason_names_it() {
    let folders = &["stub"];
    Machine { folders, ..ONE_GPU }.run(|| {
        let path = root().join("stub/libcuda.so.1");
        assert_cpu(&[path.to_str().unwrap(), "toolkit's stub"])
    });
}

#[test]
fn the_real_driver_wins_over_an_earlier_stub() {
    let folders = &["stub", "driver"];
    Machine { folders, ..ONE_GPU }.run(|| {
        let device = Device::best()?;
        assert_eq!(device.to_string(), "cuda:0 (Fake GPU)");
        let properties = device.properties();
        assert_eq!(properties.driver_version, Some(Version::new(12, 4)));
        assert_eq!(properties.compute_capability, Some(Version::new(9, 0)));
        assert_eq!(properties.memory_bytes, 64 << 20);
        assert!(Device::why_no_gpu().is_none());
        Ok(())
    });
}

#[test]
fn with_a_driver_but_no_gpu_the_cpu_is_best() {
    Machine::with("").run(|| assert_cpu(&["CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"]));
}

#[test]
fn a_gpu_that_is_too_old_is_passed_over() {
    Machine::with("old").run(|| assert_cpu(&["compute capability 6.1", "7.0 or later"]));
    Machine::with("old plain").run(|| {
        assert_eq!(Device::best()?.gpu_index(), Some(1));
        assert_error(Device::gpu(0), Unavailable, &["compute capability 6.1"]);
        Ok(())
    });
}

#[test]
fn a_gpu_that_fails_to_open_is_an_error_and_not_the_cpu() {
    ONE_GPU.run(|| {
        assert_eq!(Device::gpu_count(), 1);
        let calls = probe::calls_of(|| Device::best().map(drop))?;
        let retain = calls.iter().position(|call| call.ends_with("CtxRetain"));
        probe::fail(retain.unwrap(), 1, CUresult::ERROR_OUT_OF_MEMORY);
        assert_error(Device::best(), OutOfMemory, &["cuDevicePrimaryCtxRetain"]);
        assert!(Device::best()?.is_gpu());
        Ok(())
    });
}

#[test]
fn the_setting_picks_a_gpu() {
    for (setting, index) in [("", 0), ("cuda", 0), ("cuda:1", 1), (" CUDA:1 ", 1)] {
        set(TWO_GPUS, setting).run(|| {
            assert_eq!(Device::best()?.gpu_index(), Some(index));
            Ok(())
        });
    }
}

#[test]
fn the_setting_picks_the_cpu_without_touching_the_driver() {
    set(ONE_GPU, "cpu").run(|| {
        assert_cpu(&["CUPRIC_DEVICE is `cpu`"])?;
        assert_eq!(probe::calls(), [""; 0]);
        Ok(())
    });
}

#[test]
fn a_setting_that_names_no_usable_gpu_is_an_error() {
    for (machine, setting, reason) in [
        (NO_DRIVER, "cuda", "was not found"),
        (Machine::with(""), "cuda", "CUDA_ERROR_NO_DEVICE"),
        (Machine::with("old"), "cuda", "compute capability 6.1"),
        (TWO_GPUS, "cuda:7", "no GPU 7: the driver sees 2"),
        (TWO_GPUS, "cuda:4294967296", "no GPU 4294967296"),
    ] {
        set(machine, setting).run(|| {
            let named = format!("CUPRIC_DEVICE is `{setting}`");
            assert_error(Device::best(), Unavailable, &[&named, reason]);
            Ok(())
        });
    }
}

#[test]
fn a_setting_that_is_nonsense_is_an_error() {
    for setting in ["gpu", "cuda:", "cuda:-1", "cuda:one", "cuda0", "0"] {
        set(ONE_GPU, setting).run(|| {
            let parts = [&format!("`{setting}`"), "`cpu`, `cuda` or `cuda:N`"];
            assert_error(Device::best(), InvalidArgument, &parts);
            Ok(())
        });
    }
}

//! Code from other compilers.

use cupric::ErrorKind::{Compile, Unsupported};
use cupric::{Device, Graph, Launch, Module};

use crate::kernels;
use crate::machine::{Machine, ONE_GPU};
use crate::probe::{self, assert_error, calls_of, count};

pub(crate) const PTX: &str = "
.version 7.0
.target sm_70
.address_size 64
.visible .entry touch(.param .u64 data) { ret; }";

/// Zeros, with some little-endian fields set.
fn image(len: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut image = vec![0; len];
    for (at, bytes) in fields {
        image[*at..][..bytes.len()].copy_from_slice(bytes);
    }
    image
}

/// An ELF header, and one section of 32 bytes before or after its own header.
fn cubin(table: u8, section: u8) -> Vec<u8> {
    let header = usize::from(table);
    let fields: [(usize, &[u8]); _] = [
        (0, b"\x7fELF\x02\x01"),
        (0x28, &[table]),
        (0x3a, &[64, 0, 1]),
        (header + 4, &[1]),
        (header + 0x18, &[section]),
        (header + 0x20, &[32]),
    ];
    image(160, &fields)
}

/// A header of 16 bytes, and 48 more.
fn fatbin() -> Vec<u8> {
    image(
        64,
        &[(0, &0xba55_ed50u32.to_le_bytes()), (4, &[1, 0, 16, 0, 48])],
    )
}

#[test]
fn ptx_that_is_too_new_is_an_error_with_both_versions() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let loaded = Module::load(&device, PTX.replace("7.0", "99.0"));
        assert_error(loaded, Unsupported, &["99.0", "CUDA 12.4", "update"]);
        assert_eq!(
            Module::load(&device, PTX)?.function("touch")?.name(),
            "touch"
        );
        Ok(())
    });
}

#[test]
fn a_binary_cut_short_anywhere_never_reaches_the_driver() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        for (kind, image) in [
            ("cubin", cubin(64, 128)),
            ("cubin", cubin(96, 64)),
            ("fatbin", fatbin()),
        ] {
            let before = probe::calls();
            for len in 0..image.len() {
                let reason = if len < 4 { "is not a" } else { "cut short" };
                assert_error(
                    Module::load(&device, &image[..len]),
                    Compile,
                    &[kind, reason],
                );
            }
            assert_eq!(probe::calls(), before);
            let calls = calls_of(|| Module::load(&device, &image).map(drop))?;
            assert_eq!(count(&calls, "cuModuleLoadDataEx"), 1);
        }
        Ok(())
    });
}

#[test]
fn a_launch_captured_before_a_variable_was_looked_up_counts_as_writing_it() {
    ONE_GPU.run(|| {
        let (device, ptx) = (Device::gpu(0)?, format!("{PTX} .global .u32 count;"));
        let (stream, module) = (device.stream()?, Module::load(&device, ptx)?);
        let (mut graph, touch) = (Graph::new(&device)?, module.function("touch")?);
        // SAFETY: the kernel takes one pointer, and does nothing.
        graph.add(&[], || unsafe {
            touch.launch(stream.grid(1, 1), (0usize,))
        })?;
        let (count, mut copy) = (module.global::<u32>("count")?, stream.alloc(1)?);
        graph.add(&[], || stream.copy(&count, &mut copy))?;
        assert!(graph.to_dot()?.contains("n0 -> n1"));
        Ok(())
    });
}

#[test]
fn a_specialised_entry_is_loaded_once_and_unloaded_after_its_launches() {
    let eager = Machine {
        specialise: "eager",
        ..ONE_GPU
    };
    eager.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let loads_for = |len| {
            let (x, mut y) = (stream.zeros(len)?, stream.zeros(len)?);
            let calls = calls_of(|| kernels::add(stream.over(len), &x, &mut y))?;
            cupric::Result::Ok(count(&calls, "cuModuleLoadDataEx"))
        };
        assert_eq!([loads_for(9)?, loads_for(9)?, loads_for(7)?], [2, 0, 1]);
        Ok(())
    });
}

#[cupric::kernels]
mod apart {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn first(_: Thread) {}

    #[kernel]
    pub(super) fn second(_: Thread) {}
}

#[cupric::kernels]
mod sharing {
    use cupric::kernel::*;

    #[cfg(target_arch = "nvptx64")]
    core::arch::global_asm!(".global .u32 launches;");

    fn count_launch() {
        // SAFETY: the variable is declared above, and the addition is atomic.
        #[cfg(target_arch = "nvptx64")]
        unsafe {
            core::arch::asm!("red.global.add.u32 [launches], 1;")
        };
    }

    #[kernel]
    pub(super) fn first(_: Thread) {
        count_launch();
    }

    #[kernel]
    pub(super) fn second(_: Thread) {
        count_launch();
    }
}

#[test]
fn each_kernel_is_loaded_alone_unless_it_shares_a_variable() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let loads_for = |kernel: fn(Launch<'_>) -> cupric::Result<()>| {
            let calls = calls_of(|| kernel(stream.over(1)))?;
            cupric::Result::Ok(count(&calls, "cuModuleLoadDataEx"))
        };
        let (first, second) = (apart::first, apart::second);
        assert_eq!(
            [loads_for(first)?, loads_for(second)?, loads_for(first)?],
            [1, 1, 0]
        );
        assert_eq!(
            [loads_for(sharing::first)?, loads_for(sharing::second)?],
            [1, 0]
        );
        Ok(())
    });
}

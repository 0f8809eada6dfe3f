//! Unified memory on old and new drivers, and where the host cannot share it.

use cupric::ErrorKind::Unsupported;
use cupric::sys::driver::CUmem_advise as A;
use cupric::{Advice, Device};

use crate::machine::{Machine, TWO_GPUS};
use crate::probe::{self, assert_error, calls_of, count};

#[test]
fn hints_take_the_form_that_the_driver_has() {
    for (version, suffix) in [(12_000, ""), (12_010, ""), (12_020, "_v2"), (13_000, "_v2")] {
        Machine {
            version,
            ..TWO_GPUS
        }
        .run(|| {
            let (stream, second, cpu) =
                (Device::gpu(0)?.stream()?, Device::gpu(1)?, Device::cpu()?);
            let x = stream.unified::<u32>(8)?;
            let part = x.slice(2..5)?;
            for (device, place) in [(&second, "GPU 1"), (&cpu, "host")] {
                let calls = calls_of(|| {
                    part.advise(Advice::PreferredLocation(device))?;
                    part.unadvise(Advice::AccessedBy(device))?;
                    stream.prefetch(part, device)
                })?;
                let names = ["cuMemAdvise", "cuMemAdvise", "cuMemPrefetchAsync"];
                assert_eq!(calls, names.map(|name| format!("{name}{suffix}")));
                let [set, unset] = [A::SET_PREFERRED_LOCATION.0, A::UNSET_ACCESSED_BY.0];
                let hints = [
                    &format!("advice {set}"),
                    &format!("advice {unset}"),
                    "prefetch",
                ];
                assert_eq!(
                    probe::hints(),
                    hints.map(|hint| format!("{hint}, 8..20, {place}"))
                );
            }
            assert_eq!(*x.host()?, [0; 8]);
            Ok(())
        });
    }
}

#[test]
fn a_gpu_that_shuts_the_host_out_has_pinned_but_no_unified_memory() {
    Machine::with("exclusive").run(|| {
        let stream = Device::gpu(0)?.stream()?;
        assert_error(
            stream.unified::<u32>(4),
            Unsupported,
            &["use pinned memory"],
        );
        assert_eq!(count(&probe::calls(), "cuMemAllocManaged"), 0);
        assert_eq!(*stream.pinned::<u32>(4)?.host()?, [0; 4]);
        Ok(())
    });
}

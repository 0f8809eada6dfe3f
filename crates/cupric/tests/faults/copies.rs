//! Copies between every two places that memory can be in.

use cupric::{Buffer, Device, Result, Stream};

use crate::devices::streams;
use crate::machine::{Machine, TWO_GPUS};
use crate::ordering::shuffle;
use crate::probe::{self, calls_of, count};

type Allocate = fn(&Stream, usize) -> Result<Buffer<u32>>;

/// Each end has work queued before and after the copy, on a stream that is not the copy's.
fn copy_everywhere(len: usize) -> Result<()> {
    let (owners, copiers) = (streams()?, streams()?);
    let kinds: [(_, Allocate); _] = [
        ("device", Stream::alloc),
        ("pinned", Stream::pinned),
        ("unified", Stream::unified),
    ];
    let places = || {
        owners
            .iter()
            .flat_map(|owner| kinds.map(|kind| (owner, kind)))
    };
    let pairs = places().flat_map(|from| places().map(move |to| (from, to)));
    let data: Vec<u32> = (10..).take(len).collect();
    let expected = [&[2], &data[..], &[3]].concat();
    for ((of_x, (x_kind, new_x)), (of_y, (y_kind, new_y))) in pairs {
        for stream in &copiers {
            let (mut x, mut y) = (new_x(of_x, len)?, new_y(of_y, len + 2)?);
            of_x.upload_into(&data, &mut x)?;
            of_y.fill(2, &mut y)?;
            stream.copy(&x, y.slice_mut(1..=len)?)?;
            of_x.fill(1, &mut x)?;
            of_y.fill(3, y.slice_mut(len + 1..)?)?;
            let case = format!("{x_kind} of {of_x:?} to {y_kind} of {of_y:?} on {stream:?}");
            assert!(y.to_vec()? == expected, "{case}");
            // Now both are freed while a copy is queued.
            stream.copy(y.slice(..len)?, &mut x)?;
            drop((x, y));
            assert_eq!(probe::violations(), [""; 0], "{case}");
        }
    }
    Ok(())
}

#[test]
fn any_stream_copies_between_any_two_places() {
    for gpus in ["plain plain", "plain apart", "poolless plain"] {
        Machine::with(gpus).run(|| {
            // Larger data is not set aside on its way from the host.
            [5, 20_000].into_iter().try_for_each(copy_everywhere)?;
            probe::wait_for_releases();
            Ok(())
        });
    }
}

#[test]
fn the_same_copies_work_with_peer_access_one_way() {
    TWO_GPUS.run(|| {
        let (first, second) = (Device::gpu(0)?, Device::gpu(1)?);
        first.enable_peer_access(&second)?;
        copy_everywhere(5)?;
        drop((first, second));
        probe::wait_for_releases();
        Ok(())
    });
}

#[test]
fn a_copy_between_gpus_does_not_hold_up_the_host() {
    TWO_GPUS.run(|| {
        let [a, b, _] = streams()?;
        for stream in [&a, &b] {
            let (x, mut y) = (a.filled(4, 7u32)?, b.zeros(4)?);
            let calls = calls_of(|| stream.copy(&x, &mut y))?;
            assert_eq!(count(&calls, "cuMemcpyPeerAsync"), 1);
            assert!(!calls.iter().any(|call| call.contains("Synchronize")));
            assert_eq!(y.to_vec()?, [7; 4]);
        }
        Ok(())
    });
}

#[test]
fn a_stream_waits_for_a_copy_that_it_passed_to_another() {
    TWO_GPUS.run(|| {
        let [a, b, cpu] = streams()?;
        let (x, mut y) = (a.filled(4, 7u32)?, b.pinned::<u32>(4)?);
        let seen = y.as_raw().cast::<[u32; 4]>();
        for (stream, value) in [(&b, 8), (&cpu, 9)] {
            let mut x = x.try_clone()?;
            a.fill(value, &mut x)?;
            stream.copy(&x, &mut y)?;
            stream.synchronize()?;
            // SAFETY: the memory is on the host, and no work on it is left. A guard would wait.
            assert_eq!(unsafe { seen.read() }, [value; 4]);
        }
        drop((a, b, cpu, x, y));
        probe::wait_for_releases();
        Ok(())
    });
}

#[test]
fn random_work_on_three_devices_equals_a_serial_run() {
    for machine in [TWO_GPUS, Machine::with("poolless apart")] {
        machine.run(|| {
            (0..10).try_for_each(|seed| shuffle(&Device::all()?, seed))?;
            probe::wait_for_releases();
            Ok(())
        });
    }
}

//! Pinned and unified memory, host allocators, and lent slices.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cupric::allocator_api2::boxed::Box as BoxIn;
use cupric::allocator_api2::vec::Vec as VecIn;
use cupric::{Advice, Buffer, Device, ErrorKind, Graph, HostAllocator, MemoryKind, Result, Stream};

use crate::panics::kernels::read_then_meet;
use crate::support::kernels::{add, scale};
use crate::support::{delay, device, fails, random, refused, stream, streams};

fn both_kinds(stream: &Stream, len: usize) -> Result<[Buffer<u32>; 2]> {
    Ok([stream.pinned(len)?, stream.unified(len)?])
}

#[test]
fn a_guard_waits_for_the_work_on_every_stream() -> Result<()> {
    let [a, b] = streams();
    for mut buffer in both_kinds(&a, 1001)? {
        assert_eq!(*buffer.host()?, [0; 1001]);
        buffer.host_mut()?.copy_from_slice(&random(1001, 1));
        let mut copy = b.zeros(1001)?;
        delay(&a)?;
        add(a.over(1001), 5, &mut buffer)?;
        assert_eq!(buffer.host()?[1000], random(1001, 1)[1000].wrapping_add(5));

        let before = buffer.to_vec()?;
        delay(&b)?;
        b.copy(&buffer, &mut copy)?;
        buffer.host_mut()?.fill(0);
        assert_eq!(copy.to_vec()?, before);
    }
    Ok(())
}

#[test]
fn a_replay_is_refused_while_the_host_has_a_slice() -> Result<()> {
    let stream = stream();
    for mut buffer in both_kinds(&stream, 8)? {
        let (graph, ()) = Graph::capture(device(), || add(stream.over(8), 1, &mut buffer))?;
        let slice = buffer.host()?;
        fails(graph.replay(&stream), ErrorKind::InvalidState, &["guard"]);
        // Reading it is no conflict.
        assert_eq!(stream.download(&buffer)?, *slice);
        drop(slice);
        graph.replay(&stream)?;
        assert_eq!(*buffer.host()?, [1; 8]);
    }
    Ok(())
}

#[test]
fn a_forgotten_guard_keeps_work_away_until_the_next_one() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.pinned::<u32>(8)?;
    std::mem::forget(buffer.host_mut()?);
    fails(
        stream.fill(1, &mut buffer),
        ErrorKind::InvalidState,
        &["guard"],
    );
    assert_eq!(*buffer.host_mut()?, [0; 8]);
    stream.fill(1, &mut buffer)?;
    assert_eq!(*buffer.host()?, [1; 8]);
    Ok(())
}

#[test]
fn the_host_can_fill_one_half_while_a_stream_has_the_other() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.pinned::<u32>(6)?;
    let (left, right) = buffer.split_at_mut(2)?;
    let mut left = left.host_mut()?;
    stream.fill(7, right)?;
    left.fill(1);
    drop(left);
    assert_eq!(*buffer.host()?, [1, 1, 7, 7, 7, 7]);
    Ok(())
}

#[test]
fn a_guard_reports_a_panic_behind_the_contents() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.pinned(3)?;
    read_then_meet(stream.grid(1, 3), &stream.zeros(2)?, &mut buffer)?;
    fails(buffer.host(), ErrorKind::KernelPanic, &["read_then_meet"]);
    fails(stream.synchronize(), ErrorKind::KernelPanic, &[]);
    buffer.host_mut()?.fill(4);
    assert_eq!(buffer.to_vec()?, [4; 3]);
    Ok(())
}

#[test]
fn device_memory_has_no_guard_and_takes_no_hints() -> Result<()> {
    let stream = stream();
    let buffer = stream.zeros::<u8>(4)?;
    assert_eq!(buffer.kind(), MemoryKind::Device);
    refused(buffer.host(), &["pinned or unified"]);
    refused(buffer.advise(Advice::ReadMostly), &["not in unified"]);
    refused(
        stream.prefetch(&stream.pinned::<u8>(1)?, device()),
        &["not in unified"],
    );
    Ok(())
}

#[test]
fn hints_change_no_result() -> Result<()> {
    let (stream, cpu) = (stream(), Device::cpu()?);
    let mut buffer = stream.unified::<u32>(100_000)?;
    let places = [device(), &cpu].map(|to| [Advice::PreferredLocation(to), Advice::AccessedBy(to)]);
    for (round, advice) in (1..).zip(places.as_flattened().iter().chain([&Advice::ReadMostly])) {
        buffer.advise(*advice)?;
        stream.prefetch(&buffer, device())?;
        add(stream.over(buffer.len()), 1, &mut buffer)?;
        stream.prefetch(buffer.slice(7..)?, &cpu)?;
        assert!(buffer.host()?.iter().all(|value| *value == round));
        buffer.unadvise(*advice)?;
    }
    stream.prefetch(&stream.unified::<u8>(0)?, device())
}

#[test]
fn copies_go_between_every_kind_and_both_devices() -> Result<()> {
    let streams = [stream(), Device::cpu()?.stream()?];
    for len in [1001, 1_200_001] {
        let mut buffers = Vec::new();
        for stream in &streams {
            buffers.push(stream.zeros(len)?);
            buffers.extend(both_kinds(stream, len)?);
        }
        let (mut expected, mut round) = (random(len, 1), 0);
        for stream in &streams {
            for (from, to) in (0..36)
                .map(|pair| (pair / 6, pair % 6))
                .filter(|(a, b)| a != b)
            {
                let [from, to] = buffers.get_disjoint_mut([from, to]).unwrap();
                round += 1;
                (expected[0], expected[len - 1]) = (round, round);
                from.device().stream()?.upload_into(&expected, &mut *from)?;
                stream.copy(&*from, &mut *to)?;
                assert!(to.to_vec()? == expected, "{from:?} to {to:?} on {stream:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn collections_live_in_host_memory_and_are_lent_to_kernels() -> Result<()> {
    #[repr(align(8192))]
    struct Aligned(u8);

    let stream = stream();
    for allocator in [
        HostAllocator::pinned(device()),
        HostAllocator::unified(device()),
    ] {
        let (mut from, mut to) = (VecIn::new_in(allocator.clone()), VecIn::new_in(&allocator));
        from.extend(0..1_100_000u32);
        to.resize(1000, u32::MAX);
        assert!(stream.upload(&from)?.to_vec()? == *from);
        stream.lend(&from[5..], |from| {
            stream.lend_mut(&mut to, |to| {
                delay(&stream).and_then(|()| scale(stream.over(1000), 3, from, to))
            })
        })?;
        assert!(to.iter().copied().eq((5..1005).map(|i| 3 * i)));
        let aligned = BoxIn::new_in(Aligned(9), &allocator);
        assert_eq!((aligned.0, (&raw const *aligned).addr() % 8192), (9, 0));
    }
    Ok(())
}

#[test]
fn a_lent_slice_never_changes_once_it_is_back() -> Result<()> {
    let stream = Device::cpu()?.stream()?;
    let mut data = [0u32; 64];
    let early_error = stream.lend_mut(&mut data, |mut view| {
        delay(&stream)?;
        add(stream.over(64), 1, &mut view)?;
        view.slice_mut(65..).map(drop)
    });
    refused(early_error, &["65"]);
    assert_eq!(data, [1; 64]);

    let unwinding = AssertUnwindSafe(|| {
        stream.lend_mut(&mut data, |view| -> Result<()> {
            delay(&stream)?;
            add(stream.over(64), 1, view)?;
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(catch_unwind(unwinding).is_err());
    assert_eq!(data, [2; 64]);

    let capture = |view: cupric::ViewMut<'_, u32>| {
        Graph::capture(stream.device(), || add(stream.over(64), 1, view))
    };
    let (graph, ()) = stream.lend_mut(&mut data, capture)?;
    fails(
        graph.replay(&stream),
        ErrorKind::InvalidState,
        &["no longer lent"],
    );
    Ok(())
}

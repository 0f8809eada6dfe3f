//! A kernel's panic, and who hears of it.

use cupric::{ErrorKind, Result};

use crate::support::{self, alone, fails, stream, streams};

#[cupric::kernels]
pub(crate) mod kernels {
    use cupric::kernel::*;

    pub(crate) const READ_LINE: u32 = 15;

    #[kernel]
    pub(crate) fn read_then_meet(t: Thread, from: &[u32], mut to: Out<u32>) {
        let value = from[t.global_rank()];
        t.barrier();
        to.mine(&t).for_each(|(_, to)| *to = value);
    }

    #[kernel]
    pub(crate) fn divide(t: Thread, divisors: &[i32], mut values: Out<i32>) {
        for (i, value) in values.mine(&t) {
            *value /= divisors[i];
        }
    }

    #[kernel]
    pub(super) fn check(t: Thread, limit: usize) {
        assert!(t.global_rank() < limit, "too many threads");
    }

    #[kernel]
    pub(super) fn wait_with_a_destructor(t: Thread, dropped: Cells<u32>) {
        struct Counted<'a>(Cells<'a, u32>);
        impl Drop for Counted<'_> {
            fn drop(&mut self) {
                self.0.atomic(0).add(1);
            }
        }
        assert!(t.thread_rank() < 5, "too many threads");
        let _counted = Counted(dropped);
        t.barrier();
    }

    #[kernel]
    pub(super) fn store(index: usize, cells: Cells<u32>, tile: Shared<[u32; 4]>) {
        tile.set(index, 1);
        cells.set(index, tile.get(index));
    }
}

#[track_caller]
fn panicked<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    assert!(!fails(outcome, ErrorKind::KernelPanic, parts).is_fatal());
}

#[test]
fn a_bad_index_before_a_barrier_is_reported_and_the_next_launch_works() -> Result<()> {
    alone(|| {
        let stream = stream();
        let (from, mut to) = (stream.filled(10, 4)?, stream.zeros(10)?);
        kernels::read_then_meet(stream.grid(1, 11), &from, &mut to)?;
        let place = format!("{}:{}", file!(), kernels::READ_LINE);
        let parts = [
            "kernel `read_then_meet` panicked",
            &place,
            "block (0,0,0), thread (10,0,0)",
            "index out of bounds",
        ];
        panicked(to.to_vec(), &parts);
        kernels::read_then_meet(stream.grid(1, 10), &from, &mut to)?;
        assert_eq!(to.to_vec()?, [4; 10]);
        Ok(())
    })
}

#[test]
fn a_bad_division_is_reported() -> Result<()> {
    let stream = stream();
    for (divisor, message) in [(0, "divide by zero"), (-1, "divide with overflow")] {
        let mut values = stream.filled(3, i32::MIN)?;
        let divisors = stream.upload(&[1, divisor, 1])?;
        kernels::divide(stream.over(3), &divisors, &mut values)?;
        panicked(stream.synchronize(), &["`divide`", "panics.rs:23", message]);
        stream.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_million_failed_assertions_give_one_error() -> Result<()> {
    let stream = stream();
    kernels::check(stream.over(1 << 20), 5)?;
    let event = stream.record()?;
    panicked(event.synchronize(), &["panics.rs:29", "too many threads"]);
    stream.synchronize()
}

#[test]
fn cells_and_shared_memory_check_their_indices() -> Result<()> {
    let stream = stream();
    for (index, line) in [(4, "panics.rs:47"), (3, "panics.rs:48")] {
        kernels::store(stream.grid(1, 1), index, &mut stream.zeros(3)?)?;
        panicked(stream.synchronize(), &[line, "index out of bounds"]);
    }
    Ok(())
}

#[test]
fn a_panic_reaches_the_readers_of_its_output_and_nobody_else() -> Result<()> {
    let [a, b, c] = streams();
    let (from, mut bad, mut copy) = (a.filled(10, 4)?, a.zeros(11)?, b.zeros(11)?);
    kernels::read_then_meet(a.grid(1, 11), &from, &mut bad)?;
    b.copy(&bad, &mut copy)?;
    let mut unrelated = c.zeros(10)?;
    support::kernels::scale(c.over(10), 2, &from, &mut unrelated)?;

    assert_eq!(unrelated.to_vec()?, [8; 10]);
    c.synchronize()?;
    panicked(b.synchronize(), &["read_then_meet"]);
    panicked(a.synchronize(), &["read_then_meet"]);
    Ok(())
}

#[test]
fn a_failed_output_stays_so_until_it_is_written_or_accepted() -> Result<()> {
    let stream = stream();
    let (from, mut bad) = (stream.filled(10, 4)?, stream.zeros(11)?);
    kernels::read_then_meet(stream.grid(1, 11), &from, &mut bad)?;
    let mut host = [77; 11];
    for _ in 0..2 {
        panicked(stream.download_into(&bad, &mut host), &["read_then_meet"]);
    }
    stream.synchronize()?;
    assert_eq!(host, [77; 11]);

    stream.fill(1, bad.slice_mut(..5)?)?;
    assert_eq!(bad.slice(..5)?.to_vec()?, [1; 5]);
    bad.forget_failure()?;
    assert_eq!(bad.to_vec()?[10], 0);
    Ok(())
}

#[test]
fn slices_that_grow_fail_only_where_they_meet_a_panic() -> Result<()> {
    let stream = stream();
    let divisors = stream.upload(&[1, 1, 1, 1, 0])?;
    let (mut values, mut quotients) = (stream.filled(9, 2)?, stream.filled(9, 64)?);
    for len in 1..=5 {
        kernels::divide(stream.over(len), &divisors, values.slice_mut(..len)?)?;
    }
    panicked(stream.synchronize(), &["divide"]);
    panicked(values.slice(4..5)?.to_vec(), &["divide"]);
    assert_eq!(values.slice(5..)?.to_vec()?, [2; 4]);

    stream.fill(2, values.slice_mut(..4)?)?;
    for len in 1..=5 {
        let (divisors, part) = (values.slice(..len)?, quotients.slice_mut(..len)?);
        kernels::divide(stream.over(len), divisors, part)?;
        if len == 4 {
            assert_eq!(quotients.slice(..5)?.to_vec()?, [4, 8, 16, 32, 64]);
        }
    }
    panicked(quotients.slice(..1)?.to_vec(), &["divide"]);
    assert_eq!(quotients.slice(5..)?.to_vec()?, [64; 4]);
    Ok(())
}

#[test]
fn the_device_reports_a_panic_on_a_dropped_stream() -> Result<()> {
    alone(|| {
        kernels::check(stream().over(8), 5)?;
        panicked(support::device().synchronize(), &["too many threads"]);
        support::device().synchronize()
    })
}

#[test]
fn dropping_streams_tells_nobody_of_a_panic_and_so_forgives_none() -> Result<()> {
    alone(|| {
        let [a, b] = streams();
        let mut bad = a.zeros(11)?;
        kernels::read_then_meet(a.grid(1, 11), &a.zeros(10)?, &mut bad)?;
        let mut copy = b.zeros(11)?;
        b.copy(&bad, &mut copy)?;
        drop((b, copy));
        // The write makes the buffer let go of `b`.
        support::kernels::add(a.over(11), 1, &mut bad)?;
        support::device().pool().trim(0)?;
        drop(stream().zeros::<u8>(1)?);

        support::kernels::add(a.over(11), 1, &mut bad)?;
        panicked(stream().download(&bad), &["read_then_meet"]);
        Ok(())
    })
}

#[test]
fn reporting_one_panic_does_not_forgive_a_later_one() -> Result<()> {
    let [a, b, c] = streams();
    let (from, mut first, mut second) = (a.zeros(10)?, a.zeros(11)?, a.zeros(11)?);
    kernels::read_then_meet(a.grid(1, 11), &from, &mut first)?;
    kernels::read_then_meet(a.grid(1, 11), &from, &mut second)?;
    panicked(b.download(&first), &["read_then_meet"]);
    support::kernels::add(c.over(11), 1, &mut second)?;
    panicked(c.download(&second), &["read_then_meet"]);
    support::kernels::add(c.over(11), 1, &mut second)?;
    c.download(&second).map(drop)
}

#[test]
fn threads_that_wait_for_one_that_panics_run_their_destructors() -> Result<()> {
    let stream = stream();
    let mut dropped = stream.zeros(1)?;
    kernels::wait_with_a_destructor(stream.grid(1, 6), &mut dropped)?;
    panicked(stream.synchronize(), &["too many threads"]);
    dropped.forget_failure()?;
    assert_eq!(dropped.to_vec()?, [5]);
    Ok(())
}

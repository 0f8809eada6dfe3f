//! Buffers order their own use across streams and threads.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use cupric::{Device, Result};

use crate::support::{alone, delay, device, kernels, random, refused, stream, streams};

const LEN: usize = 100_000;

#[test]
fn a_free_waits_for_a_reader_on_another_stream() -> Result<()> {
    let [a, b] = streams();
    let (x, mut y) = (a.filled(LEN, 7u32)?, b.zeros(LEN)?);
    delay(&b)?;
    b.copy(&x, &mut y)?;
    drop(x);
    let reused = a.filled(LEN, 9u32)?;
    assert!(y.to_vec()? == [7; LEN]);
    assert!(reused.to_vec()? == [9; LEN]);
    Ok(())
}

#[test]
fn a_write_waits_for_every_reader() -> Result<()> {
    let [a, slow, fast] = streams();
    let old = random(LEN, 1);
    let (mut x, mut late, mut early) = (a.upload(&old)?, slow.zeros(LEN)?, fast.zeros(LEN)?);
    delay(&slow)?;
    slow.copy(&x, &mut late)?;
    fast.copy(&x, &mut early)?;
    a.fill(0, &mut x)?;
    assert!(late.to_vec()? == old && early.to_vec()? == old);
    Ok(())
}

#[test]
fn reads_and_writes_wait_for_a_writer() -> Result<()> {
    let [a, b, c] = streams();
    let (mut x, mut y) = (a.zeros(LEN)?, c.zeros(LEN)?);
    delay(&a)?;
    a.fill(3, &mut x)?;
    kernels::add(b.over(LEN), 4, &mut x)?;
    kernels::scale(c.over(LEN), 10, &x, &mut y)?;
    assert!(a.download(&y)? == [70; LEN]);
    Ok(())
}

#[test]
fn the_whole_waits_for_both_parts() -> Result<()> {
    let [a, b, c] = streams();
    let mut x = a.zeros::<u32>(LEN)?;
    let (left, right) = x.split_at_mut(1001)?;
    delay(&a)?;
    a.fill(1, left)?;
    delay(&b)?;
    b.fill(2, right)?;
    kernels::add(c.over(LEN), 10, &mut x)?;
    let expected = (0..LEN).map(|i| if i < 1001 { 11 } else { 12 });
    assert!(x.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn many_parts_on_many_streams_are_all_waited_for() -> Result<()> {
    let streams = streams::<5>();
    let mut x = streams[0].zeros::<u32>(500)?;
    delay(&streams[1])?;
    for i in 0..500 {
        streams[i % 5].fill(i as u32, x.slice_mut(i..=i)?)?;
    }
    assert!(x.to_vec()?.into_iter().eq(0..500));
    Ok(())
}

#[test]
fn work_outlives_its_stream_and_its_inputs() -> Result<()> {
    let mut y = stream().zeros(LEN)?;
    {
        let short_lived = stream();
        delay(&short_lived)?;
        let x = short_lived.filled(LEN, 5)?;
        kernels::scale(short_lived.over(LEN), 3, &x, &mut y)?;
    }
    assert!(stream().download(&y)? == [15; LEN]);
    Ok(())
}

#[test]
fn every_thread_that_waits_for_the_device_waits_for_a_dropped_stream() -> Result<()> {
    alone(|| {
        static HAS_RUN: AtomicBool = AtomicBool::new(false);
        let short_lived = stream();
        delay(&short_lived)?;
        short_lived.callback(|| HAS_RUN.store(true, SeqCst))?;
        drop(short_lived);
        let wait = || device().synchronize().map(|()| HAS_RUN.load(SeqCst));
        let other = thread::spawn(wait);
        assert_eq!([wait()?, other.join().unwrap()?], [true; 2]);
        Ok(())
    })
}

#[test]
fn each_step_can_be_on_a_new_thread() -> Result<()> {
    let made = thread::spawn(|| Ok((stream().filled(LEN, 1u32)?, stream())));
    let (mut x, stream) = made.join().unwrap()?;
    let used = thread::spawn(move || kernels::add(stream.over(LEN), 2, &mut x).map(|()| x));
    let x = used.join().unwrap()?;
    let (values, x) = thread::spawn(move || (x.to_vec(), x)).join().unwrap();
    thread::spawn(move || drop(x)).join().unwrap();
    assert!(values? == [3; LEN]);
    Ok(())
}

#[test]
fn events_order_and_time_work() -> Result<()> {
    let [a, b] = streams();
    let start = a.record()?;
    delay(&a)?;
    let end = a.record()?;
    b.wait(&end)?;
    b.synchronize()?;
    assert!(end.is_done()? && a.is_done()?);
    assert!(!end.elapsed_since(&start)?.is_zero());
    refused(start.elapsed_since(&end), &["`start` happened after"]);
    Ok(())
}

#[test]
fn handles_to_one_device_are_equal() -> Result<()> {
    assert_eq!(&Device::best()?, device());
    assert_eq!(Device::cpu()?, Device::cpu()?);
    assert_eq!(device().is_gpu(), Device::why_no_gpu().is_none());
    Ok(())
}

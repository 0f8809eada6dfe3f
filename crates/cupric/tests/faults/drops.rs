//! Handles are released once, in their own context, whatever the order and the thread.

use std::sync::mpsc;
use std::thread;

use cupric::{Device, Module, Result};

use crate::kernels;
use crate::machine::{Machine, TWO_GPUS};
use crate::modules::PTX;
use crate::probe;

type Handles = Vec<Box<dyn Send>>;

/// Five handles, with work still queued. The first GPU's context is the current one.
fn with_an_event() -> Result<Handles> {
    let (first, second) = (Device::gpu(0)?, Device::gpu(1)?);
    let event = first.stream()?.record()?;
    let stream = second.stream()?;
    let (x, mut y) = (stream.upload(&[1; 4])?, second.stream()?.zeros(4)?);
    kernels::add(stream.over(4), &x, &mut y)?;
    Ok(vec![
        Box::new(first),
        Box::new(second),
        Box::new(stream),
        Box::new(event),
        Box::new(y),
    ])
}

/// The same with a module, whose queued kernel uses the other GPU's buffer.
fn with_a_module() -> Result<Handles> {
    let (first, second) = (Device::gpu(0)?, Device::gpu(1)?);
    second.enable_peer_access(&first)?;
    let (stream, module) = (second.stream()?, Module::load(&second, PTX)?);
    let mut x = first.stream()?.zeros::<u32>(4)?;
    // SAFETY: the kernel takes one pointer, and does nothing.
    unsafe {
        module
            .function("touch")?
            .launch(stream.grid(1, 1), (&mut x,))
    }?;
    Ok(vec![
        Box::new(first),
        Box::new(second),
        Box::new(stream),
        Box::new(module),
        Box::new(x),
    ])
}

fn drop_in_every_order(drop: impl Fn(Box<dyn Send>)) -> Result<()> {
    let sets = [with_an_event, with_a_module];
    for (order, handles) in (0..120).flat_map(|order| sets.map(|handles| (order, handles))) {
        let (mut handles, mut digits) = (handles()?, order);
        for left in (1..=handles.len()).rev() {
            assert!(!probe::live().is_empty(), "order {order}");
            drop(handles.remove(digits % left));
            digits /= left;
        }
        assert_eq!(probe::violations(), [""; 0], "order {order}");
        assert_eq!(probe::live(), [""; 0], "order {order}");
        probe::reset();
    }
    Ok(())
}

#[test]
fn handles_drop_in_all_120_orders() {
    for machine in [TWO_GPUS, Machine::with("poolless poolless")] {
        machine.run(|| drop_in_every_order(drop));
    }
}

#[test]
fn handles_drop_on_threads_that_have_no_context() {
    TWO_GPUS.run(|| drop_in_every_order(|handle| thread::spawn(|| drop(handle)).join().unwrap()));
}

#[test]
fn all_handles_to_a_gpu_share_one_reference_to_its_context() {
    TWO_GPUS.run(|| {
        let (a, b) = (Device::gpu(1)?, Device::gpu(1)?);
        assert_eq!(a, b);
        assert_eq!(probe::live(), ["Context 1", "Pool 1"]);
        Ok(())
    });
}

#[test]
fn a_buffer_does_not_keep_every_stream_that_ever_read_it() {
    Machine::with("large").run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let (weights, mut output) = (stream.filled(4, 7u32)?, stream.alloc(4)?);
        for _ in 0..200 {
            stream.device().stream()?.copy(&weights, &mut output)?;
            assert_eq!(stream.download(&output)?, [7; 4]);
        }
        assert!(probe::count(&probe::live(), "Stream 0") < 40);
        Ok(())
    });
}

#[test]
fn waiting_for_the_device_covers_a_stream_that_is_just_being_dropped() {
    TWO_GPUS.run(|| {
        let (device, (sender, ran)) = (Device::gpu(0)?, mpsc::channel());
        let (stream, idle) = (device.stream()?, device.stream()?);
        stream.callback(move || sender.send(()).unwrap())?;
        let made = |call| probe::count(&probe::calls(), call);
        let (events, waits) = (made("cuEventCreate"), made("cuStreamSynchronize"));
        thread::scope(|scope| {
            let waiter = probe::holding("cuEventRecord", || {
                scope.spawn(|| drop(stream));
                probe::wait_until(|| made("cuEventCreate") > events);
                let waiter = scope.spawn(|| device.synchronize());
                // The waiter has got as far as the idle stream.
                probe::wait_until(|| made("cuStreamSynchronize") > waits);
                waiter
            });
            waiter.join().unwrap()
        })?;
        assert_eq!(ran.try_recv(), Ok(()));
        drop((idle, device));
        probe::wait_for_releases();
        Ok(())
    });
}

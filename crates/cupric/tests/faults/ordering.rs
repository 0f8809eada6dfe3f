//! What ordering costs in driver calls. The fake checks that it is enough.

use cupric::{Buffer, Device, Result};

use crate::kernels;
use crate::machine::{Machine, ONE_GPU};
use crate::probe::{calls_of, count};

#[test]
fn use_on_one_stream_costs_no_event_and_no_wait() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let mut calls = calls_of(|| {
            let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
            kernels::add(stream.over(3), &x, &mut y)?;
            stream.copy(&x, &mut y)
        })?;
        assert_eq!(count(&calls, "cuLaunchKernel"), 1);
        calls.retain(|call| call.contains("Event") || call.contains("Synchronize"));
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

#[test]
fn use_on_a_second_stream_costs_one_wait() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let (x, mut y) = (a.filled(4, 7u32)?, b.alloc(4)?);
        let wait_and_copy = [
            "cuEventCreate",
            "cuEventRecord",
            "cuStreamWaitEvent",
            "cuMemcpyAsync",
        ];
        assert_eq!(calls_of(|| b.copy(&x, &mut y))?, wait_and_copy);
        assert_eq!(calls_of(|| b.copy(&x, &mut y))?, ["cuMemcpyAsync"]);
        assert_eq!(y.to_vec()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn an_explicit_event_or_a_host_wait_stands_in_for_that_wait() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let (mut x, mut y) = (a.filled(4, 7u32)?, b.alloc(4)?);
        b.wait(&a.record()?)?;
        assert_eq!(calls_of(|| b.copy(&x, &mut y))?, ["cuMemcpyAsync"]);
        b.synchronize()?;
        assert_eq!(calls_of(|| a.copy(&y, &mut x))?, ["cuMemcpyAsync"]);
        Ok(())
    });
}

#[test]
fn the_halves_of_a_buffer_are_written_on_two_streams_without_a_wait() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let mut x = a.alloc::<u32>(4)?;
        a.synchronize()?;
        let (left, right) = x.split_at_mut(2)?;
        let calls = calls_of(|| a.fill(1, left).and(b.fill(2, right)))?;
        assert_eq!(calls, ["cuMemsetD32Async"; 2]);
        assert_eq!(x.to_vec()?, [1, 1, 2, 2]);
        Ok(())
    });
}

#[test]
fn small_uploads_keep_their_data_until_the_gpu_has_read_it() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let expected: Vec<u32> = (0..300).collect();
        let mut x = b.alloc(expected.len())?;
        let calls = calls_of(|| {
            (0..x.len()).try_for_each(|i| a.upload_into(&[i as u32], x.slice_mut(i..=i)?))
        })?;
        assert!(!calls.iter().any(|call| call.contains("Synchronize")));
        drop(a);
        assert_eq!(b.download(&x)?, expected);
        Ok(())
    });
}

/// Random fills, copies, reads and drops of buffers and streams, against a serial model.
pub(crate) fn shuffle(devices: &[Device], seed: u64) -> Result<()> {
    const LEN: usize = 16;
    let mut random = fastrand::Rng::with_seed(seed);
    let streams = devices.iter().cycle().take(6).map(Device::stream);
    let mut streams = streams.collect::<Result<Vec<_>>>()?;
    let buffers = streams
        .iter()
        .map(|stream| Ok((stream.zeros(LEN)?, [0; LEN])));
    let mut buffers: Vec<(Buffer<u32>, _)> = buffers.collect::<Result<_>>()?;
    for step in 1..=300 {
        random.shuffle(&mut buffers);
        random.shuffle(&mut streams);
        let [(x, x_model), (y, y_model), ..] = &mut buffers[..] else {
            unreachable!()
        };
        let start = random.usize(..LEN);
        let part = start..random.usize(start..=LEN);
        let on = |device| streams.iter().find(|s| s.device() == device).unwrap();
        let (of_x, of_y) = (on(x.device()), on(y.device()));
        match random.u8(..12) {
            0 => assert_eq!(of_x.download(&*x)?, *x_model, "seed {seed}, step {step}"),
            1 => (*x, *x_model) = (streams[0].upload(&[step; LEN])?, [step; LEN]),
            2 => streams[0] = streams[0].device().stream()?,
            3 => streams[0].wait(&streams[1].record()?)?,
            4..=6 => {
                of_x.fill(step, x.slice_mut(part.clone())?)?;
                x_model[part].fill(step);
            }
            _ => {
                let stream = if random.bool() { of_x } else { of_y };
                stream.copy(x.slice(part.clone())?, y.slice_mut(part.clone())?)?;
                y_model[part.clone()].copy_from_slice(&x_model[part]);
            }
        }
    }
    for (buffer, model) in buffers {
        assert_eq!(buffer.to_vec()?, model, "seed {seed}");
    }
    Ok(())
}

#[test]
fn random_work_on_six_streams_equals_a_serial_run() {
    for machine in [ONE_GPU, Machine::with("poolless")] {
        machine.run(|| (0..10).try_for_each(|seed| shuffle(&[Device::gpu(0)?], seed)));
    }
}

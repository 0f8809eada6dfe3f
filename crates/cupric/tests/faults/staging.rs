//! Large copies of ordinary host memory, which go through pinned chunks.

use std::thread;

use cupric::ErrorKind::Driver;
use cupric::sys::driver::CUresult;
use cupric::{Device, Result, Stream};

use crate::machine::{Machine, ONE_GPU, TWO_GPUS};
use crate::probe::{self, assert_error, calls_of, count};

const MIB: usize = 1 << 20;
const LIMIT: usize = 128 * MIB;

/// Bytes whose period divides no piece's length, so that a misplaced piece shows.
fn pattern(len: usize, seed: usize) -> Vec<u8> {
    let mut period = [0; 4099];
    fastrand::Rng::with_seed(seed as u64).fill(&mut period);
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

fn round_trip(stream: &Stream, len: usize, seed: usize) -> Result<()> {
    let data = pattern(len, seed);
    assert!(stream.upload(&data)?.to_vec()? == data, "{len} bytes");
    Ok(())
}

#[test]
fn odd_sizes_and_offsets_arrive_whole_and_in_order() {
    ONE_GPU.run(|| {
        let device = Device::gpu(0)?;
        let (a, b) = (device.stream()?, device.stream()?);
        let idle = probe::pinned_bytes();
        for len in [
            4 * MIB - 1,
            4 * MIB,
            4 * MIB + 1,
            8 * MIB + 4095,
            21 * MIB + 3,
        ] {
            let data = pattern(len + 1, len);
            let mut x = b.filled(len + 4, 7u8)?;
            a.upload_into(&data[1..], x.slice_mut(3..len + 3)?)?;
            b.fill(9, x.slice_mut(2..4)?)?;
            let expected = [&[7, 7, 9, 9], &data[2..], &[7]].concat();
            assert!(a.download(&x)? == expected, "{len} bytes");
            let mut part = vec![1; len + 2];
            b.download_into(x.slice(1..=len)?, &mut part[1..=len])?;
            assert!(
                part == [&[1], &expected[1..=len], &[1]].concat(),
                "{len} bytes"
            );
        }
        assert!(probe::pinned_bytes() > idle, "nothing was staged");
        Ok(())
    });
}

#[test]
fn small_or_pinned_host_data_is_copied_directly() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let (small, pinned) = (pattern(4 * MIB - 1, 0), stream.pinned::<u8>(9 * MIB)?);
        for data in [&small[..], &pinned.host()?] {
            let calls = calls_of(|| stream.upload(data).map(drop))?;
            assert_eq!(count(&calls, "cuMemcpyAsync"), 1);
            assert_eq!(count(&calls, "cuMemHostAlloc"), 0);
        }
        Ok(())
    });
}

#[test]
fn concurrent_callers_share_128_mib_and_all_finish() {
    Machine::with("large large").run(|| {
        // Eight callers fill the limit only on many cores, but 40 do on any machine.
        for callers in [8, 40] {
            let devices = [Device::gpu(0)?, Device::gpu(1)?];
            let streams = devices.iter().cycle().take(callers).map(Device::stream);
            let streams = streams.collect::<Result<Vec<_>>>()?;
            let (idle, before) = (probe::pinned_bytes(), probe::calls().len());
            // Each caller waits once for its buffer, and then asks for a chunk.
            let have_asked = || count(&probe::calls()[before..], "cuStreamSynchronize") >= callers;
            let have_chunks = || probe::pinned_bytes() >= idle + LIMIT.min(callers * 4 * MIB);
            thread::scope(|scope| {
                // No chunk comes back while its copy cannot be waited for.
                let threads = probe::holding("cuEventSynchronize", || {
                    let start = |(seed, stream)| {
                        scope.spawn(move || round_trip(stream, 4 * MIB + seed, seed))
                    };
                    let threads: Vec<_> = streams.iter().enumerate().map(start).collect();
                    probe::wait_until(|| have_asked() && have_chunks());
                    threads
                });
                threads
                    .into_iter()
                    .try_for_each(|thread| thread.join().unwrap())
            })?;
            assert!(probe::most_pinned_bytes() <= idle + LIMIT);
        }
        Ok(())
    });
}

#[test]
fn chunks_keep_no_gpu_open_and_nothing_stays_pinned() {
    TWO_GPUS.run(|| {
        let (a, b) = (Device::gpu(0)?.stream()?, Device::gpu(1)?.stream()?);
        round_trip(&a, 9 * MIB, 0)?;
        round_trip(&b, 9 * MIB, 1)?;
        drop(a);
        let live = probe::live();
        assert!(live.iter().all(|handle| handle.ends_with('1')), "{live:?}");
        round_trip(&b, 9 * MIB, 2)?;
        drop(b);
        assert_eq!(probe::pinned_bytes(), 0);
        Ok(())
    });
}

#[test]
fn a_failure_midway_is_reported_and_loses_no_chunk() {
    ONE_GPU.run(|| {
        let stream = Device::gpu(0)?.stream()?;
        let (data, mut seen) = (pattern(13 * MIB, 0), vec![0; 13 * MIB]);
        let mut x = stream.alloc(data.len())?;
        probe::fail_one("cuMemHostAlloc", 0, CUresult::ERROR_UNKNOWN);
        assert_error(
            stream.upload_into(&data, &mut x),
            Driver,
            &["cuMemHostAlloc"],
        );
        // There are more failures than chunks, so losing one each time would hang.
        let calls = [
            "cuMemcpyAsync",
            "cuEventCreate",
            "cuEventRecord",
            "cuEventSynchronize",
        ];
        for call in calls.repeat(5) {
            probe::fail_one(call, 2, CUresult::ERROR_UNKNOWN);
            assert_error(stream.upload_into(&data, &mut x), Driver, &[call]);
            probe::fail_one(call, 2, CUresult::ERROR_UNKNOWN);
            assert_error(stream.download_into(&x, &mut seen), Driver, &[call]);
            assert_eq!(probe::violations(), [""; 0], "{call}");
        }
        stream.upload_into(&data, &mut x)?;
        assert!(x.to_vec()? == data);
        Ok(())
    });
}

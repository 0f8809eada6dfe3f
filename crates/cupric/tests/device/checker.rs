//! The CPU device's checker, on planted bugs and on their mended twins, and its deadlocks.

use cupric::{Device, ErrorKind, Result, Stream};

use crate::support::{as_child, child, fails, succeeds};

/// A comment such as `// 3` marks a line that the report of that bug must name.
#[rustfmt::skip]
#[cupric::kernels]
mod kernels {
    use cupric::kernel::Ordering::{Acquire, Relaxed, Release};
    use cupric::kernel::*;

    #[kernel(block = 64)]
    pub(super) fn in_shared(t: Thread, bug: u32, is_mended: bool, tile: Shared<[u32; 64]>, rest: SharedSlice<[u8; 4]>) {
        let (rank, warp) = (t.thread_rank(), t.warp());
        let mend = || if is_mended { t.barrier() };
        match bug {
            0 => {
                tile.set(rank, 1); // 0
                mend();
                tile.get(63 - rank); // 0
            }
            1 => {
                tile.set(rank, 1);
                t.barrier();
                let next = tile.get((rank + 1) % 64); // 1
                mend();
                tile.set(rank, next); // 1
            }
            2 => tile.set(if is_mended { rank } else { rank / 2 }, 1), // 2
            3 => {
                tile.set(rank, 1); // 3
                if is_mended { warp.sync() } else { _ = warp.shuffle(0u32, 0) }
                tile.get(rank ^ 1); // 3
            }
            4 => {
                tile.set(rank, 1); // 4
                warp.sync();
                mend();
                tile.get(rank ^ 32); // 4
            }
            5 => {
                tile.set(rank, 1); // 5
                if is_mended { warp.tile::<16>().sync() } else { warp.tile::<8>().sync() }
                tile.get(rank ^ 8); // 5
            }
            6 => {
                tile.set(rank, 0); // 6
                mend();
                tile.at(rank % 4).atomic().add(1); // 6
            }
            7 => {
                rest.set(rank, [1; 4]); // 7
                mend();
                rest.at((rank + 1) % 64).get(2); // 7
            }
            8 => {
                if rank < 63 || is_mended {
                    tile.set(rank, 1);
                }
                t.barrier();
                tile.get(63 - rank); // 8
            }
            9 => {
                if is_mended {
                    tile.set(rank, 0);
                }
                t.barrier();
                tile.at(rank % 4).atomic().add(1); // 9
            }
            10 => {
                if t.block_rank() == 0 || is_mended {
                    tile.set(rank, 1);
                }
                tile.get(rank); // 10
            }
            11 if rank < 40 || is_mended => t.barrier(), // 11
            12 if rank.is_multiple_of(2) || is_mended => t.barrier(), // 12
            12 => t.barrier(), // 12
            13 => {
                for _ in 0..if is_mended { 2 } else { 1 + rank / 32 } {
                    t.barrier_count(true); // 13
                }
            }
            _ => {}
        }
    }

    #[kernel(block = 64)]
    pub(super) fn in_global(t: Thread, mut grid: Grid, bug: u32, is_mended: bool, data: Cells<u32>, flag: Cells<u32>) {
        let (rank, block, all) = (t.thread_rank(), t.block_rank(), t.global_rank());
        let (flag, strong) = (flag.atomic(0), |order| if is_mended { order } else { Relaxed });
        match bug {
            14 if is_mended => _ = data.atomic(0).add(1),
            14 => data.set(0, data.get(0) + 1), // 14
            15 => data.set(if is_mended { all } else { rank }, 1), // 15
            16 => {
                data.set(all, 1); // 16
                if is_mended { grid.barrier() } else { t.barrier() }
                data.get(all ^ 64); // 16
            }
            17 | 18 if all == 0 => {
                data.set(0, 1); // 17 18
                flag.ordered(if bug == 17 { strong(Release) } else { Release }).store(1);
            }
            17 | 18 if all == 64 => {
                flag.ordered(if bug == 18 { strong(Acquire) } else { Acquire }).wait_until(|flag| flag == 1);
                data.get(0); // 17 18
            }
            19 if block == 0 => {
                data.set(rank, 1); // 19
                if is_mended {
                    t.barrier();
                }
                if rank == 0 {
                    t.fence(Scope::Device);
                    flag.store(1);
                }
            }
            19 => {
                flag.wait_until(|flag| flag == 1);
                t.fence(Scope::Device);
                data.get(rank); // 19
            }
            20 => _ = flag.scoped(if is_mended { Scope::Device } else { Scope::Block }).add(1), // 20
            21 if rank < 32 => data.store(4 * rank + 128 * block + usize::from(!is_mended && rank == 5), [1; 4]), // 21
            22 if all == 0 && !is_mended => while data.get(0) == 0 {}, // 22
            22 if all == 1 => data.set(0, 1), // 22
            _ => {}
        }
    }

    #[kernel(block = 64)]
    pub(super) fn stuck(t: Thread, bug: u32, flag: Cells<u32>) {
        match (bug, t.thread_rank()) {
            (30, 0) => t.barrier(), // 30
            (30, _) => t.warp().sync(), // 30
            (31, 0) => t.warp().only(0b11).sync(), // 31
            (31, _) => _ = t.warp().ballot(true), // 31
            (32, 0) => t.barrier(), // 32
            (32, _) => _ = t.barrier_any(true), // 32
            (33, 5) => _ = flag.atomic(0).wait_until(|flag| flag == 1), // 33
            _ => t.barrier(),
        }
    }
}

/// The places that are marked with a bug's number.
fn marked(bug: u32) -> Vec<String> {
    let is_marked = |line: &str| {
        line.split_once(" // ")
            .is_some_and(|(_, bugs)| bugs.split(' ').any(|b| b == bug.to_string()))
    };
    let lines = (1..)
        .zip(include_str!("checker.rs").lines())
        .filter(|(_, line)| is_marked(line));
    let places: Vec<_> = lines
        .map(|(number, _)| format!("{}:{number} ", file!()))
        .collect();
    assert!(!places.is_empty());
    places
}

#[track_caller]
fn found(stream: &Stream, bug: u32, kind: ErrorKind, fault: &str, threads: usize) {
    let outcome = stream.synchronize();
    assert!(outcome.is_err(), "bug {bug} was missed");
    let places = marked(bug);
    let parts: Vec<_> = places.iter().map(String::as_str).chain([fault]).collect();
    let error = fails(outcome, kind, &parts).to_string();
    assert_eq!(error.matches("thread (").count(), threads, "{error}");
}

#[test]
fn each_planted_bug_is_found_with_its_threads_and_lines_and_its_mended_twin_passes() -> Result<()> {
    if as_child().is_none() {
        succeeds(child("").env("CUPRIC_CHECK", "1"));
        return Ok(());
    }
    let stream = Device::cpu()?.stream()?;
    for bug in 0..=22 {
        let launch = |is_mended| match bug {
            ..=13 => kernels::in_shared(stream.grid(2, 64).shared_bytes(256), bug, is_mended),
            _ => kernels::in_global(
                stream.grid(2, 64),
                bug,
                is_mended,
                &mut stream.zeros(256)?,
                &mut stream.zeros(1)?,
            ),
        };
        launch(true).and_then(|()| stream.synchronize())?;
        launch(false)?;
        let (fault, threads) = match bug {
            ..=7 => ("a race in shared memory", 2),
            8..=10 => ("unwritten shared memory", 1),
            11..=13 => ("only some threads reach", 2),
            _ => ("a race in global memory", 2),
        };
        found(&stream, bug, ErrorKind::Hazard, fault, threads);
    }
    Ok(())
}

#[test]
fn a_kernel_that_can_make_no_progress_is_an_error_without_the_checker() -> Result<()> {
    if as_child().is_none() {
        succeeds(
            child("")
                .env("CUPRIC_STALL_SECONDS", "1")
                .env_remove("CUPRIC_CHECK"),
        );
        return Ok(());
    }
    let stream = Device::cpu()?.stream()?;
    for bug in 30..=33 {
        kernels::stuck(stream.grid(5, 64), bug, &mut stream.zeros(1)?)?;
        found(
            &stream,
            bug,
            ErrorKind::Deadlock,
            "no progress",
            if bug == 33 { 1 } else { 2 },
        );
    }
    kernels::in_shared(stream.grid(2, 64), 2, false)?;
    stream.synchronize()
}

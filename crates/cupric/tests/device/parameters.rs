//! Shaped, row and chunk parameters, wide accesses, launch-sized shared memory, and printing.

use std::process::Stdio;

use cupric::{ErrorKind, Result};

use crate::support::{as_child, child, fails, random, refused, stream};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn running_sums(t: Thread, from: In2<u32>, mut to: Rows<u32>) {
        for (row, to) in to.mine(&t) {
            let mut sum = from.get(row + 1, 0).copied().unwrap_or(0);
            for (column, to) in to.iter_mut().enumerate() {
                sum = sum.wrapping_add(from[(row, column)]);
                *to = sum;
            }
        }
    }

    #[kernel]
    pub(super) fn sort_rows(t: Thread, mut rows: Ragged<u32>) {
        for (_, row) in rows.mine(&t) {
            for end in 1..row.len() {
                (0..end).rev().for_each(|i| {
                    if row[i] > row[i + 1] {
                        row.swap(i, i + 1)
                    }
                });
            }
        }
    }

    #[kernel]
    pub(super) fn mix(t: Thread, from: &[u32], cells: Cells<u32>, mut to: Chunks<u32, 4>) {
        for (start, to) in to.mine(&t) {
            if to.len() < 4 {
                to.fill(1);
                continue;
            }
            let (a, b): ([u32; 4], [u32; 4]) = (from.load(start), cells.load(start));
            let ([c, d], [e]) = (
                from.load_with(start, Cache::Streaming),
                from.load_with(start + 3, Cache::L2),
            );
            to.store(
                0,
                [
                    a[0] ^ b[3],
                    a[1] ^ b[2] ^ c,
                    a[2] ^ b[1] ^ d,
                    a[3] ^ b[0] ^ e,
                ],
            );
            cells.store(start, a);
        }
    }

    #[kernel]
    pub(super) fn stage(
        t: Thread,
        bytes: Cells<u8>,
        rest: SharedSlice<u8>,
        longs: Cells<u64>,
        mark: Shared<u8>,
    ) {
        let (small, large) = rest.split::<u64>(bytes.len());
        let mine = |len| (t.thread_rank()..len).step_by(t.thread_count());
        mine(1).for_each(|_| mark.write(9));
        mine(small.len()).for_each(|i| small.set(i, bytes.get(i)));
        mine(longs.len()).for_each(|i| large.set(i, longs.get(i)));
        t.barrier();
        mine(small.len()).for_each(|i| bytes.set(i, small.get(small.len() - 1 - i) ^ mark.read()));
        mine(longs.len()).for_each(|i| longs.set(i, large.get(large.len() - 1 - i)));
    }

    #[kernel]
    pub(super) fn nap(t: Thread, readings: Cells<u64>) {
        let (clock, time) = (t.clock(), t.nanoseconds());
        while t.nanoseconds() < time + 200_000 {
            t.sleep(100_000);
        }
        readings.store(0, [t.clock() - clock, t.nanoseconds() - time]);
    }
}

#[cupric::kernels]
mod printing {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn speak(t: Thread, x: f32, n: i64) {
        print_line!(
            t,
            "<{} {x:.2} {:e} {n:>5} {n:#x} {:?} 100%s é>",
            t.thread_rank(),
            f64::from(x),
            Some([true])
        );
    }
}

#[test]
fn strided_rectangles_are_read_and_written_by_rows() -> Result<()> {
    let (stream, data) = (stream(), random(30 * 50, 1));
    let (from, mut to) = (stream.upload(&data)?, stream.filled(25 * 41, 7)?);
    let (source, target) = (
        from.shaped(30, 50)?.slice(3..23, 5..42)?,
        to.shaped_mut(25, 41)?.slice_mut(1..21, 2..39)?,
    );
    kernels::running_sums(stream.grid(2, 3), source, target)?;
    let mut expected = vec![7; 25 * 41];
    for row in 0..20 {
        let mut sum = if row < 19 {
            data[(4 + row) * 50 + 5]
        } else {
            0
        };
        for column in 0..37 {
            sum = sum.wrapping_add(data[(3 + row) * 50 + 5 + column]);
            expected[(1 + row) * 41 + 2 + column] = sum;
        }
    }
    assert_eq!(to.to_vec()?, expected);
    kernels::running_sums(stream.over(25), source, to.shaped_mut(25, 41)?)?;
    fails(
        stream.synchronize(),
        ErrorKind::KernelPanic,
        &["parameters.rs", "out of bounds"],
    );
    Ok(())
}

#[test]
fn rows_of_varying_length_go_to_one_thread_each() -> Result<()> {
    let (stream, mut data, starts) = (stream(), random(100, 1), [2, 2, 9, 10, 10, 60, 97]);
    let (mut values, offsets) = (stream.upload(&data)?, stream.upload_offsets(&starts)?);
    kernels::sort_rows(stream.grid(2, 2), values.ragged_mut(&offsets)?)?;
    starts
        .windows(2)
        .for_each(|row| data[row[0]..row[1]].sort_unstable());
    assert_eq!(values.to_vec()?, data);
    refused(stream.upload_offsets(&[0, 5, 4]), &["row 1 starts at 5"]);
    refused(stream.upload_offsets(&[]), &["one offset"]);
    refused(
        values.slice_mut(..96)?.ragged_mut(&offsets),
        &["97", "96 elements"],
    );
    Ok(())
}

#[test]
fn wide_accesses_are_right_at_every_alignment() -> Result<()> {
    let entry = crate::ptx::entry(kernels::ptx(), "cupric_mix");
    for wide in [
        "ld.global.nc.v",
        "ld.global.v4",
        "ld.cs.v2",
        "ld.cg.b32",
        "st.global.v4",
    ] {
        assert!(entry.contains(wide), "no {wide} in {entry}");
    }
    assert_eq!(entry.matches("st.global.v").count(), 2, "{entry}");
    let (stream, xs, ys) = (stream(), random(1010, 1), random(1010, 2));
    for [a, b, c] in [
        [0, 0, 0],
        [1, 0, 0],
        [0, 2, 0],
        [0, 0, 3],
        [2, 1, 2],
        [4, 4, 4],
    ] {
        let (from, mut cells, mut to) = (
            stream.upload(&xs)?,
            stream.upload(&ys)?,
            stream.filled(1010, 7)?,
        );
        kernels::mix(
            stream.over(100),
            from.slice(a..)?,
            cells.slice_mut(b..)?,
            to.slice_mut(c..c + 1003)?,
        )?;
        let mut expected = vec![7; c];
        for (x, y) in xs[a..a + 1000].chunks(4).zip(ys[b..].chunks(4)) {
            expected.extend([x[0] ^ y[3], x[1] ^ y[2] ^ x[0], x[2] ^ y[1] ^ x[1], y[0]]);
        }
        expected.extend([1; 3]);
        expected.resize(1010, 7);
        assert_eq!(to.to_vec()?, expected);
        assert_eq!(
            cells.to_vec()?,
            [&ys[..b], &xs[a..a + 1000], &ys[b + 1000..]].concat()
        );
    }
    kernels::mix(
        stream.over(2),
        &stream.zeros(7)?,
        &mut stream.zeros(8)?,
        &mut stream.zeros(8)?,
    )?;
    fails(
        stream.synchronize(),
        ErrorKind::KernelPanic,
        &["parameters.rs", "range out of bounds"],
    );
    Ok(())
}

#[test]
fn a_launch_sizes_shared_memory_and_the_kernel_splits_it() -> Result<()> {
    let stream = stream();
    let (mut bytes, mut longs) = (
        stream.upload(&[1, 2, 3])?,
        stream.upload(&Vec::from_iter(0..7000))?,
    );
    kernels::stage(
        stream.grid(1, 100).shared_bytes(16 + 56_000),
        &mut bytes,
        &mut longs,
    )?;
    assert_eq!(bytes.to_vec()?, [3 ^ 9, 2 ^ 9, 1 ^ 9]);
    assert!(longs.to_vec()?.into_iter().eq((0..7000).rev()));
    kernels::stage(
        stream.grid(1, 100).shared_bytes(16 + 55_999),
        &mut bytes,
        &mut longs,
    )?;
    fails(
        stream.synchronize(),
        ErrorKind::KernelPanic,
        &["out of bounds"],
    );
    refused(
        kernels::stage(
            stream.grid(1, 1).shared_bytes(usize::MAX),
            &mut bytes,
            &mut longs,
        ),
        &["bytes of shared memory"],
    );
    refused(
        kernels::nap(stream.grid(1, 1).shared_bytes(8), &mut longs),
        &["no `SharedSlice`"],
    );
    Ok(())
}

#[test]
fn clocks_move_on() -> Result<()> {
    let stream = stream();
    let mut readings = stream.zeros(2)?;
    kernels::nap(stream.grid(1, 1), &mut readings)?;
    assert!(matches!(readings.to_vec()?[..], [(1..), (200_000..)]));
    Ok(())
}

#[test]
fn kernels_print_as_rust_does() -> Result<()> {
    let (x, n) = (-1234.567f32, -42i64);
    if as_child().is_some() {
        let stream = stream();
        printing::speak(stream.grid(1, 3), x, n)?;
        return stream.synchronize();
    }
    let output =
        String::from_utf8(child("").stdout(Stdio::piped()).output().unwrap().stdout).unwrap();
    for rank in 0..3 {
        let line = format!(
            "<{rank} {x:.2} {:e} {n:>5} {n:#x} Some([true]) 100%s é>\n",
            f64::from(x)
        );
        assert_eq!(output.matches(&line).count(), 1, "{output}");
    }
    Ok(())
}

//! Pools, layouts and rectangles.

use std::alloc::Layout;

use cupric::{ErrorKind, Result};

use crate::launches::kernels::number_cells;
use crate::support::{device, fails, random, refused, stream};

const MIB: usize = 1 << 20;

#[test]
fn a_pool_counts_limits_and_gives_back() -> Result<()> {
    let (stream, pool) = (stream(), device().new_pool()?);
    pool.set_limit(64 * MIB);
    let held = pool.alloc::<u8>(&stream, 48 * MIB)?;
    let parts = ["33554432 bytes were asked", "16777216 are free", "limit"];
    fails(
        pool.alloc::<u32>(&stream, 8 * MIB),
        ErrorKind::OutOfMemory,
        &parts,
    );
    drop(held);
    let mut second = pool.alloc::<u32>(&stream, 8 * MIB)?;
    stream.fill(3, &mut second)?;
    assert_eq!(second.slice(..2)?.to_vec()?, [3, 3]);

    let statistics = pool.statistics()?;
    assert_eq!(
        (statistics.used_bytes, statistics.peak_used_bytes),
        (32 * MIB, 48 * MIB)
    );
    assert!(statistics.reserved_bytes >= 32 * MIB);
    drop(second);
    stream.synchronize()?;
    assert_eq!(pool.statistics()?.reserved_bytes > 0, device().is_gpu());
    pool.trim(0)?;
    assert_eq!(pool.statistics()?.reserved_bytes, 0);

    pool.set_release_threshold(0)?;
    drop(pool.alloc::<u8>(&stream, MIB)?);
    stream.synchronize()?;
    assert_eq!(pool.statistics()?.reserved_bytes, 0);
    Ok(())
}

#[test]
fn a_buffer_outlives_its_pool() -> Result<()> {
    let stream = stream();
    let mut buffer = device().new_pool()?.alloc(&stream, 5)?;
    stream.fill(2u8, &mut buffer)?;
    assert_eq!(buffer.to_vec()?, [2; 5]);
    Ok(())
}

#[test]
fn any_layout_is_met() -> Result<()> {
    let stream = stream();
    for (size, align) in [
        (0, 1),
        (0, 1 << 20),
        (3, 1),
        (1000, 512),
        (70_001, 1 << 16),
        (5, 1 << 22),
    ] {
        let mut bytes = stream.alloc_layout(Layout::from_size_align(size, align).unwrap())?;
        assert_eq!(bytes.as_raw().addr() % align, 0);
        stream.fill(9, &mut bytes)?;
        assert_eq!(bytes.to_vec()?, vec![9; size]);
    }
    Ok(())
}

#[test]
fn pitched_rows_are_aligned_and_kernels_write_them() -> Result<()> {
    let stream = stream();
    assert_eq!(stream.alloc_pitched::<[u8; 3]>(2, 5)?.stride() * 3 % 256, 0);
    let mut table = stream.alloc_pitched::<u32>(37, 101)?;
    assert_eq!(table.stride(), 128);
    stream.upload_2d(&[7; 37 * 101], table.view_mut())?;
    number_cells(stream.over([101, 37]), table.view_mut())?;
    let expected = (0..37 * 101).map(|i| 7 + 1000 * (i / 101) + i % 101);
    assert!(stream.download_2d(table.view())?.into_iter().eq(expected));
    fails(
        stream.alloc_pitched::<u8>(1 << 40, 1 << 40),
        ErrorKind::Overflow,
        &["overflows"],
    );
    Ok(())
}

#[test]
fn rectangles_are_copied_and_their_surroundings_stay() -> Result<()> {
    let stream = stream();
    let bytes = |len, seed| {
        random(len, seed)
            .into_iter()
            .map(|word| word as u8)
            .collect::<Vec<_>>()
    };
    let source = bytes(31 * 57, 1);
    let from = stream.upload(&source)?;
    for (rows, columns) in [(0, 4), (1, 9), (9, 1), (13, 29), (20, 33)] {
        for mut to in [
            stream.alloc(23 * 35)?,
            stream.pinned(23 * 35)?,
            stream.unified(23 * 35)?,
        ] {
            let mut expected = bytes(23 * 35, 2);
            stream.upload_into(&expected, &mut to)?;
            let part = from.shaped(31, 57)?.slice(5..5 + rows, 7..7 + columns)?;
            stream.copy_2d(
                part,
                to.shaped_mut(23, 35)?
                    .slice_mut(3..3 + rows, 2..2 + columns)?,
            )?;
            for (row, column) in (0..rows * columns).map(|i| (i / columns, i % columns)) {
                expected[(3 + row) * 35 + 2 + column] = source[(5 + row) * 57 + 7 + column];
            }
            assert_eq!(to.to_vec()?, expected, "{rows}×{columns}");
        }
    }
    let (whole, mut other) = (from.shaped(31, 57)?, stream.zeros(31 * 57)?);
    refused(whole.slice(..32, ..), &["31 rows"]);
    refused(
        stream.copy_2d(whole, other.shaped_mut(57, 31)?),
        &["31×57", "57×31"],
    );
    Ok(())
}

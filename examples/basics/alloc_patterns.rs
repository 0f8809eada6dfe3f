// Each way to allocate: device, pinned, unified and pitched memory, and a pool with a limit.
// The same kernel takes a buffer of any kind.

use cupric::{Device, ErrorKind};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn count(t: Thread, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = i as u32;
        }
    }

    #[kernel]
    pub fn count_rows(t: Thread, mut y: Out2<u32>) {
        let columns = y.columns();
        for ((row, column), y) in y.mine(&t) {
            *y = (row * columns + column) as u32;
        }
    }
}

const ROWS: usize = 30;
const COLUMNS: usize = 100;
const LEN: usize = ROWS * COLUMNS;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let expected: Vec<u32> = (0..LEN as u32).collect();

    for mut buffer in [
        stream.alloc(LEN)?,
        stream.pinned(LEN)?,
        stream.unified(LEN)?,
    ] {
        kernels::count(stream.over(LEN), &mut buffer)?;
        assert!(buffer.to_vec()? == expected);
        println!("{:?}: {buffer:?}", buffer.kind());
    }

    let mut pitched = stream.alloc_pitched(ROWS, COLUMNS)?;
    kernels::count_rows(stream.over([COLUMNS, ROWS]), pitched.view_mut())?;
    assert!(stream.download_2d(pitched.view())? == expected);
    println!("{pitched:?} has rows {} elements apart", pitched.stride());

    // This pool has room for one buffer at a time, and each takes the memory of the one before.
    let (pool, bytes) = (device.new_pool()?, size_of::<[u32; LEN]>());
    pool.set_limit(bytes);
    for _ in 0..10 {
        let mut buffer = pool.alloc(&stream, LEN)?;
        kernels::count(stream.over(LEN), &mut buffer)?;
        assert!(buffer.to_vec()? == expected);
        let refusal = pool.alloc::<u32>(&stream, 1).expect_err("the pool is full");
        assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    }
    pool.trim(0)?;
    let statistics = pool.statistics()?;
    println!("{statistics:?}");
    assert_eq!(
        (statistics.used_bytes, statistics.peak_used_bytes),
        (0, bytes)
    );
    Ok(())
}

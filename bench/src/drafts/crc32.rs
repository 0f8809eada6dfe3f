//! The CRC-32 of each of 2²⁰ packets of 256 bytes, from a table.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn crc32(
        t: Thread,
        data: &[u8],
        packet_len: usize,
        table: &[u32],
        mut sums: Out<u32>,
    ) {
        for (i, sum) in sums.mine(&t) {
            let mut crc = u32::MAX;
            for &byte in &data[i * packet_len..(i + 1) * packet_len] {
                crc = table[((crc ^ u32::from(byte)) & 0xff) as usize] ^ crc >> 8;
            }
            *sum = !crc;
        }
    }
}

const N: usize = 1 << 20;
const PACKET_LEN: usize = 256;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let data = harness.input(random(N * PACKET_LEN, 1, |random| random.u8(..)))?;
    let entry = |byte: u32| (0..8).fold(byte, |crc, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320));
    let table = harness.input((0..256).map(entry).collect())?;
    let mut sums = harness.output::<u32>(N)?;
    let times = harness.time(
        || {
            let (data, table) = (&data.buffer, &table.buffer);
            kernels::crc32(stream.over(N), data, PACKET_LEN, table, &mut sums.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"crc32", N, words![data, N, PACKET_LEN, table, sums.cuda]) },
        || with_rayon(&data.host, PACKET_LEN, &table.host, &mut sums.rayon),
    )?;
    sums.ensure_equal()?;
    Ok(times)
}

fn with_rayon(data: &[u8], packet_len: usize, table: &[u32], sums: &mut [u32]) {
    let packets = data.par_chunks(packet_len);
    sums.par_iter_mut().zip(packets).for_each(|(sum, packet)| {
        let mut crc = u32::MAX;
        for &byte in packet {
            crc = table[((crc ^ u32::from(byte)) & 0xff) as usize] ^ crc >> 8;
        }
        *sum = !crc;
    });
}

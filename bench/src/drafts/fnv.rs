//! Adds 4,000,037 strings of 4 to 39 bytes to a Bloom filter, by their FNV-1a hashes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    /// The two halves of the string's hash, from which every probe is derived.
    pub(super) fn hash(string: &[u8]) -> (u32, u32) {
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        for &byte in string {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        (hash as u32, (hash >> 32) as u32)
    }

    #[kernel]
    pub(super) fn fnv(t: Thread, text: &[u8], offsets: &[u32], probes: u32, filter: Cells<u32>) {
        let i = t.global_rank();
        if i + 1 >= offsets.len() {
            return;
        }
        let (first, stride) = hash(&text[offsets[i] as usize..offsets[i + 1] as usize]);
        let bits = 32 * filter.len() as u32;
        for probe in 0..probes {
            let bit = first.wrapping_add(probe.wrapping_mul(stride)) % bits;
            filter.atomic(bit as usize / 32).or(1 << (bit % 32));
        }
    }
}

const N: usize = 4_000_037;
const PROBES: u32 = 4;
const FILTER_LEN: usize = 1_250_003;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let mut offsets = vec![0];
    for len in random(N, 1, |random| random.u32(4..40)) {
        offsets.push(offsets[offsets.len() - 1] + len);
    }
    let text = harness.input(random(offsets[N] as usize, 2, |random| {
        random.u8(b'a'..=b'z')
    }))?;
    let offsets = harness.input(offsets)?;
    let mut filter = harness.output::<u32>(FILTER_LEN)?;
    let atomic_filter = Vec::from_iter(filter.rayon.drain(..).map(AtomicU32::new));
    let words = words![text, offsets, N, PROBES, filter.cuda, FILTER_LEN];
    let times = harness.time(
        || {
            let (text, offsets) = (&text.buffer, &offsets.buffer);
            stream.fill(0, &mut filter.ours)?;
            kernels::fnv(stream.over(N), text, offsets, PROBES, &mut filter.ours)
        },
        |cuda| {
            stream.fill(0, &mut filter.cuda)?;
            // SAFETY: these are the kernel's arguments, with their true sizes.
            unsafe { cuda.over(c"fnv", N, words) }
        },
        || with_rayon(&text.host, &offsets.host, PROBES, &atomic_filter),
    )?;
    filter.rayon = Vec::from_iter(atomic_filter.into_iter().map(AtomicU32::into_inner));
    filter.ensure_equal()?;
    Ok(times)
}

fn with_rayon(text: &[u8], offsets: &[u32], probes: u32, filter: &[AtomicU32]) {
    filter.par_iter().for_each(|word| word.store(0, Relaxed));
    let bits = 32 * filter.len() as u32;
    offsets.par_windows(2).for_each(|ends| {
        let (first, stride) = kernels::hash(&text[ends[0] as usize..ends[1] as usize]);
        for probe in 0..probes {
            let bit = first.wrapping_add(probe.wrapping_mul(stride)) % bits;
            filter[bit as usize / 32].fetch_or(1 << (bit % 32), Relaxed);
        }
    });
}

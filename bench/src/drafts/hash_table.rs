//! Counts 2²³ keys in a hash table with linear probing, and looks each one up.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::{EMPTY, hash};
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const EMPTY: u32 = u32::MAX;

    pub(super) fn hash(mut key: u32) -> u32 {
        key = (key ^ key >> 16).wrapping_mul(0x85eb_ca6b);
        key = (key ^ key >> 13).wrapping_mul(0xc2b2_ae35);
        key ^ key >> 16
    }

    #[kernel]
    pub(super) fn insert(t: Thread, keys: &[u32], slots: Cells<u32>, counts: Cells<u32>) {
        let i = t.global_rank();
        if i >= keys.len() {
            return;
        }
        let key = keys[i];
        let mut slot = hash(key) as usize % slots.len();
        while slots
            .atomic(slot)
            .compare_exchange(EMPTY, key)
            .is_err_and(|old| old != key)
        {
            slot = (slot + 1) % slots.len();
        }
        counts.atomic(slot).add(1);
    }

    #[kernel]
    pub(super) fn look_up(
        t: Thread,
        keys: &[u32],
        slots: &[u32],
        counts: &[u32],
        mut found: Out<u32>,
    ) {
        for (i, found) in found.mine(&t) {
            let mut slot = hash(keys[i]) as usize % slots.len();
            while slots[slot] != keys[i] && slots[slot] != EMPTY {
                slot = (slot + 1) % slots.len();
            }
            *found = counts[slot];
        }
    }
}

const N: usize = 1 << 23;
const CAPACITY: usize = 6_000_011;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let keys = harness.input(random(N, 1, |random| random.u32(..1 << 22)))?;
    let mut slots = harness.output::<u32>(CAPACITY)?;
    let mut counts = harness.output::<u32>(CAPACITY)?;
    let mut found = harness.output::<u32>(N)?;
    let atomic_slots = Vec::from_iter(slots.rayon.drain(..).map(AtomicU32::new));
    let atomic_counts = Vec::from_iter(counts.rayon.drain(..).map(AtomicU32::new));
    let insert_words = words![keys, N, slots.cuda, counts.cuda, CAPACITY];
    let look_up_words = words![keys, N, slots.cuda, counts.cuda, CAPACITY, found.cuda];
    let times = harness.time(
        || {
            let (keys, slots, counts) = (&keys.buffer, &mut slots.ours, &mut counts.ours);
            stream.fill(EMPTY, &mut *slots)?;
            stream.fill(0, &mut *counts)?;
            kernels::insert(stream.over(N), keys, &mut *slots, &mut *counts)?;
            kernels::look_up(stream.over(N), keys, &*slots, &*counts, &mut found.ours)
        },
        |cuda| {
            stream.fill(EMPTY, &mut slots.cuda)?;
            stream.fill(0, &mut counts.cuda)?;
            // SAFETY: these are the kernels' arguments, with their true sizes.
            unsafe {
                cuda.over(c"insert", N, insert_words)?;
                cuda.over(c"look_up", N, look_up_words)
            }
        },
        || with_rayon(&keys.host, &atomic_slots, &atomic_counts, &mut found.rayon),
    )?;
    found.ensure_equal()?;
    Ok(times)
}

fn with_rayon(keys: &[u32], slots: &[AtomicU32], counts: &[AtomicU32], found: &mut [u32]) {
    slots.par_iter().for_each(|slot| slot.store(EMPTY, Relaxed));
    counts.par_iter().for_each(|count| count.store(0, Relaxed));
    keys.par_iter().for_each(|&key| {
        let mut slot = hash(key) as usize % slots.len();
        while slots[slot]
            .compare_exchange(EMPTY, key, Relaxed, Relaxed)
            .is_err_and(|old| old != key)
        {
            slot = (slot + 1) % slots.len();
        }
        counts[slot].fetch_add(1, Relaxed);
    });
    found.par_iter_mut().zip(keys).for_each(|(found, &key)| {
        let mut slot = hash(key) as usize % slots.len();
        while ![key, EMPTY].contains(&slots[slot].load(Relaxed)) {
            slot = (slot + 1) % slots.len();
        }
        *found = counts[slot].load(Relaxed);
    });
}

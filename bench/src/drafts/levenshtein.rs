//! The edit distance from each of 2²⁰ words of 48 letters to one query of 40.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const MAX_LEN: usize = 64;

    #[kernel]
    pub(super) fn levenshtein(t: Thread, words: In2<u8>, query: &[u8], mut distances: Out<u32>) {
        for (i, distance) in distances.mine(&t) {
            let mut row = [0u32; MAX_LEN + 1];
            for j in 0..=query.len() {
                row[j] = j as u32;
            }
            for (k, &letter) in words.row(i).iter().enumerate() {
                let mut diagonal = row[0];
                row[0] = k as u32 + 1;
                for j in 1..=query.len() {
                    let replaced = diagonal + u32::from(letter != query[j - 1]);
                    diagonal = row[j];
                    row[j] = replaced.min(row[j] + 1).min(row[j - 1] + 1);
                }
            }
            *distance = row[query.len()];
        }
    }
}

const N: usize = 1 << 20;
const WORD_LEN: usize = 48;
const QUERY_LEN: usize = 40;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let letters = |len, seed| harness.input(random(len, seed, |random| b"ACGT"[random.usize(..4)]));
    let (text, query) = (letters(N * WORD_LEN, 1)?, letters(QUERY_LEN, 2)?);
    let mut distances = harness.output::<u32>(N)?;
    let words = words![text, N, WORD_LEN, query, QUERY_LEN, distances.cuda];
    let times = harness.time(
        || {
            let text = text.buffer.shaped(N, WORD_LEN)?;
            kernels::levenshtein(stream.over(N), text, &query.buffer, &mut distances.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"levenshtein", N, words) },
        || with_rayon(&text.host, WORD_LEN, &query.host, &mut distances.rayon),
    )?;
    distances.ensure_equal()?;
    Ok(times)
}

fn with_rayon(text: &[u8], word_len: usize, query: &[u8], distances: &mut [u32]) {
    let pairs = distances.par_iter_mut().zip(text.par_chunks(word_len));
    pairs.for_each(|(distance, word)| {
        let mut row = [0u32; kernels::MAX_LEN + 1];
        for j in 0..=query.len() {
            row[j] = j as u32;
        }
        for (k, &letter) in word.iter().enumerate() {
            let mut diagonal = row[0];
            row[0] = k as u32 + 1;
            for j in 1..=query.len() {
                let replaced = diagonal + u32::from(letter != query[j - 1]);
                diagonal = row[j];
                row[j] = replaced.min(row[j] + 1).min(row[j - 1] + 1);
            }
        }
        *distance = row[query.len()];
    });
}

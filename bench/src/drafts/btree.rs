//! Rodinia's B+ tree: 4,000,037 lookups among 1,000,003 keys, in nodes of up to 16 entries.

use anyhow::Result;
use rayon::prelude::*;

use self::kernels::{Node, ORDER};
use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    use bytemuck::{Pod, Zeroable};

    pub(super) const ORDER: usize = 16;
    const MISSING: u32 = u32::MAX;

    #[derive(Clone, Copy, Default, Pod, Zeroable)]
    #[repr(C)]
    pub(super) struct Node {
        pub(super) is_leaf: u32,
        pub(super) len: u32,
        /// The least key under each entry.
        pub(super) keys: [u32; ORDER],
        /// Values in a leaf, and the indices of children elsewhere.
        pub(super) entries: [u32; ORDER],
    }

    pub(super) fn find(nodes: &[Node], root: usize, key: u32) -> u32 {
        let mut node = &nodes[root];
        loop {
            let mut slot = 0;
            while slot + 1 < node.len as usize && node.keys[slot + 1] <= key {
                slot += 1;
            }
            if node.is_leaf != 0 {
                return if node.keys[slot] == key {
                    node.entries[slot]
                } else {
                    MISSING
                };
            }
            node = &nodes[node.entries[slot] as usize];
        }
    }

    #[kernel]
    pub(super) fn btree(
        t: Thread,
        nodes: &[Node],
        root: usize,
        queries: &[u32],
        mut found: Out<u32>,
    ) {
        for (i, found) in found.mine(&t) {
            *found = find(nodes, root, queries[i]);
        }
    }
}

const KEYS: u32 = 1_000_003;
const N: usize = 4_000_037;

/// Builds a tree from the leaves up, so its root is the last node.
fn random_tree() -> Vec<Node> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut level = Vec::from_iter((0..KEYS).map(|i| (2 * i + random.u32(..2), i)));
    let mut nodes = Vec::new();
    let mut is_leaf = 1;
    while level.len() > 1 {
        let mut parents = Vec::new();
        let mut rest = level.as_slice();
        while !rest.is_empty() {
            let len = random.usize(ORDER / 2..=ORDER).min(rest.len());
            let mut node = Node {
                is_leaf,
                len: len as u32,
                ..Node::default()
            };
            for slot in 0..len {
                (node.keys[slot], node.entries[slot]) = rest[slot];
            }
            parents.push((node.keys[0], nodes.len() as u32));
            nodes.push(node);
            rest = &rest[len..];
        }
        (level, is_leaf) = (parents, 0);
    }
    nodes
}

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let nodes = harness.input(random_tree())?;
    let root = nodes.host.len() - 1;
    let queries = harness.input(random(N, 2, |random| random.u32(..2 * KEYS)))?;
    let mut found = harness.output::<u32>(N)?;
    let words = words![nodes, root, queries, N, found.cuda];
    let times = harness.time(
        || {
            let (nodes, queries) = (&nodes.buffer, &queries.buffer);
            kernels::btree(stream.over(N), nodes, root, queries, &mut found.ours)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over(c"btree", N, words) },
        || with_rayon(&nodes.host, root, &queries.host, &mut found.rayon),
    )?;
    found.ensure_equal()?;
    Ok(times)
}

fn with_rayon(nodes: &[Node], root: usize, queries: &[u32], found: &mut [u32]) {
    let pairs = found.par_iter_mut().zip(queries);
    pairs.for_each(|(found, &key)| *found = kernels::find(nodes, root, key));
}

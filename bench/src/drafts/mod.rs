//! Kernels as a newcomer first writes them, each against a first draft in CUDA C++. Drafts
//! without barriers also run on the CPU device, against plain rayon loops.
//!
//! Never edit either side of a pair for speed: they measure the compiler, not the author. The one
//! allowed edit is `fmad`, which `nvcc` has by default.
#![allow(
    clippy::needless_range_loop,
    clippy::too_many_arguments,
    reason = "first drafts"
)]

/// A peer's arguments, as `Cuda::launch` takes them.
macro_rules! words {
    ($($argument:expr),*) => {
        [$(super::harness::Word::word(&$argument)),*]
    };
}

mod harness;

mod backprop;
mod bfs;
mod binary_search;
mod binomial;
mod bitonic;
mod btree;
mod cfd;
mod convolve;
mod crc32;
mod cutcp;
mod dot;
mod floyd_warshall;
mod fnv;
mod hash_table;
mod haversine;
mod hotspot;
mod kmeans;
mod lbm;
mod lennard_jones;
mod levenshtein;
mod lud;
mod mandelbrot;
mod matmul_tiled;
mod median3x3;
mod monte_carlo;
mod mri_q;
mod nw;
mod pagerank;
mod pathfinder;
mod rays;
mod rgb_filter;
mod sad;
mod sha256;
mod spmv_csr;
mod srad;
mod stencil3d;

use std::sync::OnceLock;

use anyhow::{Context, Result};
use cupric::Device;

use self::harness::Harness;
use crate::measure::{Times, geometric_mean, random, worst};
use crate::{Row, on_cpu, on_gpu};

const CUDA_CPP: &str = "the same first draft in CUDA C++, nvcc -O3";
const RAYON: &str = "plain rayon loops";

/// A draft's row on one device. The draft runs once, however many summaries need its times.
macro_rules! row {
    ($on_device:ident, $prefix:literal, $name:ident, $peer:expr) => {
        $on_device(concat!($prefix, stringify!($name)), $peer, |device| {
            static TIMES: OnceLock<Times> = OnceLock::new();
            if let Some(&times) = TIMES.get() {
                return Ok(times);
            }
            let source = include_str!(concat!("../../peers/drafts/", stringify!($name), ".cu"));
            let times = $name::run(&Harness::new(device, source)?)?;
            Ok(*TIMES.get_or_init(|| times))
        })
    };
}

macro_rules! rows {
    (without_barriers: $($both:ident),*; with_barriers: $($gpu_only:ident),*;) => {
        pub(crate) const GPU_ROWS: &[Row] = &[
            $(row!(on_gpu, "draft.", $both, CUDA_CPP),)*
            $(row!(on_gpu, "draft.", $gpu_only, CUDA_CPP),)*
        ];
        pub(crate) const CPU_ROWS: &[Row] = &[$(row!(on_cpu, "also.draft.cpu.", $both, RAYON)),*];
    };
}

rows! {
    without_barriers:
        bfs, binary_search, binomial, btree, cfd, convolve, crc32, cutcp, floyd_warshall, fnv,
        hash_table, haversine, hotspot, kmeans, lbm, lennard_jones, levenshtein, mandelbrot,
        median3x3, monte_carlo, mri_q, pagerank, pathfinder, rays, rgb_filter, sad, sha256,
        spmv_csr, srad, stencil3d;
    with_barriers:
        backprop, bitonic, dot, lud, matmul_tiled, nw;
}

pub(crate) const SUMMARIES: &[Row] = &[
    on_gpu("draft.all", CUDA_CPP, |device| {
        Ok(geometric_mean(&each(GPU_ROWS, device)?))
    }),
    on_gpu("draft.worst", CUDA_CPP, |device| {
        worst(&each(GPU_ROWS, device)?)
    }),
    on_cpu("draft.cpu", RAYON, |device| {
        Ok(geometric_mean(&each(CPU_ROWS, device)?))
    }),
];

fn each(rows: &[Row], device: &Device) -> Result<Vec<Times>> {
    rows.iter()
        .map(|row| (row.run)(device).context(row.name))
        .collect()
}

/// A graph in CSR form, with 1 to 11 edges from each node to random others.
fn random_graph(nodes: usize) -> (Vec<u32>, Vec<u32>) {
    let mut offsets = vec![0];
    for degree in random(nodes, 1, |random| random.u32(1..12)) {
        offsets.push(offsets[offsets.len() - 1] + degree);
    }
    let edges = random(offsets[nodes] as usize, 2, |random| random.u32(..));
    (
        offsets,
        edges.iter().map(|edge| edge % nodes as u32).collect(),
    )
}

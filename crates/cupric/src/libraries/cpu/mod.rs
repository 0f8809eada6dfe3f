//! What the CPU forms of `blas`, `dnn` and `ops` share: GEMMs that need no large crate, and loops
//! that use the processor's widest vectors.

#![cfg_attr(
    not(feature = "ops"),
    allow(dead_code, unused_imports, reason = "each library uses a part")
)]

mod few_rows;
mod matrix;
mod narrow;
mod widen;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use self::matrix::{Matrix, Output, sgemm};
pub(super) use self::narrow::{add_product, gemm};
pub(crate) use self::widen::Narrow;
pub(super) use self::widen::Panel;

/// The `f32`s in the widest vector.
pub(super) const LANES: usize = 16;

/// Runs `work` with the widest vectors that the processor has. `work` must be inlined to benefit.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
        {
            // SAFETY: the processor has the features, each of which implies the foundation.
            return unsafe { with_avx512(work) };
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has the features.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// Combines a vector's lanes in a tree.
#[inline(always)]
pub(super) fn reduce(mut lanes: [f32; LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// Runs the tasks `0..count` on up to `cores` threads of the current pool. Each thread has one `S`.
pub(super) fn each_task<S: Default>(
    count: usize,
    cores: usize,
    task: &(dyn Fn(&mut S, usize) + Sync),
) {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut scratch = S::default();
        while let Some(index) = Some(next.fetch_add(1, Relaxed)).filter(|index| *index < count) {
            task(&mut scratch, index);
        }
    };
    rayon_core::in_place_scope(|scope| {
        (1..cores.min(count)).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

//! A library under the strictest lints that people use.

#![forbid(unsafe_code)]
#![warn(clippy::pedantic, clippy::undocumented_unsafe_blocks)]
#![warn(missing_docs, unreachable_pub, unused_qualifications, unused_results)]

/// Kernels with each kind of parameter.
#[cupric::kernels]
pub mod kernels {
    use cupric::kernel::{Cells, Out, Out2, Shared, Thread, kernel};

    /// Adds `a * x` to `y`.
    #[kernel]
    pub fn saxpy(t: Thread, a: f32, x: &[f32], mut y: Out<f32>) {
        for (i, y) in y.mine(&t) {
            *y += a * x[i];
        }
    }

    /// Waits, and nothing else.
    #[kernel(block = [8, 8])]
    pub fn wait(t: Thread, _image: Out2<u8>, _counts: Cells<u32>, _tile: Shared<[u32; 64]>) {
        t.barrier();
    }

    /// Checks a number.
    #[kernel]
    pub fn check(number: u32) {
        assert!(number > 0);
    }
}

/// Whether the kernels can run on a GPU.
#[must_use]
pub fn has_ptx() -> bool {
    kernels::ptx().is_some()
}

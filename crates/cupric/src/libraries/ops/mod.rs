//! Tuned GEMM and attention kernels, written in Rust. They run on tensor cores, and on the CPU
//! device.
//!
//! | To | See |
//! |---|---|
//! | Multiply matrices | [`gemm()`] |
//! | Fuse a bias, an activation or another epilogue into a GEMM | [`custom_gemm!`] |
//! | Compute attention, also over a key-value cache | [`attention()`] |
//! | Change the scores with code of your own | [`custom_attention!`] |

#[doc(hidden)]
pub use cupric_ops as __kernel;

// Exported macros cannot be defined inside another macro.
#[cfg(not(target_arch = "nvptx64"))]
mod custom;

cfg_if! {
    if #[cfg(not(target_arch = "nvptx64"))] {
        mod attention;
        mod cpu;
        mod gemm;
        mod pack;
        mod shipped;
        mod split;
        mod variant;

        pub use self::attention::{AttentionElement, AttentionOptions, Mask, attention};
        pub use self::gemm::{Accumulation, GemmInput, GemmOptions, gemm};
        pub use self::variant::Variant;
        #[doc(inline)]
        pub use crate::{__custom_attention as custom_attention, __custom_gemm as custom_gemm};

        #[doc(hidden)]
        pub use self::{attention::run as __run_attention, gemm::run as __run_gemm};
    }
}

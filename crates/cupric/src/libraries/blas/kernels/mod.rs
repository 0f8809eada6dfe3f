//! Our own kernels, for what cuBLAS lacks or gets wrong.

pub(super) mod epilogue;
pub(super) mod extreme;
pub(super) mod norm;
pub(super) mod triangular;

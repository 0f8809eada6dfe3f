//! One trait bound for code that is generic over `f32`, `F16` and `Bf16`.

use crate::Typed;
use crate::kernel::{Bf16, F16, Float};

/// `f32`, [`F16`] or [`Bf16`]: the types that are computed with in `f32`.
///
/// This one bound gives all that the enabled features can do with these types: tensors, with `f32`
/// scalars on either side; `gemm` and `gemm_fused`, with `f32` factors and an output of `Self` or
/// `f32`; every layer of `dnn`; and NCCL.
///
/// ```
/// # #[cfg(feature = "tensor")]
/// # fn main() -> cupric::Result<()> {
/// use cupric::kernel::Bf16;
/// use cupric::{MixedPrecision, Tensor};
///
/// fn layer<T: MixedPrecision>(x: &Tensor<T>, w: &Tensor<T>) -> cupric::Result<Tensor<T>> {
///     Ok((x.matmul(w)? * 0.5).relu())
/// }
///
/// let stream = cupric::Device::best()?.stream()?;
/// let x = Tensor::<Bf16>::ones(&stream, [4, 4])?;
/// assert_eq!(layer(&x, &x)?.cast::<f32>().max().item()?, 2.0);
/// # Ok(())
/// # }
/// # #[cfg(not(feature = "tensor"))]
/// # fn main() {}
/// ```
#[doc(alias = "autocast")]
pub trait MixedPrecision: Typed + Float + Blas + Dnn + Nccl + Tensors {}

impl MixedPrecision for f32 {}
impl MixedPrecision for F16 {}
impl MixedPrecision for Bf16 {}

/// Defines a trait that implies some bounds only if a feature is on.
macro_rules! optional {
    ($($name:ident if $feature:literal: [$($bounds:tt)+];)+) => {$(
        #[cfg(feature = $feature)]
        #[allow(unreachable_pub, reason = "it is a part of `MixedPrecision`")]
        pub trait $name: $($bounds)+ {}
        #[cfg(not(feature = $feature))]
        #[allow(unreachable_pub, reason = "it is a part of `MixedPrecision`")]
        pub trait $name {}

        impl $name for f32 {}
        impl $name for F16 {}
        impl $name for Bf16 {}
    )+};
}

optional! {
    Blas if "blas": [
        crate::blas::Multiplicand<Self, Factor = f32>
            + crate::blas::Multiplicand<f32, Factor = f32>
            + crate::blas::Fusable<Self, Self, Factor = f32, Bias = Self>
            + crate::blas::Fusable<Self, f32, Factor = f32, Bias = f32>
    ];
    Dnn if "dnn": [crate::dnn::Element];
    Nccl if "nccl": [crate::nccl::Element];
    Tensors if "tensor": [
        crate::tensor::Floating + HasF32<F32 = f32, F32: crate::tensor::Operand<Self>>
    ];
}

/// Lets a supertrait put a bound on `f32`. Rust implies bounds on associated types, but not on
/// other types.
#[cfg(feature = "tensor")]
#[allow(unreachable_pub, reason = "it is a part of `MixedPrecision`")]
pub trait HasF32 {
    type F32;
}

#[cfg(feature = "tensor")]
impl<T: Float> HasF32 for T {
    type F32 = f32;
}

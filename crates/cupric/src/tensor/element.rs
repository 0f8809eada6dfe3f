//! Element types, and the operands that a tensor operation accepts.

use std::fmt::Debug;

use bytemuck::{NoUninit, Pod};

use super::Tensor;
use super::class::Primitive;
use super::scalar::Scalar;
use super::value::Argument;
use crate::algo::Key;
use crate::kernel::{Bf16, E4M3, E5M2, F16, Float};
use crate::{Complex32, Complex64, Result, Typed};

mod sealed {
    use super::{Argument, Result};

    pub trait Storable {
        fn constant(self) -> Argument<'static>;
    }

    pub trait Operand<T> {
        fn argument(&self) -> Result<Argument<'_>>;
    }
}

/// Any type that a [`Tensor`] can hold, view, index and cast: an [`Element`], [`Complex32`],
/// [`Complex64`], [`E4M3`] or [`E5M2`].
#[doc(alias = "dtype")]
pub trait Storable: sealed::Storable + Typed + NoUninit + PartialEq + Debug + Send + Sync {
    /// The type that kernels and libraries see: `u8` for `bool`, where any nonzero byte is true,
    /// and otherwise `Self`.
    type Stored: Pod + Send + Sync;
    /// The type of a sum or a product: `i64` for `bool` and all integers but `u64`, `f32` for 8-bit
    /// floats, and otherwise `Self`.
    type Sum: Arithmetic;

    #[doc(hidden)]
    fn from_stored(stored: Self::Stored) -> Self;
}

/// An element with an order: `bool`, an integer of 8 to 64 bits, [`F16`], [`Bf16`], `f32` or `f64`.
pub trait Element:
    Storable<Stored: Key, Sum = <Self as Element>::OrderedSum> + Primitive + PartialOrd
{
    /// Says that the sum is a [`Number`], which a bound on `Sum` itself cannot without a cycle.
    #[doc(hidden)]
    type OrderedSum: Number;
}

/// An element with `+`, `-`, `*` and `/`: a [`Number`], or a complex number.
pub trait Arithmetic: Storable<Stored = Self> + Pod {
    /// The type of a complex number's parts and magnitude, and otherwise `Self`.
    type Magnitude: Number;
}

/// An integer or a [`Floating`] type.
pub trait Number: Element + Arithmetic<Magnitude = Self> + Key {}

/// A [`Floating`] type, or a complex number.
pub trait Inexact: Arithmetic<Sum = Self> {}

/// [`F16`], [`Bf16`], `f32` or `f64`.
pub trait Floating: Number<OrderedSum = Self> + Inexact + Float {}

/// An integer or `bool`.
pub trait Bitwise: Element {}

/// An integer.
pub trait Integer: Number + Bitwise {}

/// A number as an operand.
pub(super) fn constant(number: impl Storable) -> Argument<'static> {
    number.constant()
}

macro_rules! storables {
    ($([$($ty:ty),+]: $sum:ty, |$x:ident| $constant:expr;)+) => {$($(
        impl sealed::Storable for $ty {
            fn constant(self) -> Argument<'static> {
                let $x = self;
                $constant
            }
        }

        impl Storable for $ty {
            type Stored = Self;
            type Sum = $sum;

            #[inline(always)]
            fn from_stored(stored: Self) -> Self {
                stored
            }
        }
    )+)+};
}

storables! {
    [u8, i8, u16, i16, u32, i32, i64]: i64, |x| Scalar::of(x).into();
    [u64, F16, Bf16, f32, f64]: Self, |x| Scalar::of(x).into();
    [E4M3, E5M2]: f32, |x| Scalar::of(x).into();
    [Complex32, Complex64]: Self, |x| Argument::Complex([x.re, x.im].map(Scalar::of));
}

impl sealed::Storable for bool {
    fn constant(self) -> Argument<'static> {
        Scalar::of(self).into()
    }
}

impl Storable for bool {
    type Stored = u8;
    type Sum = i64;

    #[inline(always)]
    fn from_stored(stored: u8) -> Self {
        stored != 0
    }
}

macro_rules! families {
    ($([$($ty:ty),+]: $families:tt;)+) => {$($(families!(@one $ty: $families);)+)+};
    (@one $ty:ty: [$($family:ident $(<$name:ident = $other:ty>)?),+]) => {$(
        impl $family for $ty {
            $(type $name = $other;)?
        }
    )+};
}

families! {
    [bool]: [Element<OrderedSum = i64>, Bitwise];
    [u8, i8, u16, i16, u32, i32, i64]: [Element<OrderedSum = i64>];
    [u64, F16, Bf16, f32, f64]: [Element<OrderedSum = Self>];
    [u8, i8, u16, i16, u32, i32, u64, i64]: [Arithmetic<Magnitude = Self>, Number, Bitwise, Integer];
    [F16, Bf16, f32, f64]: [Arithmetic<Magnitude = Self>, Number, Inexact, Floating];
    [Complex32]: [Arithmetic<Magnitude = f32>, Inexact];
    [Complex64]: [Arithmetic<Magnitude = f64>, Inexact];
}

/// The other operand of an operation on a `Tensor<T>`: a `Tensor<T>`, a reference to one, or a `T`.
///
/// For a tensor of 16-bit floats it can also be an `f32`, which arithmetic uses without rounding it
/// first. So it can for a tensor of [`Complex32`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand for a tensor of `{T}`",
    label = "expected `Tensor<{T}>`, `&Tensor<{T}>` or `{T}`",
    note = "types are never promoted; convert a tensor with `cast`"
)]
pub trait Operand<T>: sealed::Operand<T> {}

macro_rules! operands {
    ($([$($generic:tt)*] $operand:ty, $element:ty: |$this:ident| $argument:expr;)+) => {$(
        impl<$($generic)*> Operand<$element> for $operand {}
        impl<$($generic)*> sealed::Operand<$element> for $operand {
            fn argument(&self) -> Result<Argument<'_>> {
                let $this = self;
                $argument
            }
        }
    )+};
}

// An `f64` is no operand for `Complex64`, since rustc could then not infer the type of
// `mask.select(1.0, 0.0)`.
operands! {
    [T: Storable] T, T: |scalar| Ok(scalar.constant());
    [] f32, F16: |scalar| Ok(Scalar::of(*scalar).into());
    [] f32, Bf16: |scalar| Ok(Scalar::of(*scalar).into());
    [] f32, Complex32: |scalar| Ok(Scalar::of(*scalar).into());
    [T: Storable] Tensor<T>, T: |tensor| tensor.value().map(Argument::from);
    [T: Storable] &Tensor<T>, T: |tensor| tensor.value().map(Argument::from);
}

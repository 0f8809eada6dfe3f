//! The types that a tensor's elements are computed in.

use std::ops::RangeInclusive;

use bytemuck::Pod;

use super::Storable;
use crate::DType;
use crate::kernel::{Bf16, E4M3, E5M2, F16, Float};

/// The types that arithmetic is done in. A type's class can represent all its values: `F16` and
/// `E4M3` are computed as `F32`, and `U32` as `I64`. A complex type has its parts' class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    I32,
    I64,
    U64,
    F32,
    F64,
}

impl DType {
    /// The types that a tensor can hold.
    pub(super) const OF_TENSORS: [Self; 17] = {
        use DType::*;
        [
            Bool, U8, I8, U16, I16, I32, U32, I64, U64, E4M3, E5M2, F16, Bf16, F32, F64, C32, C64,
        ]
    };

    pub(super) fn class(self) -> Class {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::U16 | Self::I16 | Self::I32 => Class::I32,
            Self::U32 | Self::I64 => Class::I64,
            Self::U64 => Class::U64,
            Self::E4M3 | Self::E5M2 | Self::F16 | Self::Bf16 | Self::F32 | Self::C32 => Class::F32,
            Self::F64 | Self::C64 => Class::F64,
        }
    }

    /// The type that this type is computed in: its class, as a `DType`.
    pub(super) fn wide(self) -> Self {
        match self.class() {
            Class::I32 => Self::I32,
            Class::I64 => Self::I64,
            Class::U64 => Self::U64,
            Class::F32 => Self::F32,
            Class::F64 => Self::F64,
        }
    }

    /// The 64-bit type in which sums of this type are accumulated.
    pub(super) fn widest(self) -> Self {
        match self.class() {
            Class::I32 | Class::I64 => Self::I64,
            Class::U64 => Self::U64,
            Class::F32 | Class::F64 => Self::F64,
        }
    }

    /// The type of a complex number's parts, and otherwise the type itself.
    pub(super) fn real(self) -> Self {
        if self.is_complex() { self.wide() } else { self }
    }

    /// The positive normal numbers of a float's class.
    pub(super) fn normal_range(self) -> RangeInclusive<f64> {
        match self.class() {
            Class::F64 => f64::MIN_POSITIVE..=f64::MAX,
            _ => f32::MIN_POSITIVE.into()..=f32::MAX.into(),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.class(), Class::F32 | Class::F64)
    }

    pub(super) fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// Whether the type is a float of under 32 bits. An `f64` is converted to one with a single
    /// rounding, by way of an `f32` that is rounded to odd.
    pub(super) fn is_narrow_float(self) -> bool {
        self.is_float() && self.size() < 4
    }
}

/// Evaluates `$body` with `$name` as the Rust type of `$ty`, which is a [`Primitive`].
macro_rules! with_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        $crate::command::dtype::with_dtype!($dtype, $name in [Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16,
            I32: i32, U32: u32, I64: i64, U64: u64, E4M3: $crate::kernel::E4M3, E5M2: $crate::kernel::E5M2,
            F16: $crate::kernel::F16, Bf16: $crate::kernel::Bf16, F32: f32, F64: f64] => $body)
    };
}
pub(super) use with_type;

/// A type that a step can have: any that a tensor holds, except the complex ones.
#[allow(unreachable_pub, reason = "it seals `Element`")]
pub trait Primitive: Storable {
    /// The Rust type of this type's class.
    type Wide: Pod;

    fn widen(self) -> Self::Wide;
    /// Rounds a float, and wraps an integer.
    fn narrow(wide: Self::Wide) -> Self;
    /// The inverse of [`widen`](Self::widen).
    fn exactly(wide: Self::Wide) -> Self;
}

macro_rules! primitives {
    ($($ty:ident: $wide:ty, |$x:ident| $narrow:expr $(, $exactly:expr)?;)+) => {$(
        impl Primitive for $ty {
            type Wide = $wide;

            #[inline(always)]
            fn widen(self) -> $wide {
                self.into()
            }

            #[inline(always)]
            fn narrow($x: $wide) -> Self {
                $narrow
            }

            #[inline(always)]
            fn exactly($x: $wide) -> Self {
                primitives!(@first $($exactly,)? $narrow)
            }
        }
    )+};
    (@first $first:expr $(, $other:expr)?) => { $first };
}

primitives! {
    bool: i32, |x| x != 0;
    u8: i32, |x| x as u8;
    i8: i32, |x| x as i8;
    u16: i32, |x| x as u16;
    i16: i32, |x| x as i16;
    i32: i32, |x| x;
    u32: i64, |x| x as u32;
    i64: i64, |x| x;
    u64: u64, |x| x;
    E4M3: f32, |x| E4M3::from_f32(x);
    E5M2: f32, |x| E5M2::from_f32(x), E5M2::from_bits((F16::from_f32(x).to_bits() >> 8) as u8);
    F16: f32, |x| F16::from_f32(x);
    Bf16: f32, |x| Bf16::from_f32(x), Bf16::from_bits((x.to_bits() >> 16) as u16);
    f32: f32, |x| x;
    f64: f64, |x| x;
}

//! A number of any type that a step can have.

use bytemuck::Pod;

use super::class::{Class, Primitive, with_type};
use crate::DType;

#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "the sealed trait names it")]
pub struct Scalar {
    pub(super) ty: DType,
    /// The value's bits, in the class of `ty`.
    pub(super) bits: u64,
}

impl Scalar {
    pub(super) fn of<T: Primitive>(value: T) -> Self {
        let wide = value.widen();
        let bits = match size_of_val(&wide) {
            4 => bytemuck::cast::<_, u32>(wide).into(),
            _ => bytemuck::cast(wide),
        };
        Self { ty: T::DTYPE, bits }
    }

    /// `value` converted to the class of `ty`.
    pub(super) fn for_dtype(ty: DType, value: f64) -> Self {
        match ty.class() {
            Class::I32 => Self::of(value as i32),
            Class::I64 => Self::of(value as i64),
            // -1 must give all ones, as it does in the signed classes.
            Class::U64 => Self::of(value as i64 as u64),
            Class::F32 => Self::of(value as f32),
            Class::F64 => Self::of(value),
        }
    }

    /// The value as `W`, which must be the Rust type of its class.
    pub(super) fn wide<W: Pod>(self) -> W {
        match size_of::<W>() {
            4 => bytemuck::cast(self.bits as u32),
            _ => bytemuck::cast(self.bits),
        }
    }

    /// The value of a 64-bit integer.
    pub(super) fn integer(self) -> i128 {
        match self.ty {
            DType::U64 => self.bits.into(),
            _ => self.bits.cast_signed().into(),
        }
    }

    /// The value in 64 bits.
    pub(super) fn widest(self) -> Self {
        match self.ty.class() {
            Class::I32 => Self::of(i64::from(self.wide::<i32>())),
            Class::F32 => Self::of(f64::from(self.wide::<f32>())),
            _ => self.narrowed(self.ty.wide()),
        }
    }

    /// The value rounded or wrapped to `ty`, which must be of the same class.
    pub(super) fn narrowed(self, ty: DType) -> Self {
        if self.ty == ty {
            return self;
        }
        with_type!(ty, T => Self::of(T::narrow(self.wide())))
    }
}

//! Conversions among an element's forms: the bits that memory holds, and a value of its class.

use super::builder::Builder;
use super::ir::{IntoValue, Operation, Rounding, Type, Value};
use crate::DType;
use crate::kernel::{E4M3, E5M2};

/// The NaN that the GPU's conversions give.
const NAN: u32 = 0x7fff_ffff;
/// An `E4M3` is this many times the `f16` that has the same exponent and fraction fields.
const E4M3_SCALE: f64 = 256.0;

impl DType {
    /// The IR's type for this type's class.
    pub(super) fn computed(self) -> Type {
        match self.wide() {
            Self::I32 => Type::S32,
            Self::I64 => Type::S64,
            Self::U64 => Type::U64,
            Self::F32 => Type::F32,
            _ => Type::F64,
        }
    }

    /// The IR's type for an element in memory.
    pub(super) fn stored(self) -> Type {
        [Type::U8, Type::U16, Type::B32, Type::B64][self.size().ilog2() as usize]
    }
}

impl Builder {
    /// Converts an element from its stored form to its class.
    pub(super) fn widen(&self, ty: DType, stored: Value) -> Value {
        let half = |bits: Value| self.convert(Type::F32, bits.typed(Type::F16));
        let low = |bits: Value| self.convert(Type::U16, bits);
        let bits = stored.unsigned();
        let wide = match ty {
            DType::Bool => self.min(bits, 1),
            DType::I8 => self.field(bits.typed(Type::S32), 0, 8),
            DType::I16 => self.convert(Type::S32, bits.typed(Type::S16)),
            DType::U16 | DType::U32 => self.convert(ty.computed(), bits),
            DType::F16 => half(bits),
            DType::Bf16 => self.join(Type::F32, [0.typed(Type::U16), bits]),
            DType::E5M2 => half(low(self.shl(bits, 8))),
            DType::E4M3 => {
                // Adding the sign bit to itself moves it up past the exponent's missing bit.
                let spread = self.shl(self.add(bits, self.and(bits, 0x80)), 7);
                let number = self.mul(half(low(spread)), E4M3_SCALE);
                let is_number = self.ne(self.and(bits, 0x7f), 0x7f);
                self.select(is_number, number.unsigned(), NAN)
            }
            _ => bits,
        };
        wide.typed(ty.computed())
    }

    /// The inverse of [`widen`](Self::widen), for a value that `ty` can represent. The bits above
    /// a byte are unspecified.
    pub(super) fn pack(&self, ty: DType, value: Value) -> Value {
        let half = |value| self.convert(Type::U32, self.convert(Type::F16, value).unsigned());
        match ty {
            DType::I16 | DType::U16 => self.convert(Type::U16, value),
            DType::U32 => self.convert(Type::U32, value),
            DType::F16 => self.convert(Type::F16, value).unsigned(),
            DType::Bf16 => self.split(value)[1],
            DType::E5M2 => self.shr(half(value), 8),
            DType::E4M3 => {
                let bits = half(self.mul(value, 1.0 / E4M3_SCALE));
                self.or(self.and(self.shr(bits, 8), 0x80), self.field(bits, 7, 7))
            }
            _ => value,
        }
    }

    /// Packs stored elements into 32-bit words. Wider elements stay as they are.
    pub(super) fn pack_words(&self, ty: DType, stored: &[Value]) -> Vec<Value> {
        let word = |parts: &[Value]| match *parts {
            [a, b] => self.join(Type::U32, [a, b]),
            [a, b, c, d] => {
                self.permute(self.permute(a, b, 0x40), self.permute(c, d, 0x40), 0x5410)
            }
            _ => parts[0],
        };
        stored
            .chunks(4usize.div_ceil(ty.size()))
            .map(word)
            .collect()
    }

    /// The inverse of [`pack_words`](Self::pack_words).
    pub(super) fn unpack_words(&self, ty: DType, words: &[Value]) -> Vec<Value> {
        let parts = |&word: &Value| match ty.size() {
            1 => Vec::from([0, 8, 16, 24].map(|start| self.field(word.unsigned(), start, 8))),
            2 => self.split(word).into(),
            _ => vec![word],
        };
        words.iter().flat_map(parts).collect()
    }

    /// Converts a value to the class of `ty`, as Rust's `as` does. From `f64` to a float of under
    /// 32 bits it rounds to odd, so that the later narrowing does not round twice.
    pub(super) fn cast(&self, ty: DType, a: Value) -> Value {
        let to = ty.computed();
        if a.ty == Type::F64 && ty.is_narrow_float() {
            let truncated = self.round(Rounding::TowardZero, to, a);
            let is_inexact = self.ne(self.convert(Type::F64, truncated), a);
            let odd = self.or(truncated.unsigned(), 1).typed(to);
            self.select(is_inexact, odd, truncated)
        } else if a.ty.is_float() && !to.is_float() {
            let whole = self.round(Rounding::TowardZero, to, a);
            self.select(self.is_nan(a), 0.typed(to), whole)
        } else {
            self.convert(to, a)
        }
    }

    /// Rounds or wraps a value of a type's class to what the type can hold.
    pub(super) fn narrow(&self, ty: DType, a: Value, is_sm80: bool) -> Value {
        match ty {
            DType::Bool => self.select(self.ne(a, 0), 1.typed(a.ty), 0),
            DType::U8 | DType::U16 => self.and(a, (1 << (8 * ty.size())) - 1),
            DType::I8 | DType::I16 => self.field(a, 0, 8 * ty.size()),
            DType::F16 | DType::U32 => self.widen(ty, self.pack(ty, a)),
            // A pair whose low half is 0 is the `f32` itself.
            DType::Bf16 if is_sm80 => {
                let (convert, pair) = (Operation::Convert(Rounding::Nearest), [a, 0.typed(a.ty)]);
                self.value(Type::Bf16x2, convert, &pair).typed(a.ty)
            }
            DType::Bf16 => {
                let bits = a.unsigned();
                let raised = self.add(self.add(bits, self.field(bits, 16, 1)), 0x7fff);
                let raised = self.select(self.is_nan(a), NAN.typed(Type::U32), raised);
                self.and(raised, 0xffff_0000u32).typed(a.ty)
            }
            DType::E4M3 => self.round_to_byte(a, 3, E4M3::MAX.to_f32()),
            DType::E5M2 => self.round_to_byte(a, 2, E5M2::MAX.to_f32()),
            _ => a,
        }
    }

    /// Rounds an `f32` to an 8-bit float with this many fraction bits, and saturates at `max`.
    fn round_to_byte(&self, a: Value, fraction: u32, max: f32) -> Value {
        let (bits, min_normal) = (a.unsigned(), (129u32 - (1 << (6 - fraction))) << 23);
        let magnitude = self.min(self.and(bits, i32::MAX), max.to_bits());
        // A sum with this power of two is rounded to the last place of the result.
        let power = self.max(self.and(magnitude, f32::INFINITY.to_bits()), min_normal);
        let aligner = self.add(power, (23 - fraction) << 23).typed(a.ty);
        let rounded = self.sub(self.add(aligner, magnitude), aligner);
        let signed = self.or(self.and(bits, i32::MIN), rounded);
        (self.select(self.is_nan(a), NAN.typed(Type::U32), signed)).typed(a.ty)
    }
}

//! The loop of each element-wise operation, for each compute type (`Class`).

use bytemuck::Pod;
use num_traits::AsPrimitive;

use super::vectorised;
use crate::DType;
use crate::kernel::F16;
use crate::libraries::cpu::Narrow;
use crate::tensor::class::Primitive;
use crate::tensor::functions::Function;
use crate::tensor::program::Op;

/// Evaluates `$body` with `$name` as the Rust type of `$ty`'s class.
macro_rules! with_class {
    ($ty:expr, $name:ident => $body:expr) => {
        with_class!(@ $ty, $name, $body, I32: i32, I64: i64, U64: u64, F32: f32, F64: f64)
    };
    (@ $ty:expr, $name:ident, $body:expr, $($variant:ident: $rust:ty),+) => {
        match $ty.class() {
            $($crate::tensor::class::Class::$variant => {
                type $name = $rust;
                $body
            })+
        }
    };
}
pub(super) use with_class;

/// The Rust type of a class.
pub(super) trait Wide: Pod + PartialOrd + Send + Sync + AsPrimitive<Self::Total> {
    /// The 64-bit type that totals are kept in.
    type Total: Wide<Total = Self::Total>;

    const LEAST: Self;
    const GREATEST: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Applies `op` element by element. A unary operation ignores the second argument.
    fn apply(op: Op, arguments: [&[Self]; 2], results: &mut [Self]);
}

#[inline(always)]
#[allow(clippy::eq_op, reason = "it finds a NaN")]
pub(super) fn minimum<W: Wide>(a: W, b: W) -> W {
    if (a < b) | (a != a) { a } else { b }
}

#[inline(always)]
#[allow(clippy::eq_op, reason = "it finds a NaN")]
pub(super) fn maximum<W: Wide>(a: W, b: W) -> W {
    if (a > b) | (a != a) { a } else { b }
}

fn zip<A: Copy, R>([first, second]: [&[A]; 2], results: &mut [R], operation: impl Fn(A, A) -> R) {
    vectorised(
        #[inline(always)]
        || {
            for (result, (&a, &b)) in results.iter_mut().zip(first.iter().zip(second)) {
                *result = operation(a, b);
            }
        },
    );
}

macro_rules! integers {
    ($($ty:ty => $total:ty),+) => {$(
        impl Wide for $ty {
            type Total = $total;

            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn apply(op: Op, arguments: [&[Self]; 2], results: &mut [Self]) {
                match op {
                    Op::Neg => zip(arguments, results, |a, _| a.wrapping_neg()),
                    Op::Abs => zip(arguments, results, |a, _| a.abs_diff(0) as Self),
                    Op::Add => zip(arguments, results, Self::wrapping_add),
                    Op::Sub => zip(arguments, results, Self::wrapping_sub),
                    Op::Mul => zip(arguments, results, Self::wrapping_mul),
                    // An earlier `Op::NonZero` step has already reported any zero divisor.
                    Op::Div => zip(arguments, results, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                    Op::Rem => zip(arguments, results, |a, b| a.checked_rem(b).unwrap_or(0)),
                    Op::Min => zip(arguments, results, Ord::min),
                    Op::Max => zip(arguments, results, Ord::max),
                    Op::And => zip(arguments, results, |a, b| a & b),
                    Op::Or => zip(arguments, results, |a, b| a | b),
                    Op::Xor => zip(arguments, results, |a, b| a ^ b),
                    _ => unreachable!("integers have no {op:?}"),
                }
            }
        }
    )+};
}

macro_rules! floats {
    ($($ty:ty),+) => {$(
        impl Wide for $ty {
            type Total = f64;

            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            fn apply(op: Op, arguments: [&[Self]; 2], results: &mut [Self]) {
                match op {
                    Op::Neg => zip(arguments, results, |a, _| -a),
                    Op::Abs => zip(arguments, results, |a, _| a.abs()),
                    Op::Sqrt => zip(arguments, results, |a, _| a.sqrt()),
                    Op::Floor => zip(arguments, results, |a, _| a.floor()),
                    Op::Ceil => zip(arguments, results, |a, _| a.ceil()),
                    Op::Trunc => zip(arguments, results, |a, _| a.trunc()),
                    Op::Round => zip(arguments, results, |a, _| a.round_ties_even()),
                    Op::Add => zip(arguments, results, |a, b| a + b),
                    Op::Sub => zip(arguments, results, |a, b| a - b),
                    Op::Mul => zip(arguments, results, |a, b| a * b),
                    Op::Div => zip(arguments, results, |a, b| a / b),
                    Op::Min => zip(arguments, results, minimum),
                    Op::Max => zip(arguments, results, maximum),
                    Op::And => zip(arguments, results, |a, b| Self::from_bits(a.to_bits() & b.to_bits())),
                    Op::QuickExp => Self::apply(Op::Call(Function::Exp), arguments, results),
                    Op::Call(function) => vectorised(
                        #[inline(always)]
                        || function.apply(arguments, results),
                    ),
                    _ => unreachable!("floats have no {op:?}"),
                }
            }
        }
    )+};
}

integers!(i32 => i64, i64 => i64, u64 => u64);
floats!(f32, f64);

pub(super) fn compare<W: Wide>(op: Op, arguments: [&[W]; 2], results: &mut [i32]) {
    match op {
        Op::Eq => zip(arguments, results, |a, b| (a == b).into()),
        Op::Ne => zip(arguments, results, |a, b| (a != b).into()),
        Op::Lt => zip(arguments, results, |a, b| (a < b).into()),
        _ => zip(arguments, results, |a, b| (a <= b).into()),
    }
}

pub(super) fn select<W: Wide>(conditions: &[i32], [yes, no]: [&[W]; 2], results: &mut [W]) {
    vectorised(
        #[inline(always)]
        || {
            for ((result, &condition), (&yes, &no)) in
                results.iter_mut().zip(conditions).zip(yes.iter().zip(no))
            {
                *result = if condition != 0 { yes } else { no };
            }
        },
    );
}

pub(super) fn convert<F: AsPrimitive<W>, W: Wide>(values: &[F], results: &mut [W]) {
    zip([values; 2], results, |value, _| value.as_());
}

/// Rounds each `f64` towards zero, and then to an odd `f32` if that was inexact. Rounding the result
/// to a narrower float is as good as rounding once.
pub(super) fn round_to_odd(values: &[f64], results: &mut [f32]) {
    zip([values; 2], results, |value, _| {
        let (near, bits) = (f64::from(value as f32), (value as f32).to_bits());
        let truncated = bits - u32::from(near.abs() > value.abs());
        f32::from_bits(truncated | u32::from(near != value))
    });
}

/// Rounds to `F16`, with the processor's instruction if it has one.
pub(super) fn to_halves(values: &[f32], halves: &mut [F16]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        #[target_feature(enable = "f16c")]
        fn with_f16c(values: &[f32], halves: &mut [F16]) {
            use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};
            let ((values, rest), (halves, last)) =
                (values.as_chunks::<8>(), halves.as_chunks_mut::<8>());
            for (halves, &values) in halves.iter_mut().zip(values) {
                *halves = bytemuck::cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    bytemuck::cast(values),
                ));
            }
            (last.iter_mut().zip(rest)).for_each(|(half, &value)| *half = F16::narrow(value));
        }
        // SAFETY: the processor has the feature.
        return unsafe { with_f16c(values, halves) };
    }
    zip([values; 2], halves, |value, _| F16::narrow(value));
}

pub(super) fn narrow<T: Primitive>(values: &mut [T::Wide]) {
    if T::DTYPE == DType::F16 {
        let mut halves = [F16::default(); 256];
        for values in bytemuck::cast_slice_mut::<_, f32>(values).chunks_mut(halves.len()) {
            let halves = &mut halves[..values.len()];
            to_halves(values, halves);
            F16::widen_slice(halves, values);
        }
        return;
    }
    vectorised(
        #[inline(always)]
        || {
            values
                .iter_mut()
                .for_each(|value| *value = T::narrow(*value).widen())
        },
    );
}

//! Rust's operators, between tensors, references to them and scalars.

use std::ops;

use crate::kernel::{Bf16, F16};
use crate::tensor::check::Caller;
use crate::tensor::program::Op;
use crate::tensor::scalar::Scalar;
use crate::tensor::{Arithmetic, Bitwise, Number, Operand, Storable, Tensor};
use crate::{Complex32, Complex64};

impl<T: Storable> Tensor<T> {
    #[track_caller]
    pub(super) fn binary<U>(
        &self,
        name: &'static str,
        op: Op,
        other: impl Operand<T>,
    ) -> Tensor<U> {
        let caller = Caller::of(name);
        self.derive_with(name, [other.argument()], |value, [other]| {
            value.operate(op, [value.into(), other], caller)
        })
    }

    /// Like `binary`, with `other` as the left operand.
    #[track_caller]
    pub(super) fn reversed<U>(
        &self,
        name: &'static str,
        op: Op,
        other: impl Operand<T>,
    ) -> Tensor<U> {
        let caller = Caller::of(name);
        self.derive_with(name, [other.argument()], |value, [other]| {
            value.operate(op, [other, value.into()], caller)
        })
    }
}

macro_rules! operators {
    ($family:ident, $scalars:tt: $($trait:ident $method:ident $assign:ident $assigning:ident $sign:literal $op:ident;)+) => {$(
        operators!(@tensor $family, Tensor<T>, $trait $method $sign $op);
        operators!(@tensor $family, &Tensor<T>, $trait $method $sign $op);
        operators!(@scalars $scalars, $trait $method $sign $op);

        /// Updates the tensor in place, as [`Tensor::assign`] does. If that fails, the tensor holds
        /// the error until [`Tensor::forget_failure`] restores its contents.
        impl<T: $family, R: Operand<T>> ops::$assign<R> for Tensor<T> {
            #[track_caller]
            fn $assigning(&mut self, other: R) {
                let name = concat!("`", $sign, "=`");
                self.evaluate_for(name);
                let result = self.binary(name, Op::$op, other);
                self.update(name, result);
            }
        }
    )+};
    (@tensor $family:ident, $left:ty, $trait:ident $method:ident $sign:literal $op:ident) => {
        impl<T: $family, R: Operand<T>> ops::$trait<R> for $left {
            type Output = Tensor<T>;

            #[track_caller]
            fn $method(self, other: R) -> Tensor<T> {
                self.binary(concat!("`", $sign, "`"), Op::$op, other)
            }
        }
    };
    (@scalars [$($([$generic:ident: $bound:ident])? $scalar:ident => $element:ty),+], $trait:ident $method:ident $sign:literal $op:ident) => {$(
        operators!(@scalar [$($generic: $bound)?] $scalar, $element, Tensor<$element>, $trait $method $sign $op);
        operators!(@scalar [$($generic: $bound)?] $scalar, $element, &Tensor<$element>, $trait $method $sign $op);
    )+};
    (@scalar [$($generic:ident: $bound:ident)?] $scalar:ty, $element:ty, $right:ty, $trait:ident $method:ident $sign:literal $op:ident) => {
        impl<$($generic: $bound)?> ops::$trait<$right> for $scalar
        where
            Self: Operand<$element>,
        {
            type Output = Tensor<$element>;

            #[track_caller]
            fn $method(self, tensor: $right) -> Tensor<$element> {
                tensor.reversed(concat!("`", $sign, "`"), Op::$op, self)
            }
        }
    };
}

operators! {
    Arithmetic,
    [u8 => u8, i8 => i8, u16 => u16, i16 => i16, i32 => i32, u32 => u32, i64 => i64, u64 => u64,
     F16 => F16, Bf16 => Bf16, [T: Arithmetic] f32 => T, f64 => f64, Complex32 => Complex32,
     Complex64 => Complex64]:
    Add add AddAssign add_assign "+" Add;
    Sub sub SubAssign sub_assign "-" Sub;
    Mul mul MulAssign mul_assign "*" Mul;
    Div div DivAssign div_assign "/" Div;
}

operators! {
    Number,
    [u8 => u8, i8 => i8, u16 => u16, i16 => i16, i32 => i32, u32 => u32, i64 => i64, u64 => u64,
     F16 => F16, Bf16 => Bf16, [T: Number] f32 => T, f64 => f64]:
    Rem rem RemAssign rem_assign "%" Rem;
}

operators! {
    Bitwise,
    [bool => bool, u8 => u8, i8 => i8, u16 => u16, i16 => i16, i32 => i32, u32 => u32, i64 => i64,
     u64 => u64]:
    BitAnd bitand BitAndAssign bitand_assign "&" And;
    BitOr bitor BitOrAssign bitor_assign "|" Or;
    BitXor bitxor BitXorAssign bitxor_assign "^" Xor;
}

macro_rules! prefixes {
    ($($operand:ty),+) => {$(
        impl<T: Arithmetic> ops::Neg for $operand {
            type Output = Tensor<T>;

            #[track_caller]
            fn neg(self) -> Tensor<T> {
                self.derive("`-`", |value| value.by_parts(|part| part.unary(Op::Neg)))
            }
        }

        impl<T: Bitwise> ops::Not for $operand {
            type Output = Tensor<T>;

            #[track_caller]
            fn not(self) -> Tensor<T> {
                self.derive("`!`", |value| value.binary(Op::Xor, Scalar::for_dtype(T::DTYPE, -1.0)))
            }
        }
    )+};
}

prefixes!(Tensor<T>, &Tensor<T>);

//! Comparisons, choices and casts.

use crate::tensor::program::Op;
use crate::tensor::{Element, Floating, Number, Operand, Storable, Tensor};

macro_rules! comparisons {
    ($($name:ident $sign:literal $order:ident $op:ident;)+) => {$(
        #[doc = concat!("`self ", $sign, " other`, element by element.")]
        #[must_use]
        #[track_caller]
        pub fn $name(&self, other: impl Operand<T>) -> Tensor<bool> {
            self.$order(stringify!($name), Op::$op, other)
        }
    )+};
}

impl<T: Element> Tensor<T> {
    comparisons! {
        less "<" binary Lt;
        less_equal "<=" binary Le;
        greater ">" reversed Lt;
        greater_equal ">=" reversed Le;
    }
}

impl<T: Storable> Tensor<T> {
    comparisons! {
        equal "==" binary Eq;
        not_equal "!=" binary Ne;
    }

    /// Converts each element as Rust's `as` does: floats saturate to integers, with 0 for a NaN,
    /// and integers wrap. A cast to `bool` gives `true` for every nonzero value, and one from a complex
    /// type to a real one takes the real part.
    #[doc(alias = "astype")]
    #[must_use]
    #[track_caller]
    pub fn cast<U: Storable>(&self) -> Tensor<U> {
        self.derive("cast", |value| value.cast(U::DTYPE))
    }
}

impl Tensor<bool> {
    /// `yes` where this is true, and `no` elsewhere, as NumPy's `where`.
    #[doc(alias = "where")]
    #[must_use]
    #[track_caller]
    pub fn select<T: Storable>(&self, yes: impl Operand<T>, no: impl Operand<T>) -> Tensor<T> {
        self.derive_with(
            "select",
            [yes.argument(), no.argument()],
            |value, [yes, no]| value.select(T::DTYPE, yes, no),
        )
    }
}

impl<T: Number> Tensor<T> {
    /// The lesser of each pair, or a NaN if either is one.
    #[must_use]
    #[track_caller]
    pub fn minimum(&self, other: impl Operand<T>) -> Self {
        self.binary("minimum", Op::Min, other)
    }

    /// The greater of each pair, or a NaN if either is one.
    #[must_use]
    #[track_caller]
    pub fn maximum(&self, other: impl Operand<T>) -> Self {
        self.binary("maximum", Op::Max, other)
    }

    /// Limits each element to `least..=most`. If `least` exceeds `most`, the result is `most`.
    #[doc(alias = "clip")]
    #[must_use]
    #[track_caller]
    pub fn clamp(&self, least: impl Operand<T>, most: impl Operand<T>) -> Self {
        self.derive_with(
            "clamp",
            [least.argument(), most.argument()],
            |value, [least, most]| value.binary(Op::Max, least)?.binary(Op::Min, most),
        )
    }
}

impl<T: Floating> Tensor<T> {
    /// Whether each element is a NaN.
    #[doc(alias = "isnan")]
    #[must_use]
    #[track_caller]
    pub fn is_nan(&self) -> Tensor<bool> {
        self.binary("is_nan", Op::Ne, self)
    }

    /// Whether each element is neither infinite nor a NaN.
    #[doc(alias = "isfinite")]
    #[must_use]
    #[track_caller]
    pub fn is_finite(&self) -> Tensor<bool> {
        self.derive("is_finite", |value| {
            value
                .unary(Op::Abs)?
                .binary(Op::Lt, value.constant(f64::INFINITY))
        })
    }
}

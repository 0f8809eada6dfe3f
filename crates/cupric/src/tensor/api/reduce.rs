//! Reductions.

use crate::Typed;
use crate::tensor::axes::{Axes, AxisSet};
use crate::tensor::program::Reduce;
use crate::tensor::{Element, Floating, Inexact, Storable, Tensor};

macro_rules! reductions {
    ($($(#[$doc:meta])+ $name:ident $over:ident($($extra:ident: $kind:ty)?) -> $result:ty:
       |$value:ident, $axes:ident| $body:expr;)+) => {$(
        $(#[$doc])+
        #[must_use]
        #[track_caller]
        pub fn $name(&self $(, $extra: $kind)?) -> Tensor<$result> {
            let $axes = AxisSet::ALL;
            self.derive(stringify!($name), |$value| $body?.settled())
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") along some axes.")]
        #[must_use]
        #[track_caller]
        pub fn $over(&self, axes: impl Axes $(, $extra: $kind)?) -> Tensor<$result> {
            self.derive(stringify!($over), |$value| AxisSet::of(axes, $value.shape()).and_then(|$axes| $body?.settled()))
        }
    )+};
}

impl<T: Storable> Tensor<T> {
    reductions! {
        /// The sum of all elements, which is 0 if there are none.
        ///
        /// The sum is deterministic, and is accumulated in 64 bits, except for short runs on a GPU.
        /// A sum of floats overflows only if the result does.
        sum sum_over() -> T::Sum: |value, axes| value.total(T::Sum::DTYPE, Reduce::Sum, axes);
    }
}

impl<T: Element> Tensor<T> {
    reductions! {
        /// The product of all elements, which is 1 if there are none. It is accumulated in 64 bits,
        /// and integers wrap.
        prod prod_over() -> T::Sum: |value, axes| value.total(T::Sum::DTYPE, Reduce::Prod, axes);
        /// The least element, or a NaN if there is one. There must be an element.
        #[doc(alias = "amin")]
        min min_over() -> T: |value, axes| value.reduce(Reduce::Min, axes, 1);
        /// The greatest element, or a NaN if there is one. There must be an element.
        #[doc(alias = "amax")]
        max max_over() -> T: |value, axes| value.reduce(Reduce::Max, axes, 1);
        /// The row-major index of the first least element, or of the first NaN.
        argmin argmin_over() -> i64: |value, axes| value.reduce(Reduce::ArgMin, axes, 1);
        /// The row-major index of the first greatest element, or of the first NaN.
        argmax argmax_over() -> i64: |value, axes| value.reduce(Reduce::ArgMax, axes, 1);
    }
}

impl<T: Inexact> Tensor<T> {
    reductions! {
        /// The mean of all elements, which is a NaN if there are none.
        mean mean_over() -> T: |value, axes| value.mean(axes);
    }
}

impl<T: Floating> Tensor<T> {
    reductions! {
        /// The sum of squared distances from the mean, divided by the number of elements less `correction`.
        ///
        /// A `correction` of 0 is NumPy's default, and 1 gives the unbiased estimate, which is
        /// PyTorch's.
        #[doc(alias = "var")]
        variance variance_over(correction: usize) -> T: |value, axes| value.variance(axes, correction);
    }
}

impl Tensor<bool> {
    reductions! {
        /// Whether some element is true.
        any any_over() -> bool: |value, axes| value.test(Reduce::Max, axes);
        /// Whether no element is false.
        all all_over() -> bool: |value, axes| value.test(Reduce::Min, axes);
    }
}

//! Functions of each element.

use crate::tensor::functions::Function;
use crate::tensor::program::Op;
use crate::tensor::{Arithmetic, Floating, Inexact, Number, Operand, Tensor};

macro_rules! methods {
    ($($(#[$doc:meta])+ $name:ident: |$value:ident| $body:expr;)+) => {$(
        $(#[$doc])+
        #[must_use]
        #[track_caller]
        pub fn $name(&self) -> Self {
            self.derive(stringify!($name), |$value| $body)
        }
    )+};
}

macro_rules! functions {
    ($($name:ident $function:ident $doc:literal;)+) => {
        methods! { $(#[doc = $doc] $name: |value| value.unary(Op::Call(Function::$function));)+ }
    };
}

macro_rules! functions_of_two {
    ($($name:ident($other:ident) $function:ident $doc:literal;)+) => {$(
        #[doc = $doc]
        #[must_use]
        #[track_caller]
        pub fn $name(&self, $other: impl Operand<T>) -> Self {
            self.binary(stringify!($name), Op::Call(Function::$function), $other)
        }
    )+};
}

impl<T: Arithmetic> Tensor<T> {
    /// The absolute value, or a complex number's magnitude.
    #[must_use]
    #[track_caller]
    pub fn abs(&self) -> Tensor<T::Magnitude> {
        self.derive("abs", |value| value.function(Op::Abs))
    }

    methods! {
        /// Each element times itself.
        square: |value| value.binary(Op::Mul, value);
    }
}

impl<T: Number> Tensor<T> {
    methods! {
        /// The greater of each element and 0.
        relu: |value| value.binary(Op::Max, value.constant(0.0));
        /// -1, 0 or 1, by the sign of each element. A NaN stays a NaN.
        sign: |value| {
            let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|number| value.constant(number));
            let unless_positive = value.binary(Op::Lt, zero)?.select(T::DTYPE, minus_one, value)?;
            value.between(Op::Lt, [zero.into(), value.into()])?.select(T::DTYPE, one, &unless_positive)
        };
    }
}

impl<T: Inexact> Tensor<T> {
    methods! {
        /// The square root. That of a complex number has a real part of at least 0.
        sqrt: |value| value.function(Op::Sqrt);
        /// `e` to the power of each element.
        exp: |value| value.function(Op::Call(Function::Exp));
        /// The natural logarithm. That of a complex number has an imaginary part from -π to π.
        #[doc(alias = "log")]
        ln: |value| value.function(Op::Call(Function::Ln));
        /// `1 / x`.
        #[doc(alias = "reciprocal")]
        recip: |value| value.recip();
    }
}

impl<T: Floating> Tensor<T> {
    methods! {
        /// `1 / sqrt(x)`.
        rsqrt: |value| value.unary(Op::Sqrt)?.recip();
        /// Rounds down to a whole number.
        floor: |value| value.unary(Op::Floor);
        /// Rounds up to a whole number.
        ceil: |value| value.unary(Op::Ceil);
        /// Rounds towards zero to a whole number.
        trunc: |value| value.unary(Op::Trunc);
        /// The nearest whole number, with halves going to the even one, as in NumPy.
        #[doc(alias = "rint")]
        round: |value| value.unary(Op::Round);
    }

    functions! {
        exp2 Exp2 "2 to the power of each element.";
        exp_m1 ExpM1 "`exp(x) - 1`, accurate near zero too.";
        log2 Log2 "The logarithm to base 2.";
        log10 Log10 "The logarithm to base 10.";
        ln_1p Ln1p "`ln(1 + x)`, accurate near zero too.";
        sin Sin "The sine of radians.";
        cos Cos "The cosine of radians.";
        tan Tan "The tangent of radians.";
        asin Asin "The arcsine.";
        acos Acos "The arccosine.";
        atan Atan "The arctangent.";
        sinh Sinh "The hyperbolic sine.";
        cosh Cosh "The hyperbolic cosine.";
        tanh Tanh "The hyperbolic tangent.";
        asinh Asinh "The inverse hyperbolic sine.";
        acosh Acosh "The inverse hyperbolic cosine.";
        atanh Atanh "The inverse hyperbolic tangent.";
        cbrt Cbrt "The cube root.";
        erf Erf "The error function.";
        erfc Erfc "`1 - erf(x)`, accurate for large `x` too.";
        sigmoid Sigmoid "`1 / (1 + exp(-x))`.";
        silu Silu "`x * sigmoid(x)`.";
        gelu Gelu "`x` times the normal distribution function of `x`, with no approximation by `tanh`.";
        gelu_tanh GeluTanh "GELU's approximation by `tanh`, as in GPT-2 and PyTorch's `approximate=\"tanh\"`.";
    }

    functions_of_two! {
        powf(exponent) Powf "Each element to a power.";
        atan2(x) Atan2 "The angle of the point `(x, self)`, from -π to π.";
        hypot(other) Hypot "`sqrt(self² + other²)`, without overflow or underflow on the way.";
    }
}

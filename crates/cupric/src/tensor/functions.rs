//! The maths functions of tensors, which are the ones that Rust kernels use. The CPU calls them
//! directly, and generated GPU kernels inline them from this module's PTX.

pub(super) use code::{Function, ptx};

#[cupric::kernels(release, publish = "generated/tensor_functions")]
mod code {
    use cupric::kernel::math::*;
    use cupric::kernel::{Float, Out, Thread, kernel, remainder};

    use crate::libraries::library::activation::{self, Activation, gelu_erf as gelu, sigmoid};

    #[inline(always)]
    fn gelu_tanh<T: Float>(x: T) -> T {
        activation::value(Activation::Gelu as u32, x)
    }

    /// `exp(x)` would underflow long before `x * exp(x)` does, so it comes in two factors.
    #[inline(always)]
    fn silu<T: Float>(x: T) -> T {
        let root = exp(T::from_f32(-0.5) * x.abs());
        (if x < T::ZERO {
            x.max(T::MIN) * root * root
        } else {
            x
        }) / (T::ONE + root * root)
    }

    macro_rules! functions {
        ($($variant:ident $name:ident($($argument:ident),+))+) => {
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub(crate) enum Function {
                $($variant,)+
            }

            #[cfg(not(target_arch = "nvptx64"))]
            impl Function {
                #[cfg(test)]
                pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

                pub(crate) fn name(self) -> &'static str {
                    match self {
                        $(Self::$variant => stringify!($name),)+
                    }
                }

                pub(crate) fn arity(self) -> usize {
                    match self {
                        $(Self::$variant => [$(stringify!($argument)),+].len(),)+
                    }
                }

                /// A function of one argument ignores the second.
                #[inline(always)]
                pub(crate) fn apply<T: Float>(self, [first, second]: [&[T]; 2], results: &mut [T]) {
                    let all = results.iter_mut().zip(first.iter().zip(second));
                    match self {
                        $(Self::$variant => for (result, (&first, &second)) in all {
                            let [$($argument,)+ ..] = [first, second];
                            *result = $name($($argument),+);
                        })+
                    }
                }
            }

            functions!(@exported single f32: $($name($($argument),+))+);
            functions!(@exported double f64: $($name($($argument),+))+);
        };
        (@exported $module:ident $float:ident: $($name:ident($($argument:ident),+))+) => {
            mod $module {
                $(
                    #[cfg_attr(
                        target_arch = "nvptx64",
                        unsafe(export_name = concat!("tensor_", stringify!($name), "_", stringify!($float)))
                    )]
                    #[inline(never)]
                    extern "C" fn $name($($argument: $float),+) -> $float {
                        super::$name($($argument),+)
                    }
                )+

                pub(super) fn all(mut value: $float) -> $float {
                    $(let [$($argument,)+ ..] = [value; 2];
                    value = $name($($argument),+);)+
                    value
                }
            }
        };
    }

    functions! {
        Exp exp(x) Exp2 exp2(x) ExpM1 exp_m1(x) Ln ln(x) Log2 log2(x) Log10 log10(x) Ln1p ln_1p(x)
        Sin sin(x) Cos cos(x) Tan tan(x) Asin asin(x) Acos acos(x) Atan atan(x) Atan2 atan2(y, x)
        Sinh sinh(x) Cosh cosh(x) Tanh tanh(x) Asinh asinh(x) Acosh acosh(x) Atanh atanh(x)
        Cbrt cbrt(x) Erf erf(x) Erfc erfc(x) Sigmoid sigmoid(x) Silu silu(x) Gelu gelu(x)
        GeluTanh gelu_tanh(x)
        Powf powf(x, y) Hypot hypot(x, y) Remainder remainder(x, y)
    }

    /// This kernel is never launched. It calls every function, since the PTX holds only what
    /// kernels call.
    #[kernel]
    #[allow(dead_code)]
    fn keep(t: Thread, mut values: Out<f64>) {
        for (_, value) in values.mine(&t) {
            *value = double::all(single::all(*value as f32).into());
        }
    }
}

//! The methods of `f32` and `f64` that belong to `std`, which the GPU lacks.

use core::f32::consts::LOG2_E;

use super::coefficients::Coefficients;
use super::real::{nearest, power_of_two};
use crate::math;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty = $function:path;)*) => {$(
        #[rustc_allow_incoherent_impl]
        #[inline(always)]
        pub fn $name(self $(, $argument: $type)*) -> $output {
            $function(self $(, $argument)*)
        }
    )*};
    ($module:ident: $($name:ident($($argument:ident),*))*) => {
        forward!($($name($($argument: Self),*) -> Self = $module::$name;)*);
    };
}

macro_rules! methods {
    ($float:ident, $exact:ident, $exp:path, $exp2:path) => {
        use core::$float::math as $exact;

        impl $float {
            forward!($exact: mul_add(a, b) sqrt() floor() ceil() trunc() fract() round_ties_even());
            forward!(math: sin() cos() tan() asin() acos() atan() atan2(x));
            forward!(math: sinh() cosh() tanh() asinh() acosh() atanh());
            forward!(math: exp_m1() ln() log2() log10() log(base) ln_1p());
            forward!(math: powf(y) cbrt() hypot(y) rem_euclid(y) div_euclid(y));
            forward! {
                exp() -> Self = $exp;
                exp2() -> Self = $exp2;
                sin_cos() -> (Self, Self) = math::sin_cos;
                powi(n: i32) -> Self = math::powi;
            }

            // Adding a whole half would round up the float just below one half.
            #[rustc_allow_incoherent_impl]
            #[inline(always)]
            pub fn round(self) -> Self {
                (self + (0.5 as $float).next_down().copysign(self)).trunc()
            }
        }
    };
}

methods!(f32, exact_f32, exp, exp2);
methods!(f64, exact_f64, math::exp, math::exp2);

unsafe extern "C" {
    /// Within 2 ulps everywhere, subnormal results included.
    #[link_name = "llvm.nvvm.ex2.approx.f32"]
    safe fn exp2(x: f32) -> f32;
}

/// The methods promise no equal bits, so this one lets the hardware replace the polynomial.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // With `n` in the normal range, the other factor takes the product to zero or infinity.
    let (n, k) = nearest(x.max(-87.0).min(88.0), LOG2_E);
    let rest = x.mul_add(f32::LOG2_E_PARTS[1], x.mul_add(LOG2_E, -n));
    math::fast::exp2(rest) * power_of_two::<f32>(k)
}

//! Float operations that give the same bits on both devices.

/// `x % y` for floats, exact on both devices.
///
/// The GPU's `%` on floats is inexact, so it is a compile error in a kernel.
#[inline]
pub fn remainder<T: Float>(x: T, y: T) -> T {
    x.remainder(y)
}

/// `f32` or `f64`.
pub trait Float: sealed::Remainder {}

mod sealed {
    pub trait Remainder: Copy {
        fn remainder(self, divisor: Self) -> Self;
    }
}

macro_rules! float {
    ($float:ident) => {
        impl Float for $float {}

        impl sealed::Remainder for $float {
            #[inline]
            fn remainder(self, divisor: Self) -> Self {
                let (mut rest, divisor) = (self.abs(), divisor.abs());
                if !rest.is_finite() || divisor.is_nan() || divisor == 0.0 {
                    return Self::NAN;
                }
                // Long division. Doubling and halving are exact here, and so is each subtraction,
                // whose operands are within a factor of two of each other.
                let mut step = divisor;
                while step + step <= rest {
                    step += step;
                }
                while rest >= divisor {
                    if rest >= step {
                        rest -= step;
                    }
                    step *= 0.5;
                }
                rest.copysign(self)
            }
        }

        // These methods belong to `std`, which the GPU lacks. Each is exactly rounded.
        #[cfg(target_arch = "nvptx64")]
        impl $float {
            float!(@method $float mul_add(a, b));
            float!(@method $float sqrt());
            float!(@method $float floor());
            float!(@method $float ceil());
            float!(@method $float trunc());
            float!(@method $float fract());
            float!(@method $float round_ties_even());

            // Adding a whole half would round up the float just below one half.
            #[rustc_allow_incoherent_impl]
            #[inline(always)]
            pub fn round(self) -> Self {
                (self + (0.5 as $float).next_down().copysign(self)).trunc()
            }
        }
    };
    (@method $float:ident $name:ident($($argument:ident),*)) => {
        #[rustc_allow_incoherent_impl]
        #[inline(always)]
        pub fn $name(self $(, $argument: Self)*) -> Self {
            core::$float::math::$name(self $(, $argument)*)
        }
    };
}

float!(f32);
float!(f64);

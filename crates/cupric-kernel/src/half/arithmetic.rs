//! The operations that a GPU has instructions for, on bare bits.

use super::software::{Format, mul_add_to_odd};

/// The defaults go through `f32`, which is more than twice as precise. So a sum or a product that is
/// rounded twice comes out as if rounded once.
pub(super) trait Arithmetic {
    fn widen(bits: u16) -> f32;
    fn narrow(value: f32) -> u16;

    #[inline(always)]
    fn add(a: u16, b: u16) -> u16 {
        Self::narrow(Self::widen(a) + Self::widen(b))
    }

    #[inline(always)]
    fn sub(a: u16, b: u16) -> u16 {
        Self::narrow(Self::widen(a) - Self::widen(b))
    }

    #[inline(always)]
    fn mul(a: u16, b: u16) -> u16 {
        Self::narrow(Self::widen(a) * Self::widen(b))
    }

    #[inline(always)]
    fn mul_add(a: u16, b: u16, c: u16) -> u16 {
        Self::narrow(mul_add_to_odd(
            Self::widen(a),
            Self::widen(b),
            Self::widen(c),
        ))
    }

    #[inline(always)]
    fn add_pairs(a: [u16; 2], b: [u16; 2]) -> [u16; 2] {
        [Self::add(a[0], b[0]), Self::add(a[1], b[1])]
    }

    #[inline(always)]
    fn sub_pairs(a: [u16; 2], b: [u16; 2]) -> [u16; 2] {
        [Self::sub(a[0], b[0]), Self::sub(a[1], b[1])]
    }

    #[inline(always)]
    fn mul_pairs(a: [u16; 2], b: [u16; 2]) -> [u16; 2] {
        [Self::mul(a[0], b[0]), Self::mul(a[1], b[1])]
    }

    #[inline(always)]
    fn mul_add_pairs(a: [u16; 2], b: [u16; 2], c: [u16; 2]) -> [u16; 2] {
        [
            Self::mul_add(a[0], b[0], c[0]),
            Self::mul_add(a[1], b[1], c[1]),
        ]
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<const FRACTION: u32> Arithmetic for Format<FRACTION> {
    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        Self::widen(bits)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        Self::narrow(value)
    }
}

#[cfg(target_arch = "nvptx64")]
mod gpu {
    use core::intrinsics::simd::{simd_add, simd_fma, simd_mul, simd_sub};
    use core::mem::transmute;

    use super::{Arithmetic, Format};

    #[repr(simd)]
    #[derive(Clone, Copy)]
    struct Two([f16; 2]);

    // LLVM's own operations rather than inline PTX, which would cost a kernel its wide entry.
    macro_rules! native {
        ($($name:ident $pairs:ident $simd:ident($($argument:ident),*) $scalar:expr;)*) => {$(
            #[inline(always)]
            fn $name($($argument: u16),*) -> u16 {
                $(let $argument = f16::from_bits($argument);)*
                $scalar.to_bits()
            }

            #[inline(always)]
            fn $pairs($($argument: [u16; 2]),*) -> [u16; 2] {
                // SAFETY: `Two` is a vector of floats, and any bits are valid on both sides.
                unsafe { transmute($simd($(transmute::<_, Two>($argument)),*)) }
            }
        )*};
    }

    impl Arithmetic for Format<10> {
        #[inline(always)]
        fn widen(bits: u16) -> f32 {
            f16::from_bits(bits) as f32
        }

        #[inline(always)]
        fn narrow(value: f32) -> u16 {
            (value as f16).to_bits()
        }

        native! {
            add add_pairs simd_add(a, b) a + b;
            sub sub_pairs simd_sub(a, b) a - b;
            mul mul_pairs simd_mul(a, b) a * b;
            mul_add mul_add_pairs simd_fma(a, b, c) core::intrinsics::fmaf16(a, b, c);
        }
    }

    /// Rust has no type for LLVM's `bfloat`, so these are inline PTX.
    #[cfg(target_feature = "sm_80")]
    macro_rules! instruction {
        ($text:literal, $output:ident $type:ty, $($input:ident $value:expr),*) => {{
            let result: $type;
            // SAFETY: the instruction touches only these registers.
            unsafe {
                core::arch::asm!(
                    $text, out($output) result, $(in($input) $value,)* options(pure, nomem, nostack)
                );
            }
            result
        }};
    }

    /// Before `sm_90` the only instruction is the fused one.
    #[cfg(target_feature = "sm_80")]
    macro_rules! fused {
        ($($name:ident $pairs:ident($a:ident, $b:ident) = $operands:expr;)*) => {$(
            #[inline(always)]
            fn $name($a: u16, $b: u16) -> u16 {
                let [a, b, c] = $operands;
                Self::mul_add(a, b, c)
            }

            #[inline(always)]
            fn $pairs(a: [u16; 2], b: [u16; 2]) -> [u16; 2] {
                let [low, high] = [(a[0], b[0]), (a[1], b[1])].map(|($a, $b)| $operands);
                Self::mul_add_pairs([low[0], high[0]], [low[1], high[1]], [low[2], high[2]])
            }
        )*};
    }

    impl Arithmetic for Format<7> {
        #[inline(always)]
        fn widen(bits: u16) -> f32 {
            Self::widen(bits)
        }

        #[inline(always)]
        fn narrow(value: f32) -> u16 {
            #[cfg(target_feature = "sm_80")]
            return instruction!("cvt.rn.bf16.f32 {}, {};", reg16 u16, reg32 value);
            #[cfg(not(target_feature = "sm_80"))]
            Self::narrow(value)
        }

        #[cfg(target_feature = "sm_80")]
        #[inline(always)]
        fn mul_add(a: u16, b: u16, c: u16) -> u16 {
            instruction!("fma.rn.bf16 {}, {}, {}, {};", reg16 u16, reg16 a, reg16 b, reg16 c)
        }

        #[cfg(target_feature = "sm_80")]
        #[inline(always)]
        fn mul_add_pairs(a: [u16; 2], b: [u16; 2], c: [u16; 2]) -> [u16; 2] {
            let [a, b, c]: [u32; 3] = bytemuck::cast([a, b, c]);
            bytemuck::cast(
                instruction!("fma.rn.bf16x2 {}, {}, {}, {};", reg32 u32, reg32 a, reg32 b, reg32 c),
            )
        }

        // The constants are 1, -1 and -0.
        #[cfg(target_feature = "sm_80")]
        fused! {
            add add_pairs(a, b) = [a, 0x3f80, b];
            sub sub_pairs(a, b) = [b, 0xbf80, a];
            mul mul_pairs(a, b) = [a, b, 0x8000];
        }
    }
}

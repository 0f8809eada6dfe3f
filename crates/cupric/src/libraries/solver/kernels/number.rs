//! Arithmetic and loop helpers that the kernels share.

use core::ops::{Div, Mul, Range, Sub};

use cupric::kernel::{Cells, Float, Philox};

/// ⌊log₂ |x|⌋ of a finite number that is not 0.
#[inline(always)]
pub(crate) fn exponent(x: f64) -> i32 {
    let bits = x.abs().to_bits();
    match (bits >> 52) as i32 {
        0 => -1011 - bits.leading_zeros() as i32,
        biased => biased - 1023,
    }
}

/// `x * 2^exponent`, in three steps since the power alone may be out of range.
#[inline(always)]
pub(crate) fn ldexp(x: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    let third = exponent.clamp(-3000, 3000) / 3;
    x * power(third) * power(third) * power(third + exponent.clamp(-3000, 3000) % 3)
}

/// Seeded noise, uniform from -1 to 1.
#[inline(always)]
pub(crate) fn noise(seed: u64, index: usize) -> f64 {
    2.0 * Philox::new(seed, index as u64).uniform::<f64>() - 1.0
}

/// An element of any of the four types, in double precision.
#[derive(Clone, Copy)]
pub(crate) struct Number(pub(crate) f64, pub(crate) f64);

impl Number {
    #[inline(always)]
    pub(crate) fn read<R: Float>(from: &[R], parts: usize, index: usize) -> Self {
        let part = |part: usize| from[index * parts + part].to_f64();
        Self(part(0), if parts == 2 { part(1) } else { 0.0 })
    }

    /// Reads an element of a matrix with any strides.
    #[inline(always)]
    pub(crate) fn at<R: Float>(
        from: &[R],
        strides: [usize; 2],
        parts: usize,
        [row, column]: [usize; 2],
    ) -> Self {
        Self::read(from, parts, row * strides[0] + column * strides[1])
    }

    #[inline(always)]
    pub(crate) fn get<R: Float>(from: Cells<R>, parts: usize, index: usize) -> Self {
        let part = |part: usize| from.get(index * parts + part).to_f64();
        Self(part(0), if parts == 2 { part(1) } else { 0.0 })
    }

    #[inline(always)]
    pub(crate) fn set<R: Float>(self, to: Cells<R>, parts: usize, index: usize) {
        to.set(index * parts, R::from_f64(self.0));
        if parts == 2 {
            to.set(index * parts + 1, R::from_f64(self.1));
        }
    }

    #[inline(always)]
    pub(crate) fn conjugate_if(self, condition: bool) -> Self {
        Self(self.0, if condition { -self.1 } else { self.1 })
    }

    /// The larger magnitude of the real and imaginary parts, or infinity if either is NaN.
    #[inline(always)]
    pub(crate) fn size(self) -> f64 {
        if self.0.is_nan() || self.1.is_nan() {
            return f64::INFINITY;
        }
        self.0.abs().max(self.1.abs())
    }

    #[inline(always)]
    pub(crate) fn norm_squared(self) -> f64 {
        self.0 * self.0 + self.1 * self.1
    }

    #[inline(always)]
    pub(crate) fn ldexp(self, exponent: i32) -> Self {
        Self(ldexp(self.0, exponent), ldexp(self.1, exponent))
    }
}

impl Sub for Number {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul for Number {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(
            self.0 * other.0 - self.1 * other.1,
            self.0 * other.1 + self.1 * other.0,
        )
    }
}

impl Div for Number {
    type Output = Self;

    /// Complex division that overflows or underflows only where the quotient does.
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        if other.1 == 0.0 {
            return Self(self.0 / other.0, self.1 / other.0);
        }
        let (above, below) = (exponent(self.size()), exponent(other.size()));
        let divisor = other.ldexp(-below);
        let (product, norm) = (
            self.ldexp(-above) * divisor.conjugate_if(true),
            divisor.norm_squared(),
        );
        Self(product.0 / norm, product.1 / norm).ldexp(above - below)
    }
}

/// Calls `work` with every `count`th index, starting `rank` in: a block-stride or grid-stride loop.
#[inline(always)]
pub(crate) fn share(
    indices: Range<usize>,
    (rank, count): (usize, usize),
    mut work: impl FnMut(usize),
) {
    let mut index = indices.start + rank;
    while index < indices.end {
        work(index);
        index += count;
    }
}

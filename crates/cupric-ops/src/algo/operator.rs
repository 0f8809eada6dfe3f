//! The operators of scans and reductions.

use bytemuck::Pod;
use cupric_kernel::Warp;
use cupric_macros::unroll;

/// An associative operator.
pub trait Combine<T>: Copy {
    /// Whether the result has the same bits for every order and grouping of the operands.
    const IS_EXACT: bool = false;
    /// How many of a value's leading bytes can be non-zero.
    const USED_BYTES: usize = size_of::<T>();

    /// The identity element.
    fn identity(self) -> T;

    /// Combines two values, of which `a` comes before `b`.
    fn combine(self, a: T, b: T) -> T;
}

/// A conversion between an element and the type in which it is accumulated.
pub trait Convert<T>: Pod {
    /// Widens exactly, or rounds to the nearest.
    fn convert(self) -> T;
}

impl<T: Pod> Convert<T> for T {
    #[inline(always)]
    fn convert(self) -> T {
        self
    }
}

impl Convert<f64> for f32 {
    #[inline(always)]
    fn convert(self) -> f64 {
        self.into()
    }
}

impl Convert<f32> for f64 {
    #[inline(always)]
    fn convert(self) -> f32 {
        self as f32
    }
}

/// An identity and a function.
#[derive(Clone, Copy)]
pub struct Custom<T, F>(pub T, pub F);

impl<T: Copy, F: Fn(T, T) -> T + Copy> Combine<T> for Custom<T, F> {
    #[inline(always)]
    fn identity(self) -> T {
        self.0
    }

    #[inline(always)]
    fn combine(self, a: T, b: T) -> T {
        (self.1)(a, b)
    }
}

/// Addition, which wraps for integers of either sign.
#[derive(Clone, Copy)]
pub struct Add;

/// Multiplication, which wraps for integers of either sign.
#[derive(Clone, Copy)]
pub struct Multiply;

/// The minimum, comparing elements after an XOR with this mask. A NaN propagates. The mask lets one
/// kernel give the minimum and the maximum, of signed and of unsigned integers.
#[derive(Clone, Copy)]
pub struct Least(pub u64);

/// The sum of element counts, which stays below 2⁵⁶ because no memory holds that many.
#[derive(Clone, Copy)]
pub(super) struct Count;

macro_rules! operators {
    ($($operator:ty: $ty:ty, {$($constants:tt)*}, |$this:pat_param| $identity:expr, |$a:ident, $b:ident| $body:expr;)+) => {$(
        impl Combine<$ty> for $operator {
            $($constants)*

            #[inline(always)]
            fn identity(self) -> $ty {
                let $this = self;
                $identity
            }

            #[inline(always)]
            fn combine(self, $a: $ty, $b: $ty) -> $ty {
                let $this = self;
                $body
            }
        }
    )+};
}

macro_rules! integers {
    ($($ty:ty),+) => {$(operators! {
        Add: $ty, { const IS_EXACT: bool = true; }, |_| 0, |a, b| a.wrapping_add(b);
        Multiply: $ty, { const IS_EXACT: bool = true; }, |_| 1, |a, b| a.wrapping_mul(b);
        Least: $ty, { const IS_EXACT: bool = true; }, |Least(flip)| !flip as $ty,
            |a, b| (a ^ flip as $ty).min(b ^ flip as $ty) ^ flip as $ty;
    })+};
}

macro_rules! floats {
    ($($ty:ty: $bits:ty),+) => {$(operators! {
        Add: $ty, {}, |_| 0.0, |a, b| a + b;
        Multiply: $ty, {}, |_| 1.0, |a, b| a * b;
        Least: $ty, {}, |Least(flip)| <$ty>::from_bits(<$ty>::INFINITY.to_bits() ^ flip as $bits), |a, b| {
            let flipped = |x: $ty| <$ty>::from_bits(x.to_bits() ^ flip as $bits);
            if (flipped(b) < flipped(a)) | b.is_nan() { b } else { a }
        };
    })+};
}

integers!(u32, u64);
floats!(f32: u32, f64: u64);
operators! {
    Count: u64, { const IS_EXACT: bool = true; const USED_BYTES: usize = 7; }, |_| 0, |a, b| a + b;
    Count: [u64; 2], { const IS_EXACT: bool = true; }, |_| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]];
}

/// The inclusive scan over the first `LANES` of a full warp. `Warp::scan` allows for missing lanes,
/// and its branch would keep several scans from overlapping.
#[inline(always)]
pub(super) fn scan_lanes<T: Pod, const LANES: usize>(
    warp: Warp<'_>,
    operator: impl Combine<T>,
    mut value: T,
) -> T {
    unroll!(for step in 0..LANES.ilog2() {
        let below = warp.shuffle_up(value, 1 << step);
        if warp.lane() >= 1 << step {
            value = operator.combine(below, value);
        }
    });
    value
}

/// The exclusive scan, from the inclusive one.
#[inline(always)]
pub(super) fn before_lane<T: Pod>(warp: Warp<'_>, operator: impl Combine<T>, inclusive: T) -> T {
    let below = warp.shuffle_up(inclusive, 1);
    match warp.lane() {
        0 => operator.identity(),
        _ => below,
    }
}

/// Combines a full warp's values in the order of its lanes. Only lane 0 gets the result.
#[inline(always)]
pub(super) fn fold_lanes<T: Pod>(warp: Warp<'_>, operator: impl Combine<T>, mut value: T) -> T {
    unroll!(for step in 0..5 {
        let above = warp.shuffle_down(value, 1 << step);
        // A user's operator may panic on operands that are not adjacent, so only the lanes that
        // matter call it.
        if is_exact(&operator) || warp.lane().is_multiple_of(2 << step) {
            value = operator.combine(value, above);
        }
    });
    value
}

#[inline(always)]
fn is_exact<T, O: Combine<T>>(_: &O) -> bool {
    O::IS_EXACT
}

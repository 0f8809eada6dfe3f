//! The circular functions and their inverses.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};
use core::hint::cold_path;

use super::real::{Pair, Real, c, either, nearest, odd_polynomial, polynomial};

/// `(r, k)` with `x = r + kπ/2` modulo 2π, and `|r|` at most about π/4.
#[inline(always)]
fn reduce<T: Real>(x: T) -> (T, i32) {
    let (n, k) = nearest(x, c(FRAC_2_PI));
    let r = n.mul_add(-T::HALF_PI[1], n.mul_add(-T::HALF_PI[0], x));
    let r = n.mul_add(-T::HALF_PI[2], r);
    if x.abs() >= either(65536.0, 2147483648.0) {
        cold_path();
        let (k, [high, middle, low]) = x.quarter_turns();
        let Pair(high, middle) = Pair::sum(high, middle);
        let Pair(high, low) = Pair(high, middle + low).times(Pair(T::HALF_PI[0], T::HALF_PI[1]));
        // An infinity times zero makes the NaN.
        let r = x.mul_add(T::ZERO, high + low);
        return if x < T::ZERO { (-r, -k) } else { (r, k) };
    }
    (r, k)
}

#[inline(always)]
pub(super) fn sin_cos_reduced<T: Real>(r: T) -> (T, T) {
    let square = r * r;
    // Adding zero makes a zero cube positive, so that the sine of -0 keeps its sign.
    let cube = square.mul_add(r, T::ZERO);
    let sin = polynomial(square, T::SIN).mul_add(cube, r);
    (sin, polynomial(square, T::COS).mul_add(square, T::ONE))
}

#[inline(always)]
pub(super) fn sin_cos<T: Real>(x: T) -> (T, T) {
    let (r, k) = reduce(x);
    let (sin, cos) = sin_cos_reduced(r);
    let (sin, cos) = if k & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    (sin.flip_sign(k >> 1), cos.flip_sign(k >> 1))
}

#[inline(always)]
pub(super) fn sin<T: Real>(x: T) -> T {
    sin_cos(x).0
}

#[inline(always)]
pub(super) fn cos<T: Real>(x: T) -> T {
    sin_cos(x).1
}

#[inline(always)]
pub(super) fn tan<T: Real>(x: T) -> T {
    let (r, k) = reduce(x);
    let (sin, cos) = sin_cos_reduced(r);
    let (above, below) = if k & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    above / below
}

/// `quarters * π/2 + angle`.
#[inline(always)]
fn turned<T: Real>(quarters: f64, angle: T) -> T {
    let high = c::<T>(FRAC_PI_2);
    let low = (T::HALF_PI[0] - high) + T::HALF_PI[1];
    high * c(quarters) + (angle + low * c(quarters))
}

/// `asin a` up to one half. Beyond it, where that series is slow, half of `acos a`.
#[inline(always)]
fn arc<T: Real>(a: T) -> T {
    let (s, square) = if a > c(0.5) {
        let square = a.mul_add(c(-0.5), c(0.5));
        (square.sqrt(), square)
    } else {
        (a, a * a)
    };
    odd_polynomial(s, square, T::ASIN)
}

#[inline(always)]
pub(super) fn asin<T: Real>(x: T) -> T {
    let arc = arc(x.abs());
    let angle = if x.abs() > c(0.5) {
        turned(1.0, arc * c(-2.0))
    } else {
        arc
    };
    angle.copysign(x)
}

#[inline(always)]
pub(super) fn acos<T: Real>(x: T) -> T {
    let arc = arc(x.abs());
    match x {
        _ if x > c(0.5) => arc + arc,
        _ if x < c(-0.5) => turned(2.0, arc * c(-2.0)),
        _ => turned(1.0, -arc.copysign(x)),
    }
}

#[inline(always)]
pub(super) fn atan<T: Real>(x: T) -> T {
    let is_steep = x.abs() > T::ONE;
    let slope = if is_steep { T::ONE / x.abs() } else { x.abs() };
    let angle = odd_polynomial(slope, slope * slope, T::ATAN);
    (if is_steep { turned(1.0, -angle) } else { angle }).copysign(x)
}

#[inline(always)]
pub(super) fn atan2<T: Real>(y: T, x: T) -> T {
    let is_steep = y.abs() > x.abs();
    let (small, large) = if is_steep {
        (x.abs(), y.abs())
    } else {
        (y.abs(), x.abs())
    };
    // Two zeros and two infinities have an angle, though no quotient.
    let slope = if small != large {
        small / large
    } else if large == T::ZERO {
        T::ZERO
    } else {
        T::ONE
    };
    let angle = odd_polynomial(slope, slope * slope, T::ATAN);
    let angle = if is_steep {
        turned(1.0, -angle.copysign(x))
    } else if T::ONE.copysign(x) < T::ZERO {
        c::<T>(PI) - angle
    } else {
        angle
    };
    angle.copysign(y)
}

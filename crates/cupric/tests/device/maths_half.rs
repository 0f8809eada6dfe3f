//! 16-bit arithmetic and rounding conversions, against a search among all the numbers of a type.

use cupric::Result;
use cupric::kernel::{Bf16, F16, Float};

use crate::support;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::math::{ConvertTo, Rounding, Rounding::*, convert};
    use cupric::kernel::*;

    fn all<T>(x: impl ConvertTo<T> + Copy) -> [T; 4] {
        [Nearest, TowardZero, Down, Up].map(|mode: Rounding| convert(x, mode))
    }

    macro_rules! operations {
        ($pair:ident, $x:expr) => {{
            let [a, b, c] = $x;
            let (p, q, r) = ($pair::new(a, c), $pair::new(b, a), $pair::new(c, b));
            let pairs = [p + q, p - q, p * q, p / q, p.mul_add(q, r)].map($pair::to_array);
            let alone = [a + b, a - b, a * b, a / b, a.mul_add(b, c)];
            [alone, pairs.map(|pair| pair[0]), pairs.map(|pair| pair[1])]
        }};
    }

    #[kernel]
    pub(super) fn half(t: Thread, x: &[[F16; 3]], mut y: Out<[[F16; 5]; 3]>) {
        y.mine(&t).for_each(|(i, y)| *y = operations!(F16x2, x[i]));
    }

    #[kernel]
    pub(super) fn brain(t: Thread, x: &[[Bf16; 3]], mut y: Out<[[Bf16; 5]; 3]>) {
        y.mine(&t).for_each(|(i, y)| *y = operations!(Bf16x2, x[i]));
    }

    #[kernel]
    pub(super) fn conversions(t: Thread, x: &[f64], mut y: Out<[[f64; 4]; 7]>) {
        for (i, y) in y.mine(&t) {
            let x = x[i];
            *y = [
                all::<F16>(x).map(f64::from),
                all::<Bf16>(x).map(f64::from),
                all::<f32>(x).map(f64::from),
                all::<f32>(x as i32).map(f64::from),
                all::<f32>(x as u64).map(f64::from),
                all::<i32>(x as f32).map(f64::from),
                all::<u32>(x as f32).map(f64::from),
            ];
        }
    }
}

/// `x` to nearest, towards zero, down and up, among the numbers that `value` lists up to `infinity`.
fn roundings(x: f64, infinity: u32, value: impl Fn(u32) -> f64) -> [f64; 4] {
    let (mut low, mut high) = (0, infinity);
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if value(middle) <= x.abs() {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    if !x.is_finite() || value(low) == x.abs() {
        return [x; 4];
    }
    let gap = if high == infinity {
        value(low) - value(low - 1)
    } else {
        value(high) - value(low)
    };
    let past_middle = x.abs() - (value(low) + gap / 2.0);
    let near = if past_middle > 0.0 || (past_middle == 0.0 && low % 2 == 1) {
        high
    } else {
        low
    };
    let (down, up) = if x < 0.0 { (high, low) } else { (low, high) };
    [near, low, down, up].map(|bits| value(bits).copysign(x))
}

fn as_half(x: f64) -> [f64; 4] {
    roundings(x, 0x7c00, |bits| half::f16::from_bits(bits as u16).into())
}

fn as_brain(x: f64) -> [f64; 4] {
    roundings(x, 0x7f80, |bits| half::bf16::from_bits(bits as u16).into())
}

fn as_single(x: f64) -> [f64; 4] {
    roundings(x, 0x7f80_0000, |bits| f32::from_bits(bits).into())
}

fn check<T: Float>(x: &[[T; 3]], y: Vec<[[T; 5]; 3]>, round: fn(f64) -> [f64; 4]) {
    for (x, y) in x.iter().zip(y) {
        let [a, b, c] = x.map(T::to_f64);
        for ([a, b, c], y) in [[a, b, c], [a, b, c], [c, a, b]].into_iter().zip(y) {
            // An addend that `f64` loses still decides a tie.
            let fused = match a * b + c {
                sum if sum == a * b && sum.is_finite() && c != 0.0 => {
                    sum + sum.abs().copysign(c) * 1e-15
                }
                sum => sum,
            };
            let expected = [a + b, a - b, a * b, a / b, fused].map(|exact| round(exact)[0]);
            assert_eq!(
                format!("{:?}", y.map(T::to_f64)),
                format!("{expected:?}"),
                "{a} {b} {c}"
            );
        }
    }
}

#[test]
fn arithmetic_is_exactly_rounded() -> Result<()> {
    let stream = support::stream();
    let special = [
        0, 0x8000, 1, 0x7c00, 0xff80, 0x7bff, 0x7f7f, 0x3c00, 0xbf80, 0x7fff,
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut draw = || {
        special
            .get(random.usize(..60))
            .copied()
            .unwrap_or(random.u16(..))
    };
    let bits: Vec<_> = (0..20_000).map(|_| [draw(), draw(), draw()]).collect();
    let n = bits.len();

    let (x, mut y) = (bytemuck::cast_slice::<_, [F16; 3]>(&bits), stream.zeros(n)?);
    kernels::half(stream.over(n), &stream.upload(x)?, &mut y)?;
    check(x, y.to_vec()?, as_half);
    let (x, mut y) = (
        bytemuck::cast_slice::<_, [Bf16; 3]>(&bits),
        stream.zeros(n)?,
    );
    kernels::brain(stream.over(n), &stream.upload(x)?, &mut y)?;
    check(x, y.to_vec()?, as_brain);
    Ok(())
}

#[test]
fn conversions_round_as_asked() -> Result<()> {
    let stream = support::stream();
    let mut random = fastrand::Rng::with_seed(3);
    let mut x = vec![
        0.0,
        -0.0,
        f64::NAN,
        f64::INFINITY,
        f64::MIN,
        65520.0,
        2f64.powi(31),
    ];
    x.extend((0..10_000).map(|i| {
        // Short significands make ties, and the nudge just misses them.
        let short = f64::from(random.i32(..) >> random.u32(..32));
        let exponent = if i % 4 == 0 {
            random.i32(-180..130)
        } else {
            random.i32(-40..10)
        };
        short * 2f64.powi(exponent) * (1.0 + f64::from(random.i8(-1..=1)) * 1e-15)
    }));
    let mut y = stream.zeros(x.len())?;
    kernels::conversions(stream.over(x.len()), &stream.upload(&x)?, &mut y)?;
    for (x, y) in x.into_iter().zip(y.to_vec()?) {
        let whole = [f32::round_ties_even, f32::trunc, f32::floor, f32::ceil].map(|f| f(x as f32));
        let expected = [
            as_half(x),
            as_brain(x),
            as_single(x),
            as_single((x as i32).into()),
            as_single((x as u64 as f64).min(2f64.powi(64).next_down())),
            whole.map(|x| (x as i32).into()),
            whole.map(|x| (x as u32).into()),
        ];
        assert_eq!(format!("{y:?}"), format!("{expected:?}"), "{x:e}");
    }
    Ok(())
}

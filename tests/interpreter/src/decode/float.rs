//! Floating-point arithmetic. An approximate instruction gives the accurate result.

use cupric_ptx::{Instruction, Type};

use super::Compute;
use crate::number::{Format, Rounding};

pub(super) fn rounding(instruction: &Instruction) -> Rounding {
    let named = instruction.modifiers().find_map(|word| match word {
        "rz" | "rzi" => Some(Rounding::TowardZero),
        "rm" | "rmi" => Some(Rounding::Down),
        "rp" | "rpi" => Some(Rounding::Up),
        _ => None,
    });
    named.unwrap_or(Rounding::Nearest)
}

pub(super) fn decode(instruction: &Instruction, name: &str, ty: Type) -> Option<Compute> {
    let format = Format::of(ty)?;
    let mut compute = scalar(instruction, name, format)?;
    if instruction.has("ftz") {
        compute =
            Box::new(move |sources| format.flush(compute(sources.map(|bits| format.flush(bits)))));
    }
    if matches!(ty, Type::F16x2 | Type::Bf16x2) {
        return Some(Box::new(move |sources| {
            compute(sources) & 0xffff | compute(sources.map(|bits| bits >> 16)) << 16
        }));
    }
    Some(compute)
}

fn scalar(instruction: &Instruction, name: &str, format: Format) -> Option<Compute> {
    let (sign, rounding) = (format.sign(), rounding(instruction));
    let is_exact = format != Format::F64 && matches!(name, "add" | "sub" | "mul" | "fma" | "mad");
    if instruction.has("NaN") {
        let usual = scalar(&Instruction::new(name, []), name, format)?;
        return Some(Box::new(move |sources| {
            let has_nan = sources[..2].iter().any(|&bits| format.value(bits).is_nan());
            if has_nan {
                format.round(f64::NAN, 0.0, rounding)
            } else {
                usual(sources)
            }
        }));
    }
    if instruction.has("sat")
        || instruction.has("relu")
        || rounding != Rounding::Nearest && !is_exact
    {
        return None;
    }
    // `f64` has over twice the bits of each smaller format, so double rounding of a quotient or a
    // root gives the same result as rounding once.
    let function: fn([f64; 4]) -> f64 = match name {
        "neg" => return Some(Box::new(move |[a, ..]| a ^ sign)),
        "abs" => return Some(Box::new(move |[a, ..]| a & !sign)),
        "copysign" => return Some(Box::new(move |[a, b, ..]| a & sign | b & !sign)),
        "add" if is_exact => return Some(sum(format, rounding, |[a, b, ..]| (a, b))),
        "sub" if is_exact => return Some(sum(format, rounding, |[a, b, ..]| (a, -b))),
        "fma" | "mad" if is_exact => return Some(sum(format, rounding, |[a, b, c, _]| (a * b, c))),
        "add" => |[a, b, ..]| a + b,
        "sub" => |[a, b, ..]| a - b,
        "mul" => |[a, b, ..]| a * b,
        "div" => |[a, b, ..]| a / b,
        "fma" | "mad" => |[a, b, c, _]| a.mul_add(b, c),
        "min" => |[a, b, ..]| {
            if a == b && b.is_sign_negative() {
                b
            } else if a == b {
                a
            } else {
                a.min(b)
            }
        },
        "max" => |[a, b, ..]| {
            if a == b && a.is_sign_negative() {
                b
            } else if a == b {
                a
            } else {
                a.max(b)
            }
        },
        "rcp" => |[a, ..]| a.recip(),
        "sqrt" => |[a, ..]| a.sqrt(),
        "rsqrt" => |[a, ..]| a.sqrt().recip(),
        "ex2" => |[a, ..]| a.exp2(),
        "lg2" => |[a, ..]| a.log2(),
        "sin" => |[a, ..]| a.sin(),
        "cos" => |[a, ..]| a.cos(),
        "tanh" => |[a, ..]| a.tanh(),
        _ => return None,
    };
    Some(Box::new(move |sources| {
        format.round(
            function(sources.map(|bits| format.value(bits))),
            0.0,
            rounding,
        )
    }))
}

/// Adds two terms that are exact in `f64`, with a single rounding.
fn sum(format: Format, rounding: Rounding, terms: fn([f64; 4]) -> (f64, f64)) -> Compute {
    Box::new(move |sources| {
        let (a, b) = terms(sources.map(|bits| format.value(bits)));
        // When rounding down, terms that cancel give a negative zero.
        let sum = if rounding == Rounding::Down {
            -(-a - b)
        } else {
            a + b
        };
        // Knuth's two-sum recovers what the sum loses.
        let share = sum - a;
        format.round(sum, (a - (sum - share)) + (b - share), rounding)
    })
}

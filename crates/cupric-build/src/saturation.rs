//! Removes the guards that LLVM puts around `x as i32` and `x as u32` for an `f32`.
//!
//! PTX's `cvt` already saturates, and from `f32` to 32 bits it takes NaN to 0. Each select that
//! repeats this becomes a move, and `ptxas` then drops the comparisons.

use std::collections::HashMap;

const SIGNED: &str = "cvt.rzi.s32.f32";
const UNSIGNED: &str = "cvt.rzi.u32.f32";

/// A conversion, a comparison of its argument with a bound, and the result whenever that holds.
const IMPLIED: &[[&str; 4]] = &[
    [SIGNED, "setp.gt.f32", "0f4EFFFFFF", "2147483647"],
    [SIGNED, "setp.nan.f32", ITSELF, "0"],
    [UNSIGNED, "setp.ltu.f32", "0f00000000", "0"],
    [UNSIGNED, "setp.gt.f32", "0f4F7FFFFF", "-1"],
];
const ITSELF: &str = "itself";

/// What is known of a register.
#[derive(Clone, Copy, PartialEq)]
enum Fact<'a> {
    /// It holds this conversion of the argument.
    Converted(&'a str),
    /// As `Converted(SIGNED)`, except that for a NaN it holds `i32::MIN`. The register is the
    /// conversion's own.
    ExceptNan(&'a str),
    /// It holds this comparison of the argument with a bound.
    Compared(&'a str, &'a str),
}

pub(crate) fn without_guards(ptx: &str) -> String {
    // Each register's fact and argument, within straight-line code.
    let mut facts: HashMap<&str, (Fact<'_>, &str)> = HashMap::new();
    let mut result = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        let words = line.split(|c: char| c.is_whitespace() || ",;".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (mut learnt, mut source) = (None, None);
        match words[..] {
            [conversion @ (SIGNED | UNSIGNED), _, x] => {
                learnt = Some((Fact::Converted(conversion), x))
            }
            [test, _, x, bound] if test.starts_with("setp.") => {
                learnt = Some((
                    Fact::Compared(test, if bound == x { ITSELF } else { bound }),
                    x,
                ));
            }
            ["selp.b32", _, limit, value, predicate] => {
                if let (Some(&(fact, x)), Some(&(Fact::Compared(test, bound), tested))) =
                    (facts.get(value), facts.get(predicate))
                    && x == tested
                {
                    (learnt, source) = select(fact, value, [test, bound, limit])
                        .map_or((None, None), |(fact, source)| (Some((fact, x)), source));
                }
            }
            _ => {}
        }
        match source {
            Some(source) => result += &format!("\tmov.b32 \t{}, {source};\n", words[1]),
            None => result += line,
        }
        match words[..] {
            // Anything but a plain instruction with one destination might write any register.
            [opcode, written, ..]
                if opcode.starts_with(char::is_lowercase)
                    && written.starts_with(['%', '['])
                    && !written.contains('|')
                    && line.matches(';').count() == 1 =>
            {
                facts.extend(learnt.map(|learnt| (written, learnt)));
                facts.retain(|&register, &mut (fact, x)| {
                    (register != written || learnt.is_some())
                        && x != written
                        && fact != Fact::ExceptNan(written)
                });
            }
            ["//", "cupric", "line", ..] => {}
            _ => facts.clear(),
        }
    }
    result
}

/// What a select of `value` yields, and the register that already holds it, if one does.
fn select<'a>(
    fact: Fact<'a>,
    value: &'a str,
    guard: [&str; 3],
) -> Option<(Fact<'a>, Option<&'a str>)> {
    let implies = |conversion| {
        IMPLIED
            .iter()
            .any(|row| row[0] == conversion && row[1..] == guard)
    };
    match fact {
        Fact::Converted(SIGNED) if guard == ["setp.ltu.f32", "0fCF000000", "-2147483648"] => {
            Some((Fact::ExceptNan(value), None))
        }
        Fact::Converted(conversion) if implies(conversion) => Some((fact, Some(value))),
        Fact::ExceptNan(own) if implies(SIGNED) && guard[1] == ITSELF => {
            Some((Fact::Converted(SIGNED), Some(own)))
        }
        Fact::ExceptNan(_) if implies(SIGNED) => Some((fact, None)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::without_guards;

    const CAST: &str = "\
        setp.nan.f32 %p3, %r1, %r1;
        setp.ltu.f32 %p1, %r1, 0fCF000000;
        cvt.rzi.s32.f32 %r2, %r1;
        selp.b32 %r3, -2147483648, %r2, %p1;
        setp.gt.f32 %p2, %r1, 0f4EFFFFFF;
        selp.b32 %r4, 2147483647, %r3, %p2;
        selp.b32 %r5, 0, %r4, %p3;\n";

    #[test]
    fn a_guarded_cast_becomes_its_conversion() {
        assert!(without_guards(CAST).ends_with("mov.b32 \t%r5, %r2;\n"));
    }

    #[test]
    fn other_selects_stay() {
        let before_the_last = |line| CAST.replace("selp.b32 %r5", &format!("{line}\nselp.b32 %r5"));
        for ptx in [
            CAST.replace("0f4EFFFFFF", "0f4E000000"),
            CAST.replace("%p2, %r1", "%p2, %r9"),
            before_the_last("mov.b32 %r2, 7;"),
            before_the_last("@%p9 mov.b32 %r4, 7;"),
            before_the_last("$L__BB0_1:"),
        ] {
            assert_eq!(without_guards(&ptx), ptx);
        }
    }
}

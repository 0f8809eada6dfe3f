//! Whether an entry does so little that starting it is most of its time.

const MOST_INSTRUCTIONS: usize = 48;
/// Each stands for a long sequence.
const SLOW: [&str; 4] = ["div.", "rem.", "rcp.", "sqrt."];

/// Whether an entry's code is a few quick instructions, with at most one branch, which ends the
/// threads without elements.
pub fn is_short(code: &str) -> bool {
    let lines = || code.lines().map(str::trim);
    let instructions = lines().filter(|line| line.ends_with(';') && !line.starts_with('.'));
    instructions.count() <= MOST_INSTRUCTIONS
        && code.matches(" bra").count() <= 1
        && !lines().any(|line| SLOW.iter().any(|name| line.starts_with(name)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_few_quick_instructions_are_short() {
        let is_short = |body: &str| {
            let guard = "\t.reg .pred %p<2>;\n\t@%p1 bra \t$L__BB0_2;\n";
            let ptx = format!(".entry k(\n)\n{{\n{guard}{body}\n}}\n.entry l() {{\n\tdiv.u32;\n}}");
            super::is_short(crate::entry_code(&ptx, "k").unwrap())
        };
        let add = "\tadd.rn.f32 \t%r9, %r1, %r5;\n";
        assert!(is_short(&add.repeat(47)));
        assert!(!is_short(&add.repeat(48)));
        assert!(!is_short("\tdiv.rn.f64 \t%rd1, %rd2, %rd3;"));
        assert!(!is_short("\t@%p2 bra \t$L__BB0_1;"));
    }
}

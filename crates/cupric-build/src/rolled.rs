//! Tells `ptxas` which loops `unroll!` wants left as they are.

use std::collections::HashSet;

const MARK: &str = "// cupric rolled ";

/// Replaces each mark by a pragma, which counts only at the very start of the loop's header.
pub(crate) fn add_pragmas(assembly: &str) -> String {
    // LLVM's remarks on each block name the header of the innermost loop that it is in.
    let (mut headers, mut block, mut header) = (HashSet::new(), None, None);
    for line in assembly.lines() {
        if label(line).is_some() || line.starts_with("// %bb.") {
            (block, header) = (label(line), None);
        }
        if line.contains("Loop Header: Depth=") {
            header = block;
        } else if let Some((_, rest)) = line.split_once("in Loop: Header=") {
            header = rest.split(' ').next();
        } else if line.trim_start().starts_with(MARK) {
            headers.extend(header);
        }
    }
    let mut text = String::new();
    for line in assembly
        .lines()
        .filter(|line| !line.trim_start().starts_with(MARK))
    {
        text.extend([line, "\n"]);
        if label(line).is_some_and(|label| headers.contains(label)) {
            text += "\t.pragma \"nounroll\";\n";
        }
    }
    text
}

fn label(line: &str) -> Option<&str> {
    Some(line.strip_prefix("$L__")?.split_once(':')?.0)
}

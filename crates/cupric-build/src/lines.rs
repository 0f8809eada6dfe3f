//! Source lines in the PTX, for profilers and debuggers.
//!
//! Every module is compiled with them and cached with them as comments, so that asking for them
//! changes no instruction, and moving a kernel in its file compiles nothing.

use std::path::{self, Path};

use crate::{GENERATED_FILE, KernelModule, Origin, ptx};

pub(crate) const FLAGS: [&str; 2] = [
    "-Cdebuginfo=line-directives-only",
    // Only the comment on a `.loc` tells where inlined code was called from.
    "-Zverbose-asm",
];

const MARK: &str = "\t// cupric line ";

/// The first of some generated lines, and the user's file and line.
pub type Run = (u32, String, u32);

pub(crate) fn runs(origins: &[Origin], module: &KernelModule<'_>) -> Vec<Run> {
    let mut runs = Vec::new();
    for origin in origins {
        match &origin.source {
            Some((file, line)) => runs.push((origin.line, file.display().to_string(), *line)),
            None => {
                let lines = module.lines.iter().zip(origin.line..);
                runs.extend(lines.map(|(&(file, line), at)| (at, file.to_owned(), line)));
            }
        }
    }
    runs.dedup_by(|next, run| next.1 == run.1 && next.2 + run.0 == run.2 + next.0);
    runs
}

/// Replaces LLVM's debug directives and labels by comments.
pub(crate) fn to_comments(assembly: &str) -> String {
    let mut text = String::new();
    for line in assembly.lines() {
        let code = line.trim_start();
        let dropped = [".file\t", ".section\t.debug", "$L__tmp", "$L__func_"];
        if code.starts_with(".loc\t") {
            if let Some((file, number)) = code.split_once("// ").and_then(|(_, s)| shown_frame(s)) {
                text += &format!("{MARK}{number} {file}\n");
            }
        } else if !dropped.iter().any(|start| code.starts_with(start)) {
            text.extend([line, "\n"]);
        }
    }
    text
}

/// Of `a.rs:1:2 @[ b.rs:3:4 ]`, the innermost frame that is the user's. A fault in `x[i]` then
/// belongs to that line, not to one of `core`.
fn shown_frame(stack: &str) -> Option<(&str, u32)> {
    let frames = stack.trim_end_matches([' ', ']']).split(" @[ ");
    let frames = frames.filter_map(|frame| {
        let (rest, last) = split_number(frame)?;
        // A column of 0 is left out.
        Some(split_number(rest).unwrap_or((rest, last))).filter(|(_, line)| *line > 0)
    });
    frames.min_by_key(|(file, _)| {
        let mut folders = file.split(['/', '\\']);
        folders.clone().take(2).eq(["library", "core"])
            || folders.any(|folder| folder.starts_with("cupric-kernel"))
    })
}

fn split_number(text: &str) -> Option<(&str, u32)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}

/// PTX without comments, and with a `.loc` wherever the user's line changes.
pub(crate) fn to_directives(commented: &str, runs: &[Run]) -> String {
    let (mut text, mut files, mut last) = (String::new(), Vec::new(), None);
    for line in commented.lines() {
        let place = line.strip_prefix(MARK).and_then(|place| {
            let (number, file) = place.split_once(' ')?;
            Some(locate(file, number.parse().ok()?, runs))
        });
        if let Some((file, number)) = place.filter(|_| place != last) {
            if !files.contains(&file) {
                files.push(file);
            }
            let index = files.iter().take_while(|known| **known != file).count() + 1;
            text += &format!("\t.loc\t{index} {number} 0\n");
            last = place;
        }
        if line == "{" {
            last = None;
        }
        text += &ptx::without_comments(line);
    }
    for (file, index) in files.into_iter().zip(1..) {
        text += &format!("\t.file\t{index} \"{}\"\n", escaped(&in_full(file)));
    }
    text
}

fn locate<'a>(file: &'a str, line: u32, runs: &'a [Run]) -> (&'a str, u32) {
    let run = runs.iter().rfind(|run| run.0 <= line);
    match run.filter(|_| file == GENERATED_FILE) {
        Some((generated, file, first)) => (file, first + (line - generated)),
        None => (file, line),
    }
}

/// The tools do not run in cargo's folder. A path that the user has remapped stays as it is.
fn in_full(file: &str) -> String {
    let full = path::absolute(file).ok().filter(|full| full.exists());
    full.as_deref()
        .unwrap_or(Path::new(file))
        .display()
        .to_string()
}

/// PTX is ASCII.
fn escaped(path: &str) -> String {
    let escape = |byte| match byte {
        b' '..=b'~' if !b"\\\"".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    path.bytes().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_library_code_takes_its_callers_line() {
        let assembly = "\t.loc\t2 9 9 // library/core/src/a.rs:9:9 @[ <kernels>:12 @[ b.rs:1:1 ] ]
$L__tmp0:
\tld;
\t.loc\t1 12 5 // <kernels>:12:5
\tadd;
\t.loc\t3 4 1 // /x/cupric-kernel-0.1.0/src/out.rs:4:1 @[ C:\\é.rs:7:2 ]
\tst;
\t.file\t1 \"<kernels>\"";
        let runs = [(10, "user.rs".into(), 40)];
        assert_eq!(
            to_directives(&to_comments(assembly), &runs),
            "\t.loc\t1 42 0\n\tld;\n\tadd;\n\t.loc\t2 7 0\n\tst;\n\
             \t.file\t1 \"user.rs\"\n\t.file\t2 \"C:\\134\\303\\251.rs\"\n"
        );
    }
}

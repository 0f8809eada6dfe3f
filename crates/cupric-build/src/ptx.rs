//! The last touches to LLVM's PTX: launch bounds, and the removal of what no kernel needs.

use std::collections::{HashMap, HashSet};

use crate::{Failure, Result, hopper};

/// Starts a comment in which a kernel states its entry's name, its block size along each axis, its
/// `min_blocks` and its cluster's size along each axis (zeros if they are free), the number of its
/// tensor maps, and the size and alignment of each of its parameters' types.
pub const FACTS_PREFIX: &str = "// cupric kernel ";

const MOST_CONSTANT_BYTES: usize = 64 << 10;
const PLAIN: &str = "cupric_";
const WIDE: &str = "cupric4_";

/// The PTX name of a kernel.
pub fn entry_name(kernel: &str) -> String {
    let name = kernel.trim_start_matches("r#").escape_default().to_string();
    format!("{PLAIN}{}", name.replace(['\\', '{', '}'], "_"))
}

/// The PTX name of a kernel's wide entry, in which a thread takes several neighbouring elements.
pub fn wide_entry_name(kernel: &str) -> String {
    entry_name(kernel).replacen(PLAIN, WIDE, 1)
}

/// The parameters and body of an entry, if the PTX has it.
pub fn entry_code<'a>(ptx: &'a str, entry: &str) -> Option<&'a str> {
    let (_, rest) = ptx.split_once(&format!(".entry {entry}("))?;
    rest.split("\n}").next()
}

pub(crate) fn facts(ptx: &str) -> Vec<Vec<String>> {
    let lines = ptx
        .lines()
        .filter_map(|line| line.trim().strip_prefix(FACTS_PREFIX));
    lines
        .map(|line| line.split(' ').map(Into::into).collect())
        .collect()
}

fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or(line).trim_end()
}

pub(crate) fn without_comments(ptx: &str) -> String {
    let lines = ptx.lines().map(code).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// `ptxas` lets a function that never returns overwrite its caller's uniform registers. A warp has one
/// set of those, so a thread that panics would corrupt the addresses of the lanes that go on.
pub(crate) fn without_noreturn(ptx: &str) -> String {
    ptx.replace("\n.noreturn", "")
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$.%".contains(c)
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .flat_map(|line| code(line).split(|c| !is_in_word(c)))
}

/// A function, a variable or a declaration. The module's directives and comments have no name.
pub(crate) struct Item<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) text: &'a str,
}

impl Item<'_> {
    fn is(&self, directive: &str) -> bool {
        words(self.text.lines().next().unwrap_or_default()).any(|word| word == directive)
    }
}

pub(crate) fn items(ptx: &str) -> Vec<Item<'_>> {
    let (mut items, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    for line in ptx.split_inclusive('\n') {
        let is_first = start == end;
        end += line.len();
        let line = code(line);
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        let directives = [".version", ".target", ".address_size"];
        let stands_alone =
            is_first && (line.is_empty() || directives.iter().any(|d| line.starts_with(d)));
        if stands_alone || (depth == 0 && line.ends_with([';', '}'])) {
            let text = &ptx[start..end];
            let is_name = |word: &&str| {
                word.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c))
                    && !word.starts_with("func_retval")
            };
            let name = words(text).find(is_name).filter(|_| !stands_alone);
            items.push(Item { name, text });
            start = end;
        }
    }
    items
}

pub(crate) fn finish(ptx: &str) -> Result<String> {
    let ptx = &crate::saturation::without_guards(ptx);
    let items = items(ptx);
    // A definition follows its declaration, and so replaces it here.
    let by_name: HashMap<_, _> = items
        .iter()
        .filter_map(|item| Some((item.name?, item)))
        .collect();
    let entries = by_name.iter().filter(|(name, item)| {
        let plain = name
            .strip_prefix(WIDE)
            .and_then(|kernel| by_name.get(&*format!("{PLAIN}{kernel}")));
        item.is(".entry") && plain.is_none_or(|plain| is_worthwhile(item.text, plain.text))
    });
    let entries: Vec<&str> = entries.map(|(name, _)| *name).collect();

    // Panics take the addresses of `fmt` methods, and `ptxas` then budgets registers for calling
    // them. Unless a kernel calls through a pointer, nothing can.
    let mut used = reachable(&by_name, &entries, |name| name.contains("3fmt"));
    if used
        .iter()
        .any(|name| by_name[name].text.contains(".callprototype"))
    {
        used = reachable(&by_name, &entries, |_| false);
    }
    let is_missing = |name: &&&str| by_name[**name].is(".extern") && by_name[**name].is(".func");
    if let Some(name) = used
        .iter()
        .filter(|name| **name != "vprintf")
        .find(is_missing)
    {
        return Err(Failure::Other(format!(
            "kernel code calls `{name}`, which the GPU does not have"
        )));
    }

    let constants = used
        .iter()
        .map(|name| by_name[name])
        .filter(|item| item.is(".const"));
    let bytes: usize = constants
        .filter_map(|item| {
            words(item.text)
                .filter_map(|word| word.parse::<usize>().ok())
                .last()
        })
        .map(|bytes| bytes.next_multiple_of(16))
        .sum();
    if bytes > MOST_CONSTANT_BYTES {
        return Err(Failure::Other(format!(
            "the module's `Constant`s take {bytes} bytes, but the limit is {MOST_CONSTANT_BYTES}"
        )));
    }

    let facts = facts(ptx);
    let has_async_copies = ptx.contains("cp.async.ca.") || ptx.contains("cp.async.cg.");
    let (mut finished, mut has_maps) = (String::new(), false);
    for item in items
        .iter()
        .filter(|item| item.name.is_none_or(|name| used.contains(name)))
    {
        let mut text = item.text.to_owned();
        for unused in
            words(item.text).filter(|word| by_name.contains_key(word) && !used.contains(word))
        {
            text = replace_word(&text, unused, "0");
        }
        let own = facts.iter().find(|facts| item.name == Some(&facts[0]));
        if let Some([entry, x, y, z, min_blocks, cx, cy, cz, maps, ..]) = own.map(Vec::as_slice) {
            let mut bounds = String::new();
            if x != "0" {
                bounds += &format!("\n.reqntid {x}, {y}, {z}");
            }
            if min_blocks != "0" {
                bounds += &format!("\n.minnctapersm {min_blocks}");
            }
            if cx != "0" {
                bounds += &format!("\n.explicitcluster\n.reqnctapercluster {cx}, {cy}, {cz}");
            }
            text = text.replacen("\n{", &format!("{bounds}\n{{"), 1);
            if let Ok(count @ 1..) = maps.parse() {
                (text, has_maps) = (hopper::with_maps(&text, entry, count), true);
            }
        }
        if has_async_copies {
            text = with_final_waits(&text, item.is(".entry"));
        }
        finished += &text;
    }
    if has_maps {
        finished += hopper::NOTHING;
    }
    Ok(hopper::with_fatal_panics(finished))
}

/// A copy that outlived its block would write the next one's shared memory. A panic or a
/// `mem::forget` skips the wait in the source.
fn with_final_waits(function: &str, is_entry: bool) -> String {
    let ends = |line: &str| match code(line).trim() {
        "ret;" => is_entry,
        line => line == "exit;",
    };
    let with_wait = |line| match ends(line) {
        true => ["\tcp.async.wait_all;\n", line],
        false => ["", line],
    };
    function.split_inclusive('\n').flat_map(with_wait).collect()
}

/// What the roots use, leaving out functions that are never called and that `address_only` names.
fn reachable<'a>(
    items: &HashMap<&'a str, &Item<'a>>,
    roots: &[&'a str],
    address_only: impl Fn(&str) -> bool,
) -> HashSet<&'a str> {
    let mut used: HashSet<_> = roots.iter().copied().collect();
    let mut unread = roots.to_vec();
    while let Some(name) = unread.pop() {
        for line in items[name].text.lines() {
            let is_call = is_call(line);
            for word in words(line) {
                let Some(item) = items.get(word) else {
                    continue;
                };
                let is_dead = !is_call && item.is(".func") && address_only(word);
                if !is_dead && used.insert(word) {
                    unread.push(word);
                }
            }
        }
    }
    used
}

pub(crate) fn is_call(line: &str) -> bool {
    words(line).any(|word| matches!(word, "call" | "call.uni"))
}

fn replace_word(text: &str, word: &str, by: &str) -> String {
    let pieces = text.split_inclusive(|c| !is_in_word(c));
    let replace = |piece: &str| match piece.strip_prefix(word) {
        Some(rest) if !rest.starts_with(is_in_word) => format!("{by}{rest}"),
        _ => piece.into(),
    };
    pieces.map(replace).collect()
}

/// Whether a wide entry does what its plain one does, only with wider accesses.
fn is_worthwhile(wide: &str, plain: &str) -> bool {
    let shape_words = ["%tid", "%ntid", "%ctaid", "%nctaid", "bar"];
    let mut body = wide
        .lines()
        .filter(|line| !line.ends_with("// cupric wide"));
    let is_striped = wide.contains("// cupric striped");
    let is_oblivious = wide.matches("// begin inline asm").count() == 1 + usize::from(is_striped)
        && !body.any(|line| {
            is_call(line) || words(line).any(|w| shape_words.iter().any(|s| w.starts_with(s)))
        });
    // Four neighbours of 8 bytes take two accesses. Unmerged, they would no longer be coalesced.
    let accesses = |text| {
        words(text)
            .filter(|w| w.starts_with("ld.global") || w.starts_with("st.global"))
            .count()
    };
    // A body with a loop gains nothing from less indexing, and needs all the threads it can get.
    is_oblivious
        && if is_striped {
            !has_loop(wide)
        } else {
            accesses(wide) <= 2 * accesses(plain)
        }
}

/// A branch backwards is no sign of one, since rare paths are put last and jump back.
fn has_loop(function: &str) -> bool {
    let lines: Vec<_> = function.lines().map(|line| code(line).trim()).collect();
    let labels: HashMap<_, _> = (lines.iter().zip(0..))
        .filter_map(|(line, index)| Some((line.strip_suffix(':')?, index)))
        .collect();
    // Marks the lines from which every path ends. Those in a loop never get there.
    let mut ends = vec![false; lines.len()];
    loop {
        let mut has_changed = false;
        for (index, line) in lines.iter().enumerate().rev() {
            let goes_on = !line.starts_with("bra") && !line.starts_with("ret");
            let next = Some(index + 1).filter(|next| goes_on && *next < lines.len());
            let targets = words(line).filter(|_| !line.ends_with(':'));
            let mut successors = targets
                .filter_map(|word| labels.get(word).copied())
                .chain(next);
            if !ends[index] && successors.all(|next: usize| ends[next]) {
                (ends[index], has_changed) = (true, true);
            }
        }
        if !has_changed {
            return ends.contains(&false);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rare_path_that_jumps_back_is_no_loop() {
        let with = |jump| format!("$A:\n@%p bra $C;\n$B:\nret;\n$C:\nbra.uni {jump};\n}}");
        assert!(!super::has_loop(&with("$B")) && super::has_loop(&with("$A")));
    }
}

//! A quick look at a module's text: the modules that it declares and the paths that it uses.
//!
//! This needs byte positions in files that are not the macro's input, which only a lexer gives.

use std::ops::Range;

use rustc_lexer::TokenKind;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Outline {
    pub(super) modules: Vec<Declaration>,
    /// Outside those modules. A `use` tree gives one path for each leaf.
    pub(super) paths: Vec<Vec<String>>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Declaration {
    pub(super) name: String,
    /// The value of `#[path]`.
    pub(super) path: Option<String>,
    /// The bytes between the braces of an inline module.
    pub(super) body: Option<Range<usize>>,
    pub(super) only_in_tests: bool,
}

struct Scanner<'a> {
    /// Each token with its offset, but no comments or spaces.
    tokens: Vec<(&'a str, usize)>,
    next: usize,
    outline: Outline,
}

pub(super) fn outline(text: &str) -> Outline {
    let mut tokens = Vec::new();
    let mut offset = 0;
    for token in rustc_lexer::tokenize(text) {
        use TokenKind::{BlockComment, LineComment, Whitespace};
        if !matches!(token.kind, Whitespace | LineComment | BlockComment { .. }) {
            tokens.push((&text[offset..offset + token.len], offset));
        }
        offset += token.len;
    }
    let mut scanner = Scanner {
        tokens,
        next: 0,
        outline: Outline::default(),
    };
    scanner.items();
    scanner.outline
}

impl<'a> Scanner<'a> {
    fn items(&mut self) {
        let (mut path, mut only_in_tests) = (None, false);
        while self.next < self.tokens.len() {
            if self.eat(&["#", "[", "cfg", "(", "test", ")", "]"]) {
                only_in_tests = true;
            } else if self.eat(&["#", "[", "path", "="]) {
                path = Some(self.take().trim_matches('"').to_owned());
            } else if self.eat(&["mod"]) {
                let name = self.take().to_owned();
                let body = (self.peek() == "{").then(|| self.skip_braces());
                self.outline.modules.push(Declaration {
                    name,
                    path: path.take(),
                    body,
                    only_in_tests: std::mem::take(&mut only_in_tests),
                });
            } else if is_name(self.peek()) && self.peek() != "use" {
                self.tree(Vec::new(), false);
            } else if self.eat(&["use"]) {
                self.eat(&[":", ":"]);
                self.tree(Vec::new(), true);
            } else if matches!(self.take(), ";" | "{") {
                (path, only_in_tests) = (None, false);
            }
        }
    }

    /// Reads a path, which may branch as in a `use`.
    fn tree(&mut self, mut path: Vec<String>, in_use: bool) {
        loop {
            if self.eat(&["{"]) {
                while self.next < self.tokens.len() && !self.eat(&["}"]) {
                    self.tree(path.clone(), in_use);
                    while !matches!(self.peek(), "}" | "") && self.take() != "," {}
                }
                return;
            }
            if !is_name(self.peek()) {
                break;
            }
            path.push(self.take().into());
            if !self.eat(&[":", ":"]) {
                break;
            }
        }
        if path.len() > 1 || in_use {
            self.outline.paths.push(path);
        }
    }

    fn skip_braces(&mut self) -> Range<usize> {
        let start = self.tokens[self.next].1 + 1;
        let mut depth = 0;
        while let Some(&(token, offset)) = self.tokens.get(self.next) {
            self.next += 1;
            depth += i32::from(token == "{") - i32::from(token == "}");
            if depth == 0 {
                return start..offset;
            }
        }
        start..start
    }

    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |token| token.0)
    }

    fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.next = self.tokens.len().min(self.next + 1);
        token
    }

    fn eat(&mut self, expected: &[&str]) -> bool {
        let ahead = self.tokens[self.next..].iter().take(expected.len());
        let found = ahead.map(|token| &token.0).eq(expected);
        self.next += if found { expected.len() } else { 0 };
        found
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !token.ends_with(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_trees_and_expressions_give_their_paths() {
        let text = "use crate::{a::{self, B as C}, d::*}; use glam;\n\
                    fn f(x: ::e::F) { super::g::h::<u8>(\"i::j\"); /* k::l */ }";
        let paths: Vec<_> = outline(text).paths.iter().map(|p| p.join("::")).collect();
        assert_eq!(
            paths,
            [
                "crate::a::self",
                "crate::a::B",
                "crate::d",
                "glam",
                "e::F",
                "super::g::h"
            ]
        );
    }

    #[test]
    fn modules_are_found_with_their_bodies() {
        let text = "#[cfg(test)] use x::y; pub mod a { mod inner {} '}' }\n\
                    #[path = \"other.rs\"] mod b; #[cfg(test)] mod tests { rand::random() }";
        let Outline { modules, paths } = outline(text);
        let found: Vec<_> = (modules.iter())
            .map(|m| {
                (
                    &*m.name,
                    m.path.as_deref(),
                    m.body.clone().map(|b| &text[b]),
                    m.only_in_tests,
                )
            })
            .collect();
        assert_eq!(
            found,
            [
                ("a", None, Some(" mod inner {} '}' "), false),
                ("b", Some("other.rs"), None, false),
                ("tests", None, Some(" rand::random() "), true),
            ]
        );
        assert_eq!(paths, [["x", "y"]]);
    }
}

//! The crate that is compiled for the GPU: the kernel module at its own path, and the other modules
//! that it reaches through `crate::` and `super::`.
//!
//! Its text does not depend on where things stand in the user's files, so that an edit of host code
//! leaves it, and with it the cache, unchanged. [`Origin`]s lead back to the user's lines.

mod scan;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};

use self::tree::{Chain, Kind, Module};
use crate::KernelModule;

/// The name under which errors and panics know the generated crate.
pub const GENERATED_FILE: &str = "<kernels>";

/// Says where the lines of the generated crate come from, up to the next origin.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The first generated line.
    pub line: u32,
    /// A file and the matching line in it. `None` for the start of [`KernelModule::text`].
    pub source: Option<(PathBuf, u32)>,
}

pub(crate) struct Crate {
    pub(crate) text: String,
    pub(crate) origins: Vec<Origin>,
    /// What paths start with. Those that name a dependency are the crates that the code uses.
    pub(crate) first_segments: BTreeSet<String>,
}

fn names(chain: &Chain) -> Vec<String> {
    chain.iter().map(|module| module.name.clone()).collect()
}

impl Crate {
    pub(crate) fn assemble(module: &KernelModule<'_>, root_file: Option<&Path>) -> Self {
        let mut kernels = surroundings(module, root_file);
        kernels.push(Module::with_text(
            module.name,
            module.text,
            &kernels[kernels.len() - 1],
        ));

        let mut krate = Self {
            text: "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch)]\npub use root::*;\n"
                .into(),
            origins: Vec::new(),
            first_segments: BTreeSet::new(),
        };
        let kernel_path = names(&kernels);
        let mut included = BTreeMap::from([(kernel_path.clone(), kernels.clone())]);
        let mut unread = vec![kernels];
        while let Some(chain) = unread.pop() {
            let module = &chain[chain.len() - 1];
            for path in &module.outline().paths {
                krate.first_segments.extend(path.first().cloned());
                let Some(target) = resolve(&chain, path) else {
                    continue;
                };
                let target_path = names(&target);
                // The modules around the kernels hold host code.
                if !kernel_path.starts_with(&target_path)
                    && !included.keys().any(|outer| target_path.starts_with(outer))
                {
                    included.retain(|inner, _| !inner.starts_with(&target_path));
                    included.insert(target_path, target.clone());
                    unread.push(target);
                }
            }
            let children = module.children().filter(|child| !child.only_in_tests);
            unread.extend(children.map(|child| [chain.clone(), vec![child]].concat()));
        }
        krate.write(&included.into_values().collect::<Vec<_>>(), 0, &kernel_path);
        krate
    }

    /// Writes the modules at one depth of some sorted chains, which agree above it.
    fn write(&mut self, chains: &[Chain], depth: usize, kernel_path: &[String]) {
        for group in chains.chunk_by(|a, b| a[depth].name == b[depth].name) {
            let module = &group[0][depth];
            let name = if depth == 0 { "root" } else { &module.name };
            let open = format!("#[path = {:?}] pub mod {name} {{\n", module.dir);
            match module.kind {
                _ if group[0].len() > depth + 1 => {
                    self.text += &open;
                    self.write(group, depth + 1, kernel_path);
                    self.text += "}\n";
                }
                Kind::File => self.text += &format!("pub mod {name};\n"),
                Kind::NamedFile => {
                    self.text += &format!("#[path = {:?}] pub mod {name};\n", module.file)
                }
                Kind::Inline(_) => {
                    self.text += &open;
                    let is_kernels = names(&group[0]) == kernel_path;
                    self.origins.push(Origin {
                        line: self.text.matches('\n').count() as u32 + 1,
                        source: (!is_kernels).then(|| (shown(&module.file), module.first_line())),
                    });
                    self.text += module.text();
                    self.text += "\n}\n";
                }
            }
        }
    }
}

/// The modules around the kernels. Where the crate's tree does not lead to their file, as with
/// `include!`, that file stands for the root.
fn surroundings(module: &KernelModule<'_>, root_file: Option<&Path>) -> Chain {
    let located = module.position.as_ref().and_then(|at| {
        let file = path::absolute(&at.file).ok()?;
        let root = root_file.and_then(|root| path::absolute(root).ok());
        let mut roots = root.iter().chain([&file]);
        roots.find_map(|root| Module::root(root).chain_to(&file, (at.line, at.column)))
    });
    located.unwrap_or_else(|| vec![Module::root(Path::new(""))])
}

/// The innermost module on a path that starts with `crate` or `super`.
fn resolve(from: &Chain, path: &[String]) -> Option<Chain> {
    if !matches!(path.first()?.as_str(), "crate" | "super") {
        return None;
    }
    let mut chain = from.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => chain.truncate(1),
            "super" => drop(chain.pop()),
            name => {
                let child = chain.last()?.children().find(|child| child.name == name);
                let Some(child) = child else { break };
                chain.push(child);
            }
        }
    }
    Some(chain)
}

/// A path as the host's build shows it.
fn shown(file: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    file.strip_prefix(here).unwrap_or(file).into()
}

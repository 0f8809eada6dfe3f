//! Copies some entries to a module of their own, so that the driver need not compile the others.

use std::collections::HashSet;

use crate::analysis::reachable;
use crate::{Function, Item, Linkage, Module, Space, Statement, Variable};

/// A larger table is not copied, since each copy would take device memory.
const MAX_COPIED_BYTES: usize = 64 << 10;

/// A module with only these entries, what they use, and the variables that only the host uses.
///
/// `None` if the whole module must be loaded, or may as well be: it has no other entry, the entries
/// use a variable that others must share, or a pointer to a function could pass between entries.
pub fn extract_entries(module: &Module, entries: &[&str]) -> Option<Module> {
    let all = Vec::from_iter(module.functions().filter(|function| function.is_entry));
    if all.len() <= entries.len() || module.functions().any(Function::has_indirect_call) {
        return None;
    }
    let mut kept = reachable(module, entries.iter().copied(), |_| true);
    let callees = module
        .functions()
        .filter(|function| !function.is_entry && kept.contains(&*function.name));
    let variables = module
        .variables()
        .filter(|variable| kept.contains(&*variable.name));
    let is_shared = |variable: &Variable| {
        !variable.can_be_copied()
            || variable.space == Space::Global && variable.size() > MAX_COPIED_BYTES
    };
    if variables
        .chain(callees.flat_map(Function::variables))
        .any(is_shared)
    {
        return None;
    }

    let is_visible = |variable: &&Variable| variable.linkage == Some(Linkage::Visible);
    let visible = Vec::from_iter(
        module
            .variables()
            .filter(is_visible)
            .map(|variable| &*variable.name),
    );
    if !visible.is_empty() {
        let used = reachable(module, all.iter().map(|entry| &*entry.name), |_| true);
        kept.extend(reachable(
            module,
            visible.into_iter().filter(|name| !used.contains(name)),
            |_| true,
        ));
    }
    let (kept, dropped): (Vec<_>, Vec<_>) =
        (module.items.iter()).partition(|item| item.name().is_none_or(|name| kept.contains(name)));
    (!are_named_by_directives(&dropped, module)).then(|| Module {
        header: module.header.clone(),
        items: kept.into_iter().cloned().collect(),
    })
}

/// Whether a directive outside all functions, such as a section of debug information, names one of
/// these items or their labels.
fn are_named_by_directives(items: &[&Item], module: &Module) -> bool {
    let mut words = HashSet::new();
    for item in &module.items {
        if let Item::Directive(directive) = item {
            words.extend(directive.words());
        }
    }
    let is_named = |statement: &Statement| matches!(statement, Statement::Label(label) if words.contains(&**label));
    items.iter().any(|item| {
        item.name().is_some_and(|name| words.contains(name))
            || matches!(item, Item::Function(function) if function.body.iter().any(is_named))
    })
}

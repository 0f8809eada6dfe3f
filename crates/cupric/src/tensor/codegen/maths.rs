//! Inlines maths functions from the PTX that rustc compiled for them, since `ptxas` would not
//! inline a call.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cupric_ptx::analysis::reachable;
use cupric_ptx::{Module, Operand, Space, Statement, Variable, passes};

use crate::tensor::functions;

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let ptx = functions::ptx().and_then(|ptx| ptx.parse().ok());
    let mut module = ptx.expect("the maths functions' PTX is shipped");
    passes::remove_line_info(&mut module);
    module
});

/// A function's instructions in a scope of their own, with registers in place of its parameters.
pub(super) fn inlined(name: &str, arguments: &[Operand], result: Operand) -> Vec<Statement> {
    let function = MODULE.function(name);
    let body = function.and_then(|function| passes::inlined(function, arguments, &[result]));
    body.expect("each maths function takes and gives whole floats")
}

/// The lookup tables that `functions` read. Without functions, the module is not even parsed.
pub(super) fn tables(functions: &BTreeSet<String>) -> impl Iterator<Item = Variable> {
    let tables = (!functions.is_empty()).then(|| {
        let used = reachable(&MODULE, functions.iter().map(String::as_str), |_| false);
        (MODULE.variables())
            .filter(move |one| one.space == Space::Global && used.contains(&*one.name))
    });
    tables.into_iter().flatten().cloned()
}

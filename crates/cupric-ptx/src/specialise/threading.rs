//! Jump threading and loop rotation, which LLVM leaves out on a GPU.
//!
//! Both copy a small block for each edge into it, so that range analysis can decide each copy's
//! branch. Only blocks without effects are copied.

use super::graph::Graph;
use super::ir::{Code, Definitions, Effect, Unrolling};
use super::ssa;

const MAX_INSTRUCTIONS: usize = 6;
const MAX_EDGES: usize = 4;

/// Returns whether it copied a block.
pub(super) fn thread_jumps(code: &mut Code) -> bool {
    let (graph, definitions) = (Graph::of(code), code.definitions());
    let is_small = |&at: &usize| {
        let block = &code.blocks[at];
        (2..=MAX_EDGES).contains(&graph.incoming[at].len())
            && graph.is_hot[at]
            && block.unrolling != Unrolling::Forbidden
            && block.edges.len() == 2
            && block.insts.len() <= MAX_INSTRUCTIONS
            && (block.insts.iter()).all(|inst| code.effect(inst.op) == Effect::Pure)
    };
    let is_joined =
        |&at: &usize| !graph.is_header(at) && is_decided(code, &graph, &definitions, at);
    let mut chosen = Vec::from_iter((0..code.blocks.len()).filter(is_small).filter(is_joined));
    for simple in graph.simple_loops() {
        let (header, exits) = (simple.body.header, graph.exits(code, &simple));
        let tests_in = |block| exits.iter().any(|exit| exit.0 == block);
        if is_small(&header) && tests_in(header) && !tests_in(simple.back.0) {
            chosen.push(header);
        }
    }
    for &at in &chosen {
        for &(from, index) in &graph.incoming[at][1..] {
            code.blocks[from].edges[index].to = code.add_block(code.blocks[at].clone());
        }
    }
    if !chosen.is_empty() {
        ssa::construct(code);
    }
    !chosen.is_empty()
}

/// Whether some edge into a block decides its branch, by its own condition or its constants.
fn is_decided(code: &Code, graph: &Graph, definitions: &Definitions, at: usize) -> bool {
    let block = &code.blocks[at];
    graph.incoming[at].iter().any(|&(from, index)| {
        let arguments = code.blocks[from].edges[index].arguments.iter();
        let ranges = arguments.map(|&argument| code.plain_range(argument));
        let given = Vec::from_iter(block.params.iter().copied().zip(ranges));
        code.blocks[from].selector == block.selector
            || (block.selector)
                .is_some_and(|selector| definitions.fold(code, &given, selector).step == 0)
    })
}

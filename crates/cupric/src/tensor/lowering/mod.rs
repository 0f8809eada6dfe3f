//! Lowering: operations that are not primitives of the graph, written in terms of those that are.

mod complex;
mod joins;
mod lines;
mod normalise;
mod reduce;

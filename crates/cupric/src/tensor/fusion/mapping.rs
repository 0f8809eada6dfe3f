//! Which element of a node each index of a group's loop takes.

use std::sync::Arc;

use crate::tensor::graph::{Node, Operation};
use crate::tensor::layout::{Layout, Shape, ViewSpec};

/// One change of shape on the way from a node to the group's loop.
pub(super) enum Step {
    Same,
    /// Broadcasting, which puts this many axes in front.
    Raise(usize),
    View(ViewSpec),
    /// If strides cannot express the reshape, its node, if it has one, must be computed first.
    Reshape(Shape, Shape, Option<Arc<Node>>),
    /// From a part of a concatenation, which starts at an index of an axis, to the whole.
    Join {
        axis: usize,
        start: usize,
    },
    /// A gather at the indices that the step with the number `index` gives.
    Gather {
        axis: usize,
        first: ViewSpec,
        index: u8,
    },
}

/// A chain of steps that ends in the group's loop. `None` is the loop itself.
pub(super) type Mapping<'a> = Option<&'a Link<'a>>;

pub(super) struct Link<'a> {
    pub(super) step: Step,
    pub(super) outer: Mapping<'a>,
}

/// A layout over the group's loop.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mapped {
    pub(super) layout: Layout,
    /// The step that gives gathered indices, and the stride that they multiply, unless that is 0.
    pub(super) gather: Option<(u8, isize)>,
}

impl Step {
    /// The step of an operation that only moves its input's elements.
    pub(super) fn of(operation: &Operation, node: &Arc<Node>) -> Option<Self> {
        Some(match operation {
            Operation::Copy => Self::Same,
            Operation::View(spec) => Self::View((**spec).clone()),
            Operation::Reshape(from) => {
                Self::Reshape((**from).clone(), node.shape.clone(), Some(node.clone()))
            }
            _ => return None,
        })
    }

    pub(super) fn apply(&self, layout: &Layout) -> Option<Layout> {
        Some(match self {
            Self::Same => *layout,
            Self::Raise(count) => layout.raised(*count),
            Self::View(spec) | Self::Gather { first: spec, .. } => spec.apply(layout),
            Self::Reshape(from, to, _) => layout.reshaped(from, to)?,
            Self::Join { axis, start } => Layout {
                offset: (layout.offset)
                    .wrapping_sub(layout.strides[*axis].wrapping_mul(*start as isize)),
                ..*layout
            },
        })
    }
}

/// A layout of a node's elements, as a layout over the loop. Fails with the reshape that strides
/// cannot express.
#[inline]
pub(super) fn map<'a>(mut mapping: Mapping<'a>, layout: &Layout) -> Result<Mapped, &'a Step> {
    let mut mapped = Mapped {
        layout: *layout,
        gather: None,
    };
    while let Some(Link { step, outer }) = mapping {
        if let Step::Gather { axis, index, .. } = *step {
            let stride = mapped.layout.strides[axis];
            mapped.gather = (stride != 0).then_some((index, stride));
        }
        mapped.layout = step.apply(&mapped.layout).ok_or(step)?;
        mapping = *outer;
    }
    Ok(mapped)
}

pub(super) fn has_gather(mapping: Mapping<'_>) -> bool {
    let mut links = std::iter::successors(mapping, |link| link.outer);
    links.any(|link| matches!(link.step, Step::Gather { .. }))
}

//! Inlines gathers and concatenations.

use std::sync::Arc;

use super::{Cause, Inlined, Inliner, Obstacle, first};
use crate::DType;
use crate::tensor::fusion::mapping::{Link, Mapping, Step, has_gather};
use crate::tensor::fusion::policy;
use crate::tensor::graph::{Input, Node, Operation, Pending};
use crate::tensor::layout::Layout;
use crate::tensor::plan::Anchor;
use crate::tensor::program::Op;
use crate::tensor::scalar::Scalar;

impl Inliner<'_> {
    /// A pending source is computed only at the gathered indices, by gathering each of its loads.
    pub(super) fn gather(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        outer: Mapping<'_>,
    ) -> Inlined {
        let (Operation::Gather { axis, first: spec }, [source, indices]) =
            (&pending.operation, &pending.inputs[..])
        else {
            unreachable!("the node is a gather")
        };
        if has_gather(outer) {
            return Err(first(node, Cause::Other));
        }
        // Indices that repeat would compute the source's elements again, and those that are left
        // out would not be checked.
        if let Input::Edge(edge) = source
            && edge
                .node
                .summarised(|summary| summary.has_checks || edge.node.len() < node.len())
        {
            return Err(first(&edge.node, Cause::Other));
        }
        let index = self.broadcast(indices, node.shape.len(), outer)?;
        let step = Step::Gather {
            axis: *axis,
            first: (**spec).clone(),
            index,
        };
        let value = self.input(source, Some(&Link { step, outer }))?;
        if matches!(self.group.steps[usize::from(value)].op, Op::Fetch(_)) {
            return Ok(value);
        }
        // A bad index gives 0, as in a fetch. This also keeps the check of a source that only repeats.
        let (missing, zero) = (
            self.scalar(Scalar::of(-1i64))?,
            Scalar::for_dtype(node.ty, 0.0),
        );
        let is_missing = self.push(Op::Eq, DType::Bool, [index, missing])?;
        let zero = self.scalar(zero.narrowed(node.ty))?;
        self.push(Op::Select, node.ty, [is_missing, zero, value])
    }

    /// A concatenation is inlined as the one part that the loop reaches. If it reaches several, the
    /// loop is cut into pieces.
    pub(super) fn part(
        &mut self,
        node: &Arc<Node>,
        (axis, ends): (usize, &[usize]),
        parts: &[Input],
        outer: Mapping<'_>,
    ) -> Inlined {
        if self.group.shape.contains(&0) {
            // An empty loop reaches no part, and its group never runs.
            return self.scalar(Scalar::for_dtype(node.ty, 0.0).narrowed(node.ty));
        }
        let indices = self.map(outer, &Layout::along(&node.shape, axis))?;
        let Layout { offset, strides } = indices.layout;
        let looped = &self.group.shape;
        let reaches =
            || (looped.iter().zip(strides)).map(|(&len, stride)| stride * (len as isize - 1));
        let least = (offset + reaches().filter(|reach| *reach < 0).sum::<isize>()) as usize;
        let most = (offset + reaches().filter(|reach| *reach > 0).sum::<isize>()) as usize;
        let [number, last] = [least, most].map(|index| ends.partition_point(|&end| end <= index));
        if indices.gather.is_none() && number == last {
            let start = number.checked_sub(1).map_or(0, |before| ends[before]);
            let step = Step::Join { axis, start };
            return self.input(&parts[number], Some(&Link { step, outer }));
        }
        let mut moving = (0..looped.len()).filter(|&axis| strides[axis] != 0);
        match (moving.next(), moving.next()) {
            (Some(along), None)
                if strides[along] == 1
                    && indices.gather.is_none()
                    && self.group.anchor == Anchor::None
                    && !self.scope.is_assignment
                    && !self.is_rowwise
                    && (last - number < policy::MAX_PIECES || self.is_result(node)) =>
            {
                let ends = ends[number..last].iter().map(|end| end - least);
                let ends = ends.chain([looped[along]]).collect();
                Err(Box::new(Obstacle::Joins { axis: along, ends }))
            }
            _ if self.is_result(node) && self.jobs.len() > 1 => Err(Box::new(Obstacle::Full)),
            _ => Err(first(node, Cause::Other)),
        }
    }
}

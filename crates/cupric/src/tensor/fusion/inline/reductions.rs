//! Inlines reductions, which give a group its anchor.

use std::sync::Arc;

use super::{Cause, Inlined, Inliner, Obstacle, first};
use crate::Result;
use crate::tensor::fusion::mapping::Mapping;
use crate::tensor::fusion::policy;
use crate::tensor::graph::{Input, Node, Operation, Pending, Source};
use crate::tensor::layout::Layout;
use crate::tensor::plan::{Anchor, MAX_OPERANDS, Output};
use crate::tensor::program::{Op, stages};
use crate::tensor::storage::Load;
use crate::tensor::stream_state::StreamState;

impl Inliner<'_> {
    /// A reduction is inlined if it is over the group's loop, and each index of the loop takes the
    /// result of its own row.
    pub(super) fn reduction(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        mapping: Mapping<'_>,
    ) -> Inlined {
        let Operation::Reduce {
            reduction,
            ref shape,
            axes,
        } = pending.operation
        else {
            unreachable!("the node is a reduction")
        };
        let (indices, scope) = (self.map(mapping, &Layout::packed(&node.shape))?, self.scope);
        let (anchor, looped) = (self.group.anchor, &self.group.shape);
        let is_own_row = indices.layout == Layout::packed(&axes.reduced(shape));
        let fits = indices.gather.is_none()
            && **shape == *looped
            && is_own_row
            && (anchor == Anchor::None || anchor.axes() == axes);
        let needs_rows = scope.totals.is_none() || self.is_in_prologue;
        if !fits || needs_rows && !scope.has_rows {
            let is_epilogue = anchor == Anchor::None
                && indices.gather.is_none()
                && node.len() == looped.iter().product::<usize>()
                && indices.layout == Layout::packed(looped);
            return Err(if is_epilogue && scope.has_epilogue {
                Box::new(Obstacle::Totals((**shape).clone(), axes))
            } else if self.is_result(node) && self.jobs.len() > 1 {
                Box::new(Obstacle::Full)
            } else {
                first(node, Cause::Reduction)
            });
        }
        if anchor == Anchor::None {
            self.group.anchor = Anchor::Rows(axes);
        }
        let was_in_prologue = std::mem::replace(&mut self.is_in_prologue, true);
        let mut arguments = [0; 3];
        let inlined =
            (arguments.iter_mut().zip(&pending.inputs)).try_for_each(|(argument, input)| {
                self.broadcast(input, shape.len(), None)
                    .map(|step| *argument = step)
            });
        self.is_in_prologue = was_in_prologue;
        inlined.and_then(|()| self.push(Op::Reduce(reduction), node.ty, arguments))
    }

    pub(super) fn follows_reduction(&self, step: u8) -> bool {
        stages(&self.group.steps)[usize::from(step)] > 0
    }

    /// Whether a back end can skip the rare choice of an [`Op::Fallback`] with this condition.
    pub(super) fn can_fall_back(&self, condition: u8) -> bool {
        let is_whole = self.jobs.len() == 1 && self.scope.totals.is_none();
        is_whole
            && self.group.anchor != Anchor::None
            && self.group.uniform_steps()[usize::from(condition)]
    }

    /// Settles the anchor, once all the steps are known.
    #[inline]
    pub(super) fn choose_anchor(&mut self) -> Inlined<()> {
        let group = &mut self.group;
        let axes = match group.anchor {
            Anchor::None => return Ok(()),
            anchor => anchor.axes(),
        };
        let last_stage = stages(&group.steps).into_iter().max();
        match (group.anchor, last_stage) {
            // Another thread has computed the reduction.
            (_, Some(0)) => return Err(Box::new(Obstacle::Epilogue)),
            (Anchor::Totals(_), Some(1)) => return Ok(()),
            _ => group.anchor = Anchor::Rows(axes),
        }
        // The target of an assignment is not known yet, and may not let several axes merge.
        let is_one_axis = (0..group.shape.len())
            .filter(|&axis| axes.has(axis))
            .count()
            == 1;
        let device = self.jobs[0].node.stream_state.stream.device();
        if (is_one_axis || !self.scope.is_assignment) && policy::suits_rows(device, group) {
            Ok(())
        } else {
            Err(Box::new(Obstacle::Rows))
        }
    }

    /// Adds an output for each reduction that something outside the group can still ask for, so
    /// that it is not computed again. Returns those nodes and their places.
    #[inline]
    pub(in crate::tensor::fusion) fn store_shared_totals(
        &mut self,
        stream_state: &Arc<StreamState>,
    ) -> Result<Vec<(Arc<Node>, Load)>> {
        let mut stored = Vec::new();
        // A failed check would spoil every output.
        if self.group.anchor == Anchor::None
            || !self.group.checks.is_empty()
            || self.group.steps.iter().any(|step| step.op == Op::Fallback)
        {
            return Ok(stored);
        }
        let kept = Layout::packed(&self.group.anchor.axes().reduced(&self.group.shape));
        let mut shared = Vec::new();
        for visit in self.visits.iter().rev() {
            let node = &visit.node;
            let same = self
                .visits
                .iter()
                .filter(|other| Arc::ptr_eq(&other.node, node));
            let edges: u32 = same.map(|visit| visit.edges).sum();
            let is_shared =
                node.is_held() || node.edges() > edges || shared.contains(&Arc::as_ptr(node));
            if !is_shared || self.is_result(node) {
                continue;
            }
            if !visit.is_reduction {
                if let Source::Pending(pending) = &node.state.lock().source {
                    shared.extend(pending.inputs.iter().filter_map(|input| match input {
                        Input::Edge(edge) => Some(Arc::as_ptr(&edge.node)),
                        _ => None,
                    }));
                }
            } else if self.group.places().count() < MAX_OPERANDS
                && !stored.iter().any(|(other, _)| Arc::ptr_eq(other, node))
            {
                let place = stream_state.allocate(node.ty, &node.shape)?;
                let (step, target) = (visit.step, place.with(kept));
                self.group.outputs.push(Output { step, target });
                stored.push((node.clone(), place));
            }
        }
        Ok(stored)
    }
}

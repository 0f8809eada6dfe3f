//! Turns nodes into the steps of a group.

mod joins;
mod reductions;

use std::array::from_fn;
use std::sync::Arc;

use smallvec::SmallVec;

use super::mapping::{self, Link, Mapped, Mapping};
use super::{Job, policy};
use crate::DType;
use crate::tensor::axes::AxisSet;
use crate::tensor::check::Check;
use crate::tensor::graph::{Input, Node, Operation, Pending, Source};
use crate::tensor::layout::{Layout, Shape};
use crate::tensor::plan::{Anchor, Group, MAX_OPERANDS, MAX_SCALARS, Output};
use crate::tensor::program::{Op, Step, cost};
use crate::tensor::scalar::Scalar;
use crate::tensor::storage::Load;

/// An input with more steps than this is worth computing first, if a group is full.
const MIN_CUT_STEPS: usize = 4;

/// What an attempt at a group may do.
pub(super) struct Scope {
    /// The target is memory in use, so the group must be one kernel with no other output.
    pub(super) is_assignment: bool,
    /// Whether the group may be one of [rows](Anchor::Rows).
    pub(super) has_rows: bool,
    /// Whether the jobs may become the epilogue of a reduction.
    pub(super) has_epilogue: bool,
    /// The loop and the anchor, if the jobs have one element for each result of a reduction.
    pub(super) totals: Option<(Shape, Anchor)>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            is_assignment: false,
            has_rows: true,
            has_epilogue: true,
            totals: None,
        }
    }
}

/// Why an attempt at a group failed.
pub(super) enum Obstacle {
    /// This node must be computed first.
    Node(Arc<Node>, Cause),
    /// The jobs do not fit in one kernel.
    Full,
    /// The group would be one of rows, and those do not suit it.
    Rows,
    /// The jobs follow from a reduction of this shape, so the loop must be over that.
    Totals(Shape, AxisSet),
    /// The jobs cannot be an epilogue after all.
    Epilogue,
    /// The jobs cross the joins of a concatenation, so they must be cut at these ends.
    Joins { axis: usize, ends: Vec<usize> },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// The node is a reduction, or its epilogue, that the group cannot have.
    Reduction,
    Cost,
    Other,
}

type Inlined<T = u8> = Result<T, Box<Obstacle>>;

/// A node that has been inlined.
struct Visit {
    node: Arc<Node>,
    /// The node's row-major indices over the loop.
    indices: Mapped,
    is_in_prologue: bool,
    step: u8,
    /// The number of edges by which the group reaches the node.
    edges: u32,
    is_reduction: bool,
}

pub(super) struct Inliner<'a> {
    jobs: &'a [Job<'a>],
    scope: &'a Scope,
    pub(super) group: Group,
    /// Inputs come before the nodes that take them.
    visits: Vec<Visit>,
    /// Whether the node being inlined feeds a reduction.
    is_in_prologue: bool,
    /// Whether the loop must keep its rows whole.
    is_rowwise: bool,
    /// The uses so far of the node that takes the one being inlined.
    consumer_uses: u32,
}

fn first(node: &Arc<Node>, cause: Cause) -> Box<Obstacle> {
    Box::new(Obstacle::Node(node.clone(), cause))
}

/// The pending input of a node that costs most.
fn costliest_input(node: &Arc<Node>) -> Option<Arc<Node>> {
    let state = node.state.lock();
    let cost = |input: &Arc<Node>| match &input.state.lock().source {
        Source::Pending(pending) => Some(pending.summary.cost),
        Source::Place(_) => None,
    };
    let inputs = state
        .source
        .edges()
        .filter_map(|edge| Some((cost(&edge.node)?, &edge.node)));
    inputs
        .max_by_key(|(cost, _)| *cost)
        .map(|(_, input)| input.clone())
}

impl<'a> Inliner<'a> {
    /// Begins an attempt at jobs of one shape.
    #[inline]
    pub(super) fn new(jobs: &'a [Job<'a>], scope: &'a Scope) -> Self {
        let (shape, anchor) = (scope.totals.as_ref())
            .map_or((jobs[0].shape(), Anchor::None), |(shape, anchor)| {
                (shape, *anchor)
            });
        Self {
            jobs,
            scope,
            group: Group::new(shape.clone(), anchor),
            visits: Vec::new(),
            is_in_prologue: false,
            is_rowwise: false,
            consumer_uses: 0,
        }
    }

    /// Inlines the jobs. Success counts as a use of each node.
    #[inline]
    pub(super) fn run(&mut self) -> Result<(), Obstacle> {
        let (jobs, totals) = (self.jobs, self.scope.totals.as_ref());
        let to_totals = totals.map(|(shape, anchor)| Link {
            step: mapping::Step::Reshape(
                jobs[0].shape().clone(),
                anchor.axes().reduced(shape),
                None,
            ),
            outer: None,
        });
        let inlined = (jobs.iter()).try_for_each(|job| self.job(job, to_totals.as_ref()));
        let inlined = inlined.and_then(|()| self.choose_anchor());
        inlined.map_err(|obstacle| match (*obstacle, jobs) {
            (Obstacle::Full, [job]) => costliest_input(job.node)
                .map_or(Obstacle::Full, |input| Obstacle::Node(input, Cause::Cost)),
            (obstacle, _) => obstacle,
        })?;
        for (number, visit) in self.visits.iter().enumerate() {
            let is_same = |other: &Visit| Arc::ptr_eq(&other.node, &visit.node);
            if !self.visits[..number].iter().any(is_same)
                && let Source::Pending(pending) = &mut visit.node.state.lock().source
            {
                pending.uses += 1;
            }
        }
        Ok(())
    }

    fn job(&mut self, job: &Job<'_>, outer: Mapping<'_>) -> Inlined<()> {
        let piece = job.piece.as_deref().map(|piece| Link {
            step: mapping::Step::View(piece.clone()),
            outer,
        });
        let (node, mapping) = (job.node, piece.as_ref().or(outer));
        let step = if self.jobs.len() > 1 && !node.ty.is_complex() {
            // One job's node may be an input of another's.
            self.visit(node, mapping, 0)?
        } else {
            match &node.state.lock().source {
                Source::Place(place) => self.load(&place.part(job.part), mapping)?,
                Source::Pending(pending) if node.ty.is_complex() => {
                    self.consumer_uses = pending.uses;
                    self.input(&pending.inputs[job.part], mapping)?
                }
                Source::Pending(pending) => self.operation(node, pending, mapping)?,
            }
        };
        let step = self.with_type(step, job.target.ty)?;
        let mut target = job.target.clone();
        if outer.is_some() {
            target.layout = self.map(outer, &target.layout)?.layout;
        }
        self.group.outputs.push(Output { step, target });
        Ok(())
    }

    /// The same value in a step of type `ty`, which a scalar of its class may lack.
    fn with_type(&mut self, step: u8, ty: DType) -> Inlined {
        if self.group.steps[usize::from(step)].ty == ty {
            return Ok(step);
        }
        self.push(Op::Convert, ty, [step])
    }

    fn is_result(&self, node: &Arc<Node>) -> bool {
        self.jobs.iter().any(|job| Arc::ptr_eq(job.node, node))
    }

    #[inline(always)]
    fn map(&self, mapping: Mapping<'_>, layout: &Layout) -> Inlined<Mapped> {
        mapping::map(mapping, layout).map_err(|step| match step {
            mapping::Step::Reshape(.., Some(node)) => first(node, Cause::Other),
            // Only the reshape of the jobs to a reduction's results is left.
            _ => Box::new(Obstacle::Epilogue),
        })
    }

    /// Inlines an input that broadcasts to a shape of `rank` axes.
    fn broadcast(&mut self, input: &Input, rank: usize, outer: Mapping<'_>) -> Inlined {
        match input {
            Input::Edge(edge) if edge.node.shape.len() < rank => {
                let step = mapping::Step::Raise(rank - edge.node.shape.len());
                self.input(input, Some(&Link { step, outer }))
            }
            _ => self.input(input, outer),
        }
    }

    fn input(&mut self, input: &Input, mapping: Mapping<'_>) -> Inlined {
        match input {
            Input::Scalar(scalar) => self.scalar(*scalar),
            Input::Load(load) => self.load(load, mapping),
            Input::Edge(edge) => self.visit(&edge.node, mapping, 1),
        }
    }

    /// Inlines a node once for each way that the loop indexes it. `edges` is 0 for a job's node.
    fn visit(&mut self, node: &Arc<Node>, mapping: Mapping<'_>, edges: u32) -> Inlined {
        let indices = self.map(mapping, &Layout::packed(&node.shape));
        // A group without rows must notice a reduction that is used in another's prologue too.
        let is_in_prologue = self.is_in_prologue && !self.scope.has_rows;
        if let Ok(indices) = &indices
            && let Some(known) = self.visits.iter_mut().find(|known| {
                Arc::ptr_eq(&known.node, node)
                    && (known.indices, known.is_in_prologue) == (*indices, is_in_prologue)
            })
        {
            known.edges += edges;
            return Ok(known.step);
        }
        let state = node.state.lock();
        let pending = match &state.source {
            Source::Place(place) => return self.load(place, mapping),
            Source::Pending(pending) => pending,
        };
        let (indices, before) = (indices?, [self.group.steps.len(), self.group.loads.len()]);
        let step = if edges == 0 {
            self.operation(node, pending, mapping)?
        } else {
            self.check_before(node, pending)?;
            let step = self.operation(node, pending, mapping);
            let step = step.map_err(|obstacle| self.widen(obstacle, node, pending, before[0]))?;
            self.check_after(node, before, step).map(|()| step)?
        };
        self.visits.push(Visit {
            node: node.clone(),
            indices,
            is_in_prologue,
            step,
            edges,
            is_reduction: matches!(pending.operation, Operation::Reduce { .. }),
        });
        Ok(step)
    }

    /// Fails if an input must be computed first, whatever its steps are.
    fn check_before(&self, node: &Arc<Node>, pending: &Pending) -> Inlined<()> {
        let is_used_often = pending.uses >= policy::MAX_USES
            && pending.uses > self.consumer_uses
            && pending.summary.cost > 0;
        if is_used_often || matches!(pending.operation, Operation::Map(Op::Fallback)) {
            return Err(first(node, Cause::Other));
        }
        Ok(())
    }

    /// Fails if the steps and loads that an input has added, since there were `before`, cost too
    /// much.
    fn check_after(&self, node: &Arc<Node>, before: [usize; 2], step: u8) -> Inlined<()> {
        let cost = cost(&self.group.steps[before[0]..]);
        let looped = if self.is_in_prologue {
            &self.group.shape
        } else {
            self.jobs[0].shape()
        };
        if cost > policy::MAX_COST
            || self.group.loads.len() - before[1] > policy::MAX_LOADS
            || policy::is_repeated_too_often(cost, node.len(), looped.iter().product())
                && !self.follows_reduction(step)
        {
            return Err(first(node, Cause::Cost));
        }
        Ok(())
    }

    /// Makes an input the obstacle, in place of one within it, if the two are better computed
    /// together.
    fn widen(
        &self,
        obstacle: Box<Obstacle>,
        node: &Arc<Node>,
        pending: &Pending,
        steps_before: usize,
    ) -> Box<Obstacle> {
        let is_rowwise = matches!(pending.operation, Operation::Rowwise);
        match &*obstacle {
            Obstacle::Node(_, Cause::Reduction | Cause::Cost) if is_rowwise => {
                first(node, Cause::Other)
            }
            Obstacle::Node(inner, Cause::Reduction)
                if inner.len() == node.len() && !self.is_result(node) =>
            {
                first(node, Cause::Reduction)
            }
            Obstacle::Full
                if self.jobs.len() == 1
                    && self.group.steps.len() - steps_before > MIN_CUT_STEPS =>
            {
                first(node, Cause::Cost)
            }
            _ => obstacle,
        }
    }

    fn operation(&mut self, node: &Arc<Node>, pending: &Pending, outer: Mapping<'_>) -> Inlined {
        let inputs = &pending.inputs[..];
        let consumer_uses = std::mem::replace(&mut self.consumer_uses, pending.uses);
        self.is_rowwise |= matches!(
            pending.operation,
            Operation::Rowwise | Operation::Map(Op::Fallback)
        );
        let step = match &pending.operation {
            Operation::Map(op) => self.element_wise(*op, node, inputs, outer),
            Operation::Check(op, check) => {
                let op = self.checking(*op, check);
                self.element_wise(op, node, inputs, outer)
            }
            Operation::Copy | Operation::Rowwise => self.input(&inputs[0], outer),
            Operation::Reduce { .. } => self.reduction(node, pending, outer),
            Operation::Gather { .. } => self.gather(node, pending, outer),
            Operation::Concatenate { axis, ends } => self.part(node, (*axis, ends), inputs, outer),
            Operation::View(_) | Operation::Reshape(_) => self.view(node, pending, outer),
            Operation::Complex => unreachable!("only its parts are inputs"),
        };
        self.consumer_uses = consumer_uses;
        step
    }

    fn element_wise(
        &mut self,
        mut op: Op,
        node: &Arc<Node>,
        inputs: &[Input],
        outer: Mapping<'_>,
    ) -> Inlined {
        let mut arguments = [0; 3];
        for (argument, input) in arguments.iter_mut().zip(inputs) {
            *argument = self.broadcast(input, node.shape.len(), outer)?;
        }
        if op == Op::Fallback && !self.can_fall_back(arguments[0]) {
            op = Op::Select;
        }
        self.push(op, node.ty, arguments)
    }

    /// Gives a checking operation the number of its check.
    fn checking(&mut self, op: Op, check: &'static Check) -> Op {
        let number = include(&mut self.group.checks, check, |a, b| std::ptr::eq(*a, *b));
        match op {
            Op::Within(_) => Op::Within(number),
            _ => Op::NonZero(number),
        }
    }

    fn view(&mut self, node: &Arc<Node>, pending: &Pending, outer: Mapping<'_>) -> Inlined {
        let input = &pending.inputs[0];
        // A check must see the elements that a slice leaves out too.
        if let Input::Edge(edge) = input
            && pending.summary.has_checks
            && node.len() < edge.node.len()
            && edge.node.place().is_none()
        {
            return Err(first(&edge.node, Cause::Other));
        }
        let step = mapping::Step::of(&pending.operation, node).unwrap_or(mapping::Step::Same);
        self.input(input, Some(&Link { step, outer }))
    }

    fn load(&mut self, load: &Load, mapping: Mapping<'_>) -> Inlined {
        let Mapped { layout, gather } = self.map(mapping, &load.layout)?;
        let is_same = |one: &Load, other: &Load| {
            let address = |load: &Load| load.storage.as_ref().map(Arc::as_ptr);
            address(one) == address(other) && (one.ty, one.layout) == (other.ty, other.layout)
        };
        let (mapped, loads) = (load.with(layout), &mut self.group.loads);
        let Some((index, stride)) = gather else {
            let number = include(loads, mapped, is_same);
            return self.push(Op::Load(number), load.ty, []);
        };
        let number = loads.len() as u8;
        loads.push(mapped);
        let stride = self.scalar(Scalar::of(stride as i64))?;
        if load.storage.is_some() {
            return self.push(Op::Fetch(number), load.ty, [index, stride]);
        }
        let start = self.push(Op::Load(number), load.ty, [])?;
        let skipped = self.push(Op::Mul, load.ty, [index, stride])?;
        self.push(Op::Add, load.ty, [start, skipped])
    }

    /// Scalars are never merged, so that the steps do not depend on their values.
    fn scalar(&mut self, scalar: Scalar) -> Inlined {
        self.group.scalars.push(scalar);
        self.push(
            Op::Scalar(self.group.scalars.len() as u8 - 1),
            scalar.ty,
            [],
        )
    }

    /// Appends a step unless the group has it already, and returns its number.
    #[inline(always)]
    fn push<const N: usize>(&mut self, op: Op, ty: DType, earlier: [u8; N]) -> Inlined {
        let (group, arguments) = (
            &mut self.group,
            from_fn(|at| if at < N { earlier[at] } else { 0 }),
        );
        if group.steps.len() == usize::from(u8::MAX)
            || group.loads.len() + self.jobs.len() > MAX_OPERANDS
            || group.scalars.len() + group.checks.len() > MAX_SCALARS
        {
            return Err(Box::new(Obstacle::Full));
        }
        // A step that is there already comes after its arguments, and a scalar is always new.
        let start = match op {
            Op::Scalar(_) => group.steps.len(),
            _ => earlier.into_iter().max().map_or(0, usize::from),
        };
        let step = Step { op, ty, arguments };
        let known = group.steps[start..].iter().position(|known| *known == step);
        Ok(known.map_or_else(
            || {
                group.steps.push(step);
                group.steps.len() - 1
            },
            |at| start + at,
        ) as u8)
    }
}

#[inline]
fn include<A: smallvec::Array>(
    list: &mut SmallVec<A>,
    item: A::Item,
    is_same: impl Fn(&A::Item, &A::Item) -> bool,
) -> u8 {
    let known = list.iter().position(|known| is_same(known, &item));
    known.unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    }) as u8
}

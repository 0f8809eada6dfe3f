//! Fusion: cuts the graph into [`Group`]s, each of which is one kernel, and runs them.
//!
//! [`inline`] walks from a result towards memory, and adds each node that it meets to the group.
//! [`policy`] holds every limit on that. When the walk meets an [`Obstacle`], this file removes it,
//! usually by computing a node first, and the walk begins again.

mod inline;
mod mapping;
pub(super) mod policy;

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use self::inline::{Inliner, Obstacle, Scope};
use super::graph::{Input, Node, Operation, Source};
use super::layout::{Layout, Shape, ViewSpec};
use super::plan::{Anchor, Group};
use super::storage::Load;
use super::stream_state::StreamState;
use crate::Result;
use crate::library::continuing;

/// Some elements of a node to store.
#[derive(Clone)]
struct Job<'a> {
    node: &'a Arc<Node>,
    /// The real or the imaginary part, if the node is complex.
    part: usize,
    /// The elements, if they are not all of the node's.
    piece: Option<Box<ViewSpec>>,
    target: Load,
}

type Jobs<'a> = SmallVec<[Job<'a>; 2]>;

impl<'a> Job<'a> {
    /// A job for each part of a node's elements.
    fn of(
        node: &'a Arc<Node>,
        piece: Option<Box<ViewSpec>>,
        target: &Load,
    ) -> impl Iterator<Item = Self> {
        (0..node.ty.parts()).map(move |part| Self {
            node,
            part,
            piece: piece.clone(),
            target: target.part(part),
        })
    }

    fn shape(&self) -> &Shape {
        (self.piece.as_ref()).map_or(&self.node.shape, |piece| &piece.shape)
    }

    /// Cuts the job along an axis, into pieces that stop at `ends`.
    fn split(&self, axis: usize, ends: &[usize]) -> impl DoubleEndedIterator<Item = Self> {
        (0..ends.len()).map(move |number| {
            let range = number.checked_sub(1).map_or(0, |before| ends[before])..ends[number];
            let own = ViewSpec::whole(self.shape());
            let piece = self.piece.as_deref().unwrap_or(&own).clone();
            let layout = own.slice(axis, range.clone()).apply(&self.target.layout);
            Self {
                piece: Some(Box::new(piece.slice(axis, range))),
                target: self.target.with(layout),
                ..*self
            }
        })
    }
}

/// Computes a node if it is pending. If `may_repeat`, an axis along which it only repeats gets
/// stride 0. The caller must hold no node's lock.
pub(super) fn evaluate(node: &Arc<Node>, may_repeat: bool) -> Result<()> {
    match prepare(node, may_repeat)? {
        None => Ok(()),
        Some((piece, place)) => {
            let mut jobs = Jobs::new();
            for job in Job::of(node, piece, &place) {
                jobs.push(job);
            }
            run(&node.stream_state, &mut jobs)?;
            drop(node.resolve(place));
            Ok(())
        }
    }
}

/// Computes nodes of one stream. Those of the same shape share kernels.
pub(super) fn evaluate_together(nodes: &[&Arc<Node>]) -> Result<()> {
    let (mut jobs, mut places) = (Jobs::new(), Vec::new());
    for &node in nodes {
        if let Some((piece, place)) = prepare(node, false)? {
            jobs.extend(Job::of(node, piece, &place));
            places.push((node.clone(), place));
        }
    }
    if let Some((first, _)) = places.first() {
        run(&first.stream_state, &mut jobs)?;
    }
    resolve_all(places);
    Ok(())
}

/// Computes or copies a node's elements into a new, contiguous place, and leaves the node as it is.
pub(super) fn copy(node: &Arc<Node>) -> Result<Load> {
    let place = node.stream_state.allocate(node.ty, &node.shape)?;
    run(
        &node.stream_state,
        &mut Job::of(node, None, &place).collect(),
    )
    .map(|()| place)
}

/// The group that computes a node with no other kernel left to run. Its targets are placeholders,
/// which the caller replaces. Reductions are fused into it only if `may_reduce`.
pub(super) fn group(node: &Arc<Node>, may_reduce: bool) -> Result<Group> {
    let target = Load {
        ty: node.ty,
        ..Load::counting(Layout::packed(&node.shape))
    };
    let mut scope = Scope {
        is_assignment: true,
        has_rows: may_reduce,
        has_epilogue: false,
        totals: None,
    };
    let jobs: Jobs<'_> = Job::of(node, None, &target).collect();
    loop {
        let mut inliner = Inliner::new(&jobs, &scope);
        let Err(obstacle) = inliner.run() else {
            return Ok(inliner.group);
        };
        drop(inliner);
        match obstacle {
            Obstacle::Rows => scope.has_rows = false,
            Obstacle::Node(input, _) => evaluate(&input, true)?,
            Obstacle::Full if jobs.len() > 1 => evaluate(node, true)?,
            // Another thread has computed what was in the way.
            _ => {}
        }
    }
}

/// Allocates the place of a node that needs a kernel, and says which of its elements go there.
fn prepare(node: &Arc<Node>, may_repeat: bool) -> Result<Option<(Option<Box<ViewSpec>>, Load)>> {
    let state = node.state.lock();
    let Source::Pending(pending) = &state.source else {
        return Ok(None);
    };
    assert!(
        !state.source.is_scatter(),
        "its strides are those of its own target"
    );
    let distinct = may_repeat.then(|| node.distinct_shape(&state.source));
    if let [Input::Edge(edge)] = &pending.inputs[..]
        && let Some(view) = mapping::Step::of(&pending.operation, node)
    {
        // A clone or a reshape shares its input's memory, and so does a view of a computed node.
        let (input, is_view) = (
            edge.node.clone(),
            matches!(pending.operation, Operation::View(_)),
        );
        drop(state);
        if !is_view {
            evaluate(&input, may_repeat)?;
        }
        if let Some(place) = input.place() {
            let place = match view.apply(&place.layout) {
                Some(layout) => place.with(layout),
                None => copy(&input)?.with(Layout::packed(&node.shape)),
            };
            drop(node.resolve(place));
            return Ok(None);
        }
    } else {
        drop(state);
    }
    let distinct = distinct.filter(|distinct| *distinct != node.shape);
    let place = (node.stream_state).allocate(node.ty, distinct.as_ref().unwrap_or(&node.shape))?;
    let piece = distinct.map(|distinct| {
        let lengths = distinct.iter().enumerate();
        let whole = ViewSpec::whole(&node.shape);
        Box::new(lengths.fold(whole, |spec, (axis, &len)| spec.slice(axis, 0..len)))
    });
    Ok(Some((piece, place)))
}

/// Runs the jobs, with those of one shape in the same kernel as far as they fit.
fn run(stream_state: &Arc<StreamState>, jobs: &mut Jobs<'_>) -> Result<()> {
    let (mut later, mut has_run) = (VecDeque::new(), false);
    if jobs.len() > 1 {
        later.extend(jobs.drain(..));
    }
    loop {
        if jobs.is_empty() && !later.is_empty() {
            take_alike(&mut later, jobs);
        }
        match jobs.first() {
            None => return Ok(()),
            Some(first) if first.shape().contains(&0) => jobs.clear(),
            // Each kernel after the first keeps the errors of those that wrote other pieces.
            Some(_) if has_run => drop(continuing(|| run_some(stream_state, jobs, &mut later))?),
            Some(_) => has_run = run_some(stream_state, jobs, &mut later)?,
        }
    }
}

/// Moves the first job, and some that follow it and have its shape, to `jobs`.
fn take_alike<'a>(later: &mut VecDeque<Job<'a>>, jobs: &mut Jobs<'a>) {
    let mut at = 0;
    while at < later.len().min(policy::MAX_SEARCHED) && jobs.len() < policy::MAX_OUTPUTS {
        if (jobs.first()).is_none_or(|first| first.shape() == later[at].shape()) {
            jobs.extend(later.remove(at));
        } else {
            at += 1;
        }
    }
}

/// Runs one kernel for `jobs`, or for as many as fit, and puts what is left of them in front of
/// `later`. Returns `false` if it only cut the jobs into pieces.
fn run_some<'a>(
    stream_state: &Arc<StreamState>,
    jobs: &mut Jobs<'a>,
    later: &mut VecDeque<Job<'a>>,
) -> Result<bool> {
    let mut scope = Scope::default();
    let stored = loop {
        let obstacle = {
            let mut inliner = Inliner::new(jobs, &scope);
            match inliner.run() {
                Ok(()) => {
                    let stored = inliner.store_shared_totals(stream_state)?;
                    break stream_state.run(&inliner.group).map(|()| stored)?;
                }
                Err(obstacle) => obstacle,
            }
        };
        match obstacle {
            Obstacle::Rows => scope.has_rows = false,
            Obstacle::Totals(shape, axes) => scope.totals = Some((shape, Anchor::Totals(axes))),
            Obstacle::Epilogue => {
                scope = Scope::default();
                scope.has_epilogue = false;
            }
            Obstacle::Node(input, _) => {
                evaluate(&input, true)?;
                scope = Scope::default();
            }
            Obstacle::Full => {
                let half = jobs.len().div_ceil(2);
                jobs.drain(half..)
                    .rev()
                    .for_each(|job| later.push_front(job));
                scope = Scope::default();
            }
            Obstacle::Joins { axis, ends } => {
                for job in jobs.drain(..).rev() {
                    job.split(axis, &ends)
                        .rev()
                        .for_each(|piece| later.push_front(piece));
                }
                return Ok(false);
            }
        }
    };
    jobs.clear();
    resolve_all(stored);
    Ok(true)
}

/// Every node gets its place before any lets go of its inputs, which could compute the others again.
#[inline]
fn resolve_all(places: Vec<(Arc<Node>, Load)>) {
    if !places.is_empty() {
        let resolve = |(node, place): (Arc<Node>, Load)| node.resolve(place);
        drop(Vec::from_iter(places.into_iter().map(resolve)));
    }
}

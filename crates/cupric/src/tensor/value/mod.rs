//! DType-erased tensors: each holds a node of the graph, and decides when that is computed.

mod combine;
mod leave;
mod write;

use std::sync::Arc;

use smallvec::smallvec;

pub(super) use self::combine::Argument;
use super::fusion::{self, policy};
use super::graph::{Edge, Input, Inputs, Node, Operation, Pending, Source, Summary};
use super::layout::{Layout, Shape, ViewSpec};
use super::scalar::Scalar;
use super::storage::Load;
use super::stream_state::StreamState;
use crate::runtime::capture;
use crate::{DType, Result};

/// A tensor's contents. No other value holds its node, though other nodes may have it as an input.
#[allow(unreachable_pub, reason = "the sealed trait names it")]
pub struct Value(Arc<Node>);

impl Value {
    #[inline]
    fn of(stream_state: &Arc<StreamState>, shape: Shape, ty: DType, source: Source) -> Self {
        let node = Node::new(stream_state, shape, ty, source);
        if node.birth.is_some() {
            // A value that outlives the capture is an output, so it needs storage that each replay
            // fills.
            let node = Arc::downgrade(&node);
            capture::at_end(move || {
                let output = node.upgrade().filter(|node| node.is_held());
                output.map_or(Ok(()), |node| node.take_ownership())
            });
        }
        Self(node)
    }

    /// Makes a value of elements that are in memory, or that are their offsets.
    pub(super) fn new(stream_state: &Arc<StreamState>, shape: Shape, load: Load) -> Self {
        Self::of_input(stream_state, shape, load.ty, Input::Load(load))
    }

    /// Makes a value whose elements all equal `scalar`, which is rounded to `ty`.
    pub(super) fn filled(
        stream_state: &Arc<StreamState>,
        shape: Shape,
        ty: DType,
        scalar: Scalar,
    ) -> Self {
        Self::of_input(stream_state, shape, ty, Input::Scalar(scalar.narrowed(ty)))
    }

    fn of_input(stream_state: &Arc<StreamState>, shape: Shape, ty: DType, input: Input) -> Self {
        match input {
            Input::Load(place) if place.storage.is_some() => {
                Self::of(stream_state, shape, ty, Source::Place(place))
            }
            input => Self::pending(stream_state, shape, ty, Operation::Copy, smallvec![input]),
        }
    }

    #[inline]
    pub(super) fn pending(
        stream_state: &Arc<StreamState>,
        shape: Shape,
        ty: DType,
        operation: Operation,
        inputs: Inputs,
    ) -> Self {
        let pending = Pending {
            summary: Summary::of(&operation, ty, &shape, &inputs),
            operation,
            inputs,
            uses: 0,
        };
        Self::of(stream_state, shape, ty, Source::Pending(pending))
    }

    /// Makes a value that owns `place`, for memory whose address foreign code may hold.
    pub(super) fn keeping(stream_state: &Arc<StreamState>, shape: Shape, place: Load) -> Self {
        let value = Self::new(stream_state, shape, place.clone());
        place.storage().claim(&value.0);
        value
    }

    /// Makes a value of the same shape, on the same stream.
    pub(super) fn sibling(&self, load: Load) -> Self {
        Self::new(self.stream_state(), self.shape().clone(), load)
    }

    /// Makes a value of the same shape, on the same stream, whose elements all equal `number`.
    pub(super) fn filled_like(&self, ty: DType, number: f64) -> Self {
        let scalar = Scalar::for_dtype(ty, number);
        Self::filled(self.stream_state(), self.shape().clone(), ty, scalar)
    }

    /// Adds a node on the same stream, with this value as its only input.
    pub(super) fn then(&self, shape: Shape, operation: Operation) -> Result<Self> {
        let inputs = smallvec![self.input()?];
        Ok(Self::pending(
            self.stream_state(),
            shape,
            self.ty(),
            operation,
            inputs,
        ))
    }

    pub(super) fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn ty(&self) -> DType {
        self.0.ty
    }

    pub(super) fn stream_state(&self) -> &Arc<StreamState> {
        &self.0.stream_state
    }

    /// During a capture, makes a value from outside it an input of the graph: the value is computed
    /// now, and replays read its place.
    #[inline]
    fn anchor(&self) -> Result<()> {
        if self.0.is_from_outside() {
            capture::pause(|| self.0.take_ownership())
        } else {
            Ok(())
        }
    }

    /// Reads the node, for a new node to follow from it. It is computed first if it is too large, or
    /// costs more than `max_cost`.
    #[inline]
    fn read<R>(&self, max_cost: usize, read: impl FnOnce(&Source) -> R) -> Result<R> {
        self.anchor()?;
        let mut state = self.0.state.lock();
        if matches!(&state.source, Source::Pending(own) if policy::is_too_large(&own.summary, max_cost))
        {
            drop(state);
            fusion::evaluate(&self.0, true)?;
            state = self.0.state.lock();
        }
        // The result must capture the current contents, and a graph's output has none before the
        // first replay.
        if let Some(storage) = state.source.place().map(Load::storage)
            && storage.is_known()
            && !capture::is_capturing()
        {
            storage.region().check_replayed()?;
        }
        Ok(read(&state.source))
    }

    /// The value as an input of a new node. A pending value must not be complex.
    #[inline]
    pub(super) fn input(&self) -> Result<Input> {
        self.read(usize::MAX, |source| input(&self.0, source))
    }

    /// The same elements, which stay as they are now whatever a graph writes later. They are
    /// computed first if they cost more than `max_cost`.
    pub(super) fn snapshot(&self, max_cost: usize) -> Result<Self> {
        self.read(max_cost, |_| ())?;
        self.on(self.stream_state())
    }

    /// A [`snapshot`](Self::snapshot) if the value is in memory, where a graph could write it.
    pub(super) fn held_still(&self) -> Result<Option<Self>> {
        let place = self.read(usize::MAX, |source| source.place().cloned())?;
        Ok(place.map(|place| self.sibling(place)))
    }

    /// The same elements, on a stream of the same device.
    pub(super) fn on(&self, stream_state: &Arc<StreamState>) -> Result<Self> {
        self.rearranged(&|value| {
            Ok(Self::of_input(
                stream_state,
                value.shape().clone(),
                value.ty(),
                value.input()?,
            ))
        })
    }

    /// Applies an operation that only moves elements, to each part if they are complex and pending.
    fn rearranged(&self, work: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        if self.ty().is_complex() && self.read(usize::MAX, |source| source.place().is_none())? {
            self.by_parts(work)
        } else {
            work(self)
        }
    }

    /// The real parts, 0, or the imaginary parts, 1, of a complex value.
    pub(super) fn part(&self, part: usize) -> Result<Self> {
        let input = self.read(usize::MAX, |source| match source {
            Source::Place(place) => Input::Load(place.part(part)),
            Source::Pending(pending) => match &pending.inputs[part] {
                Input::Scalar(scalar) => Input::Scalar(*scalar),
                Input::Load(load) => Input::Load(load.clone()),
                Input::Edge(edge) => input(&edge.node, &edge.node.state.lock().source),
            },
        })?;
        let (shape, ty) = (self.shape().clone(), self.ty().real());
        Ok(Self::of_input(self.stream_state(), shape, ty, input))
    }

    pub(super) fn view(&self, spec: &ViewSpec) -> Result<Self> {
        self.rearranged(&|value| {
            let (stream_state, shape) = (value.stream_state(), spec.shape.clone());
            Ok(match value.input()? {
                Input::Load(load) => {
                    Self::new(stream_state, shape, load.with(spec.apply(&load.layout)))
                }
                input => {
                    let operation = Operation::View(Box::new(spec.clone()));
                    Self::pending(stream_state, shape, value.ty(), operation, smallvec![input])
                }
            })
        })
    }

    pub(super) fn broadcast(&self, shape: &Shape) -> Result<Self> {
        if self.shape() == shape {
            self.on(self.stream_state())
        } else {
            self.view(&ViewSpec::whole(self.shape()).broadcast(shape)?)
        }
    }

    /// `shape` must have as many elements. They are made contiguous first if strides cannot express
    /// the reshape.
    pub(super) fn reshape(&self, shape: Shape) -> Result<Self> {
        self.rearranged(&|value| {
            let (stream_state, from, shape) = (value.stream_state(), value.shape(), shape.clone());
            Ok(match value.input()? {
                Input::Load(load) => {
                    let place = match load.layout.reshaped(from, &shape) {
                        Some(layout) => load.with(layout),
                        None => stream_state.copy(from, &load)?.with(Layout::packed(&shape)),
                    };
                    Self::new(stream_state, shape, place)
                }
                input => {
                    let operation = Operation::Reshape(Box::new(from.clone()));
                    Self::pending(stream_state, shape, value.ty(), operation, smallvec![input])
                }
            })
        })
    }

    /// The location of the elements, which are computed first if necessary.
    pub(super) fn place(&self) -> Result<Load> {
        self.anchor()?;
        self.0.computed()
    }

    /// Computes the value now if it reads memory that another library can write. Only element-wise
    /// work and views may stay pending on that.
    pub(super) fn settled(self) -> Result<Self> {
        if self.0.summarised(|summary| summary.reads_foreign) {
            self.place()?;
        }
        Ok(self)
    }

    /// Computes values of one stream. Those of the same shape share kernels.
    pub(super) fn evaluate_together(values: &[&Self]) -> Result<()> {
        values.iter().try_for_each(|value| value.anchor())?;
        fusion::evaluate_together(&Vec::from_iter(values.iter().map(|value| &value.0)))
    }

    /// Computes or copies the elements into a new, contiguous place. The value stays as it is.
    pub(super) fn copy(&self) -> Result<Load> {
        self.read(usize::MAX, |_| ())?;
        fusion::copy(&self.0)
    }

    /// The value's place if its layout `suits`, or else the place of a contiguous copy.
    pub(super) fn place_if(&self, suits: impl FnOnce(&Layout) -> bool) -> Result<Load> {
        match self.place()? {
            place if suits(&place.layout) => Ok(place),
            place => self.stream_state().copy(self.shape(), &place),
        }
    }

    pub(super) fn packed(&self) -> Result<Load> {
        self.place_if(|layout| layout.is_packed(self.shape()))
    }
}

/// A node as an input. `source` is the node's own, and locked.
#[inline]
fn input(node: &Arc<Node>, source: &Source) -> Input {
    match source {
        Source::Place(place) => Input::Load(place.clone()),
        Source::Pending(_) => Input::Edge(Edge::to(node)),
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        self.0.let_go();
    }
}

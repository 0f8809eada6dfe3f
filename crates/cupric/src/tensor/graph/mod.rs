//! The graph of pending operations. A tensor's methods only add nodes to it.
//!
//! A node is a value that never changes. It is pending until it is computed, and then has a place in
//! place of its operation and inputs. An input that was in memory when the node was made is a
//! [`Load`], and only a pending one is an [`Edge`] to another node.
//!
//! A thread that holds a node's lock may lock only that node's inputs.

mod needs;
mod operation;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

pub(super) use self::needs::Released;
pub(super) use self::operation::{Operation, Summary};
use super::layout::Shape;
use super::scalar::Scalar;
use super::storage::{Block, Load};
use super::stream_state::StreamState;
use crate::DType;
use crate::runtime::capture;

pub(super) struct Node {
    pub(super) shape: Shape,
    pub(super) ty: DType,
    pub(super) stream_state: Arc<StreamState>,
    /// The id of the graph capture in which the node was made, if any.
    pub(super) birth: Option<u64>,
    /// Whether a tensor holds the node. Otherwise only other nodes do.
    is_held: AtomicBool,
    /// The number of edges to the node.
    edges: AtomicU32,
    /// One for the tensor that holds the node, and one for each edge that [keeps](needs) it.
    keepers: AtomicU32,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) source: Source,
    /// Every node that has this one as an input, and some that no longer do.
    consumers: Vec<Weak<Node>>,
    /// Whether the node's needs count, which they do until it has no keeper.
    is_kept: bool,
    /// The blocks that a caller may still hold views of.
    pub(super) loans: Vec<Arc<Block>>,
}

#[allow(clippy::large_enum_variant, reason = "a box would slow each operation")]
pub(super) enum Source {
    Place(Load),
    Pending(Pending),
}

pub(super) struct Pending {
    pub(super) operation: Operation,
    pub(super) inputs: Inputs,
    pub(super) summary: Summary,
    /// The number of kernels that have computed the node without storing it.
    pub(super) uses: u32,
}

pub(super) type Inputs = SmallVec<[Input; 2]>;

pub(super) enum Input {
    Scalar(Scalar),
    /// Its layout is for the shape that the operation expects of this input.
    Load(Load),
    Edge(Edge),
}

pub(super) struct Edge {
    pub(super) node: Arc<Node>,
    /// Whether the edge counts among the node's keepers.
    keeps: bool,
}

impl Edge {
    /// The caller must hold the node's lock, so that a write that waits for the edges misses none.
    pub(super) fn to(node: &Arc<Node>) -> Self {
        node.edges.fetch_add(1, Relaxed);
        Self {
            node: node.clone(),
            keeps: false,
        }
    }
}

impl Drop for Edge {
    fn drop(&mut self) {
        self.node.edges.fetch_sub(1, Release);
    }
}

impl Source {
    pub(super) fn place(&self) -> Option<&Load> {
        match self {
            Self::Place(place) => Some(place),
            Self::Pending(_) => None,
        }
    }

    pub(super) fn is_scatter(&self) -> bool {
        matches!(self, Self::Pending(Pending { operation: Operation::Map(op), .. }) if op.is_scatter())
    }

    fn inputs(&self) -> &[Input] {
        match self {
            Self::Place(_) => &[],
            Self::Pending(pending) => &pending.inputs,
        }
    }

    /// The memory that the node reads itself, rather than through another node.
    pub(super) fn loads(&self) -> impl Iterator<Item = &Load> {
        let inputs = self.inputs().iter().filter_map(|input| match input {
            Input::Load(load) => Some(load),
            _ => None,
        });
        self.place().into_iter().chain(inputs)
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.inputs().iter().filter_map(|input| match input {
            Input::Edge(edge) => Some(edge),
            _ => None,
        })
    }
}

impl Node {
    /// Makes a node that a tensor holds.
    #[inline]
    pub(super) fn new(
        stream_state: &Arc<StreamState>,
        shape: Shape,
        ty: DType,
        source: Source,
    ) -> Arc<Self> {
        let node = Arc::new(Self {
            shape,
            ty,
            stream_state: stream_state.clone(),
            birth: capture::capture_id(),
            is_held: AtomicBool::new(true),
            edges: AtomicU32::new(0),
            keepers: AtomicU32::new(1),
            state: Mutex::new(State {
                source,
                consumers: Vec::new(),
                is_kept: true,
                loans: Vec::new(),
            }),
        });
        let mut state = node.state.lock();
        if let Source::Pending(pending) = &mut state.source {
            node.add_edges(pending);
        }
        node.add_needs(&state);
        drop(state);
        node
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn is_held(&self) -> bool {
        self.is_held.load(Acquire)
    }

    pub(super) fn edges(&self) -> u32 {
        self.edges.load(Acquire)
    }

    /// Whether this thread is capturing a graph, and the node was made before that.
    pub(super) fn is_from_outside(&self) -> bool {
        capture::capture_id().is_some_and(|capture| self.birth != Some(capture))
    }

    pub(super) fn place(&self) -> Option<Load> {
        self.state.lock().source.place().cloned()
    }

    /// Whether the node is pending, and its summary passes a test.
    pub(super) fn summarised(&self, test: impl FnOnce(&Summary) -> bool) -> bool {
        matches!(&self.state.lock().source, Source::Pending(pending) if test(&pending.summary))
    }

    /// The pending nodes that have this one as an input.
    pub(super) fn consumers(&self) -> Vec<Arc<Self>> {
        let consumers = self.state.lock().consumers.clone();
        let alive = consumers.iter().filter_map(Weak::upgrade);
        alive.filter(|node| node.place().is_none()).collect()
    }

    /// Gives a pending node its place. If another thread was first, its place stays.
    pub(super) fn resolve(self: &Arc<Self>, place: Load) -> Released {
        let state = &mut *self.state.lock();
        match state.source {
            Source::Place(_) => Released::NOTHING,
            Source::Pending(_) => self.relocate(state, place),
        }
    }

    /// Replaces the node's source by a place that has the same elements. Drop the result only once
    /// no node is locked.
    pub(super) fn relocate(self: &Arc<Self>, state: &mut State, place: Load) -> Released {
        let released = self.take_needs(state);
        state
            .source
            .place()
            .inspect(|old| old.storage().release(self));
        // Dropping the inputs locks no node: one that this frees has no keeper left.
        state.source = Source::Place(place);
        self.add_needs(state);
        released
    }

    /// Records that the node's tensor has been dropped.
    pub(super) fn let_go(self: &Arc<Self>) {
        self.is_held.store(false, Release);
        self.state.lock().loans.clear();
        self.remove_keeper();
    }
}

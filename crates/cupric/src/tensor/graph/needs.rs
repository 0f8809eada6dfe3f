//! How much of each storage the nodes need, so that a small result never keeps a large tensor alive.
//!
//! A node needs as many bytes of a storage that it reads as it would take itself. That counts only
//! while the node is kept: by a tensor, or by a kept consumer that is not much smaller than what
//! the node reads. So `x.square().sum()` has no need of `x`, and is computed when `x` is dropped.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::{Input, Inputs, Node, Source, State};
use crate::tensor::layout::Shape;
use crate::tensor::storage::{MAX_WASTE, Reader, Storage};

/// The least memory that a copy takes.
const MIN_COPY_BYTES: usize = 256;

/// What a node has stopped needing. Dropping this can compute other nodes.
#[derive(Default)]
#[must_use = "it must be dropped while no node is locked"]
pub(in crate::tensor) struct Released {
    needs: SmallVec<[(Arc<Storage>, usize); 2]>,
    kept: SmallVec<[Arc<Node>; 2]>,
    pub(super) inputs: Inputs,
}

impl Drop for Released {
    fn drop(&mut self) {
        self.inputs.clear();
        self.kept.drain(..).for_each(|node| node.remove_keeper());
        for (storage, bytes) in self.needs.drain(..) {
            storage.remove_need(bytes);
        }
    }
}

impl Node {
    /// The node's shape, with length 1 along each axis where it only repeats.
    pub(in crate::tensor) fn distinct_shape(&self, source: &Source) -> Shape {
        match source {
            Source::Place(place) => place.layout.distinct(&self.shape),
            Source::Pending(pending) => pending.summary.varies.only(&self.shape),
        }
    }

    /// Each large storage that the node reads, with the bytes that the node would take instead.
    fn needs<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = (&'a Arc<Storage>, usize)> {
        let mut last = None;
        source.loads().filter_map(move |load| {
            let storage = load.storage.as_ref().filter(|storage| storage.is_large())?;
            let len: usize = self.distinct_shape(source).iter().product();
            // A narrower result type does not count as a saving, since computing the node for that
            // would undo fusion.
            let bytes = len.saturating_mul(load.ty.size().max(self.ty.size()));
            let is_new = last.replace(Arc::as_ptr(storage)) != Some(Arc::as_ptr(storage));
            is_new.then(|| (storage, bytes.clamp(MIN_COPY_BYTES, storage.region().len)))
        })
    }

    /// Whether the node needs only a small part of some storage.
    pub(in crate::tensor) fn is_wasteful(&self, source: &Source) -> bool {
        (self.needs(source)).any(|(storage, bytes)| storage.is_wasted_on(bytes))
    }

    /// Registers the node with what its new source reads.
    pub(super) fn add_needs(self: &Arc<Self>, state: &mut State) {
        for storage in state.source.loads().flat_map(|load| &load.storage) {
            storage.add_reader(Arc::downgrade(self) as Weak<dyn Reader>);
        }
        if !state.is_kept {
            return;
        }
        (self.needs(&state.source)).for_each(|(storage, bytes)| storage.add_need(bytes));
        let Source::Pending(pending) = &mut state.source else {
            return;
        };
        for input in &mut pending.inputs {
            let Input::Edge(edge) = input else { continue };
            let len: usize = pending.summary.varies.only(&self.shape).iter().product();
            let read = match &edge.node.state.lock().source {
                Source::Pending(input) => input.summary.longest_load,
                Source::Place(place) => place.layout.distinct_len(&edge.node.shape),
            };
            edge.keeps = len > read / MAX_WASTE;
            edge.node.keepers.fetch_add(edge.keeps.into(), Relaxed);
        }
    }

    /// Undoes [`add_needs`](Self::add_needs), when the result is dropped.
    pub(super) fn take_needs(&self, state: &State) -> Released {
        let mut released = Released::default();
        if state.is_kept {
            let needs = self.needs(&state.source);
            (released.needs).extend(needs.map(|(storage, bytes)| (storage.clone(), bytes)));
            let kept = state.source.edges().filter(|edge| edge.keeps);
            released.kept.extend(kept.map(|edge| edge.node.clone()));
        }
        released
    }

    pub(super) fn remove_keeper(self: &Arc<Self>) {
        if self.keepers.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        let mut state = self.state.lock();
        let released = self.take_needs(&state);
        state.is_kept = false;
        if let Some(place) = state.source.place().filter(|_| !released.needs.is_empty()) {
            place.storage().release(self);
        }
        drop(state);
        drop(released);
    }
}

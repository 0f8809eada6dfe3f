//! How much of each storage the nodes need, so that a small result never keeps a large tensor alive.
//!
//! A node needs as many bytes of a storage that it reads as it would take itself. That counts only
//! while the node is kept: by a tensor, or by a kept consumer that is not much smaller than what
//! the node reads. So `x.square().sum()` has no need of `x`, and is computed when `x` is dropped.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::{Input, Node, Pending, Source, State};
use crate::tensor::layout::Shape;
use crate::tensor::storage::{Load, MAX_WASTE, Reader, Storage, push_pruning};

/// The least memory that a copy takes.
const MIN_COPY_BYTES: usize = 256;

/// What a node has stopped needing. Dropping this can compute other nodes.
#[must_use = "it must be dropped while no node is locked"]
pub(in crate::tensor) struct Released {
    needs: SmallVec<[(Arc<Storage>, usize); 2]>,
    kept: SmallVec<[Arc<Node>; 2]>,
}

impl Released {
    pub(super) const NOTHING: Self = Self {
        needs: SmallVec::new_const(),
        kept: SmallVec::new_const(),
    };
}

impl Drop for Released {
    #[inline]
    fn drop(&mut self) {
        while let Some(node) = self.kept.pop() {
            node.remove_keeper();
        }
        while let Some((storage, bytes)) = self.needs.pop() {
            storage.remove_need(bytes);
        }
    }
}

impl Node {
    /// The node's shape, with length 1 along each axis where it only repeats.
    pub(in crate::tensor) fn distinct_shape(&self, source: &Source) -> Shape {
        match source {
            Source::Place(place) => place.layout.varies().only(&self.shape),
            Source::Pending(pending) => pending.summary.varies.only(&self.shape),
        }
    }

    /// The bytes that the node would take in place of a load's storage, if that is large.
    #[inline(always)]
    fn need<'a>(&self, source: &Source, load: &'a Load) -> Option<(&'a Arc<Storage>, usize)> {
        let storage = load.storage.as_ref().filter(|storage| storage.is_large())?;
        let len = match source {
            Source::Place(place) => place.layout.distinct_len(&self.shape),
            Source::Pending(pending) => pending.summary.distinct_len,
        };
        // A narrower result type does not count as a saving, since computing the node for that
        // would undo fusion.
        let bytes = len.saturating_mul(load.ty.size().max(self.ty.size()));
        Some((storage, bytes.clamp(MIN_COPY_BYTES, storage.region().len)))
    }

    /// Whether a computed node needs only a small part of its storage.
    pub(in crate::tensor) fn is_wasteful(&self, source: &Source) -> bool {
        let need = source.place().and_then(|place| self.need(source, place));
        need.is_some_and(|(storage, bytes)| storage.is_wasted_on(bytes))
    }

    /// Calls `visit` with each load of a storage, but for one that follows another of the same.
    #[inline(always)]
    fn each_storage<'a>(source: &'a Source, mut visit: impl FnMut(&'a Load, &'a Storage)) {
        let inputs = match source {
            Source::Place(place) => return visit(place, place.storage()),
            Source::Pending(pending) => &pending.inputs,
        };
        let mut last = std::ptr::null();
        for input in inputs {
            if let Input::Load(load) = input
                && let Some(storage) = load.storage.as_deref()
                && !std::ptr::eq(std::mem::replace(&mut last, storage), storage)
            {
                visit(load, storage);
            }
        }
    }

    /// Registers the node with the storage that its new source reads.
    #[inline]
    pub(super) fn add_needs(self: &Arc<Self>, state: &State) {
        Self::each_storage(&state.source, |load, storage| {
            storage.add_reader(Arc::downgrade(self) as Weak<dyn Reader>);
            if let Some((_, bytes)) = self.need(&state.source, load).filter(|_| state.is_kept) {
                storage.add_need(bytes);
            }
        });
    }

    /// Makes a new node a consumer of its pending inputs, and a keeper of those that it is not much
    /// smaller than.
    #[inline]
    pub(super) fn add_edges(self: &Arc<Self>, pending: &mut Pending) {
        for input in &mut pending.inputs {
            let Input::Edge(edge) = input else { continue };
            let state = &mut *edge.node.state.lock();
            push_pruning(&mut state.consumers, Arc::downgrade(self));
            let read = match &state.source {
                Source::Pending(input) => input.summary.longest_load,
                Source::Place(place) => place.layout.distinct_len(&edge.node.shape),
            };
            edge.keeps = pending.summary.distinct_len > read / MAX_WASTE;
            edge.node.keepers.fetch_add(edge.keeps.into(), Relaxed);
        }
    }

    /// Undoes the node's needs and keeps, when the result is dropped.
    #[inline]
    pub(super) fn take_needs(&self, state: &State) -> Released {
        let mut released = Released::NOTHING;
        if state.is_kept {
            Self::each_storage(&state.source, |load, _| {
                if let Some((storage, bytes)) = self.need(&state.source, load) {
                    released.needs.push((storage.clone(), bytes));
                }
            });
            for edge in state.source.edges().filter(|edge| edge.keeps) {
                released.kept.push(edge.node.clone());
            }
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

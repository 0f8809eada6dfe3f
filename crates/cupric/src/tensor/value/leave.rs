//! Moves nodes out of storage that is about to be written, or that is too large for them.

use std::sync::Arc;
use std::thread;

use parking_lot::MutexGuard;
use rustc_hash::FxHashSet;

use crate::Result;
use crate::runtime::capture;
use crate::tensor::fusion;
use crate::tensor::graph::{Node, State};
use crate::tensor::storage::{Load, Reader, Reason, Storage};

impl Reader for Node {
    fn leave(self: Arc<Self>, storage: &Storage, reason: Reason) -> Result<bool> {
        Ok(self.reads(storage) && self.vacate(storage, reason, &mut FxHashSet::default())?)
    }

    fn reads(&self, storage: &Storage) -> bool {
        (self.state.lock().source.loads()).any(|load| load.is_of(storage))
    }

    fn viewed(&self, storage: &Storage) -> usize {
        let is_view = self.is_held() && self.place().is_some_and(|place| place.is_of(storage));
        if is_view { self.len() } else { 0 }
    }
}

impl Node {
    /// The node's place, once it has been computed.
    #[inline]
    pub(super) fn computed(self: &Arc<Self>) -> Result<Load> {
        fusion::evaluate(self, false)?;
        Ok((self.place()).unwrap_or_else(|| unreachable!("a node stays computed")))
    }

    /// Computes or copies the tensors that reach `storage` through this node. Returns whether there
    /// were any.
    fn vacate(
        self: &Arc<Self>,
        storage: &Storage,
        reason: Reason,
        seen: &mut FxHashSet<*const Self>,
    ) -> Result<bool> {
        // Only the capture that made a node may compute it to save memory.
        if reason == Reason::Waste && self.birth.is_some() {
            return Ok(false);
        }
        // A scatter has no elements of its own, and is gone once its caller has queued it.
        if self.state.lock().source.is_scatter() {
            return Ok(false);
        }
        if !self.is_held() {
            let consumers = self.consumers();
            // A node that is broadcast is cheaper to store than its consumers are.
            if consumers
                .iter()
                .all(|consumer| consumer.len() <= self.len())
            {
                return vacate_all(consumers, storage, reason, seen);
            }
        }
        let leave = || {
            fusion::evaluate(self, true)?;
            let state = self.state.lock();
            let is_there = state.source.loads().any(|load| load.is_of(storage));
            if is_there && !(reason == Reason::Waste && storage.is_owned_by(self)) {
                self.store(state, true)?;
            }
            Ok(true)
        };
        if self.is_from_outside() {
            capture::pause(leave)
        } else {
            leave()
        }
    }

    /// Computes every node that has this one as an input, so that none sees a write to its place.
    pub(super) fn detach(&self, place: &Load) -> Result<()> {
        while self.edges() > 0 {
            let seen = &mut FxHashSet::default();
            if !vacate_all(self.consumers(), place.storage(), Reason::Write, seen)? {
                // Another thread is making a consumer, or dropping one.
                thread::yield_now();
            }
        }
        Ok(())
    }

    /// Copies a computed node into new, contiguous storage. If `may_repeat`, broadcast axes stay
    /// broadcast. `state` is the node's own.
    pub(super) fn store(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        may_repeat: bool,
    ) -> Result<()> {
        let Some(old) = state.source.place() else {
            unreachable!("the node is computed")
        };
        let distinct = may_repeat.then(|| old.layout.varies().only(&self.shape));
        let place = (self.stream_state).copy(distinct.as_ref().unwrap_or(&self.shape), old)?;
        let released = self.relocate(&mut state, place);
        drop(state);
        drop(released);
        Ok(())
    }

    /// Whether moving this node out of `storage` would cut it off from a finished graph or from
    /// foreign code.
    pub(super) fn is_bound_to(self: &Arc<Self>, storage: &Storage) -> bool {
        let is_being_captured = capture::is_capturing() && !self.is_from_outside();
        !is_being_captured && storage.is_writable && storage.is_known() && storage.is_owned_by(self)
    }

    /// Makes the node the owner of storage that it can write and lend without moving again.
    pub(super) fn take_ownership(self: &Arc<Self>) -> Result<()> {
        loop {
            self.detach(&self.computed()?)?;
            let state = self.state.lock();
            let can_stay = state.source.place().is_some_and(|place| {
                let (storage, layout) = (place.storage(), &place.layout);
                let own_loans =
                    (state.loans.iter()).filter(|loan| Arc::ptr_eq(loan, &storage.block));
                let is_worth_keeping = storage.loans() > 0 || !self.is_wasteful(&state.source);
                (layout.is_packed(&self.shape) && is_worth_keeping
                    || self.is_bound_to(storage) && layout.is_nested(&self.shape))
                    && storage.is_writable
                    && storage.loans() == own_loans.count()
                    && storage.claim(self)
            });
            if can_stay {
                return Ok(());
            }
            self.store(state, false)?;
        }
    }
}

fn vacate_all(
    nodes: Vec<Arc<Node>>,
    storage: &Storage,
    reason: Reason,
    seen: &mut FxHashSet<*const Node>,
) -> Result<bool> {
    nodes.into_iter().try_fold(false, |any, node| {
        Ok(any | (seen.insert(Arc::as_ptr(&node)) && node.vacate(storage, reason, seen)?))
    })
}

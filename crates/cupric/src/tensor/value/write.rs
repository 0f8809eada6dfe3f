//! Writing a value in place, and lending its memory, without changing any other value.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use super::Value;
use crate::library::continuing;
use crate::runtime::Region;
use crate::tensor::fusion;
use crate::tensor::layout::{Layout, ViewSpec};
use crate::tensor::plan::Group;
use crate::tensor::program::Op;
use crate::tensor::storage::{Load, Storage};
use crate::{Error, Result};

impl Value {
    /// The kernel that gives this value's elements, for [`assign`](Self::assign). It refers to no
    /// node, so the value can be dropped first.
    pub(in crate::tensor) fn group(&self) -> Result<Group> {
        self.read(usize::MAX, |_| ())?;
        fusion::group(&self.0, true)
    }

    /// The kernel of a value whose operation is a scatter, which must never be computed as others are.
    pub(in crate::tensor) fn scattering(self) -> Result<Group> {
        fusion::group(&self.0, false)
    }

    /// Stores the results of `source`, which has the shape of `spec`, to the elements that `spec`
    /// selects.
    pub(in crate::tensor) fn assign(&mut self, spec: &ViewSpec, mut source: Group) -> Result<()> {
        let place = self.own_with(&mut source)?;
        let target = place.with(spec.apply(&place.layout));
        // A kernel may read the storage that it writes only at each element's own position.
        let is_in_place = |(number, load): (usize, &Load)| {
            let is_fetched = source
                .steps
                .iter()
                .any(|step| step.op == Op::Fetch(number as u8));
            !load.is_of(place.storage())
                || (load.ty, load.layout) == (target.ty, target.layout) && !is_fetched
        };
        if !source.loads.iter().enumerate().all(is_in_place) {
            self.spill(&mut source)?;
        }
        source.aim_at(&target);
        // Elements that are not overwritten keep any pending error.
        continuing(|| self.stream_state().run(&source))
    }

    /// Runs `source` into new memory, and makes it a copy from there.
    fn spill(&self, source: &mut Group) -> Result<()> {
        let place = self.stream_state().allocate(self.ty(), &source.shape)?;
        source.aim_at(&place);
        self.stream_state().run(source)?;
        *source = Group::copying(&source.shape, &place, &place);
        Ok(())
    }

    /// Prepares for a write: returns the value's place, which no other value reads any more.
    pub(in crate::tensor) fn own(&mut self) -> Result<Load> {
        self.own_with(&mut Group::default())
    }

    /// Like [`own`](Self::own), but `source` may still read the place.
    fn own_with(&mut self, source: &mut Group) -> Result<Load> {
        let node = &self.0;
        node.state.lock().loans.clear();
        let mut rounds = 0;
        loop {
            let place = self.place()?;
            node.detach(&place)?;
            let (storage, state) = (place.storage(), node.state.lock());
            let can_write = storage.is_writable
                && storage.loans() == 0
                && place.layout.is_nested(&node.shape)
                && (storage.is_fixed() || !node.is_wasteful(&state.source));
            // Besides `source`, two references are expected: `place`, and the node unless another
            // thread has just moved it.
            let is_alone = state.source.loads().any(|own| own.is_of(storage))
                && Arc::strong_count(storage) == 2 + reads(source, storage);
            drop(state);
            if can_write && is_alone {
                storage.claim(node);
                return Ok(place);
            }
            let stays = can_write
                && if storage.is_fixed() {
                    storage.claim(node)
                } else {
                    storage.viewed_by_others(node) < self.len()
                };
            if stays {
                storage.dismiss_others(node)?
            } else {
                node.store(node.state.lock(), false)?
            }
            drop(place);
            rounds += 1;
            // Another thread holds the storage, and may in turn be waiting for storage that
            // `source` holds.
            if rounds == 3 && !source.loads.is_empty() {
                self.spill(source)?;
            } else if rounds > 1 {
                thread::yield_now();
            }
        }
    }

    /// Records that another library has the value's memory too.
    pub(in crate::tensor) fn mark_foreign(&self) -> Result<()> {
        let place = self.place()?;
        place.storage().is_foreign.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Like [`lend`](Self::lend), for a caller that writes.
    pub(in crate::tensor) fn lend_mut(
        &mut self,
        suits: impl Fn(&Layout) -> bool,
    ) -> Result<(Region<'_>, Layout)> {
        if !suits(&self.own()?.layout) {
            self.lend(&suits)?;
            self.own()?;
        }
        self.lend(suits)
    }

    /// Lends the value's memory, with a layout that `suits`. `suits` must accept every contiguous
    /// layout.
    pub(in crate::tensor) fn lend(
        &self,
        suits: impl Fn(&Layout) -> bool,
    ) -> Result<(Region<'_>, Layout)> {
        let node = &self.0;
        self.anchor()?;
        loop {
            let place = node.computed()?;
            let (storage, layout) = (place.storage(), place.layout);
            let is_fixed = storage.is_fixed();
            if is_fixed {
                node.detach(&place)?;
            }
            let mut state = node.state.lock();
            if !state.source.loads().any(|own| own.is_of(storage)) {
                continue;
            }
            if !suits(&layout) && node.is_bound_to(storage) {
                return Err(Error::invalid(
                    "the tensor's strides do not allow this, and a graph or foreign code shares its memory; \
                     lend a clone of it",
                ));
            }
            // Only the owner may lend fixed storage: a write by another owner could not copy this
            // value out during the loan.
            if !suits(&layout) || is_fixed && !storage.claim(node) {
                node.store(state, false)?;
            // A loan lasts as long as the value, so a small view would keep all of its storage alive.
            } else if !is_fixed && node.is_wasteful(&state.source) {
                node.store(state, true)?;
            } else {
                let block = &storage.block;
                if !state.loans.iter().any(|loan| Arc::ptr_eq(loan, block)) {
                    state.loans.push(block.clone());
                }
                // SAFETY: the loan keeps the block until this value is dropped or borrowed mutably.
                return Ok((unsafe { &*Arc::as_ptr(block) }.region(), layout));
            }
        }
    }
}

fn reads(group: &Group, storage: &Storage) -> usize {
    group
        .loads
        .iter()
        .filter(|load| load.is_of(storage))
        .count()
}

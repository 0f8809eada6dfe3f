//! Tracks kernel panics, which happen after the launch has returned.
//!
//! A stream numbers its launches, and its [`ErrorSlot`] records the numbers of those that panic.
//! Each piece of memory has a [`PendingErrors`]: the launches that its contents depend on. A stream
//! gathers the launches that it runs and those behind the memory that it reads, and checks them
//! when the host has waited.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::command::ErrorSlot;

/// Past this many spans, the spans of one error slot are merged. A panic in a gap then counts too,
/// which errs on the side of reporting.
const MAX_SPANS: usize = 8;

thread_local! {
    static IS_CONTINUING: Cell<bool> = const { Cell::new(false) };
}

/// Queues the later steps of a multi-step call: library calls, copies or kernels. The memory that
/// they update holds the earlier steps' results, so it keeps even an error that has been reported.
#[cfg(any(feature = "library", feature = "ops"))]
#[allow(dead_code, reason = "not every library has such steps")]
pub(crate) fn continuing<R>(steps: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_CONTINUING.set(self.0);
        }
    }
    let _restore = Restore(IS_CONTINUING.replace(true));
    steps()
}

/// A set of launches that are not yet known to have succeeded.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct PendingErrors(Vec<Span>);

#[derive(Clone)]
struct Span {
    error_slot: Arc<ErrorSlot>,
    from: u64,
    to: u64,
}

impl PartialEq for Span {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.from, self.to) == (other.from, other.to) && self.is_of(&other.error_slot)
    }
}

impl Span {
    #[inline]
    fn is_of(&self, error_slot: &Arc<ErrorSlot>) -> bool {
        Arc::ptr_eq(&self.error_slot, error_slot)
    }

    fn is_cleared(&self) -> bool {
        self.to <= self.error_slot.cleared()
    }

    fn touches(&self, from: u64, to: u64) -> bool {
        from <= self.to + 1 && self.from <= to + 1
    }

    fn widen(&mut self, from: u64, to: u64) {
        (self.from, self.to) = (self.from.min(from), self.to.max(to));
    }
}

impl PendingErrors {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About the number of streams and graphs that the launches belong to.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Like [`clear`](Self::clear), before a launch of this slot is added. The last span stays, with
    /// no launches in it, so that its reference to the slot can be used again.
    #[inline(always)]
    pub(super) fn clear_for(&mut self, error_slot: &Arc<ErrorSlot>) {
        if self.0.len() > 1 {
            self.0.swap_remove(0);
            self.0.truncate(1);
        }
        match self.0.first_mut() {
            Some(span) if span.is_of(error_slot) => (span.from, span.to) = (0, 0),
            _ => self.0.clear(),
        }
    }

    pub(crate) fn forget_cleared(&mut self) {
        self.0.retain(|span| !span.is_cleared());
    }

    #[inline(always)]
    pub(crate) fn extend(&mut self, other: &Self) {
        if other.0.len() > MAX_SPANS {
            return self.merge(other);
        }
        for span in &other.0 {
            self.add(&span.error_slot, span.from, span.to);
        }
    }

    /// [`extend`](Self::extend) in linear time, for sets that span many graphs or streams.
    #[cold]
    fn merge(&mut self, other: &Self) {
        self.forget_cleared();
        let error_slots = self.0.iter().map(|span| Arc::as_ptr(&span.error_slot));
        let places: HashMap<_, _> = error_slots.zip(0..).collect();
        let mut apart = Vec::new();
        for new in other.0.iter().filter(|new| !new.is_cleared()) {
            match places.get(&Arc::as_ptr(&new.error_slot)) {
                Some(&place) if self.0[place].touches(new.from, new.to) => {
                    self.0[place].widen(new.from, new.to);
                }
                Some(_) => apart.push(new),
                None => self.0.push(new.clone()),
            }
        }
        // Insert the disjoint spans last, since that can invalidate the indices in `places`.
        for new in apart {
            self.insert(&new.error_slot, new.from, new.to);
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, error_slot: &Arc<ErrorSlot>, from: u64, to: u64) {
        match self.0.last_mut() {
            _ if to <= error_slot.cleared() => {}
            // Launches are numbered from 1, so this span is the one that `clear_for` left.
            Some(last) if last.is_of(error_slot) && last.to == 0 => {
                (last.from, last.to) = (from, to)
            }
            Some(last) if last.is_of(error_slot) && last.touches(from, to) => last.widen(from, to),
            _ => self.insert(error_slot, from, to),
        }
    }

    #[inline(never)]
    fn insert(&mut self, error_slot: &Arc<ErrorSlot>, from: u64, to: u64) {
        let touches = |span: &&mut Span| span.is_of(error_slot) && span.touches(from, to);
        match self.0.iter_mut().rev().find(touches) {
            Some(span) => span.widen(from, to),
            None => self.push(Span {
                error_slot: error_slot.clone(),
                from,
                to,
            }),
        }
    }

    fn push(&mut self, mut new: Span) {
        self.forget_cleared();
        if self.0.len() >= MAX_SPANS {
            self.0.retain(|span| {
                if span.is_of(&new.error_slot) {
                    new.widen(span.from, span.to);
                }
                !span.is_of(&new.error_slot)
            });
        }
        self.0.push(new);
    }

    /// Like `clone_from`, but avoids updating reference counts in the usual case.
    #[inline]
    pub(crate) fn replace(&mut self, other: &Self) {
        match (&mut self.0[..], &other.0[..]) {
            ([own], [new]) if own.is_of(&new.error_slot) => (own.from, own.to) = (new.from, new.to),
            _ => self.0.clone_from(&other.0),
        }
    }

    #[inline]
    pub(super) fn has_reported(&self) -> bool {
        self.0.iter().any(|span| span.error_slot.is_reported())
    }

    /// Forgets the panics that have been reported to the program, except inside `continuing`.
    #[inline]
    pub(crate) fn forget_reported(&mut self) {
        if self.has_reported() && !IS_CONTINUING.get() {
            self.0.retain_mut(|span| {
                span.from = span.from.max(span.error_slot.reported() + 1);
                span.from <= span.to
            });
        }
    }

    /// Removes the launches that an earlier clone of this set held.
    pub(crate) fn remove(&mut self, earlier: &Self) {
        // This alone removes most spans, in linear time.
        self.forget_cleared();
        self.0.retain_mut(|span| {
            for old in earlier.0.iter().filter(|old| old.is_of(&span.error_slot)) {
                if (old.from..=old.to).contains(&span.from) {
                    span.from = old.to + 1;
                }
            }
            span.from <= span.to
        });
    }

    /// Marks the successful launches as cleared, so that every set can forget them. All of these
    /// launches must have ended.
    pub(crate) fn note_ended(&self) {
        for span in &self.0 {
            _ = span.error_slot.peek(span.from, span.to);
        }
    }

    /// Whether [`check`](Self::check) would fail. The panic does not count as reported.
    pub(crate) fn has_failed(&self) -> bool {
        (self.0.iter()).any(|span| span.error_slot.peek(span.from, span.to).is_err())
    }

    /// Fails with the first panic among the launches, all of which must have ended.
    pub(crate) fn check(&self) -> Result<()> {
        let outcomes = self
            .0
            .iter()
            .map(|span| span.error_slot.check(span.from, span.to));
        outcomes.fold(Ok(()), Result::and)
    }
}

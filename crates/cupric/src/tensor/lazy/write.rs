//! Writing a value in place, and lending its memory, without changing any other value.

use std::sync::Arc;
use std::thread;

use super::{Expression, Load, Value};
use crate::library::continuing;
use crate::runtime::Region;
use crate::tensor::layout::{Layout, Shape, ViewSpec};
use crate::tensor::plan::{Evaluation, OutputMode};
use crate::{Error, Result};

impl Value {
    /// Stores `source`, which has the shape of `spec`, to the elements that `spec` selects.
    pub(in crate::tensor) fn assign(
        &mut self,
        spec: &ViewSpec,
        mut source: Expression,
    ) -> Result<()> {
        let place = self.own(&mut source, &spec.shape, Some(spec))?;
        let target = &place.with(spec.apply(&place.layout));
        // Elements that are not overwritten keep any pending error.
        continuing(|| {
            self.stream_state().run(Evaluation {
                shape: &spec.shape,
                expression: &source,
                target,
                output_mode: OutputMode::Store,
            })
        })
    }

    /// Prepares for a write: returns the value's place, which no other value reads any more.
    ///
    /// `source` may still read the storage, if each element reads only the position that `spec`
    /// stores it to. If `source` reads the storage in any other way, it is computed first.
    pub(in crate::tensor) fn own(
        &mut self,
        source: &mut Expression,
        source_shape: &Shape,
        spec: Option<&ViewSpec>,
    ) -> Result<Load> {
        let node = &self.0;
        node.state.lock().loans.clear();
        let mut rounds = 0;
        loop {
            let place = self.place()?;
            let (storage, target) = (place.storage(), spec.map(|spec| spec.apply(&place.layout)));
            let state = node.state.lock();
            let can_write = storage.is_writable
                && storage.loans() == 0
                && place.layout.is_nested(&node.shape)
                && (storage.is_fixed() || !node.is_wasteful(&state.expression));
            // Besides `source`, two references are expected: `place`, and the node unless another
            // thread has just moved it.
            let is_alone = state.expression.reads(storage).next().is_some()
                && Arc::strong_count(storage) == 2 + source.reads(storage).count();
            drop(state);
            if can_write && is_alone {
                if source
                    .reads(storage)
                    .any(|load| Some(load.layout) != target)
                {
                    *source = self.stream_state().compute(source_shape, source)?.into();
                }
                storage.claim(node);
                return Ok(place);
            }
            let stays = can_write
                && if storage.is_fixed() {
                    storage.claim(node)
                } else {
                    self.viewed_by_others(&place) < self.len()
                };
            if stays {
                storage.copy_out_readers_except(Arc::as_ptr(node))?
            } else {
                drop(node.store(&mut node.state.lock(), false)?)
            }
            drop(place);
            rounds += 1;
            // Another thread holds the storage, and may in turn be waiting for storage that
            // `source` holds.
            if rounds == 3 && !source.loads.is_empty() {
                *source = self.stream_state().compute(source_shape, source)?.into();
            } else if rounds > 1 {
                thread::yield_now();
            }
        }
    }

    /// The number of elements to copy if this value keeps the storage and the other views are
    /// copied out.
    fn viewed_by_others(&self, place: &Load) -> usize {
        let others = place.storage().readers_but(Arc::as_ptr(&self.0));
        let views = others.iter().filter(|other| {
            let state = other.state.lock();
            state
                .expression
                .place()
                .is_some_and(|other| other.is_of(place.storage()))
        });
        views.fold(0, |sum, view| {
            sum.saturating_add(view.shape.iter().product())
        })
    }

    /// Like [`lend`](Self::lend), for a caller that writes.
    pub(in crate::tensor) fn lend_mut(
        &mut self,
        suits: impl Fn(&Layout) -> bool,
    ) -> Result<(Region<'_>, Layout)> {
        let own = |value: &mut Self| value.own(&mut Expression::default(), &Shape::new(), None);
        if !suits(&own(self)?.layout) {
            self.lend(&suits)?;
            own(self)?;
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
        let state = &mut *node.state.lock();
        // A loan lasts as long as the value, so a small view would keep all of its storage alive.
        let can_move = |place: &Load| suits(&place.layout) && !place.storage().is_fixed();
        if state.expression.place().is_some_and(can_move) && node.is_wasteful(&state.expression) {
            node.store(state, true)?;
        }
        let place = match state.expression.place() {
            // Only the owner may lend fixed storage: a write by another owner could not copy this
            // value out during the loan.
            Some(place) if suits(&place.layout) => {
                (!place.storage().is_fixed() || place.storage().claim(node)).then(|| place.clone())
            }
            Some(place) if node.is_bound_to(place.storage()) => {
                return Err(Error::invalid(
                    "the tensor's strides do not allow this, and a graph or foreign code shares its memory; \
                     lend a clone of it",
                ));
            }
            _ => None,
        };
        let place = place.map_or_else(|| node.store(state, false), Ok)?;
        let block = &place.storage().block;
        if !state.loans.iter().any(|loan| Arc::ptr_eq(loan, block)) {
            state.loans.push(block.clone());
        }
        // SAFETY: the loan keeps the block until this value is dropped or borrowed mutably.
        Ok((unsafe { &*Arc::as_ptr(block) }.region(), place.layout))
    }
}

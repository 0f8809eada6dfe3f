//! Assignment, to a whole tensor or to a part of it.

use std::fmt;

use crate::command::Extents;
use crate::tensor::axes::{Position, Span};
use crate::tensor::layout::ViewSpec;
use crate::tensor::value::Argument;
use crate::tensor::{Operand, Storable, Tensor, with_call_site};
use crate::{Error, Result};

/// Some elements of a [`Tensor`], to assign to.
///
/// ```
/// # let stream = cupric::Device::best()?.stream()?;
/// let mut board = cupric::Tensor::<i32>::zeros(&stream, [2, 4])?;
/// board.at_mut(0, -1).step(0, 2).assign(7)?;
/// assert_eq!(board.to_vec()?, [0, 0, 0, 0, 7, 0, 7, 0]);
/// # Ok::<(), cupric::Error>(())
/// ```
#[must_use = "only `assign` does anything"]
pub struct Part<'a, T> {
    tensor: &'a mut Tensor<T>,
    spec: Result<ViewSpec>,
}

impl<T: Storable> Tensor<T> {
    fn whole(&mut self) -> Part<'_, T> {
        Part {
            spec: self.value().map(|value| ViewSpec::whole(value.shape())),
            tensor: self,
        }
    }

    /// Sets every element to a scalar, or to a tensor that broadcasts to this shape.
    ///
    /// The write is in place if no other tensor shares the memory, or if a graph or foreign code
    /// holds its address.
    ///
    /// Fails if either tensor holds an error, their devices differ, or `source` does not broadcast.
    #[doc(alias = "copy_")]
    #[doc(alias = "fill_")]
    #[doc(alias = "copyto")]
    #[track_caller]
    pub fn assign(&mut self, source: impl Operand<T>) -> Result<()> {
        self.whole().assign(source)
    }

    /// The elements that [`slice`](Self::slice) selects, to assign to.
    #[track_caller]
    pub fn slice_mut(&mut self, axis: impl Position, range: impl Span) -> Part<'_, T> {
        self.whole().slice(axis, range)
    }

    /// The elements that [`step`](Self::step) selects, to assign to.
    #[track_caller]
    pub fn step_mut(&mut self, axis: impl Position, step: isize) -> Part<'_, T> {
        self.whole().step(axis, step)
    }

    /// The elements that [`at`](Self::at) selects, to assign to.
    #[track_caller]
    pub fn at_mut(&mut self, axis: impl Position, index: impl Position) -> Part<'_, T> {
        self.whole().at(axis, index)
    }

    /// Begins a compound assignment by computing the tensor, which its result would otherwise
    /// compute again.
    #[track_caller]
    pub(super) fn evaluate_for(&mut self, name: &str) {
        if let Err(error) = self.attempt(name, |value| value.place()) {
            self.fail(error);
        }
    }

    /// Finishes a compound assignment by storing `result`. On failure the tensor holds the error.
    #[track_caller]
    pub(super) fn update(&mut self, name: &str, result: Self) {
        if let Err(error) = self.whole().store(name, result) {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: Error) {
        if let Ok(contents) = std::mem::replace(&mut self.value, Err(error)) {
            self.displaced = Some(contents);
        }
    }
}

impl<T: Storable> Part<'_, T> {
    #[track_caller]
    fn then(self, name: &str, narrow: impl FnOnce(ViewSpec) -> Result<ViewSpec>) -> Self {
        match self.spec {
            Ok(spec) => Self {
                spec: with_call_site(name, narrow(spec)),
                ..self
            },
            Err(_) => self,
        }
    }

    /// Narrows the part, as [`Tensor::slice`] does.
    #[track_caller]
    pub fn slice(self, axis: impl Position, range: impl Span) -> Self {
        self.then("slice", |spec| spec.named_slice(axis, range))
    }

    /// Narrows the part, as [`Tensor::step`] does.
    #[track_caller]
    pub fn step(self, axis: impl Position, step: isize) -> Self {
        self.then("step", |spec| spec.named_step(axis, step))
    }

    /// Narrows the part, as [`Tensor::at`] does.
    #[track_caller]
    pub fn at(self, axis: impl Position, index: impl Position) -> Self {
        self.then("at", |spec| spec.named_at(axis, index))
    }

    /// Sets the part's elements. `source` may be derived from the same tensor, and is read as it
    /// was before.
    ///
    /// Fails as [`Tensor::assign`] does, or if the part's axis, range, step or index was invalid.
    #[track_caller]
    pub fn assign(self, source: impl Operand<T>) -> Result<()> {
        self.store("assign", source)
    }

    #[track_caller]
    fn store(self, name: &str, source: impl Operand<T>) -> Result<()> {
        let (spec, value) = (self.spec?, self.tensor.value_mut()?);
        let group = match source.argument()? {
            Argument::Value(source) if (source.ty(), source.shape()) == (T::DTYPE, &spec.shape) => {
                let stream_state = value.stream_state();
                (stream_state.check_device(source.stream_state())).and_then(|()| source.group())
            }
            source => value
                .operand(source, &spec.shape)
                .and_then(|source| source.group()),
        };
        // Dropping a temporary source now saves copying out the storage that it reads.
        drop(source);
        with_call_site(name, group.and_then(|group| value.assign(&spec, group)))
    }
}

impl<T: Storable> fmt::Debug for Part<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.spec {
            Ok(spec) => write!(f, "Part({} of {:?})", Extents(&spec.shape), self.tensor),
            Err(error) => write!(f, "Part({error})"),
        }
    }
}

//! Support for methods that are written in terms of other methods.

use std::panic::Location;

use crate::library::CallScope;
use crate::tensor::axes::{Axes, AxisSet, Keep};
use crate::tensor::layout::Shape;
use crate::tensor::stream_state::StreamState;
use crate::tensor::{Storable, Tensor, with_call_site};
use crate::{Error, Result};

/// Runs the steps of the method `name`. An error of theirs names that method and its caller, and
/// an error that an argument already held is returned unchanged.
#[track_caller]
pub(super) fn composite<R>(name: &str, steps: impl FnOnce() -> Result<R>) -> Result<R> {
    let _scope = CallScope::enter();
    match steps().map_err(own_cause) {
        Ok(result) => Ok(result),
        Err(Ok(cause)) => with_call_site(name, Err(cause)),
        Err(Err(earlier)) => Err(earlier),
    }
}

/// Removes the name of the inner method or library call from an error. Returns `Err` if the error
/// names a line of the user's, and so comes from an earlier call.
#[cold]
fn own_cause(error: Error) -> Result<Error> {
    let folder = Location::caller().file().trim_end_matches("composite.rs");
    let message = error.to_string();
    let mut cause = message.as_str();
    while let Some((call, rest)) = cause.split_once(": ") {
        let is_library_call = call.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        match file_of(call) {
            Some(file) if !file.starts_with(folder) => return Err(error),
            None if !is_library_call => break,
            _ => cause = rest,
        }
    }
    let mut bare = Error::new(error.kind(), cause);
    if let Some(call) = error.call() {
        bare = bare.in_call(call);
    }
    if let Some(code) = error.code() {
        bare = bare.with_code(code, error.code_name());
    }
    Ok(if error.is_fatal() { bare.fatal() } else { bare })
}

/// The file in a call site such as `take at src/model.rs:88`.
fn file_of(call: &str) -> Option<&str> {
    let (file, line) = call.split_once(" at ")?.1.rsplit_once(':')?;
    line.parse::<u32>().is_ok().then_some(file)
}

impl<T: Storable> Tensor<T> {
    /// [`composite`], for a method that returns a tensor which holds its error.
    #[track_caller]
    pub(super) fn composite(name: &str, steps: impl FnOnce() -> Result<Self>) -> Self {
        composite(name, || steps()?.checked()).unwrap_or_else(|error| Self::of(Err(error)))
    }

    /// The tensor, or the error that it holds.
    pub(super) fn checked(self) -> Result<Self> {
        self.shape()?;
        Ok(self)
    }

    /// Fails if either tensor holds an error, or their devices differ.
    pub(super) fn check_device<U: Storable>(&self, other: &Tensor<U>) -> Result<()> {
        let (here, there) = (self.stream()?, other.stream()?);
        if here.device() == there.device() {
            return Ok(());
        }
        StreamState::of(here)?.check_device(&*StreamState::of(there)?)
    }

    /// A scalar on this tensor's stream.
    pub(super) fn scalar<U: Storable>(&self, value: f64) -> Result<Tensor<U>> {
        Ok(Tensor::filled(self.stream()?, [], value)?.cast())
    }

    /// The indices from 0 up to `len`, on this tensor's stream.
    pub(super) fn counting(&self, len: usize) -> Result<Tensor<i64>> {
        Tensor::arange(self.stream()?, 0, len as i64, 1)
    }
}

/// The checked axes of a reduction that takes several steps.
pub(super) struct Reduced {
    pub(super) axes: Shape,
    /// The number of elements that are reduced into each result.
    pub(super) len: usize,
    pub(super) result: Shape,
}

impl Reduced {
    pub(super) fn all(shape: &[usize]) -> Self {
        Self::of_set(AxisSet::ALL, shape)
    }

    pub(super) fn over(axes: impl Axes, shape: &[usize]) -> Result<Self> {
        AxisSet::of(axes, shape).map(|set| Self::of_set(set, shape))
    }

    fn of_set(set: AxisSet, shape: &[usize]) -> Self {
        let length = |axis| {
            if set.has(axis) {
                set.are_kept.then_some(1)
            } else {
                Some(shape[axis])
            }
        };
        Self {
            axes: (0..shape.len()).filter(|&axis| set.has(axis)).collect(),
            len: set.len(shape),
            result: (0..shape.len()).filter_map(length).collect(),
        }
    }

    pub(super) fn kept(&self) -> Keep<&[usize]> {
        Keep(&self.axes)
    }
}

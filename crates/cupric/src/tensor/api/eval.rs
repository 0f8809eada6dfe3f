//! Computing several tensors at once.

use std::sync::Arc;

use crate::Result;
use crate::tensor::value::Value;
use crate::tensor::{Tensor, with_call_site};

mod sealed {
    use super::{Result, Value};

    pub trait AnyTensor {
        fn contents(&self) -> Result<&Value>;
    }
}

/// A [`Tensor`] of any element type.
pub trait AnyTensor: sealed::AnyTensor {}

impl<T> AnyTensor for Tensor<T> {}

impl<T> sealed::AnyTensor for Tensor<T> {
    fn contents(&self) -> Result<&Value> {
        self.value()
    }
}

/// Queues the pending operations of several tensors, without waiting for them. Tensors of one shape
/// and stream share a kernel, so what they have in common is read and computed once. If that
/// kernel fails, as on a bad index, so do all its results.
///
/// Fails if a tensor holds an error, or memory cannot be allocated.
///
/// ```
/// # let stream = cupric::Device::best()?.stream()?;
/// let x = cupric::Tensor::from_slice(&stream, &[3.0f32, 9.0, 6.0], [3])?;
/// let (mean, greatest, position) = (x.mean(), x.max(), x.argmax());
/// cupric::tensor::eval(&[&mean, &greatest, &position])?; // one pass over `x`
/// assert_eq!((mean.item()?, greatest.item()?, position.item()?), (6.0, 9.0, 1));
/// # Ok::<(), cupric::Error>(())
/// ```
#[track_caller]
pub fn eval(tensors: &[&dyn AnyTensor]) -> Result<()> {
    let values = tensors.iter().map(|tensor| tensor.contents());
    let mut values = values.collect::<Result<Vec<_>>>()?;
    while let Some(stream_state) = values.first().map(|first| first.stream_state()) {
        let is_alike = |value: &mut &Value| Arc::ptr_eq(value.stream_state(), stream_state);
        let alike = Vec::from_iter(values.extract_if(.., is_alike));
        with_call_site("eval", Value::evaluate_together(&alike))?;
    }
    Ok(())
}

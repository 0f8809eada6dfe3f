//! The libraries as methods of tensors. Each method checks shapes, merges the batch axes,
//! allocates the result, and calls the library with a cached handle.

mod attention;
#[cfg(feature = "dnn")]
mod dnn;
#[cfg(feature = "fft")]
mod fft;
mod handles;
mod linear;
#[cfg(feature = "solver")]
mod solver;
#[cfg(feature = "sparse")]
mod sparse;

use bytemuck::Pod;

#[cfg(feature = "dnn")]
pub use self::dnn::Convolution1d;
pub(in crate::tensor) use self::handles::Handles;
use crate::command::Extents;
use crate::tensor::{Storable, Tensor};
use crate::{Error, Result, Strided, StridedMut};

/// A view of a tensor as `U`, which the caller has found to be its type by comparing `DType`s.
fn view_as<U: Pod, const RANK: usize>(x: &Tensor<impl Storable>) -> Result<Strided<'_, U, RANK>> {
    let view = x.view::<RANK>()?;
    Ok(Strided::new(view.region, 0, view.axes))
}

/// A mutable [`view_as`].
fn view_mut_as<U: Pod, const RANK: usize>(
    x: &mut Tensor<impl Storable>,
) -> Result<StridedMut<'_, U, RANK>> {
    let view = x.view_mut::<RANK>()?;
    Ok(StridedMut::new(view.region, 0, view.axes))
}

impl<T: Storable> Tensor<T> {
    /// Fails unless a bias is on this tensor's device, and has one element for each output.
    fn check_bias(&self, bias: Option<&Self>, outputs: usize) -> Result<()> {
        let Some(bias) = bias else { return Ok(()) };
        self.check_device(bias)?;
        match bias.shape()? {
            [len] if *len == outputs => Ok(()),
            shape => Err(Error::invalid(format!(
                "the bias is {}, but must be a vector of {outputs}, like the weight's first axis",
                Extents(shape)
            ))),
        }
    }
}

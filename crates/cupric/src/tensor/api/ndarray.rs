//! Copies to and from the arrays of the `ndarray` crate.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::tensor::{Storable, Tensor};
use crate::{Error, Result, Stream};

impl<T: Storable> Tensor<T> {
    /// Copies an `ndarray` array or view, in any layout. Fails as [`alloc`](Self::alloc) does.
    #[doc(alias = "from_numpy")]
    #[track_caller]
    pub fn from_ndarray<D: Dimension>(stream: &Stream, array: &ArrayRef<T, D>) -> Result<Self> {
        let packed = array.as_standard_layout();
        Self::from_slice(stream, packed.as_slice().unwrap_or_default(), array.shape())
    }

    /// Waits for the elements, and copies them to the host. Fails as [`to_vec`](Self::to_vec) does.
    #[doc(alias = "numpy")]
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape()?, self.to_vec()?).map_err(Error::invalid)
    }
}

//! A sparse matrix times a dense tensor.

use super::handles::handle;
use crate::command::Extents;
use crate::sparse::{Coo, Csr, Sparse, SparseView};
use crate::tensor::api::composite::composite;
use crate::tensor::{Storable, Tensor};
use crate::{Error, Result, Scalar};

impl<T: Scalar + Storable<Stored = T>> SparseView<'_, T> {
    /// Multiplies a vector, or each matrix of a `[.., rows, columns]` tensor, on that tensor's
    /// stream. The result is dense.
    ///
    /// Fails if `dense` holds an error, the devices or the sizes do not agree, or as
    /// [`Sparse::new`] does.
    #[doc(alias = "spmm")]
    #[track_caller]
    pub fn matmul(&self, dense: &Tensor<T>) -> Result<Tensor<T>> {
        composite("matmul", || {
            let (stream, shape, [m, k]) = (dense.stream()?, dense.shape()?, self.shape());
            let inner = shape.len().saturating_sub(2);
            if shape.get(inner) != Some(&k) {
                return Err(Error::invalid(format!(
                    "{m}×{k} cannot be multiplied by {}; the columns of the first must equal the rows of the second",
                    Extents(shape)
                )));
            }
            // The matrices of a batch go side by side, so that the sparse one is read once.
            let beside = dense.transpose(0, inner);
            let others = &beside.shape()?[1..];
            let n = others.iter().product();
            let (b, mut c) = (beside.reshape([k, n]), Tensor::<T>::alloc(stream, [m, n])?);
            let sparse = handle(stream, Sparse::new, Sparse::on)?;
            sparse.spmm(T::ONE, *self, b.view::<2>()?, T::ZERO, c.view_mut::<2>()?)?;
            c.reshape([&[m], others].concat())
                .transpose(0, inner)
                .checked()
        })
    }
}

macro_rules! matrices {
    ($($name:ident),+) => {$(
        impl<T: Scalar + Storable<Stored = T>> $name<T> {
            /// This matrix times a dense tensor, as [`SparseView::matmul`]. It fails likewise.
            #[track_caller]
            pub fn matmul(&self, dense: &Tensor<T>) -> Result<Tensor<T>> {
                SparseView::from(self).matmul(dense)
            }
        }
    )+};
}

matrices!(Csr, Coo);

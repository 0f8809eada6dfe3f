//! The linear layer, whose bias is added in the GEMM's epilogue.

use super::{view_as, view_mut_as};
use crate::blas::{Blas, Element, Epilogue, Factor, Fusable};
use crate::command::Extents;
use crate::kernel::{Bf16, F16};
use crate::tensor::api::composite::composite;
use crate::tensor::{Floating, Tensor};
use crate::{DType, Error, Result};

impl<T: Floating> Tensor<T> {
    /// `self @ weight.t() + bias`. As in PyTorch, this tensor is `[.., inputs]`, `weight` is
    /// `[outputs, inputs]`, and `bias` is `[outputs]`.
    ///
    /// Where [`matmul`](Self::matmul) uses `blas`, the bias is added before the sum is rounded, and
    /// on a GPU in the same cuBLASLt kernel.
    ///
    /// Fails if a tensor holds an error, or their devices or shapes do not agree.
    #[doc(alias = "addmm")]
    #[doc(alias = "dense")]
    #[track_caller]
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result<Self> {
        composite("linear", || {
            self.check_device(weight)?;
            let (batch, [outputs, inputs]) = match (self.shape()?, weight.shape()?) {
                ([batch @ .., len], &[outputs, inputs]) if *len == inputs => {
                    (batch, [outputs, inputs])
                }
                (own, other) => {
                    return Err(Error::invalid(format!(
                        "the input is {} and the weight {}; they must be [.., inputs] and [outputs, inputs]",
                        Extents(own),
                        Extents(other)
                    )));
                }
            };
            self.check_bias(bias, outputs)?;
            let Some(bias) = bias else {
                return self.matmul(&weight.t());
            };
            let stream = self.stream()?;
            let Some(blas) = self.value()?.stream_state().blas()? else {
                return (self.matmul(&weight.t())? + bias).checked();
            };
            let rows = batch.iter().product();
            let mut y = Self::alloc(stream, [rows, outputs])?;
            let all = [&self.reshape([rows, inputs]), weight, bias];
            match T::DTYPE {
                DType::F16 => fused::<F16, _>(blas, [1.0, 0.0], all, &mut y),
                DType::Bf16 => fused::<Bf16, _>(blas, [1.0, 0.0], all, &mut y),
                DType::F32 => fused::<f32, _>(blas, [1.0, 0.0], all, &mut y),
                DType::F64 => fused::<f64, _>(blas, [1.0, 0.0], all, &mut y),
                other => other.unreachable(),
            }?;
            y.reshape([batch, &[outputs]].concat()).checked()
        })
    }
}

fn fused<U: Fusable<U, U, Factor = F, Bias = U>, F: Element>(
    blas: &Blas,
    factors: [F; 2],
    [x, weight, bias]: [&Tensor<impl Floating>; 3],
    y: &mut Tensor<impl Floating>,
) -> Result<()> {
    let ([one, zero], y) = (factors.map(Factor::Host), view_mut_as::<U, 2>(y)?);
    let (x, weight) = (view_as::<U, 2>(x)?, view_as::<U, 2>(weight)?);
    let epilogue = Epilogue::new().bias(view_as::<U, 1>(bias)?);
    blas.gemm_fused(one, x, weight.t(), zero, y, epilogue)
}

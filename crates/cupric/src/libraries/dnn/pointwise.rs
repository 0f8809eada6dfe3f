//! Activations, and the epilogue of a convolution. Both devices run the same kernels.

use super::element::with_element;
use super::job::DnnCall;
use super::kernels::RUN;
use super::layout::{around, order_of};
use super::task::Fusion;
use super::{Dnn, Element, kernels};
use crate::library::{
    Access, Activation, AnyRank, AnyRankMut, CallScope, Epilogue, Input, SameRank, Terms,
};
use crate::memory::argument;
use crate::runtime::Region;
use crate::{DType, IntoView, Result, Stream, StridedMut, View, ViewMut};

/// An epilogue's bias and residual, staged in contiguous memory.
pub(super) struct StagedTerms<'a, T> {
    bias: Option<Input<'a, T, 1>>,
    residual: Option<Input<'a, T, 4>>,
}

impl<'a, T: Element> Terms<'a, T> {
    pub(super) fn fusion(&self) -> Fusion {
        Fusion {
            has_bias: self.bias.is_some(),
            has_residual: self.residual.is_some(),
            activation: self.activation,
        }
    }

    pub(super) fn check(&self, job: DnnCall<'_>, y: [usize; 4]) -> Result<()> {
        if let Some(bias) = self.bias {
            job.per_channel("bias", bias.len(), y[1])?;
        }
        (self.residual).map_or(Ok(()), |z| {
            job.expect(("residual", z.shape()), ("`y` is", y))
        })
    }

    pub(super) fn stage(self, job: DnnCall<'a>, order: [usize; 4]) -> Result<StagedTerms<'a, T>> {
        let bias = self.bias.map(|bias| job.input("bias", bias, [0]));
        let residual = self.residual.map(|z| job.input("residual", z, order));
        Ok(StagedTerms {
            bias: bias.transpose()?,
            residual: residual.transpose()?,
        })
    }
}

impl<T: Element> StagedTerms<'_, T> {
    /// The bias and the residual.
    pub(super) fn accesses(&self) -> [Option<Access<'_>>; 2] {
        let bias = self.bias.as_ref().map(|bias| bias.view().read());
        [bias, self.residual.as_ref().map(|z| z.view().read())]
    }
}

impl Dnn {
    /// Applies an activation to each element: `y = activation(x)`.
    #[doc(alias = "relu")]
    #[doc(alias = "sigmoid")]
    #[doc(alias = "tanh")]
    #[doc(alias = "cudnnActivationForward")]
    pub fn activate<'a, T: Element, A: SameRank<B>, B>(
        &self,
        activation: Activation,
        x: impl IntoView<AnyRank<'a, T, A>>,
        y: impl IntoView<AnyRankMut<'a, T, B>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (job, x, y) = (
            self.job("activate"),
            argument!(activate, x),
            argument!(activate, y),
        );
        job.expect(("y", y.shape()), ("`x` is", x.shape()))?;
        let (x, y) = (x.padded, y.padded);
        let order = order_of(y.strides());
        let (x, mut y) = (job.input("x", x, order)?, job.output("y", y, order)?);
        let (launch, function) = (
            self.stream.over(x.view().len().div_ceil(RUN)),
            activation as u32,
        );
        let (from, to) = (x.view().region, y.view_mut().region);
        with_element!(T::DTYPE, E => {
            kernels::activate::<E>(launch, function, 0, 1, None, Some(View::new(from)), ViewMut::new(to))
        })?;
        y.finish()
    }

    /// Computes the gradient `dx` of an activation's input `x`, from the gradient `dy` of its result.
    #[doc(alias = "cudnnActivationBackward")]
    pub fn activate_backward<'a, T: Element, A: SameRank<B> + SameRank<C>, B, C>(
        &self,
        activation: Activation,
        x: impl IntoView<AnyRank<'a, T, A>>,
        dy: impl IntoView<AnyRank<'a, T, B>>,
        dx: impl IntoView<AnyRankMut<'a, T, C>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (job, x, dy, dx) = (
            self.job("activate_backward"),
            argument!(activate_backward, x),
            argument!(activate_backward, dy),
            argument!(activate_backward, dx),
        );
        job.expect(("dy", dy.shape()), ("`x` is", x.shape()))?;
        job.expect(("dx", dx.shape()), ("`x` is", x.shape()))?;
        let (x, dy, dx) = (x.padded, dy.padded, dx.padded);
        let (order, launch) = (
            order_of(dx.strides()),
            self.stream.over(x.len().div_ceil(RUN)),
        );
        let (x, dy) = (job.input("x", x, order)?, job.input("dy", dy, order)?);
        let mut dx = job.output("dx", dx, order)?;
        let (from, to) = ([x.view().region, dy.view().region], dx.view_mut().region);
        with_element!(T::DTYPE, E => {
            let [x, dy] = from.map(View::new);
            kernels::activate_backward::<E>(launch, activation as u32, x, dy, ViewMut::new(to))
        })?;
        dx.finish()
    }

    /// `y = activation(y + bias + residual)`, in place and in one pass.
    pub fn apply<'a, T: Element>(
        &self,
        epilogue: Epilogue<'a, T>,
        y: impl IntoView<StridedMut<'a, T, 4>>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let (job, y, epilogue) = (self.job("apply"), argument!(apply, y), epilogue.terms()?);
        let (shape, order) = (y.shape(), order_of(y.strides()));
        epilogue.check(job, shape)?;
        let (terms, mut y) = (epilogue.stage(job, order)?, job.updated("y", y, order)?);
        let terms = terms.accesses().map(|term| Some(term?.region));
        let kind = (T::DTYPE, epilogue.activation);
        apply_contiguous(
            &self.stream,
            kind,
            (shape, order),
            terms,
            y.view_mut().region,
        )?;
        y.finish()
    }
}

/// Applies an epilogue in place to images of `shape`, which are contiguous with their axes in `order`.
pub(super) fn apply_contiguous(
    stream: &Stream,
    (ty, activation): (DType, Activation),
    (shape, order): ([usize; 4], [usize; 4]),
    terms: [Option<Region<'_>>; 2],
    y: Region<'_>,
) -> Result<()> {
    let [outer, channels, period] = around(1, shape, order);
    let launch = stream.over((outer * channels * period).div_ceil(RUN));
    with_element!(ty, E => {
        let [bias, residual] = terms.map(|term| term.map(View::new));
        kernels::activate::<E>(launch, activation as u32, 1, period, bias, residual, ViewMut::new(y))
    })
}

//! Convolutions and their gradients.

use arrayvec::ArrayVec;

use super::job::DnnCall;
use super::pointwise::apply_contiguous;
use super::task::{Pass, Problem};
use super::window::{Window, plane};
use super::{Dnn, Element, Epilogue, Layout, cpu};
use crate::library::{CallScope, Extents, continuing};
use crate::memory::argument;
use crate::{Error, IntoView, Result, Strided, StridedMut, ViewMut};

/// The stride, padding, dilation and groups of a 2-D convolution. Each pair is `[height, width]`.
///
/// Filters are `[output channels, input channels / groups, height, width]`. As in PyTorch, they are not
/// flipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    window: Window,
    groups: usize,
}

/// How a GPU chooses among cuDNN's algorithms, when it first meets a convolution.
#[doc(alias = "benchmark")]
#[doc(alias = "deterministic")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Search {
    /// Times the likely algorithms, which can take seconds. The last bits of results may vary.
    #[default]
    Timed,
    /// Takes cuDNN's first suggestion that gives the same bits in every run.
    Heuristic,
}

impl Convolution {
    /// A stride and a dilation of 1, no padding, and one group.
    pub const fn new() -> Self {
        Self {
            window: Window::DENSE,
            groups: 1,
        }
    }

    /// Sets the step between neighbouring positions of the filter.
    #[must_use]
    pub const fn stride(mut self, stride: [usize; 2]) -> Self {
        self.window.stride = stride;
        self
    }

    /// Sets how many zeros surround the image, on each side.
    #[must_use]
    pub const fn padding(mut self, padding: [usize; 2]) -> Self {
        self.window.padding = padding;
        self
    }

    /// Sets the spacing, in pixels, between neighbouring elements of the filter.
    #[must_use]
    pub const fn dilation(mut self, dilation: [usize; 2]) -> Self {
        self.window.dilation = dilation;
        self
    }

    /// Splits the channels of the input and of the output into groups that do not mix.
    #[must_use]
    pub const fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The shape of the result, for images of shape `x` and filters of shape `w`. Fails if the channels do
    /// not match the groups, or the filter does not fit in the padded image.
    pub fn output_shape(&self, x: [usize; 4], w: [usize; 4]) -> Result<[usize; 4]> {
        let groups = self.groups;
        let broken = match () {
            () if groups == 0 => "there must be at least one group",
            () if w[1].checked_mul(groups) != Some(x[1]) => {
                "the channels of the images must equal those of a filter times the groups"
            }
            () if !w[0].is_multiple_of(groups) => "the groups must divide the number of filters",
            () => {
                let [height, width] = self.window.places(plane(x), plane(w))?;
                return Ok([x[0], w[0], height, width]);
            }
        };
        let (x, w) = (Extents(&x), Extents(&w));
        Err(Error::invalid(format!(
            "the images are {x}, the filters {w} and the groups {groups}; {broken}"
        )))
    }

    fn check(
        &self,
        job: DnnCall<'_>,
        [x, w]: [[usize; 4]; 2],
        y: (&str, [usize; 4]),
    ) -> Result<()> {
        let expected = job.named(self.output_shape(x, w))?;
        job.expect(y, ("the convolution gives", expected))
    }
}

impl Default for Convolution {
    fn default() -> Self {
        Self::new()
    }
}

impl Dnn {
    /// Convolves images `x` with filters `w`.
    ///
    /// On a GPU the first call with given sizes [finds its algorithm](Search), and waits for that.
    #[doc(alias = "conv2d")]
    #[doc(alias = "cudnnConvolutionForward")]
    pub fn conv<'a, T: Element>(
        &self,
        conv: Convolution,
        x: impl IntoView<Strided<'a, T, 4>>,
        w: impl IntoView<Strided<'a, T, 4>>,
        y: impl IntoView<StridedMut<'a, T, 4>>,
    ) -> Result<()> {
        let inputs = [("x", argument!(conv, x)), ("w", argument!(conv, w))];
        let (job, pass) = (self.job("conv"), Pass::Forward);
        self.convolve(
            job,
            conv,
            pass,
            inputs,
            ("y", argument!(conv, y)),
            Epilogue::new(),
        )
    }

    /// `y = activation(conv(x, w) + bias + residual)`, in one kernel where that is faster.
    #[doc(alias = "cudnnConvolutionBiasActivationForward")]
    pub fn conv_fused<'a, T: Element>(
        &self,
        conv: Convolution,
        x: impl IntoView<Strided<'a, T, 4>>,
        w: impl IntoView<Strided<'a, T, 4>>,
        y: impl IntoView<StridedMut<'a, T, 4>>,
        epilogue: Epilogue<'a, T>,
    ) -> Result<()> {
        let inputs = [
            ("x", argument!(conv_fused, x)),
            ("w", argument!(conv_fused, w)),
        ];
        let (job, pass) = (self.job("conv_fused"), Pass::Forward);
        self.convolve(
            job,
            conv,
            pass,
            inputs,
            ("y", argument!(conv_fused, y)),
            epilogue,
        )
    }

    /// Computes the gradient `dx` of the images from the gradient `dy` of the result. This is also the
    /// transposed convolution.
    #[doc(alias = "conv_transpose2d")]
    #[doc(alias = "cudnnConvolutionBackwardData")]
    pub fn conv_backward_data<'a, T: Element>(
        &self,
        conv: Convolution,
        w: impl IntoView<Strided<'a, T, 4>>,
        dy: impl IntoView<Strided<'a, T, 4>>,
        dx: impl IntoView<StridedMut<'a, T, 4>>,
    ) -> Result<()> {
        let inputs = [
            ("w", argument!(conv_backward_data, w)),
            ("dy", argument!(conv_backward_data, dy)),
        ];
        let (job, pass) = (self.job("conv_backward_data"), Pass::BackwardData);
        self.convolve(
            job,
            conv,
            pass,
            inputs,
            ("dx", argument!(conv_backward_data, dx)),
            Epilogue::new(),
        )
    }

    /// Computes the gradient `dw` of the filters from the gradient `dy` of the result.
    #[doc(alias = "conv2d_weight")]
    #[doc(alias = "cudnnConvolutionBackwardFilter")]
    pub fn conv_backward_filter<'a, T: Element>(
        &self,
        conv: Convolution,
        x: impl IntoView<Strided<'a, T, 4>>,
        dy: impl IntoView<Strided<'a, T, 4>>,
        dw: impl IntoView<StridedMut<'a, T, 4>>,
    ) -> Result<()> {
        let inputs = [
            ("x", argument!(conv_backward_filter, x)),
            ("dy", argument!(conv_backward_filter, dy)),
        ];
        let (job, pass) = (self.job("conv_backward_filter"), Pass::BackwardFilter);
        self.convolve(
            job,
            conv,
            pass,
            inputs,
            ("dw", argument!(conv_backward_filter, dw)),
            Epilogue::new(),
        )
    }

    /// Checks and queues one pass of a convolution. The inputs are in the order of a [`Problem`]'s operands.
    fn convolve<T: Element>(
        &self,
        job: DnnCall<'_>,
        conv: Convolution,
        pass: Pass,
        inputs: [(&str, Strided<'_, T, 4>); 2],
        (name, output): (&str, StridedMut<'_, T, 4>),
        epilogue: Epilogue<'_, T>,
    ) -> Result<()> {
        let _scope = CallScope::enter();
        let mut all = ArrayVec::<_, 3>::from_iter(inputs.map(|(name, view)| (name, view.axes)));
        all.insert(pass as usize, (name, output.axes));
        let axes = [0, 1, 2].map(|operand| all[operand].1);
        let shapes @ [x, w, y] = axes.map(|axes| axes.shape);
        conv.check(job, [x, w], (all[2].0, y))?;
        let epilogue = epilogue.terms()?;
        epilogue.check(job, y)?;
        if output.is_empty() {
            return Ok(());
        }

        let layout = if self.gpu.is_none() && cpu::suits_planes(pass, conv.window, &axes) {
            Layout::ChannelsFirst
        } else {
            job.layout(&axes)
        };
        let (order, fusion) = (layout.order(), epilogue.fusion());
        let [first, second] = inputs.map(|(name, view)| job.input(name, view, order));
        let (inputs, terms) = ([first?, second?], epilogue.stage(job, order)?);
        let mut output = job.output(name, output, order)?;
        let mut operands = ArrayVec::<_, 5>::from_iter(inputs.iter().map(|x| x.view().read()));
        operands.insert(pass as usize, output.view_mut().overwrite());
        operands.extend(terms.accesses().into_iter().flatten());
        if inputs.iter().any(|input| input.view().is_empty()) {
            // Every output is an empty sum, which cuDNN refuses to compute.
            let (terms, result) = (fusion.regions(&operands), operands[pass as usize].region);
            let kind = (T::DTYPE, fusion.activation);
            self.stream.fill(T::ZERO, ViewMut::new(result))?;
            if !fusion.is_empty() {
                continuing(|| apply_contiguous(&self.stream, kind, (y, order), terms, result))?;
            }
        } else {
            let problem = Problem {
                pass,
                ty: T::DTYPE,
                layout,
                window: conv.window,
                shapes,
                fusion,
            };
            // SAFETY: the operands have these shapes, which agree, and are in this layout.
            unsafe { job.convolve(problem, &operands) }?;
        }
        drop(operands);
        output.finish()
    }
}

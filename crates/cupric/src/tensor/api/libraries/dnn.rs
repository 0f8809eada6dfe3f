//! Convolution and pooling.

use super::handles::handle;
use crate::command::Extents;
use crate::dnn::{self, Convolution, Dnn, Epilogue, Pooling};
use crate::tensor::api::composite::composite;
use crate::tensor::{Floating, Tensor};
use crate::{Error, Result, Strided, StridedMut};

/// The stride, padding, dilation and groups of [`Tensor::conv1d`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Convolution1d(Convolution);

impl Convolution1d {
    /// A stride and a dilation of 1, no padding, and one group.
    pub const fn new() -> Self {
        Self(Convolution::new())
    }

    /// Sets the step between neighbouring positions of the filter.
    pub const fn stride(self, stride: usize) -> Self {
        Self(self.0.stride([1, stride]))
    }

    /// Sets how many zeros are added at each end.
    pub const fn padding(self, padding: usize) -> Self {
        Self(self.0.padding([0, padding]))
    }

    /// Sets the spacing between neighbouring elements of the filter.
    pub const fn dilation(self, dilation: usize) -> Self {
        Self(self.0.dilation([1, dilation]))
    }

    /// Splits the channels of the input and of the output into groups that do not mix.
    pub const fn groups(self, groups: usize) -> Self {
        Self(self.0.groups(groups))
    }
}

impl<T: Floating + dnn::Element> Tensor<T> {
    /// Convolves `[.., channels, height, width]` with a weight of
    /// `[outputs, channels / groups, height, width]`, and adds a bias of `[outputs]`. As in PyTorch,
    /// the filters are not flipped.
    ///
    /// On a GPU the first call with given sizes [finds its algorithm](dnn::Search::Timed), and
    /// waits for that. Fails if a tensor holds an error, their devices or shapes do not agree, or
    /// as [`Dnn::new`] does.
    ///
    /// ```
    /// use cupric::Tensor;
    /// use cupric::dnn::Convolution;
    ///
    /// # let stream = cupric::Device::best()?.stream()?;
    /// let image = Tensor::<f32>::ones(&stream, [3, 2, 2])?;
    /// let weight = Tensor::ones(&stream, [1, 3, 3, 3])?;
    /// let sums = image.conv2d(&weight, None, Convolution::new().padding([1, 1]))?;
    /// assert_eq!((sums.shape()?, sums.to_vec()?), (&[1, 2, 2][..], vec![12.0; 4]));
    /// # Ok::<(), cupric::Error>(())
    /// ```
    #[track_caller]
    pub fn conv2d(&self, weight: &Self, bias: Option<&Self>, conv: Convolution) -> Result<Self> {
        composite("conv2d", || self.convolve(2, weight, bias, conv))
    }

    /// [`conv2d`](Self::conv2d) for `[.., channels, length]`, with a weight of
    /// `[outputs, channels / groups, length]`. It fails likewise.
    #[track_caller]
    pub fn conv1d(&self, weight: &Self, bias: Option<&Self>, conv: Convolution1d) -> Result<Self> {
        composite("conv1d", || self.convolve(1, weight, bias, conv.0))
    }

    /// Convolves along the last `spatial` axes, which are 1 or 2.
    fn convolve(
        &self,
        spatial: usize,
        weight: &Self,
        bias: Option<&Self>,
        conv: Convolution,
    ) -> Result<Self> {
        self.check_device(weight)?;
        let (own, filters) = (self.shape()?, weight.shape()?);
        if own.len() <= spatial || filters.len() != spatial + 2 {
            return Err(Error::invalid(format!(
                "the input is {} and the weight {}; the input must have at least {} axes, and the weight {}",
                Extents(own),
                Extents(filters),
                spatial + 1,
                spatial + 2
            )));
        }
        self.check_bias(bias, filters[0])?;
        let (batch, x_shape) = as_images(own, spatial);
        let (x, w_shape) = (self.reshape(x_shape), as_images(filters, spatial).1);
        let shape = conv
            .output_shape(x_shape, w_shape)
            .map_err(|error| match spatial {
                1 => error.context("with a height of 1"),
                _ => error,
            })?;
        let reshaped = (spatial == 1).then(|| weight.reshape(w_shape));
        let w = reshaped.as_ref().unwrap_or(weight).view::<4>()?;
        let epilogue = match bias {
            Some(bias) => Epilogue::new().bias(bias.view::<1>()?),
            None => Epilogue::new(),
        };
        let y = x.layer(shape, |dnn, x, y| dnn.conv_fused(conv, x, w, y, epilogue))?;
        (y.reshape([batch, &shape[1..2], &shape[4 - spatial..]].concat())).checked()
    }

    /// Max or average pooling over the last two axes. A window of `[1, size]` pools the last only.
    ///
    /// Fails if the tensor holds an error or has under two axes, or as [`Pooling::output_shape`]
    /// and [`Dnn::new`] do.
    #[doc(alias = "max_pool2d")]
    #[doc(alias = "avg_pool2d")]
    #[doc(alias = "max_pool1d")]
    #[doc(alias = "avg_pool1d")]
    #[track_caller]
    pub fn pool(&self, pooling: Pooling) -> Result<Self> {
        composite("pool", || {
            let (outer, plane) = self.matrices()?;
            let images = match outer {
                [] => [1, 1, plane[0], plane[1]],
                _ => as_images(self.shape()?, 2).1,
            };
            let shape = pooling.output_shape(images)?;
            let y = (self.reshape(images)).layer(shape, |dnn, x, y| dnn.pool(pooling, x, y))?;
            y.reshape([outer, &shape[2..]].concat()).checked()
        })
    }

    /// Has `run` write a new tensor from this one. If the input's channels are last in memory, so
    /// are the result's, which saves the library a copy.
    fn layer(
        &self,
        shape @ [batch, channels, height, width]: [usize; 4],
        run: impl FnOnce(Dnn, Strided<'_, T, 4>, StridedMut<'_, T, 4>) -> Result<()>,
    ) -> Result<Self> {
        let (stream, x) = (self.stream()?, self.view::<4>()?);
        let (stored, order) = if x.shape()[1] > 1 && x.strides()[1] == 1 {
            ([batch, height, width, channels], [0, 3, 1, 2])
        } else {
            (shape, [0, 1, 2, 3])
        };
        let mut y = Self::alloc(stream, stored)?;
        run(
            handle(stream, Dnn::new, Dnn::on)?,
            x,
            y.view_mut()?.permute(order)?,
        )?;
        Ok(y.permute(order))
    }
}

/// The batch axes, and the shape as `[batch, channels, height, width]`.
fn as_images(shape: &[usize], spatial: usize) -> (&[usize], [usize; 4]) {
    let (batch, image) = shape.split_at(shape.len() - spatial - 1);
    let height = if spatial == 2 { image[1] } else { 1 };
    (
        batch,
        [batch.iter().product(), image[0], height, image[spatial]],
    )
}

//! Softmax, batch normalisation, and the gradient of pooling.

use std::ffi::c_void;

use arrayvec::ArrayVec;
use cupric_sys::MissingSymbol;
use cupric_sys::cudnn::{
    Cudnn, cudnnBatchNormMode_t, cudnnHandle_t, cudnnNanPropagation_t, cudnnPoolingMode_t,
    cudnnPoolingStruct, cudnnSoftmaxAlgorithm_t, cudnnSoftmaxMode_t, cudnnStatus_t,
    cudnnTensorStruct,
};

use super::{Gpu, check_sizes, data_type};
use crate::dnn::Pooling;
use crate::dnn::element::with_element;
use crate::dnn::pooling::Summary;
use crate::dnn::task::{ALIGNMENT, Layer, Step};
use crate::library::{Access, Call, Mode, output};
use crate::{Result, Stream};

/// An output is `ONE` times the result, plus `ZERO` times what it held, which is then not read.
const ONE: *const c_void = std::ptr::from_ref(&1.0f32).cast();
const ZERO: *const c_void = std::ptr::from_ref(&0.0f32).cast();
const PER_CHANNEL: cudnnBatchNormMode_t = cudnnBatchNormMode_t::SPATIAL;
/// cuDNN normalises up to 65,535 at once for inference. With this many, each part stays aligned.
const MOST_IMAGES: usize = (1 << 16) - ALIGNMENT as usize;

type Destroy<T> = unsafe fn(&Cudnn, *mut T) -> Result<cudnnStatus_t, MissingSymbol>;

/// It lives on the host alone, so queued work does not need it.
struct Described<T>(*mut T, &'static Cudnn, Destroy<T>);

impl<T> Drop for Described<T> {
    fn drop(&mut self) {
        // SAFETY: this is the function that destroys it.
        _ = unsafe { (self.2)(self.1, self.0) };
    }
}

impl Gpu {
    /// # Safety
    /// The operands are those that the layer describes.
    pub(in crate::dnn) unsafe fn run(
        &self,
        stream: &Stream,
        name: &'static str,
        layer: Layer,
        operands: &[Access<'_>],
    ) -> Result<()> {
        match layer.step {
            Step::PoolBackward(_, y) => check_sizes(name, &[layer.shape, y]),
            _ => check_sizes(name, &[layer.shape]),
        }?;
        let mut accesses = ArrayVec::<_, 9>::from_iter(operands.iter().copied());
        accesses.push(self.session.access(Mode::Read));
        let session = self.session.raw();
        let run = move |call: &Call<'_>| {
            let mut session = session.lock();
            // SAFETY: the caller's promise, and the lock lends the handle.
            unsafe { issue(session.cudnn, session.on(call.stream())?, layer, call) }
        };
        // SAFETY: cuDNN touches only the operands.
        unsafe { stream.call(name, &accesses, run) }
    }
}

/// # Safety
/// The call's accesses start with the operands that the layer describes.
unsafe fn issue(
    cudnn: &'static Cudnn,
    handle: cudnnHandle_t,
    layer: Layer,
    call: &Call<'_>,
) -> Result<()> {
    let (images, at) = (tensor(cudnn, layer, layer.shape)?, |operand| {
        call.pointer::<c_void>(operand)
    });
    let (x, accurate) = (images.0, cudnnSoftmaxAlgorithm_t::ACCURATE);
    // The two agree when there is one pixel, and the first is faster.
    let over = match layer.shape[2] {
        1 => cudnnSoftmaxMode_t::INSTANCE,
        _ => cudnnSoftmaxMode_t::CHANNEL,
    };
    // SAFETY: the caller's promise, and each pointer follows the descriptor of its shape.
    unsafe {
        match layer.step {
            Step::PoolBackward(pooling, shape) => {
                let window = window(cudnn, pooling)?;
                let y = tensor(cudnn, layer, shape)?;
                ask! {
                    cudnn.cudnnPoolingBackward(
                        handle, window.0, ONE, y.0, at(1), y.0, at(2), x, at(0), ZERO, x, at(3),
                    )
                }
            }
            Step::Softmax => {
                ask! { cudnn.cudnnSoftmaxForward(handle, accurate, over, ONE, x, at(0), ZERO, x, at(1)) }
            }
            Step::SoftmaxBackward => ask! {
                cudnn.cudnnSoftmaxBackward(handle, accurate, over, ONE, x, at(0), x, at(1), ZERO, x, at(2))
            },
            Step::Normalise { epsilon } => {
                let (vector, [batch, c, h, w]) = (per_channel(&images)?, layer.shape);
                let image_bytes = c * h * w * with_element!(layer.ty, E => size_of::<E>());
                (0..batch).step_by(MOST_IMAGES).try_for_each(|first| {
                    let part = tensor(cudnn, layer, [MOST_IMAGES.min(batch - first), c, h, w])?;
                    let [x, y] =
                        [at(0), at(1)].map(|all| all.wrapping_byte_add(first * image_bytes));
                    ask! {
                        cudnn.cudnnBatchNormalizationForwardInference(
                            handle, PER_CHANNEL, ONE, ZERO, part.0, x, part.0, y,
                            vector.0, at(2), at(3), at(4), at(5), epsilon,
                        )
                    }
                })
            }
            Step::Train { epsilon, momentum } => {
                let vector = per_channel(&images)?;
                ask! {
                    cudnn.cudnnBatchNormalizationForwardTraining(
                        handle, PER_CHANNEL, ONE, ZERO, x, at(0), x, at(1),
                        vector.0, at(2), at(3), momentum, at(4), at(5), epsilon, at(6), at(7),
                    )
                }
            }
            Step::NormaliseBackward { epsilon } => {
                let vector = per_channel(&images)?;
                ask! {
                    cudnn.cudnnBatchNormalizationBackward(
                        handle, PER_CHANNEL, ONE, ZERO, ONE, ZERO, x, at(0), x, at(1), x, at(2),
                        vector.0, at(3), at(4), at(5), epsilon, at(6), at(7),
                    )
                }
            }
        }
    }
}

fn blank(cudnn: &'static Cudnn) -> Result<Described<cudnnTensorStruct>> {
    // SAFETY: the pointer is valid for one write.
    let raw = output(|raw| unsafe { ask!(cudnn.cudnnCreateTensorDescriptor(raw)) })?;
    Ok(Described(raw, cudnn, Cudnn::cudnnDestroyTensorDescriptor))
}

fn tensor(
    cudnn: &'static Cudnn,
    layer: Layer,
    shape: [usize; 4],
) -> Result<Described<cudnnTensorStruct>> {
    let (tensor, ty) = (blank(cudnn)?, data_type(layer.ty));
    let [[n, c, h, w], [sn, sc, sh, sw]] =
        [shape, layer.layout.strides(shape)].map(|sizes| sizes.map(|size| size as i32));
    // SAFETY: the descriptor is alive.
    unsafe {
        ask! { cudnn.cudnnSetTensor4dDescriptorEx(tensor.0, ty, n, c, h, w, sn, sc, sh, sw) }
    }?;
    Ok(tensor)
}

fn per_channel(images: &Described<cudnnTensorStruct>) -> Result<Described<cudnnTensorStruct>> {
    let (cudnn, vector) = (images.1, blank(images.1)?);
    // SAFETY: the descriptors are alive.
    unsafe { ask!(cudnn.cudnnDeriveBNTensorDescriptor(vector.0, images.0, PER_CHANNEL)) }?;
    Ok(vector)
}

fn window(cudnn: &'static Cudnn, pooling: Pooling) -> Result<Described<cudnnPoolingStruct>> {
    let mode = match pooling.summary {
        Summary::Max => cudnnPoolingMode_t::MAX_DETERMINISTIC,
        Summary::Average => cudnnPoolingMode_t::AVERAGE_COUNT_INCLUDE_PADDING,
        Summary::AverageInside => cudnnPoolingMode_t::AVERAGE_COUNT_EXCLUDE_PADDING,
    };
    let pairs = [pooling.size, pooling.window.padding, pooling.window.stride];
    let [size, padding, stride] = pairs.map(|pair| pair.map(|n| n as i32));
    // SAFETY: the pointer is valid for one write.
    let raw = output(|raw| unsafe { ask!(cudnn.cudnnCreatePoolingDescriptor(raw)) })?;
    let window = Described(raw, cudnn, Cudnn::cudnnDestroyPoolingDescriptor);
    // SAFETY: the descriptor is alive.
    unsafe {
        ask! {
            cudnn.cudnnSetPooling2dDescriptor(
                raw, mode, cudnnNanPropagation_t::PROPAGATE_NAN,
                size[0], size[1], padding[0], padding[1], stride[0], stride[1],
            )
        }
    }?;
    Ok(window)
}

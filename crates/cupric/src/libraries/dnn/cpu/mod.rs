//! Convolutions and the gradient of pooling on the CPU, in `f32`. Narrow elements are widened first.
//! The channels are last, unless a convolution [`suits_planes`].

mod convolution;
mod depthwise;
mod gemm;
mod grouped;
mod pooling;

use std::borrow::Cow;

use rayon::prelude::*;

use self::convolution::{Epilogue, Geometry};
pub(super) use self::depthwise::suits_planes;
use super::Layout;
use super::element::with_element;
use super::task::{Pass, PoolGradient, Problem};
use crate::kernel::Float;
use crate::library::{Call, zeros};
use crate::{DType, Result};

/// Fewer elements than this are not worth another core.
const GRAIN: usize = 1 << 14;

/// A call's operands of one type.
struct Operands<'a>(&'a Call<'a>, DType);

impl<'a> Operands<'a> {
    /// # Safety
    /// The operand has this type, and is only read.
    unsafe fn read(&self, index: usize) -> Result<Cow<'a, [f32]>> {
        let Self(call, ty) = *self;
        if ty == DType::F32 {
            // SAFETY: the caller's promise.
            return Ok(Cow::Borrowed(unsafe { call.slice(index) }));
        }
        with_element!(ty, E => {
            // SAFETY: the caller's promise.
            let narrow = unsafe { call.slice::<E>(index) };
            let mut wide = zeros(narrow.len())?;
            convert(narrow, &mut wide, E::to_f32);
            Ok(Cow::Owned(wide))
        })
    }

    /// # Safety
    /// The operand has this type, and is an output.
    unsafe fn write(
        &self,
        index: usize,
        fill: impl FnOnce(&mut [f32]) -> Result<()>,
    ) -> Result<()> {
        let Self(call, ty) = *self;
        if ty == DType::F32 {
            // SAFETY: the caller's promise.
            return fill(unsafe { call.slice_mut(index) });
        }
        with_element!(ty, E => {
            // SAFETY: the caller's promise.
            let narrow = unsafe { call.slice_mut::<E>(index) };
            let mut wide = zeros(narrow.len())?;
            fill(&mut wide).map(|()| convert(&wide, narrow, E::from_f32))
        })
    }
}

fn convert<A: Float, B: Float>(from: &[A], to: &mut [B], cast: impl Fn(A) -> B + Sync) {
    let parts = to.par_chunks_mut(GRAIN).zip(from.par_chunks(GRAIN));
    parts.for_each(|(to, from)| to.iter_mut().zip(from).for_each(|(to, x)| *to = cast(*x)));
}

/// # Safety
/// The call's accesses are the operands that the problem describes.
pub(super) unsafe fn convolve(problem: Problem, call: &Call<'_>) -> Result<()> {
    let (all, geometry) = (Operands(call, problem.ty), Geometry::new(&problem));
    // SAFETY: the caller's promise.
    unsafe {
        all.write(problem.pass as usize, |output| match problem.pass {
            Pass::Forward => {
                let terms = problem.fusion.operands();
                let [bias, residual] = terms.map(|term| term.map(|at| all.read(at)).transpose());
                let (bias, residual) = (bias?, residual?);
                let epilogue = Epilogue {
                    bias: bias.as_deref(),
                    residual: residual.as_deref(),
                    activation: problem.fusion.activation,
                };
                let (x, w) = (all.read(0)?, all.read(1)?);
                if problem.layout == Layout::ChannelsFirst {
                    geometry.forward_planes(&x, &w, epilogue, output);
                    return Ok(());
                }
                geometry.forward(&x, &w, epilogue, output)
            }
            Pass::BackwardData => geometry.backward_data(&all.read(1)?, &all.read(2)?, output),
            Pass::BackwardFilter => geometry.backward_filter(&all.read(0)?, &all.read(2)?, output),
        })
    }
}

/// # Safety
/// The call's accesses are the operands that the task describes.
pub(super) unsafe fn pool_backward(task: PoolGradient, call: &Call<'_>) -> Result<()> {
    let all = Operands(call, task.ty);
    // SAFETY: the caller's promise.
    unsafe {
        all.write(3, |dx| {
            pooling::backward(task.pooling, task.shapes, &all.read(0)?, &all.read(2)?, dx)
        })
    }
}

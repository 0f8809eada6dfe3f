//! Narrow types and epilogues. The GEMM itself runs in `f32` or `f64`, which holds the inputs
//! exactly.

use faer::MatRef;

use super::loops::map;
use super::{CpuCall, Work};
use crate::blas::argument::{Argument, Number};
use crate::blas::{Activation, Element};
use crate::kernel::{Bf16, E4M3, E5M2, F16, Float};
use crate::libraries::cpu::{self, Matrix, Narrow, Output};
use crate::library::activation;
use crate::library::{Mode, continuing};
use crate::{DType, Real, Result};

impl<'a> CpuCall<'a> {
    pub(in crate::libraries::blas) fn fused(
        self,
        factors: [Number<'_>; 2],
        [a, b, c]: [Argument<'a>; 3],
        bias: Option<Argument<'a>>,
        activation: Activation,
    ) -> Result<()> {
        let is_16_bit = matches!(a.ty, DType::F16 | DType::Bf16);
        if is_16_bit && bias.is_none() && activation == Activation::Identity {
            return self.gemm_16_bit(factors, [a, b, c]);
        }
        let wide = match (c.ty, factors[1].mode()) {
            (ty, _) if ty.is_scalar() => c,
            (_, Mode::Overwrite) => self.scratch.take(self.stream, a.ty.scalar(), c.shape)?,
            _ => c.region.forget_failure().and_then(|()| self.widen(c))?,
        };
        if is_16_bit {
            self.gemm_16_bit(factors, [a, b, wide])?;
        } else {
            self.gemm(factors, self.widen(a)?, self.widen(b)?, wide)?;
        }
        let output = ([wide], Mode::Update);
        let bias = bias.map(|bias| self.widen(bias)).transpose()?;
        let rows = bias.map(|bias| [bias.t().repeated(1, c.rows())]);
        continuing(|| match (rows, wide.ty.scalar()) {
            (None, _) if activation == Activation::Identity => Ok(()),
            (None, DType::F32) => self.run([], [], output, move |work| {
                finish::<f32, 0>(work, activation)
            }),
            (None, _) => self.run([], [], output, move |work| {
                finish::<f64, 0>(work, activation)
            }),
            (Some(rows), DType::F32) => self.run([], rows, output, move |work| {
                finish::<f32, 1>(work, activation)
            }),
            (Some(rows), _) => self.run([], rows, output, move |work| {
                finish::<f64, 1>(work, activation)
            }),
        })?;
        match c.ty {
            DType::F16 => self.cast(wide, c, F16::from_f32),
            DType::Bf16 => self.cast(wide, c, Bf16::from_f32),
            _ => Ok(()),
        }
    }

    fn gemm_16_bit(self, factors: [Number<'_>; 2], [a, b, c]: [Argument<'a>; 3]) -> Result<()> {
        let output = ([c], factors[1].mode());
        match (a.ty, c.ty) {
            (DType::F16, DType::F32) => self.run(factors, [a, b], output, in_panels::<F16, f32>),
            (DType::F16, _) => self.run(factors, [a, b], output, in_panels::<F16, F16>),
            (_, DType::F32) => self.run(factors, [a, b], output, in_panels::<Bf16, f32>),
            _ => self.run(factors, [a, b], output, in_panels::<Bf16, Bf16>),
        }
    }

    /// `i8` GEMM. The sums are exact in `f64`, but scaling them would not be, so that uses wrapping
    /// `i32` arithmetic, as on a GPU.
    pub(super) fn integer_gemm(
        self,
        factors: [Number<'_>; 2],
        [a, b, c]: [Argument<'a>; 3],
    ) -> Result<()> {
        let (a, b) = (self.widen(a)?, self.widen(b)?);
        let sums = self.scratch.take(self.stream, a.ty, c.shape)?;
        self.gemm(
            [1.0, 0.0].map(|value| Number::constant(a.ty, value)),
            a,
            b,
            sums,
        )?;
        let scale = |work: Work<'_, f64, i32, 1, 1, 2>| {
            let [alpha, beta] = work.numbers.map(|factor| factor.re as i32);
            map([work.inputs[0].matrix], work.outputs, |[sum], [old]| {
                [alpha
                    .wrapping_mul(sum as i64 as i32)
                    .wrapping_add(beta.wrapping_mul(old))]
            });
            Ok(())
        };
        self.run(factors, [sums], ([c], factors[1].mode()), scale)
    }

    fn widen(self, narrow: Argument<'a>) -> Result<Argument<'a>> {
        if narrow.ty.is_scalar() {
            return Ok(narrow);
        }
        let (from, ty) = (narrow.distinct(), narrow.ty.scalar());
        // Keep the storage order, so that the cast walks both matrices sequentially.
        let is_transposed = from.strides[2] < from.strides[1];
        let wide = self
            .scratch
            .take(self.stream, ty, from.t_if(is_transposed).shape)?;
        let wide = wide.t_if(is_transposed);
        match from.ty {
            _ if from.is_empty() => Ok(()),
            DType::F16 => self.cast(from, wide, F16::to_f32),
            DType::Bf16 => self.cast(from, wide, Bf16::to_f32),
            DType::E4M3 => self.cast(from, wide, E4M3::to_f32),
            DType::E5M2 => self.cast(from, wide, E5M2::to_f32),
            _ => self.cast::<i8, f64>(from, wide, f64::from),
        }?;
        Ok(wide.repeated(0, narrow.batch()))
    }

    fn cast<T: Element + Sync, U: Element + Send + Sync>(
        self,
        from: Argument<'_>,
        to: Argument<'_>,
        cast: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Result<()> {
        self.run([], [from], ([to], Mode::Overwrite), move |work| {
            map([work.inputs[0].matrix], work.outputs, |[from], _| {
                [cast(from)]
            });
            Ok(())
        })
    }
}

/// A GEMM that converts its inputs as it goes, and so needs no copy of them.
fn in_panels<T: Narrow, O: Float>(work: Work<'_, T, O, 2, 1, 2>) -> Result<()> {
    let ([alpha, beta], [c]) = (work.factors::<f32>(), work.outputs);
    let inputs = work.inputs.map(|input| input.matrix);
    // As in BLAS, a product that is empty or has a factor of 0 is left out, whatever it holds.
    let k = if alpha == 0.0 { 0 } else { inputs[0].ncols() };
    let factors = [if k == 0 { 0.0 } else { alpha }, beta];
    let inputs = inputs.map(|input| {
        let ((rows, columns), [down, across]) = (input.shape(), strides(input));
        let len = if rows == 0 || columns == 0 {
            0
        } else {
            (rows - 1) * down + (columns - 1) * across + 1
        };
        // SAFETY: the call reads all of an input's region, gaps included.
        let elements = unsafe { std::slice::from_raw_parts(input.as_ptr(), len) };
        Matrix(elements, [down, across])
    });
    let size = [c.nrows(), c.ncols(), k];
    let output = Output(c.as_ptr_mut(), strides(c.as_ref()));
    // SAFETY: the output's elements are ours.
    unsafe { cpu::gemm(size, factors, inputs, output, work.par.degree()) };
    Ok(())
}

/// An argument's strides, which are never negative.
fn strides<T>(matrix: MatRef<'_, T>) -> [usize; 2] {
    [matrix.row_stride(), matrix.col_stride()].map(isize::cast_unsigned)
}

/// Adds the bias, if there is one, and applies the activation.
fn finish<T: Real, const BIAS: usize>(
    work: Work<'_, T, T, BIAS, 1, 0>,
    activation: Activation,
) -> Result<()> {
    map(
        work.inputs.map(|bias| bias.matrix),
        work.outputs,
        |bias, [sum]| {
            let x = bias.into_iter().fold(sum, |sum, bias| sum + bias);
            [T::from_f64(activation::value::<f64>(
                activation as u32,
                x.into(),
            ))]
        },
    );
    Ok(())
}

//! GEMM: its checks, and the layouts that its kernels see.

use bytemuck::Pod;
use cupric_ops::gemm::{Input, Output, Problem, hopper, mma_sync};

use super::variant::check_lengths;
use super::{Variant, cpu, pack, shipped, split};
use crate::kernel::{Bf16, E4M3, E5M2, F16};
use crate::memory::argument;
use crate::runtime::CallScope;
use crate::{
    Buffer, Error, IntoView, Launch, Matrix, MatrixMut, Result, Stream, View, View2, ViewMut,
};

/// Options for [`gemm()`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GemmOptions {
    scale: f32,
    accumulation: Accumulation,
    variant: Variant,
}

/// How the Hopper kernel accumulates 8-bit floats. Other kernels and types ignore this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accumulation {
    /// Short partial sums are moved out of the tensor cores, and added in `f32`.
    #[default]
    Accurate,
    /// The whole sum stays in the tensor cores, which keep fewer bits than `f32`.
    #[doc(alias = "use_fast_accum")]
    Fast,
}

impl Default for GemmOptions {
    fn default() -> Self {
        Self {
            scale: 1.0,
            accumulation: Accumulation::default(),
            variant: Variant::default(),
        }
    }
}

impl GemmOptions {
    /// The default options. Each method states its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// The factor that multiplies `a·b`. The default is 1.
    #[doc(alias = "alpha")]
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// How 8-bit floats are accumulated. The default is [`Accumulation::Accurate`].
    pub fn accumulation(self, accumulation: Accumulation) -> Self {
        Self {
            accumulation,
            ..self
        }
    }

    /// Which kernel runs. The default is the fastest that the device has.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }
}

/// `c = scale * a·b`, accumulated in `f32`.
///
/// The matrices may have any sizes and strides. On a GPU, an operand is read in place if it is row-major or
/// column-major with rows or columns that start at multiples of 16 bytes. For 8-bit floats `a` must
/// also be row-major, and `b` column-major. Any other operand is first copied to memory from the
/// pool. A K above 32,768 is summed in pieces, which takes 12 bytes from the pool for each element of
/// `c`.
///
/// Fails if the shapes do not match, the device cannot access a matrix, an axis is too long for
/// 32-bit indices, or the GPU cannot run the chosen [`Variant`].
///
/// ```
/// use cupric::kernel::{Bf16, Float};
/// use cupric::ops::{self, GemmOptions};
///
/// # fn main() -> cupric::Result<()> {
/// let stream = cupric::Device::best()?.stream()?;
/// let a = stream.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(Bf16::from_f32))?;
/// let (a, mut c) = (a.packed([2, 3])?, stream.alloc::<f32>(4)?);
/// ops::gemm(&stream, a, a.t(), c.packed_mut([2, 2])?, GemmOptions::default().scale(0.5))?;
/// assert_eq!(c.to_vec()?, [7.0, 16.0, 16.0, 38.5]);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "matmul")]
#[doc(alias = "mm")]
pub fn gemm<'a, T: GemmInput<O>, O: 'a>(
    stream: &Stream,
    a: impl IntoView<Matrix<'a, T>>,
    b: impl IntoView<Matrix<'a, T>>,
    c: impl IntoView<MatrixMut<'a, O>>,
    options: GemmOptions,
) -> Result<()> {
    T::GEMM(
        stream,
        argument!(gemm, a),
        argument!(gemm, b),
        argument!(gemm, c),
        options,
    )
}

/// The input types for which [`gemm()`] can write an output of type `O`.
///
/// | Input | Output |
/// |---|---|
/// | [`Bf16`], [`E4M3`], [`E5M2`] | [`Bf16`], `f32` |
/// | [`F16`] | [`F16`], `f32` |
pub trait GemmInput<O>: Input {
    #[doc(hidden)]
    const GEMM: Instance<Self, O>;
}

type Instance<T, O> =
    fn(&Stream, Matrix<'_, T>, Matrix<'_, T>, MatrixMut<'_, O>, GemmOptions) -> Result<()>;

macro_rules! instances {
    ($($input:ident to $output:ident by $function:ident;)+) => {$(
        impl GemmInput<$output> for $input {
            const GEMM: Instance<Self, $output> = |stream, a, b, c, options| {
                if options.variant.is_for_cpu(stream.device()) && a.columns() <= split::MAX_K {
                    check(stream, [a, b], &c, options).map_err(|error| error.context("gemm"))?;
                    cpu::gemm(stream, [a, b], c, options.scale)
                } else {
                    shipped::$function(stream, a, b, c, options)
                }
            };
        }
    )+};
}

instances! {
    Bf16 to Bf16 by gemm_bf16;
    Bf16 to f32 by gemm_bf16_f32;
    F16 to F16 by gemm_f16;
    F16 to f32 by gemm_f16_f32;
    E4M3 to Bf16 by gemm_e4m3_bf16;
    E4M3 to f32 by gemm_e4m3_f32;
    E5M2 to Bf16 by gemm_e5m2_bf16;
    E5M2 to f32 by gemm_e5m2_f32;
}

/// A GEMM that has been checked, and whose result is not empty.
#[allow(missing_docs)]
pub struct Call<'a, T, O> {
    pub stream: &'a Stream,
    /// The kernel to launch: never `Best`, and `MmaSync` if K is 0.
    pub variant: Variant,
    pub problem: Problem,
    pub a: View2<'a, T>,
    pub b: View2<'a, T>,
    pub c: MatrixMut<'a, O>,
    /// The finished sums of a long K, or of the CPU's own code, in row-major order. Only the scale and the epilogue are left.
    pub sums: Option<View<'a, f64>>,
}

impl<'a, T, O: Pod> Call<'a, T, O> {
    /// The output as a matrix for TMA stores, which write whole runs of 16 bytes, or else as a flat
    /// view for ordinary stores.
    pub fn results(self) -> (Option<MatrixMut<'a, O>>, Option<ViewMut<'a, O>>) {
        let has_whole_runs = (self.c.columns() * size_of::<O>()).is_multiple_of(pack::RUN_BYTES);
        if has_whole_runs && pack::in_place(self.c.view()).is_some() {
            (Some(self.c), None)
        } else {
            (None, Some(self.c.flat_mut()))
        }
    }

    /// The grid of the Hopper kernel.
    pub fn hopper(&self) -> Launch<'a> {
        self.stream.persistent(hopper::blocks(&self.problem))
    }

    /// The grid of the `mma.sync` kernel.
    pub fn mma_sync(&self) -> Launch<'a> {
        self.stream
            .grid(mma_sync::blocks(&self.problem), mma_sync::THREADS)
    }
}

/// The host side of a GEMM: checks and lays out the operands, and calls `launch` to run the
/// instance's kernel.
pub fn run<T: GemmInput<f32>, O: Output>(
    stream: &Stream,
    [a, b]: [Matrix<'_, T>; 2],
    c: MatrixMut<'_, O>,
    options: GemmOptions,
    launch: impl FnOnce(Call<'_, T, O>) -> Result<()>,
) -> Result<()> {
    let variant = check(stream, [a, b], &c, options).map_err(|error| error.context("gemm"))?;
    if c.is_empty() {
        return Ok(());
    }
    // The kernels write along rows, so a column-major result is computed as its transpose.
    let [down, across] = c.strides();
    let is_swapped = c.rows() > 1 && down < across || c.columns() == 1 && down == 1;
    let (a, b, c) = if is_swapped {
        (b.t(), a.t(), c.t())
    } else {
        (a, b, c)
    };

    // The CPU's own code cannot call an epilogue, so there too the sums are finished by a kernel.
    let is_split = a.columns() > split::MAX_K || options.variant.is_for_cpu(stream.device());
    let _scope = is_split.then(CallScope::enter);
    let (a, b, sums) = if is_split {
        let sums = split::sums(stream, [a, b], options)?;
        (a.slice(1, ..0)?, b.slice(0, ..0)?, Some(sums))
    } else {
        (a, b, None)
    };
    let k = a.columns();
    let (mut a_scratch, mut b_scratch) = (None, None);
    let (a, a_is_k_major) = operand(stream, a, &mut a_scratch)?;
    let (b, b_is_k_major) = operand(stream, b.t(), &mut b_scratch)?;
    launch(Call {
        stream,
        // A tensor map cannot be empty.
        variant: if k == 0 { Variant::MmaSync } else { variant },
        problem: Problem {
            rows: c.rows(),
            columns: c.columns(),
            k,
            c_strides: pack::used_strides(c.shape(), c.strides()),
            scale: options.scale,
            a_is_k_major,
            b_is_k_major,
            is_swapped,
            accumulates_fast: options.accumulation == Accumulation::Fast,
        },
        a,
        b,
        c,
        sums: sums.as_ref().map(Buffer::view),
    })
}

fn check<T: Pod, O: Pod>(
    stream: &Stream,
    [a, b]: [Matrix<'_, T>; 2],
    c: &MatrixMut<'_, O>,
    options: GemmOptions,
) -> Result<Variant> {
    let ([m, k], [inner, n], [rows, columns]) = (a.shape(), b.shape(), c.shape());
    if k != inner {
        return Err(Error::invalid(format!(
            "`a` is {m}×{k} but `b` is {inner}×{n}; the columns of `a` must equal the rows of `b`"
        )));
    }
    if [rows, columns] != [m, n] {
        return Err(Error::invalid(format!(
            "`a` is {m}×{k} and `b` is {k}×{n}, so `c` must be {m}×{n}, but it is {rows}×{columns}"
        )));
    }
    check_lengths("`a`", &a.shape())?;
    check_lengths("`b`", &b.shape())?;
    for (name, region) in [("`a`", a.region), ("`b`", b.region), ("`c`", c.region)] {
        stream.reach(name, region)?;
    }
    options.variant.on::<T>(stream.device())
}

/// An operand in a layout that the kernels can read, copied to `scratch` if necessary. The flag is
/// `true` if the view is `matrix`, whose rows run along K, and `false` if it is the transpose.
fn operand<'a, T: Pod>(
    stream: &Stream,
    matrix: Matrix<'a, T>,
    scratch: &'a mut Option<Buffer<T>>,
) -> Result<(View2<'a, T>, bool)> {
    // Tensor cores transpose only 16-bit elements.
    let can_transpose = size_of::<T>() == 2;
    if let Some(rows) = pack::in_place(matrix) {
        return Ok((rows, true));
    }
    if let Some(rows) = pack::in_place(matrix.t()).filter(|_| can_transpose) {
        return Ok((rows, false));
    }
    let [down, across] = matrix.strides();
    let is_transposed = can_transpose && matrix.rows() > 1 && down < across;
    let source = if is_transposed { matrix.t() } else { matrix };
    let rows = pack::copy(stream, source, scratch).map_err(|error| error.context("gemm"))?;
    Ok((rows, !is_transposed))
}

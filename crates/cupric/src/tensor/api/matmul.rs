//! Matmul: by cuBLAS or faer where possible, and otherwise by Rust kernels.

use crate::blas::{Blas, Math, Multiplicand};
use crate::command::Extents;
use crate::kernel::{Bf16, F16};
use crate::library::CallScope;
use crate::ops::{GemmInput, GemmOptions};
use crate::runtime::capture;
use crate::tensor::kernels::matmul::{MultiplyInstance, SIDE, THREADS, Term, multiply};
use crate::tensor::layout::{Layout, Shape, ViewSpec, common_shape, shape_of};
use crate::tensor::program::Op;
use crate::tensor::storage::Load;
use crate::tensor::stream_state::StreamState;
use crate::tensor::value::Value;
use crate::tensor::{Arithmetic, Tensor};
use crate::{
    Complex32, Complex64, DType, Error, ErrorKind, Result, Strided, StridedMut, blas, ops,
};

/// The least M·N·K for which each matrix of a batch is worth its own tensor-core launch.
const MIN_FOR_TENSOR_CORES: usize = 1 << 22;

impl<T: Arithmetic> Tensor<T> {
    /// Matrix multiplication over the last two axes, as NumPy's `@`. The batch axes before them
    /// broadcast. A vector stands for a row on the left, and for a column on the right.
    ///
    /// 16-bit floats are summed in `f32`, and integers wrap. A GPU uses cuBLAS if it is installed, and
    /// otherwise cupric's own kernels.
    ///
    /// Fails if an operand holds an error or has no axes, their devices or their K differ, or the
    /// batch axes do not broadcast.
    #[doc(alias = "mm")]
    #[doc(alias = "bmm")]
    #[doc(alias = "dot")]
    #[doc(alias = "gemm")]
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        self.matmul_with(other, Math::Full)
    }

    /// [`matmul`](Self::matmul) with a choice of precision for `f32`, such as TF32. It fails
    /// likewise.
    #[track_caller]
    pub fn matmul_with(&self, other: &Self, math: Math) -> Result<Self> {
        let _scope = CallScope::enter();
        let other = self.value().and(other.value())?;
        self.attempt("matmul", |value| value.matmul(other, math))
            .map(|value| Self::of(Ok(value)))
    }
}

impl StreamState {
    /// `None` on a GPU without cuBLAS.
    pub(super) fn blas(&self) -> Result<Option<&Blas>> {
        if let Some(known) = self.blas.get() {
            return Ok(known.as_ref());
        }
        let device = self.stream.device();
        if self.device_blas.get().is_none() {
            let handle = match capture::pause(|| Blas::new(&device.stream()?)) {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    tracing::info!("tensors are multiplied by cupric's own kernels: {error}");
                    None
                }
                handle => Some(handle?),
            };
            _ = self.device_blas.set(handle);
        }
        let own = (self.device_blas.get().and_then(Option::as_ref))
            .map(|handle| handle.on(&self.stream))
            .transpose()?;
        Ok(self.blas.get_or_init(|| own).as_ref())
    }
}

impl Value {
    fn matmul(&self, other: &Self, math: Math) -> Result<Self> {
        let mistake = |rule: &str| {
            Error::invalid(format!(
                "{} cannot be multiplied by {}; {rule}",
                Extents(self.shape()),
                Extents(other.shape())
            ))
        };
        self.stream_state().check_device(other.stream_state())?;
        let (a_batch, m, k) = match self.shape()[..] {
            [] => return Err(mistake("use `*` for a scalar")),
            [k] => (&[][..], None, k),
            [ref batch @ .., m, k] => (batch, Some(m), k),
        };
        let (b_batch, inner, n) = match other.shape()[..] {
            [] => return Err(mistake("use `*` for a scalar")),
            [k] => (&[][..], k, None),
            [ref batch @ .., k, n] => (batch, k, Some(n)),
        };
        if k != inner {
            return Err(mistake(
                "the columns of the first must equal the rows of the second",
            ));
        }
        let batch = common_shape(a_batch, b_batch)
            .map_err(|_| mistake("the axes before the last two must broadcast"))?;
        let shape = shape_of(&batch.iter().copied().chain(m).chain(n).collect::<Vec<_>>())?;
        let ([m, n], count) = ([m, n].map(|len| len.unwrap_or(1)), batch.iter().product());
        if k == 0 || shape.contains(&0) {
            return Value::zeros(self.stream_state(), shape, self.ty());
        }

        let has_tensor_cores = self
            .stream_state()
            .stream
            .device()
            .properties()
            .compute_capability
            .is_some_and(|own| own.major >= 8);
        let is_large = count == 1 || m.saturating_mul(n).saturating_mul(k) >= MIN_FOR_TENSOR_CORES;
        let suits_tensor_cores = has_tensor_cores && is_large;
        let is_cpu = !self.stream_state().stream.device().is_gpu();
        let blas =
            if self.ty().is_float() || self.ty().size() == 1 && (is_cpu || suits_tensor_cores) {
                self.stream_state().blas()?
            } else {
                None
            };
        if self.ty().is_complex() && blas.is_none() {
            let ([a, b], [c, d]) = (self.parts()?, other.parts()?);
            let real = a.matmul(&c, math)?.binary(Op::Sub, &b.matmul(&d, math)?)?;
            return real.complex(&a.matmul(&d, math)?.binary(Op::Add, &b.matmul(&c, math)?)?);
        }
        let ty = match self.ty() {
            ty if ty.is_half() && (blas.is_some() || suits_tensor_cores) => ty,
            ty if ty.is_complex() => ty,
            // The low bits of sums and products do not depend on the sign.
            DType::U64 => DType::I64,
            DType::U8 | DType::I8 if blas.is_some() => DType::I8,
            ty => ty.wide(),
        };
        let (a, b) = (
            self.matrices(ty, &batch, [m, k])?,
            other.matrices(ty, &batch, [k, n])?,
        );
        // If the whole batch shares one `b`, and the rows of `a` are evenly spaced, a single GEMM
        // does it.
        let (sizes, a) = match a.layout.reshaped(&[count, m, k], &[1, count * m, k]) {
            Some(layout) if b.layout.strides[0] == 0 => ([1, count * m, k, n], a.with(layout)),
            _ => ([count, m, k, n], a),
        };
        let sums = if ty == DType::I8 { DType::I32 } else { ty };
        let c = self.stream_state().allocate(sums, &shape)?;
        let product = Matmul {
            stream_state: self.stream_state(),
            sizes,
            places: [&a, &b, &c],
        };
        match (ty, blas.map(|blas| blas.clone().with_math(math))) {
            (DType::I8, Some(blas)) => product.by_blas::<i8, i32, _>(&blas, [1, 0]),
            (DType::F16, Some(blas)) => product.by_blas::<F16, F16, _>(&blas, [1.0, 0.0]),
            (DType::Bf16, Some(blas)) => product.by_blas::<Bf16, Bf16, _>(&blas, [1.0, 0.0]),
            (DType::F32, Some(blas)) => product.by_blas::<f32, f32, _>(&blas, [1.0, 0.0]),
            (DType::C32, Some(blas)) => {
                product.by_blas::<Complex32, Complex32, _>(&blas, [Complex32::ONE, Complex32::ZERO])
            }
            (DType::C64, Some(blas)) => {
                product.by_blas::<Complex64, Complex64, _>(&blas, [Complex64::ONE, Complex64::ZERO])
            }
            (_, Some(blas)) => product.by_blas::<f64, f64, _>(&blas, [1.0, 0.0]),
            (DType::F16, _) => product.on_tensor_cores::<F16>(),
            (DType::Bf16, _) => product.on_tensor_cores::<Bf16>(),
            (DType::F32, _) => product.by_tiles::<f32>(),
            (DType::F64, _) => product.by_tiles::<f64>(),
            (DType::I32, _) => product.by_tiles::<i32>(),
            _ => product.by_tiles::<i64>(),
        }?;
        Self::new(self.stream_state(), shape, c).cast(self.ty())
    }

    /// The value's place as a `[batch, rows, columns]` array of type `ty`, copied if necessary.
    fn matrices(&self, ty: DType, batch: &Shape, matrix: [usize; 2]) -> Result<Load> {
        let converted = (ty != self.ty()).then(|| self.cast(ty)).transpose()?;
        let place = converted
            .as_ref()
            .unwrap_or(self)
            .place_if(Layout::is_forward)?;
        let (mut whole, count) = (batch.clone(), batch.iter().product());
        let mut own: Shape = self.shape()[..self.shape().len().saturating_sub(2)]
            .iter()
            .copied()
            .collect();
        own.extend(matrix);
        whole.extend(matrix);
        let layout = place
            .layout
            .reshaped(self.shape(), &own)
            .unwrap_or(place.layout);
        let place = place.with(
            ViewSpec::whole(&own)
                .broadcast(&shape_of(&whole)?)?
                .apply(&layout),
        );
        let joined = [count, matrix[0], matrix[1]];
        Ok(match place.layout.reshaped(&whole, &joined) {
            Some(layout) => place.with(layout),
            None => self
                .stream_state()
                .copy(&whole, &place)?
                .with(Layout::packed(&joined)),
        })
    }
}

struct Matmul<'a> {
    stream_state: &'a StreamState,
    /// The batch count, M, K and N.
    sizes: [usize; 4],
    places: [&'a Load; 3],
}

impl<'a> Matmul<'a> {
    fn views<T: bytemuck::Pod, U: bytemuck::Pod>(
        &self,
    ) -> (Strided<'a, T, 3>, Strided<'a, T, 3>, StridedMut<'a, U, 3>) {
        let ([count, m, k, n], [a, b, c]) = (self.sizes, self.places);
        let result =
            Layout::packed(&[count, m, n]).strided::<U, 3>(c.storage().region(), &[count, m, n]);
        (
            a.strided(&[count, m, k]),
            b.strided(&[count, k, n]),
            StridedMut::new(result.region, 0, result.axes),
        )
    }

    fn by_blas<T: Multiplicand<U, Factor = F>, U: blas::Element, F: blas::Element>(
        &self,
        blas: &Blas,
        [one, zero]: [F; 2],
    ) -> Result<()> {
        let (a, b, c) = self.views::<T, U>();
        blas.gemm_batched(blas::Factor::Host(one), a, b, blas::Factor::Host(zero), c)
    }

    fn on_tensor_cores<T: GemmInput<T>>(&self) -> Result<()> {
        let (a, b, mut c) = self.views::<T, T>();
        (0..self.sizes[0]).try_for_each(|at| {
            let (a, b, c) = (a.matrix(at)?, b.matrix(at)?, c.view_mut().matrix(at)?);
            ops::gemm(&self.stream_state.stream, a, b, c, GemmOptions::default())
        })
    }

    fn by_tiles<T: Term + MultiplyInstance>(&self) -> Result<()> {
        let ((a, b, c), [count, m, k, n]) = (self.views::<T, T>(), self.sizes);
        let grid = self
            .stream_state
            .stream
            .grid(count * m.div_ceil(SIDE) * n.div_ceil(SIDE), THREADS);
        multiply(
            grid,
            [m, k, n],
            [a.strides(), b.strides()],
            a.flat(),
            b.flat(),
            c.flat_mut(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::tensor::Floating;

    fn multiplies<T: Floating>() -> Result<()> {
        let (stream, mut random) = (Device::best()?.stream()?, fastrand::Rng::with_seed(1));
        let stream_state = StreamState::of(&stream)?;
        stream_state.blas.get_or_init(|| None);
        // Small whole numbers make every order of summing exact.
        let [a, b] = [2 * 19 * 67, 2 * 19 * 5]
            .map(|len| Vec::from_iter((0..len).map(|_| T::from_f32(random.i8(-3..4).into()))));
        let product = Tensor::from_slice(&stream, &a, [2, 19, 67])?
            .t()
            .matmul(&Tensor::from_slice(&stream, &b, [2, 19, 5])?)?;
        for (at, found) in product.to_vec()?.into_iter().enumerate() {
            let (matrix, row, column) = (at / (67 * 5), at / 5 % 67, at % 5);
            let terms = (matrix * 19..(matrix + 1) * 19)
                .map(|k| a[k * 67 + row].to_f64() * b[k * 5 + column].to_f64());
            assert_eq!(found.to_f64(), terms.sum::<f64>());
        }
        Ok(())
    }

    /// The dot product of two vectors of `len` ones, with one element replaced by `first`.
    fn dot<T: Floating>(first: f64, len: usize) -> Result<f64> {
        let stream = Device::best()?.stream()?;
        let stream_state = StreamState::of(&stream)?;
        stream_state.blas.get_or_init(|| None);
        let ones = Tensor::<T>::ones(&stream, [len])?;
        let mut column = ones.clone();
        column.at_mut(0, 0).assign(T::from_f64(first))?;
        Ok(ones.matmul(&column)?.item()?.to_f64())
    }

    #[test]
    fn a_long_sum_keeps_growing_without_a_library() -> Result<()> {
        // One accumulator would stay at the first term. Only the ones of its own run are lost.
        let (single, double) = (2f64.powi(24), 2f64.powi(53));
        assert_eq!(dot::<f32>(single, 1026)?, single + 770.0);
        assert_eq!(dot::<f64>(double, 1026)?, double + 770.0);
        Ok(())
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_long_16_bit_sum_keeps_growing_without_a_library() -> Result<()> {
        let first = 2f64.powi(28);
        assert_eq!(dot::<Bf16>(first, 1 << 21)?, first + 2f64.powi(21));
        Ok(())
    }

    #[test]
    fn floats_are_multiplied_without_a_library() -> Result<()> {
        multiplies::<F16>()
            .and(multiplies::<Bf16>())
            .and(multiplies::<f32>())
            .and(multiplies::<f64>())
    }
}

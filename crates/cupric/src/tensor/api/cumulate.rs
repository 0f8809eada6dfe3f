//! Cumulative sums by reduce-then-scan: total each run, scan the totals, and then scan each run
//! from its starting total.

use bytemuck::Pod;

use crate::Typed;
use crate::library::{CallScope, continuing};
use crate::tensor::axes::{self, Position};
use crate::tensor::kernels::cumulate::{ScanInstance, Term, scan};
use crate::tensor::value::Value;
use crate::tensor::{Storable, Tensor};
use crate::{DType, Result, Stream, View, ViewMut};

const THREADS: usize = 256;
/// The number of elements that each thread takes in a run.
const RUN: usize = 64;
/// If the lines alone occupy this many threads, they are not cut into runs.
const MANY_THREADS: usize = 1 << 17;

impl<T: Storable> Tensor<T> {
    /// The inclusive cumulative sum along an axis.
    ///
    /// Sums are accumulated in 64 bits, and are deterministic. A sum of floats overflows only if
    /// its own result does.
    #[must_use]
    #[track_caller]
    pub fn cumsum(&self, axis: impl Position) -> Tensor<T::Sum> {
        let _scope = CallScope::enter();
        self.derive("cumsum", |value| {
            let (axis, ty) = (axes::axis(axis, value.shape())?, T::Sum::DTYPE);
            value.by_parts(|part| {
                let sums = match ty.wide() {
                    DType::F32 => part.cast(DType::F32)?.cumulate::<f32>(axis),
                    DType::F64 => part.cast(DType::F64)?.cumulate::<f64>(axis),
                    _ => part.cast(DType::I64)?.cumulate::<i64>(axis),
                };
                sums?.cast(ty.real())
            })
        })
    }
}

pub(super) trait Scanned: Term + ScanInstance<1> + ScanInstance<32> {}

impl<T: Term + ScanInstance<1> + ScanInstance<32>> Scanned for T {}

impl Value {
    pub(super) fn cumulate<T: Scanned + Term<Total: Scanned + Term<Total = T::Total>>>(
        &self,
        axis: usize,
    ) -> Result<Self> {
        let (shape, len) = (self.shape(), self.len());
        let (terms, sums) = (
            self.packed()?,
            self.stream_state().allocate(self.ty(), shape)?,
        );
        let sizes = [
            shape[..axis].iter().product(),
            shape[axis],
            shape[axis + 1..].iter().product(),
        ];
        if len > 0 {
            cumulate::<T>(
                &self.stream_state().stream,
                sizes,
                terms.flat(len),
                sums.flat_mut(len),
            )?;
        }
        Ok(self.sibling(sums))
    }
}

fn cumulate<T: Scanned + Term<Total: Scanned + Term<Total = T::Total>>>(
    stream: &Stream,
    [outer, len, inner]: [usize; 3],
    terms: View<'_, T>,
    sums: ViewMut<'_, T>,
) -> Result<()> {
    let lanes = if stream.device().is_gpu() && inner == 1 && len >= 16 {
        32
    } else {
        1
    };
    let run = if outer * inner * lanes >= MANY_THREADS {
        len
    } else {
        RUN * lanes
    };
    let runs = len.div_ceil(run);
    let (count, sizes) = (outer * runs * inner, [outer, len, inner, run]);
    let launch = |totals: ViewMut<'_, T::Total>, sums: Option<ViewMut<'_, T>>| {
        let grid = stream.grid((count * lanes).div_ceil(THREADS), THREADS);
        match lanes {
            1 => scan::<T, 1>(grid, sizes, terms, bits(totals), sums),
            _ => scan::<T, 32>(grid, sizes, terms, bits(totals), sums),
        }
    };
    let mut starts = stream.alloc(if runs > 1 { count } else { 0 })?;
    if runs > 1 {
        let mut totals = stream.alloc(count)?;
        launch(totals.view_mut(), None)?;
        cumulate::<T::Total>(
            stream,
            [outer, runs, inner],
            totals.view(),
            starts.view_mut(),
        )?;
    }
    continuing(|| launch(starts.view_mut(), Some(sums)))
}

fn bits<T: Pod>(view: ViewMut<'_, T>) -> ViewMut<'_, u64> {
    ViewMut::new(view.region)
}

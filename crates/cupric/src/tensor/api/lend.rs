//! A tensor's memory, for kernels and libraries.

use bytemuck::Pod;

use crate::blas::Factor;
use crate::command::Extents;
use crate::foreign::{Argument, Pack, Packer};
use crate::library::{AnyRank, AnyRankMut, Deferred, DynamicRank, IntoTerm, Mode, Operand, Term};
use crate::rand::output::{Destination, sealed};
use crate::tensor::layout::Layout;
use crate::tensor::value::Value;
use crate::tensor::{Floating, Storable, Tensor, with_call_site};
use crate::{
    Complex, Error, IntoView, Real, Result, Stream, Strided, StridedMut, View, View2, ViewMut,
    ViewMut2,
};

impl<T: Storable> Tensor<T> {
    /// The elements in row-major order. A kernel or a library also takes `&tensor` itself.
    ///
    /// Queues the tensor's pending operations. A tensor that is not contiguous is copied, once.
    /// So is a view of an eighth or less of a large tensor, which it would otherwise keep alive.
    ///
    /// Fails if the tensor holds an error, memory runs out, or a copy is needed while a graph or
    /// foreign code shares the tensor's memory.
    #[track_caller]
    pub fn flat(&self) -> Result<View<'_, T::Stored>> {
        self.attempt("flat", flat)
    }

    /// A mutable [`flat`](Self::flat), which fails likewise. No other tensor sees the change.
    #[track_caller]
    pub fn flat_mut(&mut self) -> Result<ViewMut<'_, T::Stored>> {
        with_call_site("flat_mut", flat_mut(self.value_mut()?))
    }

    /// A strided view of the elements. A tensor with a reversed axis is copied, once, and so is a
    /// view of an eighth or less of a large tensor.
    ///
    /// `RANK` is usually inferred from the library's signature. Fails if it is not the tensor's
    /// rank, or as [`flat`](Self::flat) does.
    #[track_caller]
    pub fn view<const RANK: usize>(&self) -> Result<Strided<'_, T::Stored, RANK>> {
        self.attempt("view", strided)
    }

    /// A mutable [`view`](Self::view), which fails likewise. No other tensor sees the change.
    #[track_caller]
    pub fn view_mut<const RANK: usize>(&mut self) -> Result<StridedMut<'_, T::Stored, RANK>> {
        with_call_site("view_mut", strided_mut(self.value_mut()?))
    }
}

impl<T: Floating + Real> Tensor<T> {
    /// Like [`flat`](Self::flat), for a tensor whose last axis holds real and imaginary parts.
    ///
    /// Fails unless the last axis has length 2, or as `flat` does.
    #[doc(alias = "view_as_complex")]
    #[track_caller]
    pub fn flat_complex(&self) -> Result<View<'_, Complex<T>>> {
        self.attempt("flat_complex", check_pairs)?;
        Ok(View::new(self.flat()?.region))
    }

    /// A mutable [`flat_complex`](Self::flat_complex), which fails likewise.
    #[track_caller]
    pub fn flat_complex_mut(&mut self) -> Result<ViewMut<'_, Complex<T>>> {
        self.attempt("flat_complex_mut", check_pairs)?;
        Ok(ViewMut::new(self.flat_mut()?.region))
    }
}

fn flat<T: Pod>(value: &Value) -> Result<View<'_, T>> {
    let (region, layout) = value.lend(|layout| layout.is_packed(value.shape()))?;
    Ok(layout.flat(region, value.len()))
}

fn flat_mut<T: Pod>(value: &mut Value) -> Result<ViewMut<'_, T>> {
    let (shape, len) = (value.shape().clone(), value.len());
    let (region, layout) = value.lend_mut(|layout| layout.is_packed(&shape))?;
    Ok(ViewMut::new(layout.flat::<T>(region, len).region))
}

fn strided<T: Pod, const RANK: usize>(value: &Value) -> Result<Strided<'_, T, RANK>> {
    check_rank(value, RANK)?;
    let (region, layout) = value.lend(Layout::is_forward)?;
    Ok(layout.strided(region, value.shape()))
}

fn strided_mut<T: Pod, const RANK: usize>(value: &mut Value) -> Result<StridedMut<'_, T, RANK>> {
    check_rank(value, RANK)?;
    let shape = value.shape().clone();
    let (region, layout) = value.lend_mut(Layout::is_forward)?;
    let view = layout.strided::<T, RANK>(region, &shape);
    Ok(StridedMut::new(view.region, 0, view.axes))
}

fn any_rank<T: Pod>(value: &Value) -> Result<AnyRank<'_, T, DynamicRank>> {
    let (shape, (region, layout)) = (value.shape(), value.lend(Layout::is_forward)?);
    Ok(AnyRank::new(layout.strided(region, shape), shape.len()))
}

fn any_rank_mut<T: Pod>(value: &mut Value) -> Result<AnyRankMut<'_, T, DynamicRank>> {
    let shape = value.shape().clone();
    let (region, layout) = value.lend_mut(Layout::is_forward)?;
    let view = layout.strided::<T, _>(region, &shape);
    Ok(AnyRankMut::new(
        StridedMut::new(view.region, 0, view.axes),
        shape.len(),
    ))
}

fn rows<T: Pod>(value: &Value) -> Result<View2<'_, T>> {
    match View2::of(strided(value)?) {
        Some(rows) => Ok(rows),
        None => flat(value)?.shaped(value.shape()[0], value.shape()[1]),
    }
}

fn rows_mut<T: Pod>(value: &mut Value) -> Result<ViewMut2<'_, T>> {
    if View2::of(strided_mut::<T, 2>(value)?.view()).is_none() {
        flat_mut::<T>(value)?;
    }
    strided_mut(value)?.into_view()
}

macro_rules! into_view {
    ($($tensor:ty => $view:ty $(where $rank:ident)?: $value:ident, $lend:expr;)+) => {$(
        impl<'a, T: Storable<Stored = S>, S: Pod $(, const $rank: usize)?> IntoView<$view> for $tensor {
            fn into_view(self) -> Result<$view> {
                $lend(self.$value()?)
            }
        }
    )+};
}

into_view! {
    &'a Tensor<T> => View<'a, S>: value, flat;
    &'a Tensor<T> => View2<'a, S>: value, rows;
    &'a Tensor<T> => Strided<'a, S, RANK> where RANK: value, strided;
    &'a Tensor<T> => Operand<'a, S, RANK> where RANK: value, |value| strided(value).map(Operand::from);
    &'a Tensor<T> => AnyRank<'a, S, DynamicRank>: value, any_rank;
    &'a mut Tensor<T> => AnyRankMut<'a, S, DynamicRank>: value_mut, any_rank_mut;
    &'a mut Tensor<T> => ViewMut<'a, S>: value_mut, flat_mut;
    &'a mut Tensor<T> => ViewMut2<'a, S>: value_mut, rows_mut;
    &'a mut Tensor<T> => StridedMut<'a, S, RANK> where RANK: value_mut, strided_mut;
}

impl<T: Storable<Stored = T> + Pod, const RANK: usize> Deferred<T, RANK> for Tensor<T> {
    fn view(&self) -> Result<Strided<'_, T, RANK>> {
        self.into_view()
    }

    fn flat(&self) -> Result<View<'_, T>> {
        self.into_view()
    }
}

impl<'a, T: Storable<Stored = T> + Pod> From<&'a Tensor<T>> for Factor<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        Self::Tensor(tensor)
    }
}

impl<T: Storable> Argument for &Tensor<T> {}

impl<T: Storable> Pack for &Tensor<T> {
    fn pack<'a>(&'a mut self, packer: &mut Packer<'a>) -> Result<()> {
        packer.region(flat::<T::Stored>(self.value()?)?.region, Mode::Read);
        Ok(())
    }
}

impl<T: Storable> Argument for &mut Tensor<T> {}

impl<T: Storable> Pack for &mut Tensor<T> {
    fn pack<'a>(&'a mut self, packer: &mut Packer<'a>) -> Result<()> {
        packer.region(
            flat_mut::<T::Stored>(self.value_mut()?)?.region,
            Mode::Update,
        );
        Ok(())
    }
}

impl<'a, T: Storable<Stored = T> + Pod, const RANK: usize> IntoTerm<'a, T, RANK> for &'a Tensor<T> {
    fn into_term(self) -> Term<'a, T, RANK> {
        Term::Deferred(self)
    }
}

impl<T: Storable<Stored = T> + Pod> Destination<T> for &mut Tensor<T> {}

impl<T: Storable<Stored = T> + Pod> sealed::Destination<T> for &mut Tensor<T> {
    fn write(self, _: &Stream, fill: impl FnOnce(ViewMut<T>) -> Result<()>) -> Result<()> {
        fill(self.into_view()?)
    }
}

fn check_rank(value: &Value, rank: usize) -> Result<()> {
    if value.shape().len() == rank {
        Ok(())
    } else {
        Err(Error::invalid(format!(
            "the tensor has shape {:?}, but must have {rank} {}",
            &value.shape()[..],
            if rank == 1 { "axis" } else { "axes" }
        )))
    }
}

fn check_pairs(value: &Value) -> Result<()> {
    match value.shape().last() {
        Some(2) => Ok(()),
        _ => Err(Error::invalid(format!(
            "the tensor is {}, but its last axis must be of length 2",
            Extents(value.shape())
        ))),
    }
}

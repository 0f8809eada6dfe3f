//! Stable sorts along the last axis.

use bytemuck::Pod;

use super::backend::{checked, uses_kernels};
use super::key::{Index, Key, Keys, Order, check_index};
use super::{cpu, gpu};
use crate::command::MAX_RANK;
use crate::library::{AnyRank, AnyRankMut, Extents, Input, Output, SameRank};
use crate::memory::argument;
use crate::runtime::Region;
use crate::{Array, Error, IntoView, Result, Stream, Strided, StridedMut};

/// A sort of contiguous rows, which outputs the first `kept` keys of each. The output is not empty.
#[derive(Clone, Copy)]
pub(super) struct Sort<'a> {
    pub(super) keys: Keys<'a>,
    pub(super) columns: usize,
    pub(super) kept: usize,
    pub(super) sorted: Region<'a>,
    pub(super) values: Option<Values<'a>>,
}

/// The values that move with the keys. If only some keys are kept, the values are their column
/// indices.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    /// If `None`, each key's value is its column index.
    pub(super) from: Option<Region<'a>>,
    pub(super) to: Region<'a>,
    /// The size of a value: 4 or 8 bytes.
    pub(super) width: usize,
}

/// Sorts a vector, or each row of an array, along the last axis. The sort is stable.
///
/// Fails unless `sorted` has the shape of `keys`.
///
/// ```
/// use cupric::algo::{self, Order};
///
/// # fn main() -> cupric::Result<()> {
/// let stream = cupric::Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[3, 1, 2, 0, 5, 4])?, stream.alloc(6)?);
/// algo::sort(&stream, Order::Descending, x.packed([2, 3])?, y.packed_mut([2, 3])?)?;
/// assert_eq!(y.to_vec()?, [3, 2, 1, 5, 4, 0]);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "SortKeys")]
#[doc(alias = "DeviceRadixSort")]
pub fn sort<'a, K: Key, A: SameRank<B>, B>(
    stream: &Stream,
    order: Order,
    keys: impl IntoView<AnyRank<'a, K, A>>,
    sorted: impl IntoView<AnyRankMut<'a, K, B>>,
) -> Result<()> {
    let (keys, sorted) = (argument!(sort, keys), argument!(sort, sorted));
    let arguments = [
        ("`keys`", keys.padded.region),
        ("`sorted`", sorted.padded.region),
    ];
    checked(stream, "sort", &arguments, || {
        same_shape(("sorted", sorted.shape()), ("keys", keys.shape()))?;
        run(stream, keys.padded, sorted.padded, None, order)
    })
}

/// Sorts keys as [`sort`] does, and moves a value with each. Values of 4 or 8 bytes are the fastest.
///
/// Fails unless all four arguments have one shape.
#[doc(alias = "SortPairs")]
#[doc(alias = "sort_by_key")]
pub fn sort_pairs<'a, K: Key, V: Pod, A: SameRank<B> + SameRank<C> + SameRank<D>, B, C, D>(
    stream: &Stream,
    order: Order,
    keys: impl IntoView<AnyRank<'a, K, A>>,
    values: impl IntoView<AnyRank<'a, V, B>>,
    sorted_keys: impl IntoView<AnyRankMut<'a, K, C>>,
    sorted_values: impl IntoView<AnyRankMut<'a, V, D>>,
) -> Result<()> {
    let (keys, values) = (argument!(sort_pairs, keys), argument!(sort_pairs, values));
    let (sorted_keys, sorted_values) = (
        argument!(sort_pairs, sorted_keys),
        argument!(sort_pairs, sorted_values),
    );
    let arguments = [
        ("`keys`", keys.padded.region),
        ("`values`", values.padded.region),
        ("`sorted_keys`", sorted_keys.padded.region),
        ("`sorted_values`", sorted_values.padded.region),
    ];
    checked(stream, "sort_pairs", &arguments, || {
        let shape = ("keys", keys.shape());
        same_shape(("values", values.shape()), shape)?;
        same_shape(("sorted_keys", sorted_keys.shape()), shape)?;
        same_shape(("sorted_values", sorted_values.shape()), shape)?;
        let (keys, sorted_keys) = (keys.padded, sorted_keys.padded);
        let (from, mut to) = (
            input(stream, values.padded)?,
            output(stream, sorted_values.padded)?,
        );
        let (width, from_region) = (size_of::<V>(), from.view().region);
        if width == 4 || width == 8 {
            let (from, to) = (Some(from_region), to.view_mut().region);
            let values = Some(Values { from, to, width });
            run(stream, keys, sorted_keys, values, order)?;
        } else {
            let mut origins = Array::<usize, MAX_RANK>::alloc(stream, keys.shape())?;
            with_indices(stream, keys, sorted_keys, origins.view_mut(), order)?;
            let regions = [from_region, to.view_mut().region];
            gpu::gather(
                stream,
                columns(keys.shape()),
                origins.buffer(),
                regions,
                width,
            )?;
        }
        to.finish()
    })
}

/// Writes the indices that would [`sort`] each row.
///
/// Fails unless `indices` has the shape of `keys`, and `I` can hold a row's last index.
pub fn argsort<'a, K: Key, I: Index, A: SameRank<B>, B>(
    stream: &Stream,
    order: Order,
    keys: impl IntoView<AnyRank<'a, K, A>>,
    indices: impl IntoView<AnyRankMut<'a, I, B>>,
) -> Result<()> {
    let (keys, indices) = (argument!(argsort, keys), argument!(argsort, indices));
    let arguments = [
        ("`keys`", keys.padded.region),
        ("`indices`", indices.padded.region),
    ];
    checked(stream, "argsort", &arguments, || {
        same_shape(("indices", indices.shape()), ("keys", keys.shape()))?;
        let (keys, indices) = (keys.padded, indices.padded);
        check_index::<I>(columns(keys.shape()).saturating_sub(1))?;
        let mut sorted = Array::alloc(stream, keys.shape())?;
        with_indices(stream, keys, sorted.view_mut(), indices, order)
    })
}

/// Writes the first `k` results of [`sort`] and [`argsort`] for each row. `k` is the length of the
/// outputs' last axis, up to a whole row. [`Order::Descending`] gives the greatest keys.
///
/// Fails if the outputs differ in shape, they differ from `keys` by more than a shorter last axis,
/// or `I` cannot hold a row's last index.
///
/// ```
/// use cupric::algo::{self, Order};
///
/// # fn main() -> cupric::Result<()> {
/// let stream = cupric::Device::best()?.stream()?;
/// let scores = stream.upload(&[0.1, 0.7, 0.2, 0.7, 0.5])?;
/// let (mut best, mut indices) = (stream.alloc(3)?, stream.alloc::<u32>(3)?);
/// algo::top_k(&stream, Order::Descending, &scores, &mut best, &mut indices)?;
/// assert_eq!((best.to_vec()?, indices.to_vec()?), (vec![0.7, 0.7, 0.5], vec![1, 3, 4]));
/// # Ok(())
/// # }
/// ```
#[doc(alias = "topk")]
pub fn top_k<'a, K: Key, I: Index, A: SameRank<B> + SameRank<C>, B, C>(
    stream: &Stream,
    order: Order,
    keys: impl IntoView<AnyRank<'a, K, A>>,
    top: impl IntoView<AnyRankMut<'a, K, B>>,
    indices: impl IntoView<AnyRankMut<'a, I, C>>,
) -> Result<()> {
    let (keys, top, indices) = (
        argument!(top_k, keys),
        argument!(top_k, top),
        argument!(top_k, indices),
    );
    let arguments = [
        ("`keys`", keys.padded.region),
        ("`top`", top.padded.region),
        ("`indices`", indices.padded.region),
    ];
    checked(stream, "top_k", &arguments, || {
        let (all, kept) = (keys.padded.shape(), top.padded.shape());
        let is_same_rank = top.shape().len() == keys.shape().len();
        if !is_same_rank
            || kept[..MAX_RANK - 1] != all[..MAX_RANK - 1]
            || columns(kept) > columns(all)
        {
            return Err(Error::invalid(format!(
                "`top` is {} but `keys` is {}; only its last axis can differ, and not be longer",
                Extents(top.shape()),
                Extents(keys.shape())
            )));
        }
        same_shape(("indices", indices.shape()), ("top", top.shape()))?;
        check_index::<I>(columns(all).saturating_sub(1))?;
        with_indices(stream, keys.padded, top.padded, indices.padded, order)
    })
}

fn with_indices<K: Key, I: Index>(
    stream: &Stream,
    keys: Strided<'_, K, MAX_RANK>,
    sorted: StridedMut<'_, K, MAX_RANK>,
    indices: StridedMut<'_, I, MAX_RANK>,
    order: Order,
) -> Result<()> {
    let mut indices = output(stream, indices)?;
    let values = Values {
        from: None,
        to: indices.view_mut().region,
        width: size_of::<I>(),
    };
    run(stream, keys, sorted, Some(values), order)?;
    indices.finish()
}

fn run<K: Key>(
    stream: &Stream,
    keys: Strided<'_, K, MAX_RANK>,
    sorted: StridedMut<'_, K, MAX_RANK>,
    values: Option<Values<'_>>,
    order: Order,
) -> Result<()> {
    if sorted.is_empty() {
        return Ok(());
    }
    let (columns, kept) = (columns(keys.shape()), columns(sorted.shape()));
    let (keys, mut sorted) = (input(stream, keys)?, output(stream, sorted)?);
    let sort = Sort {
        keys: Keys::new(keys.view().flat(), order),
        columns,
        kept,
        sorted: sorted.view_mut().region,
        values,
    };
    if uses_kernels(stream) {
        gpu::sort(stream, sort)?
    } else {
        cpu::sort(stream, sort)?
    }
    sorted.finish()
}

fn columns(shape: [usize; MAX_RANK]) -> usize {
    shape[MAX_RANK - 1]
}

fn input<'a, T: Pod>(
    stream: &Stream,
    view: Strided<'a, T, MAX_RANK>,
) -> Result<Input<'a, T, MAX_RANK>> {
    Input::new(stream, view, view.is_packed())
}

fn output<'a, T: Pod>(
    stream: &'a Stream,
    view: StridedMut<'a, T, MAX_RANK>,
) -> Result<Output<'a, T, MAX_RANK>> {
    let is_packed = view.is_packed();
    Output::overwritten(stream, view, is_packed)
}

fn same_shape(
    (name, shape): (&str, &[usize]),
    (other_name, other): (&str, &[usize]),
) -> Result<()> {
    if shape == other {
        Ok(())
    } else {
        Err(Error::invalid(format!(
            "`{name}` is {} but `{other_name}` is {}; they must have one shape",
            Extents(shape),
            Extents(other)
        )))
    }
}

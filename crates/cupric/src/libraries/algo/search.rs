//! Binary search, and histograms.

use super::backend::{check_len, checked, uses_kernels};
use super::key::{Index, Key, Keys, Order, check_index};
use super::{cpu, gpu};
use crate::memory::argument;
use crate::runtime::Region;
use crate::{IntoView, Result, Stream, View, ViewMut};

/// Which insertion point a search returns when the sorted keys contain equal ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before the equal keys: the lower bound.
    #[default]
    Left,
    /// After the equal keys: the upper bound.
    Right,
}

/// A checked search, with at least one key.
pub(super) struct Search<'a> {
    pub(super) sorted: Region<'a>,
    pub(super) keys: Keys<'a>,
    pub(super) is_after: bool,
    pub(super) places: Region<'a>,
    pub(super) index_width: usize,
}

/// Writes, for each key, the index at which inserting it would keep `sorted` in order.
///
/// `sorted` must be ascending. As in NumPy this is not checked, since a search reads only a few
/// elements.
///
/// Fails unless `places` is as long as `keys`, and `I` can hold the length of `sorted`.
///
/// ```
/// use cupric::algo::{self, Side};
///
/// # fn main() -> cupric::Result<()> {
/// let stream = cupric::Device::best()?.stream()?;
/// let (sorted, keys) = (stream.upload(&[10, 20, 20, 30])?, stream.upload(&[20, 5, 35])?);
/// let mut places = stream.alloc::<u32>(3)?;
/// algo::search_sorted(&stream, Side::Right, &sorted, &keys, &mut places)?;
/// assert_eq!(places.to_vec()?, [3, 0, 4]);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "searchsorted")]
#[doc(alias = "lower_bound")]
#[doc(alias = "upper_bound")]
pub fn search_sorted<'a, K: Key, I: Index>(
    stream: &Stream,
    side: Side,
    sorted: impl IntoView<View<'a, K>>,
    keys: impl IntoView<View<'a, K>>,
    places: impl IntoView<ViewMut<'a, I>>,
) -> Result<()> {
    let (sorted, keys, places) = (
        argument!(search_sorted, sorted),
        argument!(search_sorted, keys),
        argument!(search_sorted, places),
    );
    let arguments = [
        ("`sorted`", sorted.region),
        ("`keys`", keys.region),
        ("`places`", places.region),
    ];
    checked(stream, "search_sorted", &arguments, || {
        check_len("`places`", places.len(), keys.len(), "as many as `keys`")?;
        check_index::<I>(sorted.len())?;
        let search = Search {
            sorted: sorted.region,
            keys: Keys::new(keys, Order::Ascending),
            is_after: side == Side::Right,
            places: places.region,
            index_width: size_of::<I>(),
        };
        if keys.is_empty() {
            Ok(())
        } else if uses_kernels(stream) {
            gpu::search(stream, search)
        } else {
            cpu::search(stream, search)
        }
    })
}

/// Writes to `counts[i]` how many keys are at least `edges[i]` and less than `edges[i + 1]`.
///
/// Keys outside all bins are not counted.
///
/// Fails unless `edges` has one more element than `counts`. An edge that is less than the one
/// before it is an asynchronous error, as a kernel's panic is.
#[doc(alias = "HistogramRange")]
pub fn histogram<'a, K: Key>(
    stream: &Stream,
    keys: impl IntoView<View<'a, K>>,
    edges: impl IntoView<View<'a, K>>,
    counts: impl IntoView<ViewMut<'a, u64>>,
) -> Result<()> {
    let (keys, edges, counts) = (
        argument!(histogram, keys),
        argument!(histogram, edges),
        argument!(histogram, counts),
    );
    let arguments = [
        ("`keys`", keys.region),
        ("`edges`", edges.region),
        ("`counts`", counts.region),
    ];
    checked(stream, "histogram", &arguments, || {
        check_len(
            "`edges`",
            edges.len(),
            counts.len() + 1,
            "one more than `counts`",
        )?;
        count(
            stream,
            Keys::new(keys, Order::Ascending),
            Some(edges.region),
            counts,
        )
    })
}

/// Writes to `counts[i]` how many keys equal `i`. Keys outside `0..counts.len()` are not counted.
///
/// Fails if the stream's device cannot access an argument.
pub fn bincount<'a, K: Key + Ord>(
    stream: &Stream,
    keys: impl IntoView<View<'a, K>>,
    counts: impl IntoView<ViewMut<'a, u64>>,
) -> Result<()> {
    let (keys, counts) = (argument!(bincount, keys), argument!(bincount, counts));
    let arguments = [("`keys`", keys.region), ("`counts`", counts.region)];
    checked(stream, "bincount", &arguments, || {
        count(stream, Keys::new(keys, Order::Ascending), None, counts)
    })
}

fn count(
    stream: &Stream,
    keys: Keys<'_>,
    edges: Option<Region<'_>>,
    counts: ViewMut<'_, u64>,
) -> Result<()> {
    if counts.is_empty() {
        Ok(())
    } else if uses_kernels(stream) {
        gpu::histogram(stream, keys, edges, counts)
    } else {
        cpu::histogram(stream, keys, edges, counts)
    }
}

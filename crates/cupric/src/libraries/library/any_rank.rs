//! Arguments of calls that take any number of axes.
//!
//! A view's type gives its rank and a tensor's does not, so a `const RANK` parameter could not be
//! inferred for a call that gets only tensors. Each argument has a type for its rank instead.

#![allow(
    unreachable_pub,
    reason = "signatures name these, and callers never do"
)]

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::command::MAX_RANK;
use crate::{IntoView, Result, Strided, StridedMut};

/// The rank of a buffer, an array or a view.
pub struct Rank<const RANK: usize>;

/// The rank of a tensor, which is checked at run time.
pub struct DynamicRank;

/// Ranks that can be equal. This bound lets `x.view()?` take its rank from another argument.
#[diagnostic::on_unimplemented(message = "the arguments must have the same number of axes")]
pub trait SameRank<R> {}

impl<const RANK: usize> SameRank<Self> for Rank<RANK> {}
impl<const RANK: usize> SameRank<DynamicRank> for Rank<RANK> {}
impl<R> SameRank<R> for DynamicRank {}

macro_rules! any_rank {
    ($($name:ident: $view:ident),+) => {$(
        /// A view with any number of axes, whose rank has the type `R`.
        pub struct $name<'a, T, R> {
            /// The view, after leading axes of length 1.
            pub(crate) padded: $view<'a, T, MAX_RANK>,
            shape: [usize; MAX_RANK],
            rank: usize,
            marker: PhantomData<R>,
        }

        impl<'a, T: Pod, R> $name<'a, T, R> {
            pub(crate) fn new(padded: $view<'a, T, MAX_RANK>, rank: usize) -> Self {
                Self { shape: padded.shape(), padded, rank, marker: PhantomData }
            }

            /// The shape that the caller gave.
            pub(crate) fn shape(&self) -> &[usize] {
                &self.shape[MAX_RANK - self.rank..]
            }
        }

        impl<'a, T: Pod, const RANK: usize, S> IntoView<$name<'a, T, Rank<RANK>>> for S
        where
            S: Into<$view<'a, T, RANK>>,
        {
            fn into_view(self) -> Result<$name<'a, T, Rank<RANK>>> {
                Ok($name::new(self.into().with_rank(), RANK))
            }
        }
    )+};
}

any_rank!(AnyRank: Strided, AnyRankMut: StridedMut);

//! An argument that a struct of parameters holds until a call uses it.

use std::fmt;

use bytemuck::Pod;

use crate::{Result, Strided, View};

/// A bias, a scale or a residual.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "`IntoTerm` names it")]
pub enum Term<'a, T, const RANK: usize> {
    View(Strided<'a, T, RANK>),
    /// A tensor. Making its view can fail, which a builder's method cannot report.
    Deferred(&'a dyn Deferred<T, RANK>),
}

#[allow(unreachable_pub, reason = "`IntoTerm` names it")]
pub trait Deferred<T, const RANK: usize>: Sync {
    fn view(&self) -> Result<Strided<'_, T, RANK>>;

    /// The elements in row-major order, whatever the rank.
    fn flat(&self) -> Result<View<'_, T>>;
}

/// Whatever converts to a [`Strided`] view through [`IntoView`](crate::IntoView).
#[allow(unreachable_pub, reason = "it is sealed")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read on a device as `{T}` elements of this rank",
    label = "expected a reference to a buffer, an array or a tensor, or a view"
)]
pub trait IntoTerm<'a, T, const RANK: usize> {
    fn into_term(self) -> Term<'a, T, RANK>;
}

impl<'a, T: 'a, const RANK: usize, S: Into<Strided<'a, T, RANK>>> IntoTerm<'a, T, RANK> for S {
    fn into_term(self) -> Term<'a, T, RANK> {
        Term::View(self.into())
    }
}

impl<'a, T, const RANK: usize> Term<'a, T, RANK> {
    #[inline]
    pub(crate) fn view(self, name: &str) -> Result<Strided<'a, T, RANK>> {
        match self {
            Self::View(view) => Ok(view),
            Self::Deferred(tensor) => tensor
                .view()
                .map_err(|error| error.context(format_args!("`{name}`"))),
        }
    }
}

impl<T: Pod, const RANK: usize> fmt::Debug for Term<'_, T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::View(view) => view.fmt(f),
            Self::Deferred(_) => f.write_str("Tensor"),
        }
    }
}

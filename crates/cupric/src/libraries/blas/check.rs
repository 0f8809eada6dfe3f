//! Shape checks, which the CPU and the GPU share.

use super::argument::{Argument, Number};
use super::element::Element;
use super::{Factor, Side};
use crate::library::Extents;
use crate::{Error, Result};

/// Checks arguments for the named routine.
#[derive(Clone, Copy)]
pub(super) struct Check(pub(super) &'static str);

/// An argument, its name, and its rank as the caller sees it.
pub(super) type Named<'a> = (&'static str, usize, &'a Argument<'a>);

fn describe((name, rank, argument): Named<'_>) -> String {
    match rank {
        1 => format!("`{name}` has {} elements", argument.rows()),
        _ => format!("`{name}` is {}", Extents(&argument.shape[3 - rank..])),
    }
}

impl Check {
    /// Fails unless `holds`, with a message that gives both shapes and the rule.
    #[inline]
    pub(super) fn that(self, holds: bool, pair: [Named<'_>; 2], rule: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.broken(pair, rule))
        }
    }

    #[cold]
    fn broken(self, pair: [Named<'_>; 2], rule: &str) -> Error {
        let [first, second] = pair.map(describe);
        Error::invalid(format!("{}: {first} but {second}; {rule}", self.0))
    }

    pub(super) fn same(self, pair: [Named<'_>; 2]) -> Result<()> {
        let holds = pair[0].2.shape == pair[1].2.shape;
        self.that(holds, pair, "they must be equal")
    }

    pub(super) fn square(self, matrix: Named<'_>) -> Result<()> {
        if matrix.2.rows() == matrix.2.columns() {
            return Ok(());
        }
        let message = format!("{}: {}, but must be square", self.0, describe(matrix));
        Err(Error::invalid(message))
    }

    /// Checks that `matrix` is square, and that it can multiply `vector`.
    pub(super) fn square_and_vector(self, matrix: Named<'_>, vector: Named<'_>) -> Result<()> {
        self.square(matrix)?;
        let holds = matrix.2.rows() == vector.2.rows();
        let rule = "the vector needs an element for each row";
        self.that(holds, [matrix, vector], rule)
    }

    /// Checks that `square` (a matrix, or the diagonal of one) can multiply `other` from `side`.
    pub(super) fn beside(self, side: Side, square: Named<'_>, other: Named<'_>) -> Result<()> {
        let (len, rule) = match side {
            Side::Left => (other.2.rows(), "on the left it must match the rows"),
            Side::Right => (other.2.columns(), "on the right it must match the columns"),
        };
        self.that(square.2.rows() == len, [square, other], rule)
    }

    pub(super) fn single(self, name: &str, len: usize) -> Result<()> {
        if len == 1 {
            return Ok(());
        }
        let message = format!("{}: `{name}` has {len} elements, but must have one", self.0);
        Err(Error::invalid(message))
    }

    #[inline]
    pub(super) fn factor<'a, T: Element>(
        self,
        name: &str,
        factor: Factor<'a, T>,
    ) -> Result<Number<'a>> {
        let view = match factor {
            Factor::Host(value) => return Ok(Number::host(value)),
            Factor::Device(view) => view,
            Factor::Tensor(tensor) => tensor
                .flat()
                .map_err(|error| error.context(format!("{}: `{name}`", self.0)))?,
        };
        self.single(name, view.len())?;
        Ok(Number::device(view))
    }
}

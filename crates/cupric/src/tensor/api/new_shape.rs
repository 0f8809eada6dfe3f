//! The argument of `reshape`, in which -1 stands for the length that is left.

use smallvec::SmallVec;

use crate::command::Extents;
use crate::tensor::axes::{self, Position};
use crate::tensor::layout::{MAX_RANK, Shape, shape_of};
use crate::{Error, Result};

type Lengths = SmallVec<[i128; MAX_RANK]>;

mod sealed {
    pub trait NewShape<Kind> {
        fn lengths(&self) -> super::Lengths;
    }

    /// The kinds keep the implementations apart, since `AsRef` could cover any type.
    pub enum Unsigned {}
    pub enum Signed {}
}
use sealed::{Signed, Unsigned};

/// The shape that [`reshape`](crate::Tensor::reshape) takes. `Kind` is always inferred.
///
/// It is an array, a slice or a vector of `usize`. To have a -1, it is an array of signed
/// [`Position`]s, such as `[2, -1]`, or a tuple, which can mix types: `(rows, -1)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "pass lengths of type `usize`, or `[2, -1]`, or a tuple such as `(rows, -1)`"
)]
pub trait NewShape<Kind>: sealed::NewShape<Kind> {}

impl<Kind, S: sealed::NewShape<Kind>> NewShape<Kind> for S {}

impl<S: AsRef<[usize]>> sealed::NewShape<Unsigned> for S {
    fn lengths(&self) -> Lengths {
        self.as_ref().iter().map(|&len| len as i128).collect()
    }
}

// There is no array of length 0 here, so that the elements of `[]` can be inferred. One of length
// 9 gets the error about the rank.
macro_rules! arrays {
    ($($rank:literal)+) => {$(
        impl<P: Position + std::ops::Neg> sealed::NewShape<Signed> for [P; $rank] {
            fn lengths(&self) -> Lengths {
                self.iter().map(|&len| axes::signed(len)).collect()
            }
        }
    )+};
}

arrays!(1 2 3 4 5 6 7 8 9);

macro_rules! tuples {
    () => {};
    ($first:ident $First:ident $($len:ident $Len:ident)*) => {
        impl<$First: Position, $($Len: Position),*> sealed::NewShape<Signed> for ($First, $($Len),*) {
            fn lengths(&self) -> Lengths {
                let &($first, $($len),*) = self;
                Lengths::from_slice(&[axes::signed($first), $(axes::signed($len)),*])
            }
        }

        tuples!($($len $Len)*);
    };
}

tuples!(a A b B c C d D e E f F g G h H);

/// The shape that a tensor of shape `from` gets.
pub(super) fn resolve<Kind>(new: &impl NewShape<Kind>, from: &[usize]) -> Result<Shape> {
    let (lengths, len) = (new.lengths(), from.iter().product::<usize>());
    let refused = |rule: &str| {
        let to = match &lengths[..] {
            [] => Extents(&[]).to_string(),
            all => Vec::from_iter(all.iter().map(i128::to_string)).join("×"),
        };
        Error::invalid(format!("{} cannot become {to}; {rule}", Extents(from)))
    };
    let free = lengths.iter().position(|len| *len == -1);
    let known = |(axis, &len): (usize, &i128)| match usize::try_from(len) {
        Ok(len) => Ok(len),
        Err(_) if free == Some(axis) => Ok(1),
        Err(_) => Err(refused(
            "one length can be -1, and no other can be negative",
        )),
    };
    let known: Result<SmallVec<[usize; MAX_RANK]>> =
        lengths.iter().enumerate().map(known).collect();
    let mut shape = shape_of(&known?)?;
    if let Some(axis) = free {
        shape[axis] = (len.checked_div(shape.iter().product()))
            .ok_or_else(|| refused("beside a length of 0, the -1 has no single value"))?;
    }
    if shape.iter().product::<usize>() == len {
        Ok(shape)
    } else {
        Err(refused("they must have as many elements"))
    }
}

//! The arguments that can be passed to foreign kernels.

#![allow(
    missing_docs,
    unnameable_types,
    reason = "only the two traits are exported"
)]

use bytemuck::{NoUninit, Pod};
use smallvec::SmallVec;

use crate::command;
use crate::runtime::{Access, Mode, Region};
use crate::{Array, Buffer, Result, Strided, StridedMut, View, View2, ViewMut, ViewMut2};

/// One argument of a [`Function`](crate::Function).
///
/// Plain data is passed by value, and a buffer, an array, a tensor or a view as the address of its
/// first element. A tensor is made contiguous first.
/// `&buffer` may be read, and `&mut buffer` written too. Pass any other address as a `usize`.
pub trait Argument: Pack {}

/// A tuple of up to 24 [`Argument`]s, such as `(2.0f32, &x, &mut y)` or `(&mut y,)`.
pub trait Arguments: PackAll {}

pub trait Pack {
    fn pack<'a>(&'a mut self, packer: &mut Packer<'a>) -> Result<()>;
}

pub trait PackAll {
    fn pack_all(&mut self) -> Result<Packer<'_>>;
}

#[derive(Default)]
pub struct Packer<'a> {
    pub(crate) bytes: command::Arguments,
    /// Each argument's start and size.
    pub(crate) places: SmallVec<[(usize, usize); 16]>,
    pub(crate) accesses: SmallVec<[Access<'a>; 8]>,
}

impl<'a> Packer<'a> {
    fn value(&mut self, bytes: &[u8]) {
        self.places.push((self.bytes.len(), bytes.len()));
        self.bytes.extend_from_slice(bytes);
    }

    pub(crate) fn region(&mut self, region: Region<'a>, mode: Mode) {
        let argument = self.bytes.len() as u16;
        self.accesses.push(Access {
            region,
            mode,
            argument,
        });
        self.value(&region.address().to_ne_bytes());
    }
}

impl<T: NoUninit> Argument for T {}

impl<T: NoUninit> Pack for T {
    fn pack<'a>(&'a mut self, packer: &mut Packer<'a>) -> Result<()> {
        packer.value(bytemuck::bytes_of(self));
        Ok(())
    }
}

macro_rules! memory {
    ($($ty:ty $(where $rank:ident)?: $mode:ident |$this:ident| $view:expr;)+) => {$(
        impl<T: Pod $(, const $rank: usize)?> Argument for $ty {}

        impl<T: Pod $(, const $rank: usize)?> Pack for $ty {
            fn pack<'a>(&'a mut self, packer: &mut Packer<'a>) -> Result<()> {
                let $this = &*self;
                packer.region($view.region, Mode::$mode);
                Ok(())
            }
        }
    )+};
}

memory! {
    &Buffer<T>: Read |buffer| buffer.view();
    &Array<T, RANK> where RANK: Read |array| array.view();
    View<'_, T>: Read |view| view;
    View2<'_, T>: Read |view| view.0;
    Strided<'_, T, RANK> where RANK: Read |view| view;
    &mut Buffer<T>: Update |buffer| buffer.view();
    &mut Array<T, RANK> where RANK: Update |array| array.view();
    ViewMut<'_, T>: Update |view| view;
    ViewMut2<'_, T>: Update |view| view.0;
    StridedMut<'_, T, RANK> where RANK: Update |view| view;
}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: Argument),*> Arguments for ($($name,)*) {}

        impl<$($name: Argument),*> PackAll for ($($name,)*) {
            #[allow(non_snake_case, unused_mut)]
            fn pack_all(&mut self) -> Result<Packer<'_>> {
                let (mut packer, ($($name,)*)) = (Packer::default(), self);
                $($name.pack(&mut packer)?;)*
                Ok(packer)
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);

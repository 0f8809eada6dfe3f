use core::cell::Cell;
use core::marker::PhantomData;

use bytemuck::Pod;

use crate::access::check_index;

/// Shared and constant memory are addressed by 32-bit offsets on the GPU.
#[cfg(target_arch = "nvptx64")]
pub(crate) type Address = u32;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) type Address = *mut u8;

/// A `T` in shared memory: one for each block, used by all of its threads.
///
/// Declare it as a kernel parameter, such as `tile: Shared<[[f32; 32]; 32]>`; the host passes
/// nothing for it. It starts with unspecified contents. A race between threads gives an unspecified
/// value, never undefined behaviour, and an index out of bounds panics.
///
/// An access is as wide as the size of what it moves allows, up to 16 bytes: an element of
/// `Shared<[[f32; 4]; N]>` is one instruction.
#[derive(Clone, Copy)]
pub struct Shared<'a, T> {
    /// A multiple of `Self::WIDTH` and of `T`'s alignment, which stays true of every array element.
    pub(crate) address: Address,
    pub(crate) borrow: PhantomData<&'a Cell<T>>,
}

impl<T: Pod> Shared<'_, T> {
    #[cfg(target_arch = "nvptx64")]
    const WIDTH: usize = 1 << (size_of::<T>() | 16).trailing_zeros();

    /// Reads the whole value.
    #[inline(always)]
    pub fn read(self) -> T {
        // SAFETY: the address holds a `T`. On the CPU a block's threads take turns on one core.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            return crate::access::shared::load(self.address, Self::WIDTH);
            #[cfg(not(target_arch = "nvptx64"))]
            self.address.cast::<T>().read()
        }
    }

    /// Writes the whole value.
    #[inline(always)]
    pub fn write(self, value: T) {
        // SAFETY: as in `read`.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            crate::access::shared::store(self.address, Self::WIDTH, value);
            #[cfg(not(target_arch = "nvptx64"))]
            self.address.cast::<T>().write(value);
        }
    }
}

impl<'a, T: Pod, const N: usize> Shared<'a, [T; N]> {
    /// An element, itself in shared memory: `tile.at(row).get(column)`.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: usize) -> Shared<'a, T> {
        check_index(index, N);
        Shared {
            address: self.address.wrapping_add((index * size_of::<T>()) as _),
            borrow: PhantomData,
        }
    }

    /// Reads an element.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        self.at(index).read()
    }

    /// Writes an element.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        self.at(index).write(value);
    }
}

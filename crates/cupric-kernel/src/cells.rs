use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;

use bytemuck::Pod;

use crate::access::{check_index, global};

/// A buffer that any thread may read and write at any index.
///
/// The host passes `&mut buffer`. A race between threads gives an unspecified value, never undefined
/// behaviour. An index out of bounds panics.
#[derive(Clone, Copy)]
pub struct Cells<'a, T> {
    pub(crate) data: NonNull<T>,
    pub(crate) len: usize,
    pub(crate) borrow: PhantomData<&'a [Cell<T>]>,
}

impl<T: Pod> Cells<'_, T> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Reads an element.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        let element = self.element(index);
        // SAFETY: the element is in bounds and aligned, and a `Cells` is the only way to it.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            return global::load(element as u64, align_of::<T>().min(16));
            #[cfg(not(target_arch = "nvptx64"))]
            global::load(element)
        }
    }

    /// Writes an element.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, index: usize, value: T) {
        let element = self.element(index);
        // SAFETY: as in `get`.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            global::store(element as u64, align_of::<T>().min(16), value);
            #[cfg(not(target_arch = "nvptx64"))]
            global::store(element, value);
        }
    }

    /// Adds to an element in one step, wrapping, and returns what it held. It orders no other access.
    #[inline(always)]
    #[track_caller]
    pub fn atomic_add(&self, index: usize, value: T) -> T
    where
        T: AtomicAdd,
    {
        // SAFETY: as in `get`.
        unsafe { T::atomic_add(self.element(index), value) }
    }

    #[inline(always)]
    #[track_caller]
    fn element(&self, index: usize) -> *mut T {
        check_index(index, self.len);
        // SAFETY: the index was just checked.
        unsafe { self.data.add(index).as_ptr() }
    }
}

/// The elements that [`Cells::atomic_add`] takes: 32- and 64-bit integers.
pub trait AtomicAdd: sealed::Add {}

mod sealed {
    pub trait Add {
        /// Safety: `element` is valid, and only accessed through `Cells`.
        unsafe fn atomic_add(element: *mut Self, value: Self) -> Self;
    }
}

macro_rules! atomic_add {
    ($($int:ty: $atomic:ident $ptx:literal $reg:ident),+) => {$(
        impl AtomicAdd for $int {}

        impl sealed::Add for $int {
            #[inline(always)]
            unsafe fn atomic_add(element: *mut Self, value: Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe {
                    #[cfg(target_arch = "nvptx64")]
                    {
                        let old;
                        core::arch::asm!(
                            concat!("atom.relaxed.gpu.global.add.", $ptx, " {}, [{}], {};"),
                            out($reg) old, in(reg64) element, in($reg) value, options(nostack)
                        );
                        old
                    }
                    #[cfg(not(target_arch = "nvptx64"))]
                    core::sync::atomic::$atomic::from_ptr(element)
                        .fetch_add(value, core::sync::atomic::Ordering::Relaxed)
                }
            }
        }
    )+};
}

atomic_add!(
    u32: AtomicU32 "u32" reg32,
    i32: AtomicI32 "u32" reg32,
    u64: AtomicU64 "u64" reg64,
    i64: AtomicI64 "u64" reg64
);

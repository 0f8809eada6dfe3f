//! Loads and stores of memory that other threads may use at the same time.
//!
//! The optimiser must not assume that such memory is unchanged between accesses. On the GPU it sees
//! only inline PTX, which `ptxas` still schedules and merges freely. On the CPU it sees relaxed
//! atomics.

/// An `assert!` whose message has values between its parts. A GPU would report `…` for each anyway, and
/// passing them would keep a stack frame and registers alive in the kernel.
macro_rules! check {
    ($condition:expr, $start:literal $($value:ident $text:literal)+) => {
        #[cfg(target_arch = "nvptx64")]
        assert!($condition, concat!($start, $("…", $text),+));
        #[cfg(not(target_arch = "nvptx64"))]
        assert!($condition, concat!($start, $("{}", $text),+), $({ $value }),+);
    };
}

/// Panics at the caller's line unless `index < len`.
#[inline(always)]
#[track_caller]
pub(crate) fn check_index(index: usize, len: usize) {
    check!(index < len, "index out of bounds: the len is " len " but the index is " index "");
}

/// Panics at the caller's line unless `index + count <= len`.
#[inline(always)]
#[track_caller]
pub(crate) fn check_range(index: usize, count: usize, len: usize) {
    check!(
        count <= len && index <= len - count,
        "range out of bounds: the len is " len " but " count " elements from " index " are needed"
    );
}

/// The width in bytes of the widest access, up to 16, that divides `T`'s size.
pub(crate) const fn width<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

/// Whether an address is in global memory, unlike an array on the stack. For a kernel's buffers
/// LLVM knows the answer at compile time.
#[cfg(target_arch = "nvptx64")]
pub(crate) use crate::nvptx::intrinsics::is_global;

#[cfg(target_arch = "nvptx64")]
macro_rules! state_space {
    ($module:ident, $space:literal, $address:ty, $class:ident, $memory:ident) => {
        #[allow(dead_code, reason = "some spaces are only loaded from")]
        pub(crate) mod $module {
            use core::arch::asm;
            use core::mem::MaybeUninit;

            use bytemuck::Pod;

            state_space!(@both $space, $address, $class, $memory,
                (16, true, ".v2.b64", "{{{0}, {1}}}", u64, reg64, [0 1]),
                (16, false, ".v4.b32", "{{{0}, {1}, {2}, {3}}}", u32, reg32, [0 1 2 3]),
                (8, true, ".b64", "{0}", u64, reg64, [0]),
                (8, false, ".v2.b32", "{{{0}, {1}}}", u32, reg32, [0 1]),
                (4, _, ".b32", "{0}", u32, reg32, [0]),
                (2, _, ".b16", "{0}", u16, reg16, [0]),
                (1, _, ".u8", "{0}", u8, reg16, [0])
            );
        }
    };
    (@both $space:literal, $address:ty, $class:ident, $memory:ident, $(
        ($width:literal, $long:pat, $kind:literal, $operands:literal, $word:ty, $reg:ident, [$($i:tt)+])
    ),+) => {
        /// Safety: `address` holds a `T`, and both it and `T`'s size are multiples of `width`.
        #[inline(always)]
        pub(crate) unsafe fn load<T: Pod>(address: $address, width: usize) -> T {
            let mut value = MaybeUninit::<T>::uninit();
            for part in 0..size_of::<T>() / width {
                let at = address.wrapping_add((part * width) as $address);
                // SAFETY: the caller's promise covers the load, and each part lies inside `value`.
                unsafe {
                    let target = value.as_mut_ptr().cast::<u8>().add(part * width);
                    match (width, align_of::<T>() == 8) {
                        $(($width, $long) => {
                            let mut words = [$($i as $word),+];
                            asm!(
                                concat!("ld.", $space, $kind, " ", $operands, ", [{at}];"),
                                $(out($reg) words[$i],)+ at = in($class) at, options($memory, nostack)
                            );
                            target.cast::<[$word; $width / size_of::<$word>()]>().write_unaligned(words);
                        })+
                        _ => core::hint::unreachable_unchecked(),
                    }
                }
            }
            // SAFETY: every byte was loaded, and any bytes are a valid `T`.
            unsafe { value.assume_init() }
        }

        /// Safety: as for `load`.
        #[inline(always)]
        pub(crate) unsafe fn store<T: Pod>(address: $address, width: usize, value: T) {
            for part in 0..size_of::<T>() / width {
                let at = address.wrapping_add((part * width) as $address);
                // SAFETY: the caller's promise covers the store, and each part lies inside `value`.
                unsafe {
                    let source = (&raw const value).cast::<u8>().add(part * width);
                    match (width, align_of::<T>() == 8) {
                        $(($width, $long) => {
                            let words = source.cast::<[$word; $width / size_of::<$word>()]>().read_unaligned();
                            asm!(
                                concat!("st.", $space, $kind, " [{at}], ", $operands, ";"),
                                $(in($reg) words[$i],)+ at = in($class) at, options(nomem, nostack)
                            );
                        })+
                        _ => core::hint::unreachable_unchecked(),
                    }
                }
            }
        }
    };
}

#[cfg(target_arch = "nvptx64")]
state_space!(shared, "shared", u32, reg32, nomem);
#[cfg(target_arch = "nvptx64")]
state_space!(cluster, "shared::cluster", u32, reg32, nomem);
#[cfg(target_arch = "nvptx64")]
state_space!(constant, "const", u32, reg32, nomem);
#[cfg(target_arch = "nvptx64")]
state_space!(global, "global", u64, reg64, nomem);
// The three spaces below load from any slice, whose contents the optimiser may track, so they are
// `readonly` rather than `nomem`.
#[cfg(target_arch = "nvptx64")]
state_space!(cached, "ca", u64, reg64, readonly);
#[cfg(target_arch = "nvptx64")]
state_space!(streaming, "cs", u64, reg64, readonly);
#[cfg(target_arch = "nvptx64")]
state_space!(l2, "cg", u64, reg64, readonly);

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod global {
    use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

    use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

    /// Runs `$body` with `$atomic` as the widest atomic type that fits the alignment.
    macro_rules! with_atomic {
        ($align:expr, $atomic:ident => $body:block) => {
            with_atomic!($align, $atomic => $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, _ AtomicU64)
        };
        ($align:expr, $atomic:ident => $body:block, $($width:tt $ty:ty),+) => {
            match $align {
                $($width => {
                    type $atomic = $ty;
                    $body
                })+
            }
        };
    }

    /// Safety: `address` holds a `T` that is only accessed through this module.
    #[inline(always)]
    pub(crate) unsafe fn load<T: Pod>(address: *mut T) -> T {
        let mut value = T::zeroed();
        with_atomic!(align_of::<T>(), Atomic => {
            for (i, word) in cast_slice_mut(bytes_of_mut(&mut value)).iter_mut().enumerate() {
                // SAFETY: the word is aligned, and lies inside the element.
                *word = unsafe { &*address.cast::<Atomic>().add(i) }.load(Relaxed);
            }
        });
        value
    }

    /// Safety: as for `load`.
    #[inline(always)]
    pub(crate) unsafe fn store<T: Pod>(address: *mut T, value: T) {
        with_atomic!(align_of::<T>(), Atomic => {
            for (i, word) in cast_slice(bytes_of(&value)).iter().enumerate() {
                // SAFETY: the word is aligned, and lies inside the element.
                unsafe { &*address.cast::<Atomic>().add(i) }.store(*word, Relaxed);
            }
        });
    }
}

//! The element types of tensors and libraries, described at run time.

use std::fmt;

use num_complex::{Complex32, Complex64};

use crate::kernel::{Bf16, E4M3, E5M2, F16};

/// A Rust type that has a [`DType`]. Each library's `Element` is a subset of these types.
pub trait Typed: sealed::Sealed {
    /// The type, as a value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident: $ty:ident),+) => {
        /// An element type of tensors and libraries. It displays as the Rust type's name.
        ///
        /// ```
        /// use cupric::{DType, Typed};
        ///
        /// assert_eq!(cupric::kernel::Bf16::DTYPE, DType::Bf16);
        /// assert_eq!((f32::DTYPE.size(), f32::DTYPE.to_string()), (4, "f32".into()));
        /// ```
        #[doc(alias("cudaDataType", "dtype"))]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("[`", stringify!($ty), "`].")] $variant,)+
        }

        impl DType {
            /// The size of an element in bytes.
            #[doc(alias = "itemsize")]
            #[inline]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$ty>(),)+
                }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => stringify!($ty),)+
                })
            }
        }

        $(
            impl sealed::Sealed for $ty {}

            impl Typed for $ty {
                const DTYPE: DType = DType::$variant;
            }
        )+
    };
}

dtypes! {
    Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64, E4M3: E4M3, E5M2: E5M2,
    F16: F16, Bf16: Bf16, F32: f32, F64: f64, C32: Complex32, C64: Complex64
}

#[allow(dead_code, reason = "each library uses a part")]
impl DType {
    #[inline]
    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// Whether it is one of the `Scalar` types.
    #[inline]
    pub(crate) fn is_scalar(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::C32 | Self::C64)
    }

    /// The number of real numbers in an element.
    #[inline]
    pub(crate) fn parts(self) -> usize {
        1 + usize::from(self.is_complex())
    }

    /// The type's `cudaDataType` value. Each library's bindings have their own copy of that enum.
    pub(crate) fn cuda_data_type(self) -> u8 {
        match self {
            Self::F32 => 0,
            Self::F64 => 1,
            Self::F16 => 2,
            Self::I8 => 3,
            Self::C32 => 4,
            Self::C64 => 5,
            Self::Bool | Self::U8 => 8,
            Self::I16 => 20,
            Self::U16 => 22,
            Self::I32 => 10,
            Self::U32 => 12,
            Self::Bf16 => 14,
            Self::I64 => 24,
            Self::U64 => 26,
            Self::E4M3 => 28,
            Self::E5M2 => 29,
        }
    }

    /// For a type that a call's trait bounds have ruled out.
    #[cold]
    #[track_caller]
    pub(crate) fn unreachable(self) -> ! {
        unreachable!("the call's trait bounds exclude `{self}`")
    }
}

/// Evaluates `$body` with `$name` as an alias for the Rust type that a [`DType`] stands for, which
/// must be one of those listed.
#[allow(unused_macros, reason = "the libraries are optional")]
macro_rules! with_dtype {
    ($dtype:expr, $name:ident in [$($variant:ident: $ty:ty),+] => $body:expr) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $name = $ty;
                $body
            })+
            other => other.unreachable(),
        }
    };
}
#[allow(unused_imports, reason = "the libraries are optional")]
pub(crate) use with_dtype;

#[cfg(all(test, feature = "blas"))]
#[test]
fn cuda_data_types_are_those_of_the_headers() {
    use DType::*;
    use cupric_sys::cublas::cudaDataType_t as Cuda;

    let dtypes = [
        U8, I8, U16, I16, U32, I32, U64, I64, E4M3, E5M2, F16, Bf16, F32, F64, C32, C64,
    ];
    #[rustfmt::skip]
    let expected = [
        Cuda::R_8U, Cuda::R_8I, Cuda::R_16U, Cuda::R_16I, Cuda::R_32U, Cuda::R_32I, Cuda::R_64U, Cuda::R_64I,
        Cuda::R_8F_E4M3, Cuda::R_8F_E5M2, Cuda::R_16F, Cuda::R_16BF, Cuda::R_32F, Cuda::R_64F, Cuda::C_32F, Cuda::C_64F,
    ];
    assert_eq!(
        dtypes.map(|dtype| Cuda(dtype.cuda_data_type().into())),
        expected
    );
}

//! Uploads the elements of one array in a file, a chunk at a time.

use std::io::Read;

use super::source::Source;
use crate::command::{Extents, element_count};
use crate::kernel::{Bf16, E4M3, E5M2, F16};
use crate::library::zeros;
use crate::tensor::layout::shape_of;
use crate::tensor::{Storable, Tensor};
use crate::{Complex32, Complex64, DType, Result, Stream, ViewMut};

/// How much of a file is in host memory at a time. It is a multiple of every element's size.
const CHUNK_BYTES: usize = 16 << 20;

/// What a file's header says about an array.
#[derive(Clone)]
pub(super) struct StoredArray {
    /// The element type, or the format's name for a type that no tensor holds.
    pub(super) dtype: Result<DType, String>,
    pub(super) shape: Vec<usize>,
    pub(super) is_fortran: bool,
    /// Whether the byte order is the opposite of this machine's.
    pub(super) is_swapped: bool,
}

impl StoredArray {
    /// The element type. `subject` starts the error if no tensor holds it.
    pub(super) fn dtype(&self, subject: &str) -> Result<DType> {
        let refuse =
            |name| super::fault(subject, format!("it holds `{name}`, which no tensor can"));
        self.dtype.as_ref().copied().map_err(refuse)
    }

    /// Uploads the elements, which come next in `source` and must be of type `T`. `call` is the
    /// name of the public call.
    #[track_caller]
    pub(super) fn upload<T: Storable>(
        &self,
        call: &str,
        stream: &Stream,
        source: &mut Source<dyn Read + '_>,
    ) -> Result<Tensor<T>> {
        let (held, wanted) = (self.dtype(source.subject())?, T::DTYPE);
        if held != wanted {
            return Err(source.refuse(format_args!(
                "it holds `{held}`, not `{wanted}`; `{call}_as` converts it"
            )));
        }
        let mut shape = self.shape.clone();
        let len = shape_of(&shape).and_then(|_| element_count::<T>(&shape));
        let bytes = len.map_err(|reason| source.refuse(reason))? * size_of::<T>();
        source.require(bytes, format_args!("a shape of {}", Extents(&shape)))?;

        if self.is_fortran {
            shape.reverse();
        }
        let stored = Tensor::written(call, stream, &shape, |elements| {
            self.fill(held, stream, source, ViewMut::new(elements.region), bytes)
        })?;
        if self.is_fortran {
            return Ok(stored.permute(Vec::from_iter((0..shape.len()).rev())));
        }
        Ok(stored)
    }

    /// Like [`upload`](Self::upload), but casts elements of another type on the device.
    #[track_caller]
    pub(super) fn upload_as<T: Storable>(
        &self,
        call: &str,
        stream: &Stream,
        source: &mut Source<dyn Read + '_>,
    ) -> Result<Tensor<T>> {
        let held = self.dtype(source.subject())?;
        if held == T::DTYPE {
            return self.upload(call, stream, source);
        }
        // The match has no other arm, so that a new type cannot be forgotten.
        macro_rules! cast {
            ($($variant:ident: $held:ty),+) => {
                match held {
                    $(DType::$variant => self.upload::<$held>(call, stream, source)?.cast::<T>(),)+
                }
            };
        }
        let cast = cast!(
            Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
            E4M3: E4M3, E5M2: E5M2, F16: F16, Bf16: Bf16, F32: f32, F64: f64, C32: Complex32, C64: Complex64
        );
        // A lazy cast would keep the uploaded elements, and so take the memory of the file's type.
        cast.eval()
    }

    fn fill(
        &self,
        held: DType,
        stream: &Stream,
        source: &mut Source<dyn Read + '_>,
        to: ViewMut<'_, u8>,
        bytes: usize,
    ) -> Result<()> {
        let mut chunk = zeros::<u8>(bytes.min(CHUNK_BYTES))?;
        for start in (0..bytes).step_by(CHUNK_BYTES) {
            let end = bytes.min(start + CHUNK_BYTES);
            let chunk = &mut chunk[..end - start];
            source.fill(chunk)?;
            if self.is_swapped {
                // The parts of a complex number keep their order.
                let parts = chunk.chunks_exact_mut(held.size() / held.parts());
                parts.for_each(<[u8]>::reverse);
            }
            stream.upload_into(chunk, ViewMut::new(to.region).slice_mut(start..end)?)?;
        }
        Ok(())
    }
}

//! The launches of the kernels. Their scratch memory comes from the pool.

/// Evaluates `$body` with `$module` as the kernel module for keys of `$width` bytes.
macro_rules! with_kernels {
    (radix, $width:expr, $module:ident => $body:expr) => {
        with_kernels!($width, $module => $body, 1 radix_u8, 2 radix_u16, 4 radix_u32, _ radix_u64)
    };
    (rows, $width:expr, $module:ident => $body:expr) => {
        with_kernels!($width, $module => $body, 1 rows_u8, 2 rows_u16, 4 rows_u32, _ rows_u64)
    };
    (find, $width:expr, $module:ident => $body:expr) => {
        with_kernels!($width, $module => $body, 1 find_u8, 2 find_u16, 4 find_u32, _ find_u64)
    };
    ($width:expr, $module:ident => $body:expr, $($bytes:tt $shipped:ident),+) => {
        match $width {
            $($bytes => {
                use $crate::algo::shipped::$shipped as $module;
                $body
            })+
        }
    };
}

mod combine;
mod find;
mod sort;

use cupric_ops::algo::rows::{Chunking, STEP};

pub(super) use self::combine::{combine, sum_f32};
pub(super) use self::find::{histogram, search, select, selection_launch};
pub(super) use self::sort::{gather, sort};
use crate::Stream;

/// Splits rows of `columns` elements, which must not be 0, into chunks of `len`.
fn chunks_of(len: usize, columns: usize) -> Chunking {
    Chunking {
        columns,
        len: len as u32,
        in_row: columns.div_ceil(len) as u32,
    }
}

/// Splits rows into enough chunks to fill the device, each long enough to be worth a block's
/// counters.
fn even_chunks(stream: &Stream, rows: usize, columns: usize) -> Chunking {
    const BLOCKS_ON_MULTIPROCESSOR: usize = 16;
    let blocks = stream.device().properties().multiprocessors * BLOCKS_ON_MULTIPROCESSOR;
    let len = columns.div_ceil(blocks.div_ceil(rows));
    chunks_of(len.clamp(2 * STEP, 1 << 24).next_multiple_of(STEP), columns)
}

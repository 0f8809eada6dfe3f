//! The operators of scans and reductions.

use bytemuck::Pod;
use cupric_ops::algo::operator::{Add, Combine};

use super::backend::uses_kernels;
use super::key::{Order, ranking};
use super::{cpu, gpu, shipped};
use crate::{Launch, Result, Stream, View, ViewMut};

/// An associative way to combine two `T`s, with an identity.
///
/// [`Sum`], [`Product`], [`Min`] and [`Max`] take `f32`, `f64` and integers of 32 or 64 bits.
/// [`custom_operator!`](super::custom_operator) makes any other, and is the only way to do so.
pub trait Operator<T>: Copy {
    #[doc(hidden)]
    fn run(self, task: Task<'_, T>) -> Result<()>;
}

/// The sum. Integers wrap. A reduction adds `f32` elements in `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The product. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct Product;

/// The minimum, which propagates NaNs. Its identity is the type's greatest value, or infinity.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The maximum, which propagates NaNs. Its identity is the type's least value, or minus infinity.
#[derive(Clone, Copy, Debug)]
pub struct Max;

macro_rules! operators {
    ($($($ty:ty),+ => $multiply:ident, $least:ident, $greatest_flip:expr;)+) => {$($(
        operators!(@one Product, $ty, $multiply, 0);
        operators!(@one Min, $ty, $least, ranking::<$ty>(Order::Ascending).flip);
        operators!(@one Max, $ty, $least, ranking::<$ty>(Order::Ascending).flip ^ $greatest_flip);
    )+)+};
    (@one $operator:ty, $ty:ty, $kernels:ident, $flip:expr) => {
        impl Operator<$ty> for $operator {
            fn run(self, task: Task<'_, $ty>) -> Result<()> {
                shipped::$kernels($flip).run(task.cast())
            }
        }
    };
}

operators! {
    u32, i32 => multiply_u32, least_u32, u64::MAX;
    u64, i64, usize => multiply_u64, least_u64, u64::MAX;
    f32 => multiply_f32, least_f32, 1 << 31;
    f64 => multiply_f64, least_f64, 1 << 63;
}

operators!(@one Sum, u32, add_u32, 0);
operators!(@one Sum, i32, add_u32, 0);
operators!(@one Sum, u64, add_u64, 0);
operators!(@one Sum, i64, add_u64, 0);
operators!(@one Sum, usize, add_u64, 0);
operators!(@one Sum, f64, add_f64, 0);

impl Operator<f32> for Sum {
    fn run(self, task: Task<'_, f32>) -> Result<()> {
        let offsets = match task.form {
            Form::Scan { .. } => return shipped::add_f32(0).run(task),
            Form::Reduce => None,
            Form::Segments { offsets } => Some(offsets),
        };
        if uses_kernels(task.stream) {
            gpu::sum_f32(task.stream, task.x, offsets, task.out)
        } else {
            cpu::queue_reduction::<f32, f64>(Add, task.stream, task.x, offsets, task.out)
        }
    }
}

/// A scan or reduction whose lengths have been checked, and whose output is not empty.
#[allow(unreachable_pub, reason = "only a hidden method names it")]
pub struct Task<'a, T> {
    pub(super) stream: &'a Stream,
    pub(super) form: Form<'a>,
    pub(super) x: View<'a, T>,
    pub(super) out: ViewMut<'a, T>,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Scan { is_inclusive: bool },
    Reduce,
    Segments { offsets: View<'a, usize> },
}

impl<'a, T> Task<'a, T> {
    fn cast<W: Pod>(self) -> Task<'a, W> {
        const { assert!(size_of::<T>() == size_of::<W>() && align_of::<T>() == align_of::<W>()) };
        Task {
            stream: self.stream,
            form: self.form,
            x: View::new(self.x.region),
            out: ViewMut::new(self.out.region),
        }
    }
}

type Offsets<'a> = View<'a, usize>;
type Scan<T> =
    fn(Launch<'_>, u64, bool, View<'_, T>, ViewMut<'_, T>, ViewMut<'_, u64>) -> Result<()>;
type Chunks<T> =
    fn(Launch<'_>, u64, View<'_, T>, Option<Offsets<'_>>, ViewMut<'_, T>) -> Result<()>;
type Segments<T> =
    fn(Launch<'_>, u64, usize, [View<'_, T>; 2], Offsets<'_>, ViewMut<'_, T>) -> Result<()>;

/// An operator for the CPU, and the launchers of its GPU kernels, which rebuild the operator from
/// `bits`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Kernels<T, O> {
    pub operator: O,
    pub bits: u64,
    pub scan: Scan<T>,
    pub chunks: Chunks<T>,
    pub segments: Segments<T>,
}

impl<T: Pod + Send + Sync, O: Combine<T> + Send + Sync + 'static> Operator<T> for Kernels<T, O> {
    fn run(self, task: Task<'_, T>) -> Result<()> {
        if uses_kernels(task.stream) {
            gpu::combine(self, task)
        } else {
            cpu::combine(self.operator, task)
        }
    }
}

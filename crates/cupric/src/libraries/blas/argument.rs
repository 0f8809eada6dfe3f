//! DType-erased arguments, so that the back ends are compiled once, in this crate.

use std::cell::OnceCell;
use std::ops::Deref;

use bytemuck::Pod;

use super::element::Element;
use super::{Diagonal, Operand, Triangle};
use crate::library::{Access, Axes, CallScope, Mode, element_count, narrow, with_scalar};
use crate::runtime::Region;
use crate::{Buffer, Complex32, Complex64, DType, Result, Stream, Strided, StridedMut, View};

/// A batch of matrices. A matrix is a batch of one, and a vector is one column.
#[derive(Clone, Copy)]
pub(super) struct MatrixLayout {
    pub(super) ty: DType,
    pub(super) shape: [usize; 3],
    pub(super) strides: [usize; 3],
    pub(super) is_conjugated: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    pub(super) region: Region<'a>,
    pub(super) layout: MatrixLayout,
}

/// The bytes of a [`Factor`](super::Factor) on the host.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Value {
    pub(super) bytes: [u8; 16],
    pub(super) ty: DType,
    is_zero: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Number<'a> {
    Host(Value),
    Device(Argument<'a>),
}

/// The stored half of a symmetric or Hermitian matrix.
#[derive(Clone, Copy)]
pub(super) struct Symmetry {
    pub(super) triangle: Triangle,
    /// Always false for a real type.
    pub(super) is_hermitian: bool,
}

/// The form of a triangular matrix, and whether to solve with it (`is_inverted`) or to multiply by
/// it.
#[derive(Clone, Copy)]
pub(super) struct Triangular {
    pub(super) triangle: Triangle,
    pub(super) diagonal: Diagonal,
    pub(super) is_inverted: bool,
}

/// A reduction of a vector: `nrm2` or `asum`.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    Norm,
    Sum,
}

impl MatrixLayout {
    #[inline]
    pub(super) fn batch(&self) -> usize {
        self.shape[0]
    }

    #[inline]
    pub(super) fn rows(&self) -> usize {
        self.shape[1]
    }

    #[inline]
    pub(super) fn columns(&self) -> usize {
        self.shape[2]
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the layout is closer to row-major: the stride along a row is the smaller one.
    #[inline]
    pub(super) fn prefers_row_major(&self) -> bool {
        self.columns() > 1 && self.strides[2] < self.strides[1]
    }

    #[inline]
    fn axes(&self) -> Axes<3> {
        Axes {
            shape: self.shape,
            strides: self.strides,
        }
    }
}

impl Deref for Argument<'_> {
    type Target = MatrixLayout;

    #[inline]
    fn deref(&self) -> &MatrixLayout {
        &self.layout
    }
}

impl<'a> Argument<'a> {
    #[inline]
    pub(super) fn of<T: Element, const RANK: usize>(view: Strided<'a, T, RANK>) -> Self {
        let Axes { shape, mut strides } = view.axes.with_rank::<3>();
        // The stride of an axis of length 1 is arbitrary, but the libraries still check it.
        for axis in (0..3).filter(|&axis| shape[axis] == 1 || view.is_empty()) {
            strides[axis] = 1;
        }
        let layout = MatrixLayout {
            ty: T::DTYPE,
            shape,
            strides,
            is_conjugated: false,
        };
        let region = view.region;
        Self { region, layout }.t_if(RANK == 1)
    }

    #[inline]
    pub(super) fn of_mut<T: Element, const RANK: usize>(view: StridedMut<'a, T, RANK>) -> Self {
        Self::of(view.into())
    }

    #[inline]
    pub(super) fn of_operand<T: Element, const RANK: usize>(operand: Operand<'a, T, RANK>) -> Self {
        Self::of(operand.view).conjugate_if(operand.is_conjugated)
    }

    #[inline]
    pub(super) fn t(mut self) -> Self {
        self.layout.shape.swap(1, 2);
        self.layout.strides.swap(1, 2);
        self
    }

    #[inline]
    pub(super) fn t_if(self, condition: bool) -> Self {
        if condition { self.t() } else { self }
    }

    #[inline]
    pub(super) fn conjugate_if(mut self, condition: bool) -> Self {
        self.layout.is_conjugated ^= condition && self.ty.is_complex();
        self
    }

    /// Changes the shape, which must stay within the region: an axis may shrink, or grow if its
    /// stride is 0.
    #[inline]
    pub(super) fn resized(mut self, shape: [usize; 3]) -> Self {
        self.layout.shape = shape;
        self
    }

    /// Slices `axis` to `len` indices from `start`. `len` is at least 1.
    pub(super) fn part(mut self, axis: usize, start: usize, len: usize) -> Self {
        let (skipped, size) = (start * self.strides[axis], self.ty.size());
        self.layout.shape[axis] = len;
        if len == 1 {
            self.layout.strides[axis] = 1;
        }
        self.region = self.region.part(skipped * size, self.axes().span() * size);
        self
    }

    /// Takes `count` groups of `len` rows, from row `start` on. Several groups of one matrix form a
    /// batch.
    pub(super) fn pieces(self, [start, len, count]: [usize; 3]) -> Self {
        let mut all = self.part(1, start, len * count);
        if count > 1 {
            all.layout.shape = [count, len, self.columns()];
            all.layout.strides[0] = len * self.strides[1];
        }
        all
    }

    /// Broadcasts an axis of length 1 to `len`.
    pub(super) fn repeated(mut self, axis: usize, len: usize) -> Self {
        if self.shape[axis] != len {
            (self.layout.shape[axis], self.layout.strides[axis]) = (len, 0);
        }
        self
    }

    /// Reduces a broadcast batch to its one matrix.
    pub(super) fn distinct(self) -> Self {
        match self.strides[0] {
            0 => self.resized([1, self.rows(), self.columns()]),
            _ => self,
        }
    }

    /// The access to this argument. Overwriting a view with gaps counts as an update, since the
    /// gaps keep their contents.
    #[inline]
    pub(super) fn access(&self, mode: Mode) -> Access<'a> {
        match mode {
            Mode::Overwrite if self.axes().len() * self.ty.size() != self.region.len => {
                self.region.access(Mode::Update)
            }
            mode => self.region.access(mode),
        }
    }

    /// Copies to an output of the same shape and type.
    pub(super) fn copy_to(self, to: Argument<'_>, stream: &Stream) -> Result<()> {
        fn copy<T: Pod>(from: Argument<'_>, to: Argument<'_>, stream: &Stream) -> Result<()> {
            let source = Strided::<T, 3>::new(from.region, 0, from.axes());
            let target = StridedMut::new(to.region, 0, to.axes());
            stream.rearrange(source, target, from.is_conjugated)
        }
        match self.ty.size() {
            1 => copy::<u8>(self, to, stream),
            2 => copy::<u16>(self, to, stream),
            4 => copy::<u32>(self, to, stream),
            8 => copy::<u64>(self, to, stream),
            _ => copy::<[u64; 2]>(self, to, stream),
        }
    }
}

impl<'a> Number<'a> {
    #[inline]
    pub(super) fn host<T: Element>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self::Host(Value {
            bytes,
            ty: T::DTYPE,
            is_zero: value == T::zeroed(),
        })
    }

    #[inline]
    pub(super) fn device<T: Element>(view: View<'a, T>) -> Self {
        Self::Device(Argument::of::<T, 1>(view.into()))
    }

    /// A real value as a factor for elements of this type.
    pub(super) fn constant(ty: DType, value: f64) -> Self {
        with_scalar!(ty.scalar(), T => Self::host(narrow::<T>(value.into())))
    }

    /// A host constant of the same float type as this factor.
    pub(super) fn with_value(&self, value: f64) -> Self {
        match self {
            Self::Host(own) => Self::constant(own.ty, value),
            Self::Device(own) => Self::constant(own.ty, value),
        }
    }

    /// The real and imaginary parts of a host factor, or zeros for a device factor.
    pub(super) fn on_host(&self) -> [f64; 2] {
        let Self::Host(Value { bytes, ty, .. }) = self else {
            return [0.0; 2];
        };
        let value = ty.read(&bytes[..ty.size()]);
        [value.re, value.im]
    }

    /// A device factor as a kernel argument, or `None` for a host factor.
    pub(super) fn on_device<T: Pod>(&self) -> Option<View<'a, T>> {
        match self {
            Self::Host(_) => None,
            Self::Device(element) => Some(View::new(element.region)),
        }
    }

    pub(super) fn may_be_zero(&self) -> bool {
        !matches!(self, Self::Host(Value { is_zero: false, .. }))
    }

    /// The access mode of an output whose `beta` is this factor.
    #[inline]
    pub(super) fn mode(&self) -> Mode {
        match self {
            Self::Host(Value { is_zero: true, .. }) => Mode::Overwrite,
            _ => Mode::Update,
        }
    }
}

impl DType {
    /// Decodes a factor of this type as `Complex64`, which holds every factor exactly.
    pub(super) fn read(self, bytes: &[u8]) -> Complex64 {
        use bytemuck::pod_read_unaligned as read;
        match self {
            Self::C64 => read(bytes),
            Self::C32 => {
                let Complex32 { re, im } = read(bytes);
                Complex64::new(re.into(), im.into())
            }
            Self::F64 => read::<f64>(bytes).into(),
            Self::I32 => f64::from(read::<i32>(bytes)).into(),
            _ => f64::from(read::<f32>(bytes)).into(),
        }
    }
}

impl Symmetry {
    pub(super) fn of(triangle: Triangle) -> Self {
        Self {
            triangle,
            is_hermitian: false,
        }
    }

    pub(super) fn hermitian<T: Element>(triangle: Triangle) -> Self {
        Self {
            triangle,
            is_hermitian: T::DTYPE.is_complex(),
        }
    }

    pub(super) fn t_if(mut self, condition: bool) -> Self {
        if condition {
            self.triangle = self.triangle.flipped();
        }
        self
    }
}

impl Triangular {
    pub(super) fn t_if(mut self, condition: bool) -> Self {
        if condition {
            self.triangle = self.triangle.flipped();
        }
        self
    }
}

/// Pool memory that lasts for one call, with room for a temporary copy of each argument.
#[derive(Default)]
pub(super) struct Scratch {
    buffers: [OnceCell<Buffer<u8>>; 6],
    /// Entered at the first allocation, since only a call with scratch memory has several steps.
    /// Other calls avoid the cost.
    scope: OnceCell<CallScope>,
}

impl Scratch {
    /// Makes a contiguous copy, in the same storage order, of an output that the routine `name` is
    /// about to update.
    pub(super) fn copy_of(
        &self,
        stream: &Stream,
        output: Argument<'_>,
        name: &str,
    ) -> Result<Argument<'_>> {
        output.region.check_reach(stream.device(), name)?;
        output.region.forget_failure()?;
        let is_transposed = output.prefers_row_major();
        let copy = self.take(stream, output.ty, output.t_if(is_transposed).shape)?;
        output.t_if(is_transposed).copy_to(copy, stream)?;
        Ok(copy.t_if(is_transposed))
    }

    /// Allocates a batch of column-major matrices with unspecified contents.
    pub(super) fn take(
        &self,
        stream: &Stream,
        ty: DType,
        shape: [usize; 3],
    ) -> Result<Argument<'_>> {
        self.scope.get_or_init(CallScope::enter);
        let [batch, rows, columns] = shape;
        let buffer = stream.alloc(element_count::<u8>(&[batch, rows, columns, ty.size()])?)?;
        let Some(free) = self.buffers.iter().find(|slot| slot.get().is_none()) else {
            unreachable!("no routine has more arguments")
        };
        Ok(Argument {
            region: free.get_or_init(|| buffer).view().region,
            layout: MatrixLayout {
                ty,
                shape,
                strides: [rows * columns, 1, rows],
                is_conjugated: false,
            },
        })
    }
}

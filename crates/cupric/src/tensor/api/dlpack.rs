//! DLPack 1, by which tensors pass between libraries without a copy.

use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::command::Command;
use crate::library::continuing;
use crate::process::Deferred;
use crate::runtime::{Allocation, Mode};
use crate::tensor::layout::{Layout, MAX_RANK};
use crate::tensor::storage::{Load, Storage};
use crate::tensor::value::Value;
use crate::tensor::{Storable, Tensor, with_call_site};
use crate::{DType, Device, Error, ErrorKind, Result, Stream};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const UNIFIED: i32 = 13;
const READ_ONLY: u64 = 1;

/// `DLManagedTensorVersioned`, with its `DLTensor`.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    flags: u64,
    data: *mut c_void,
    /// `DLDevice`: the device's type and id.
    device: [i32; 2],
    rank: i32,
    element: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// A tensor that cupric exported, with the shape, strides and memory that it points to.
#[repr(C)]
struct Exported {
    managed: Managed,
    axes: [[i64; MAX_RANK]; 2],
    memory: Deferred<Arc<Allocation>>,
}

/// The owner of a `DLManagedTensorVersioned`, which a Python capsule named `dltensor_versioned` holds.
///
/// Dropping it calls the tensor's deleter.
pub struct DlPack(NonNull<Managed>);

// SAFETY: the promise of `from_raw`'s caller.
unsafe impl Send for DlPack {}
// SAFETY: a reference only reads the description.
unsafe impl Sync for DlPack {}

impl DlPack {
    /// Takes over a `DLManagedTensorVersioned`.
    ///
    /// # Safety
    /// `raw` must point to a valid tensor that nothing else will delete, and whose deleter any
    /// thread may call.
    pub unsafe fn from_raw(raw: NonNull<c_void>) -> Self {
        Self(raw.cast())
    }

    /// Gives up the `DLManagedTensorVersioned`, whose deleter the receiver must call.
    pub fn into_raw(self) -> NonNull<c_void> {
        ManuallyDrop::new(self).0.cast()
    }

    /// The tensor's shape and strides. Fails unless it holds `ty` in memory that `device` can
    /// access.
    fn axes(&self, ty: DType, device: &Device) -> Result<(Vec<usize>, Option<&[i64]>)> {
        // SAFETY: every version starts with these two numbers.
        let [major, minor] = unsafe { self.0.cast::<[u32; 2]>().read() };
        if major != 1 {
            let message =
                format!("the tensor is of DLPack {major}.{minor}, but only version 1 is known");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: it is valid, and of this version.
        let Managed {
            device: [kind, number],
            rank,
            element,
            shape,
            strides,
            ..
        } = *unsafe { self.0.as_ref() };
        let is_here = match device.gpu_index() {
            Some(own) => kind == CUDA && number as usize == own || matches!(kind, PINNED | UNIFIED),
            None => matches!(kind, CPU | PINNED),
        };
        if !is_here {
            let message = format!(
                "the tensor is on DLPack's device {number} of kind {kind}, but the stream is on {device}"
            );
            return Err(Error::invalid(message));
        }
        if element != DataType::of(ty) {
            let DataType { code, bits, lanes } = element;
            let known = DType::OF_TENSORS
                .into_iter()
                .find(|&known| element == DataType::of(known));
            let held = known.map_or(
                format!("{lanes}×{bits} bits of DLPack's type {code}"),
                |known| format!("`{known}`"),
            );
            return Err(Error::invalid(format!(
                "the tensor holds {held}, not `{ty}`"
            )));
        }
        let list = |start: *const i64| match rank {
            ..=0 => Some(&[][..]),
            // SAFETY: a valid tensor has that many.
            _ => (!start.is_null())
                .then(|| unsafe { std::slice::from_raw_parts(start, rank as usize) }),
        };
        let lengths =
            list(shape).and_then(|shape| shape.iter().map(|&len| len.try_into().ok()).collect());
        Ok((
            lengths.ok_or_else(|| Error::invalid("the tensor's shape is missing or negative"))?,
            list(strides),
        ))
    }
}

impl Drop for DlPack {
    fn drop(&mut self) {
        // SAFETY: it is ours to delete, and the deleter has this place in every version.
        unsafe {
            if let Some(deleter) = (*self.0.as_ptr()).deleter {
                deleter(self.0.as_ptr());
            }
        }
    }
}

impl fmt::Debug for DlPack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DlPack({:p})", self.0)
    }
}

impl DataType {
    fn of(ty: DType) -> Self {
        let code = match ty {
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => 0,
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => 1,
            DType::F16 | DType::F32 | DType::F64 => 2,
            DType::Bf16 => 4,
            DType::C32 | DType::C64 => 5,
            DType::Bool => 6,
            DType::E4M3 => 10,
            DType::E5M2 => 12,
        };
        Self {
            code,
            bits: 8 * ty.size() as u8,
            lanes: 1,
        }
    }
}

impl<T: Storable> Tensor<T> {
    /// Hands the memory to another library. It is copied only if another tensor shares it, or an
    /// axis is reversed or broadcast.
    ///
    /// On a GPU the elements are ready in the order of this tensor's stream: call [`to`](Self::to) with
    /// the receiver's stream first, or wait. The deleter waits for all work on that GPU.
    ///
    /// Fails if the tensor holds an error, or cannot be computed or copied.
    #[doc(alias = "to_dlpack")]
    #[doc(alias = "__dlpack__")]
    #[track_caller]
    pub fn into_dlpack(mut self) -> Result<DlPack> {
        with_call_site("into_dlpack", export(self.value_mut()?))
    }

    /// Like [`into_dlpack`](Self::into_dlpack), and fails likewise, but this tensor keeps using the
    /// memory. Each side sees what the other writes.
    ///
    /// # Safety
    /// The other library's accesses must be ordered with cupric's. When that library writes, no
    /// other tensor may share the memory or have pending operations that read it. Those are only
    /// element-wise operations and views: on shared memory, all others are queued when they are called.
    #[track_caller]
    pub unsafe fn share_dlpack(&mut self) -> Result<DlPack> {
        let value = self.value_mut()?;
        let shared = export(value).and_then(|shared| value.mark_foreign().map(|()| shared));
        with_call_site("share_dlpack", shared)
    }

    /// Imports another library's tensor without a copy, with the contents it has after the work
    /// already queued on `stream`. Writes are in place, unless the tensor is marked read-only or
    /// has a broadcast axis.
    ///
    /// Fails unless the tensor is of DLPack version 1, has elements of type `T` and at most 8 axes,
    /// and is accessible from the stream's device.
    ///
    /// # Safety
    /// As for [`share_dlpack`](Self::share_dlpack), for as long as any tensor or graph uses the memory.
    #[track_caller]
    pub unsafe fn from_dlpack(stream: &Stream, tensor: DlPack) -> Result<Self> {
        let (shape, strides) =
            with_call_site("from_dlpack", tensor.axes(T::DTYPE, stream.device()))?;
        let strides = strides.map(<[i64]>::to_vec);
        Self::create("from_dlpack", stream, &shape, |stream_state, shape| {
            let (layout, len) = extent(&shape, strides.as_deref()).ok_or_else(|| {
                Error::new(
                    ErrorKind::Overflow,
                    "the tensor's strides overflow the address space",
                )
            })?;
            // SAFETY: its version has been checked.
            let Managed {
                data,
                byte_offset,
                flags,
                ..
            } = *unsafe { tensor.0.as_ref() };
            let first = data
                .wrapping_byte_add(byte_offset as usize)
                .cast::<T::Stored>();
            // SAFETY: the caller's promise, and these are the elements that the tensor spans.
            let buffer =
                unsafe { stream.adopt_raw(first.wrapping_offset(-layout.offset), len, tensor) }?;
            let storage = Some(Storage::new(stream_state, buffer, flags & READ_ONLY == 0));
            let value = Value::keeping(
                stream_state,
                shape,
                Load {
                    storage,
                    ty: T::DTYPE,
                    layout,
                },
            );
            value.mark_foreign().map(|()| value)
        })
    }
}

/// A layout relative to the element at the lowest address, and the number of elements from there to
/// the highest. `None` on overflow.
fn extent(shape: &[usize], strides: Option<&[i64]>) -> Option<(Layout, usize)> {
    let Some(strides) = strides.filter(|_| !shape.contains(&0)) else {
        return Some((Layout::packed(shape), shape.iter().product()));
    };
    let (mut layout, mut len) = (Layout::default(), 1isize);
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
        layout.strides[axis] = strides[axis] as isize;
        let reach = layout.strides[axis].checked_mul(shape[axis] as isize - 1)?;
        len = len.checked_add(reach.checked_abs()?)?;
        layout.offset -= reach.min(0);
    }
    Some((layout, len as usize))
}

fn export(value: &mut Value) -> Result<DlPack> {
    let (stream, shape, ty) = (
        value.stream_state().stream.clone(),
        value.shape().clone(),
        value.ty(),
    );
    stream.device().check_live()?;
    let (region, layout) = value.lend_mut(Layout::is_forward)?;
    // SAFETY: nothing is touched. The stream only waits for the memory's other users.
    continuing(|| unsafe {
        stream
            .queue
            .submit(&mut Command::Nothing, &[region.access(Mode::Update)])
    })?;
    let device = match stream.device().gpu_index() {
        Some(number) => stream
            .queue
            .engine
            .order_with_caller()
            .map(|()| [CUDA, number as i32]),
        None => stream
            .synchronize()
            .and_then(|()| region.pending_errors()?.check())
            .map(|()| [CPU, 0]),
    }?;
    let strides = layout.strided::<u8, MAX_RANK>(region, &shape).strides();
    let mut axes = [[0; MAX_RANK]; 2];
    for (axis, &len) in shape.iter().enumerate() {
        [axes[0][axis], axes[1][axis]] =
            [len, strides[MAX_RANK - shape.len() + axis]].map(|number| number as i64);
    }
    let skipped = if shape.contains(&0) {
        0
    } else {
        layout.offset as usize * ty.size()
    };
    let managed = Managed {
        version: [1, 0],
        manager: std::ptr::null_mut(),
        deleter: Some(delete),
        flags: 0,
        data: std::ptr::with_exposed_provenance_mut(region.address() as usize + skipped),
        device,
        rank: shape.len() as i32,
        element: DataType::of(ty),
        shape: std::ptr::null(),
        strides: std::ptr::null(),
        byte_offset: 0,
    };
    let memory = Deferred::new(region.allocation.clone());
    let exported = NonNull::from(Box::leak(Box::new(Exported {
        managed,
        axes,
        memory,
    })));
    // SAFETY: it has just been made, and stays where it is.
    unsafe {
        let exported = exported.as_ptr();
        (*exported).managed.shape = (&raw const (*exported).axes[0]).cast();
        (*exported).managed.strides = (&raw const (*exported).axes[1]).cast();
    }
    Ok(DlPack(exported.cast()))
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `export` made it, and it is deleted once.
    let exported = unsafe { Box::from_raw(managed.cast::<Exported>()) };
    // The other library may have queued work on streams unknown to cupric. If waiting for the whole
    // device fails, the only safe choice is to leak the memory.
    let device = &exported.memory.device;
    if device
        .check_usable()
        .and_then(|()| device.context().map_or(Ok(()), |gpu| gpu.wait_for_all()))
        .is_err()
    {
        std::mem::forget(exported);
    }
}

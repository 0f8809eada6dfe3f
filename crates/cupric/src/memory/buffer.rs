use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::allocation::Allocation;
use super::{Region, View, ViewMut, ViewMut2, byte_size};
use crate::{Device, Result, Stream};

/// Elements in a device's memory, made by a [`Stream`].
///
/// Any stream of the device, on any thread, may use it. It can be dropped while work on it is
/// queued: the memory is freed after that work.
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn allocate(stream: &Stream, len: usize) -> Result<Self> {
        let allocation = Allocation::new(&stream.queue, byte_size::<T>(len)?)?;
        Ok(Self {
            allocation,
            len,
            element: PhantomData,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// The address of the first element on the device. cupric does not order what is done with it.
    pub fn as_raw(&self) -> *mut T {
        self.view().as_raw()
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        Region {
            allocation: &self.allocation,
            start: 0,
            len: self.len * size_of::<T>(),
        }
    }

    /// All of it, to read.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.region())
    }

    /// All of it, to write.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.region())
    }

    /// Some of the elements, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// Some of the elements, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().slice_mut(range)
    }

    /// The elements before `middle` and the rest, which two streams can write at once.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        self.view_mut().split_at_mut(middle)
    }

    /// All of it as rows, one after another, to write.
    pub fn shaped_mut(&mut self, rows: usize, columns: usize) -> Result<ViewMut2<'_, T>> {
        self.view_mut().shaped_mut(rows, columns)
    }

    /// Waits for the contents and gives them to the host, through the stream that last wrote them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// A copy, made by the stream that last wrote this buffer.
    pub fn try_clone(&self) -> Result<Self> {
        let stream = self.region().writer()?;
        let mut copy = stream.alloc(self.len)?;
        stream.copy(self, &mut copy).map(|()| copy)
    }

    /// Accepts the contents as they are after a kernel's panic has been reported.
    ///
    /// Until it is written again, reading the output of such a kernel gives the error again.
    pub fn forget_failure(&mut self) -> Result<()> {
        self.region().forget_failure()
    }
}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().describe("Buffer", f)
    }
}

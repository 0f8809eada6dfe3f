//! Where a tensor's elements lie.

use std::sync::Arc;

use bytemuck::Pod;

use super::Storage;
use crate::tensor::layout::Layout;
use crate::{DType, Strided, View, ViewMut};

/// Elements to read. If it has storage, it is called a place.
#[derive(Clone)]
pub(in crate::tensor) struct Load {
    /// If `None`, each element's value is its offset, as an `i64`.
    pub(in crate::tensor) storage: Option<Arc<Storage>>,
    pub(in crate::tensor) ty: DType,
    pub(in crate::tensor) layout: Layout,
}

impl Load {
    pub(in crate::tensor) fn counting(layout: Layout) -> Self {
        Self {
            storage: None,
            ty: DType::I64,
            layout,
        }
    }

    pub(in crate::tensor) fn with(&self, layout: Layout) -> Self {
        Self {
            layout,
            ..self.clone()
        }
    }

    /// The real part, 0, or the imaginary part, 1, of complex elements. Real ones have only part 0.
    #[inline]
    pub(in crate::tensor) fn part(&self, part: usize) -> Self {
        let mut load = self.clone();
        if self.ty.is_complex() {
            load.ty = self.ty.real();
            load.layout.offset = self
                .layout
                .offset
                .wrapping_mul(2)
                .wrapping_add(part as isize);
            load.layout.strides = self.layout.strides.map(|stride| stride.wrapping_mul(2));
        }
        load
    }

    pub(in crate::tensor) fn is_of(&self, storage: &Storage) -> bool {
        self.storage
            .as_deref()
            .is_some_and(|own| std::ptr::eq(own, storage))
    }

    /// The load's storage. Panics unless the load is a place, which always has storage.
    pub(in crate::tensor) fn storage(&self) -> &Arc<Storage> {
        self.storage
            .as_ref()
            .unwrap_or_else(|| unreachable!("a place has storage"))
    }

    /// A strided view of a place that has no negative stride.
    pub(in crate::tensor) fn strided<T: Pod, const RANK: usize>(
        &self,
        shape: &[usize],
    ) -> Strided<'_, T, RANK> {
        self.layout.strided(self.storage().region(), shape)
    }

    /// A flat view of a contiguous place.
    pub(in crate::tensor) fn flat<T: Pod>(&self, len: usize) -> View<'_, T> {
        self.layout.flat(self.storage().region(), len)
    }

    /// A mutable flat view of a contiguous place that no value uses yet.
    pub(in crate::tensor) fn flat_mut<T: Pod>(&self, len: usize) -> ViewMut<'_, T> {
        ViewMut::new(self.flat::<T>(len).region)
    }
}

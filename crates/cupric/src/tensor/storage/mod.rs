//! The memory of tensors, and the nodes that read it.
//!
//! Readers leave their storage before it is written, or once they need only a small part of it. When
//! a graph or foreign code holds a storage's address, one reader, its *owner*, stays.

mod load;

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use bytemuck::Pod;
use parking_lot::Mutex;

pub(super) use self::load::Load;
use super::stream_state::StreamState;
use crate::runtime::{Region, Watcher, capture};
use crate::{Buffer, Result};

/// Storage is freed, and its readers copied out, once it is this many times as large as their
/// copies.
pub(super) const MAX_WASTE: usize = 8;
/// Freeing smaller storage is not worth the kernel that copies its readers out.
const MIN_GIVEN_UP_BYTES: usize = 4096;

thread_local! {
    /// While this thread gives up some storage, the storage that is to follow.
    static WASTED: RefCell<Option<Vec<Arc<Storage>>>> = const { RefCell::new(None) };
}

/// A node that reads some storage.
pub(super) trait Reader: Send + Sync {
    /// Computes or copies whatever makes the reader need `storage`. Returns whether there was any.
    fn leave(self: Arc<Self>, storage: &Storage, reason: Reason) -> Result<bool>;

    fn reads(&self, storage: &Storage) -> bool;

    /// The number of elements that the reader would copy to leave `storage`, if it is a view of it.
    fn viewed(&self, storage: &Storage) -> usize;
}

/// Why readers must leave their storage.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Write,
    /// They need little of it. Leaving only saves memory, so a reader may stay.
    Waste,
}

pub(super) struct Storage {
    /// The memory. A value that has lent it to a caller holds a reference too.
    pub(super) block: Arc<Block>,
    pub(super) is_writable: bool,
    /// Whether another library has the memory too, and can write it without notice.
    pub(super) is_foreign: AtomicBool,
    users: Mutex<Users>,
    /// The bytes that copies of the readers would take. Tracked only if the storage [is
    /// large](Self::is_large).
    needed_bytes: AtomicUsize,
}

pub(super) struct Block {
    /// `None` only during `drop`.
    buffer: Option<Buffer<u8>>,
    stream_state: Arc<StreamState>,
    /// Set if the readers were copied out to free this block, so `StreamState` must not cache it
    /// for reuse.
    is_given_up: AtomicBool,
}

#[derive(Default)]
struct Users {
    /// Every node that reads the storage, and some that no longer do.
    readers: Vec<Weak<dyn Reader>>,
    /// The one value that stays in this storage, and sees what a graph or foreign code writes.
    owner: Option<Weak<dyn Reader>>,
}

impl Block {
    pub(super) fn region(&self) -> Region<'_> {
        self.buffer
            .as_ref()
            .unwrap_or_else(|| unreachable!("it is alive"))
            .view()
            .region
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.buffer
            .take()
            .into_iter()
            .filter(|_| !self.is_given_up.load(Relaxed))
            .for_each(|buffer| self.stream_state.give_back(buffer));
    }
}

impl Storage {
    pub(super) fn new<T: Pod>(
        stream_state: &Arc<StreamState>,
        buffer: Buffer<T>,
        is_writable: bool,
    ) -> Arc<Self> {
        let storage = Arc::new(Self {
            block: Arc::new(Block {
                buffer: Some(buffer.into_bytes()),
                stream_state: stream_state.clone(),
                is_given_up: AtomicBool::new(false),
            }),
            is_writable,
            is_foreign: AtomicBool::new(false),
            users: Mutex::default(),
            needed_bytes: AtomicUsize::new(0),
        });
        storage
            .region()
            .allocation
            .watch(Arc::downgrade(&storage) as Weak<dyn Watcher>);
        storage
    }

    pub(super) fn region(&self) -> Region<'_> {
        self.block.region()
    }

    /// Whether a graph or foreign code holds the storage's address.
    pub(super) fn is_known(&self) -> bool {
        let allocation = self.region().allocation;
        !allocation.is_pooled() || Arc::strong_count(allocation) > 1
    }

    /// Whether the storage must stay with its owner, because its address is or may become known.
    pub(super) fn is_fixed(&self) -> bool {
        capture::is_capturing() || self.is_known()
    }

    /// The number of values that have lent the storage to a caller.
    pub(super) fn loans(&self) -> usize {
        Arc::strong_count(&self.block) - 1
    }

    pub(super) fn add_reader(&self, reader: Weak<dyn Reader>) {
        push_pruning(&mut self.users.lock().readers, reader);
    }

    pub(super) fn is_large(&self) -> bool {
        self.region().len >= MIN_GIVEN_UP_BYTES
    }

    /// Whether the storage is too large to keep for readers that need only `needed_bytes`.
    pub(super) fn is_wasted_on(&self, needed_bytes: usize) -> bool {
        self.is_large() && needed_bytes <= self.region().len / MAX_WASTE
    }

    pub(super) fn add_need(&self, bytes: usize) {
        self.needed_bytes.fetch_add(bytes, Relaxed);
    }

    /// Records that a reader needs the storage no more. If the others need little of it, they
    /// leave. The caller must hold no node's lock.
    pub(super) fn remove_need(self: Arc<Self>, bytes: usize) {
        let rest = self.needed_bytes.fetch_sub(bytes, Relaxed) - bytes;
        if !self.is_wasted_on(rest) || capture::is_capturing() {
            return;
        }
        // Computing a reader can leave other storage wasted in turn, along a chain of any length.
        _ = WASTED.try_with(|wasted| {
            if let Some(later) = &mut *wasted.borrow_mut() {
                return later.push(self);
            }
            wasted.replace(Some(Vec::new()));
            let mut next = Some(self);
            while let Some(storage) = next {
                storage.give_up();
                next = wasted.borrow_mut().as_mut().and_then(Vec::pop);
            }
            wasted.take();
        });
    }

    /// Has the readers leave, so that the memory is freed.
    fn give_up(&self) {
        let device = self.block.stream_state.stream.device();
        if self.loans() == 0
            && self.users.lock().owner().is_none()
            && device.check_usable().is_ok()
            && self
                .dismiss(std::ptr::null(), Reason::Waste)
                .is_ok_and(|any| any)
        {
            self.block.is_given_up.store(true, Relaxed);
        }
    }

    /// Makes `reader` the owner unless there is one already. Returns whether it is the owner.
    pub(super) fn claim(&self, reader: &Arc<impl Reader + 'static>) -> bool {
        let users = &mut *self.users.lock();
        if users.owner().is_none() {
            users.owner = Some(Arc::downgrade(reader) as Weak<dyn Reader>);
        }
        users.owner() == Some(address(reader))
    }

    pub(super) fn is_owned_by(&self, reader: &Arc<impl Reader>) -> bool {
        self.users.lock().owner() == Some(address(reader))
    }

    /// Clears the owner if it is `reader`, which has moved to other storage or been dropped.
    pub(super) fn release(&self, reader: &Arc<impl Reader>) {
        let users = &mut *self.users.lock();
        if users.owner() == Some(address(reader)) {
            users.owner = None;
        }
    }

    /// The number of elements to copy if `reader` keeps the storage and the other views leave.
    pub(super) fn viewed_by_others(&self, reader: &Arc<impl Reader>) -> usize {
        let readers = self.users.lock().readers.clone();
        let others = (readers.iter()).filter(|other| other.as_ptr().cast() != address(reader));
        let lengths = others.filter_map(|other| Some(other.upgrade()?.viewed(self)));
        lengths.fold(0, usize::saturating_add)
    }

    /// Makes every reader but `reader` leave. Another thread may add one meanwhile.
    pub(super) fn dismiss_others(&self, reader: &Arc<impl Reader>) -> Result<()> {
        self.dismiss(address(reader), Reason::Write).map(drop)
    }

    /// Returns whether any reader did work to leave.
    fn dismiss(&self, staying: *const (), reason: Reason) -> Result<bool> {
        let mut others: Vec<_> = (self.users.lock().readers)
            .extract_if(.., |reader| reader.as_ptr().cast() != staying)
            .collect();
        let outcome = (others.iter().filter_map(Weak::upgrade))
            .try_fold(false, |any, reader| Ok(reader.leave(self, reason)? | any));
        others.retain(|reader| reader.upgrade().is_some_and(|reader| reader.reads(self)));
        self.users.lock().readers.append(&mut others);
        outcome
    }
}

impl Users {
    fn owner(&self) -> Option<*const ()> {
        let owner = self.owner.as_ref().filter(|owner| owner.strong_count() > 0);
        owner.map(|owner| owner.as_ptr().cast())
    }
}

fn address(reader: &Arc<impl Reader>) -> *const () {
    Arc::as_ptr(reader).cast()
}

/// Appends a reference. Dead ones are removed before the list grows, at a constant cost on average.
pub(super) fn push_pruning<T: ?Sized>(list: &mut Vec<Weak<T>>, item: Weak<T>) {
    if list.len() == list.capacity() {
        list.retain(|item| item.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(item);
}

impl Watcher for Storage {
    fn prepare_for_write(self: Arc<Self>) -> Result<bool> {
        let owner = self.users.lock().owner();
        if Arc::strong_count(&self) == 1 + usize::from(owner.is_some()) {
            return Ok(true);
        }
        let staying = owner.unwrap_or(std::ptr::null());
        self.dismiss(staying, Reason::Write).map(|_| false)
    }
}

//! The cache of the libraries' handles and plans, which are slow to make.

#![cfg_attr(
    not(any(feature = "dnn", feature = "solver", feature = "sparse")),
    allow(dead_code, reason = "the libraries are optional")
)]

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::runtime::capture;
use crate::tensor::stream_state::StreamState;
use crate::{Result, Stream};

/// The most handles and plans that a stream or a device keeps.
const MAX_ENTRIES: usize = 32;

/// The caches of the devices, by GPU index, with `None` for the CPU.
static DEVICES: Mutex<BTreeMap<Option<usize>, Weak<Cache>>> = Mutex::new(BTreeMap::new());

/// A stream's handles and plans. Nothing is allocated until a library is used.
#[derive(Default)]
pub(in crate::tensor) struct Handles {
    own: Cache,
    /// The device's cache, which lasts until the last stream that used it has no tensors.
    shared: OnceLock<Arc<Cache>>,
}

/// Pairs of a key and a value of any types, with the latest used last.
#[derive(Default)]
struct Cache(Mutex<VecDeque<Box<dyn Any + Send>>>);

impl Cache {
    fn get_or_make<K: PartialEq + Send + 'static, V: Clone + Send + 'static>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        {
            let mut entries = self.0.lock();
            let found = entries.iter().enumerate().rev().find_map(|(at, entry)| {
                let (own, value) = entry.downcast_ref::<(K, V)>()?;
                (*own == key).then(|| (at, value.clone()))
            });
            if let Some((at, value)) = found {
                let entry = entries.remove(at);
                entries.extend(entry);
                return Ok(value);
            }
        }
        // Making or dropping a value can wait for the device, so neither holds the lock.
        capture::pause(|| {
            let value = make()?;
            let mut entries = self.0.lock();
            entries.push_back(Box::new((key, value.clone())));
            let evicted = (entries.len() > MAX_ENTRIES).then(|| entries.pop_front());
            drop(entries);
            drop(evicted);
            Ok(value)
        })
    }
}

/// The value that all streams of a device share for `key`.
pub(super) fn shared<K: PartialEq + Send + 'static, V: Clone + Send + 'static>(
    stream: &Stream,
    key: K,
    make: impl FnOnce(&Stream) -> Result<V>,
) -> Result<V> {
    let (state, device) = (StreamState::of(stream)?, stream.device());
    let cache = state.handles.shared.get_or_init(|| {
        let mut devices = DEVICES.lock();
        let known = devices.entry(device.gpu_index()).or_default();
        let cache = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&cache);
        cache
    });
    // A value that held the caller's stream would keep it alive after its last tensor.
    cache.get_or_make(key, || make(&device.stream()?))
}

/// A library's handle for `stream`. `new` makes one for the device, and `on` derives the stream's.
pub(super) fn handle<H: Clone + Send + 'static>(
    stream: &Stream,
    new: fn(&Stream) -> Result<H>,
    on: fn(&H, &Stream) -> Result<H>,
) -> Result<H> {
    let make = || on(&shared(stream, (), new)?, stream);
    StreamState::of(stream)?.handles.own.get_or_make((), make)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_least_recently_used_entry_leaves() -> Result<()> {
        let (cache, made) = (Cache::default(), Cell::new(0));
        let get = |key: usize| cache.get_or_make(key, || Ok(made.replace(made.get() + 1)));
        (0..MAX_ENTRIES).try_for_each(|key| get(key).map(drop))?;
        assert_eq!([get(0)?, get(99)?], [0, MAX_ENTRIES]);
        assert_eq!([get(0)?, get(2)?, get(1)?], [0, 2, MAX_ENTRIES + 1]);
        assert_eq!(cache.0.lock().len(), MAX_ENTRIES);
        Ok(())
    }
}

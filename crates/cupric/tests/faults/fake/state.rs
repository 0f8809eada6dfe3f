//! The machine, its handles, and what every call goes through.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::ThreadId;
use std::{env, fmt};

use super::memory::{Block, Pool};
use super::order::{Clock, Order, Stamp};
use super::{INVALID_VALUE, OUT_OF_MEMORY, Status, callbacks};

pub(super) static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| Mutex::new(State::new()));
pub(super) static RESUMED: Condvar = Condvar::new();

/// Far from any small number that could be passed by mistake.
const FIRST_HANDLE: usize = 0x1000;

#[derive(Default)]
pub(super) struct State {
    /// Such as 12040.
    pub(super) version: i32,
    pub(super) gpus: Vec<Gpu>,
    /// Released ones stay, so that no handle is ever reused.
    pub(super) objects: Vec<Object>,
    /// By address. Freed ones stay too.
    pub(super) blocks: BTreeMap<u64, Block>,
    pub(super) order: Order,
    pub(super) calls: Vec<&'static str>,
    pub(super) violations: Vec<String>,
    /// The positions in `calls` that fail, and their status.
    pub(super) failing: (Range<usize>, u32),
    /// A function that fails once, after this many more calls of it.
    pub(super) doomed: Option<(String, usize)>,
    /// A function whose callers are kept waiting.
    pub(super) held: Option<String>,
    /// Each thread's default stream on each GPU.
    pub(super) default_streams: HashMap<(ThreadId, usize), usize>,
    /// What was said about unified memory.
    pub(super) hints: Vec<String>,
    pub(super) pinned_bytes: usize,
    pub(super) most_pinned_bytes: usize,
}

#[derive(Default)]
pub(super) struct Gpu {
    /// Such as 90.
    pub(super) capability: i32,
    pub(super) has_pools: bool,
    /// The host may use unified memory while its kernels run.
    pub(super) is_concurrent: bool,
    /// GPUs on one bus can be peers.
    pub(super) bus: usize,
    pub(super) total_bytes: usize,
    pub(super) free_bytes: usize,
    /// Of its primary context.
    pub(super) references: usize,
    /// The GPUs whose memory it has been given access to, pools apart.
    pub(super) peers: BTreeSet<usize>,
    /// Its work that needs such access, and to which GPU.
    pub(super) visits: Vec<(Stamp, usize)>,
}

pub(super) struct Object {
    pub(super) kind: Kind,
    pub(super) gpu: usize,
    pub(super) is_live: bool,
    /// The GPU memory that it holds.
    pub(super) bytes: usize,
    pub(super) data: Data,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Stream,
    Event,
    Module,
    Function,
    Pool,
    Memory,
    Pinned,
    Unified,
}

/// Each kind uses the fields that it needs.
#[derive(Default)]
pub(super) struct Data {
    /// The work that a stream or an event comes after.
    pub(super) clock: Clock,
    pub(super) flags: u32,
    /// Nobody has to release it.
    pub(super) is_the_drivers: bool,
    /// A function's module, or the pool that memory came from.
    pub(super) parent: Option<usize>,
    /// A module's text, or a function's parameter list.
    pub(super) ptx: String,
    pub(super) launches: Vec<Stamp>,
    pub(super) pool: Pool,
}

impl State {
    /// `FAKE_GPUS` has a word for each GPU, and `FAKE_VERSION` is the driver's.
    pub(super) fn new() -> Self {
        let gpus = env::var("FAKE_GPUS").unwrap_or_default();
        let bytes = |word| if word == "large" { 1 << 30 } else { 64 << 20 };
        let gpu = |(index, word)| Gpu {
            capability: if word == "old" { 61 } else { 90 },
            has_pools: word != "poolless",
            bus: if word == "apart" { index + 1 } else { 0 },
            is_concurrent: word != "exclusive",
            total_bytes: bytes(word),
            free_bytes: bytes(word),
            ..Gpu::default()
        };
        Self {
            version: env::var("FAKE_VERSION").map_or(12_040, |version| version.parse().unwrap()),
            gpus: gpus.split_whitespace().enumerate().map(gpu).collect(),
            ..Self::default()
        }
    }

    pub(super) fn enter(call: &'static str, body: impl FnOnce(&mut Self) -> Status) -> u32 {
        if let Err(status) = callbacks::check_outside(call) {
            return status;
        }
        let is_held = |state: &mut Self| state.held.as_deref() == Some(call);
        let state = &mut *RESUMED.wait_while(STATE.lock().unwrap(), is_held).unwrap();
        let is_failing = state.failing.0.contains(&state.calls.len()) || state.is_doomed(call);
        state.calls.push(call);
        if is_failing {
            // The caller may now be unable to wait, and free host memory that is still to be copied.
            state.order.run_all();
            return state.failing.1;
        }
        body(state).err().unwrap_or(0)
    }

    fn is_doomed(&mut self, call: &str) -> bool {
        let doomed = self.doomed.take_if(|(name, _)| name == call);
        if let Some((name, left @ 1..)) = doomed {
            self.doomed = Some((name, left - 1));
            return false;
        }
        doomed.is_some()
    }

    /// Notes a violation, and fails the call, unless `rule` holds.
    pub(super) fn require(&mut self, rule: bool, broken: impl fmt::Display) -> Status {
        if rule {
            return Ok(());
        }
        let call = self.calls.last().unwrap();
        self.violations.push(format!("{call}: {broken}"));
        Err(INVALID_VALUE)
    }

    /// A handle in the current context.
    pub(super) fn create(&mut self, kind: Kind, bytes: usize, data: Data) -> Status<usize> {
        let gpu = self.current()?;
        let free = &mut self.gpus[gpu].free_bytes;
        *free = free.checked_sub(bytes).ok_or(OUT_OF_MEMORY)?;
        self.objects.push(Object {
            kind,
            gpu,
            is_live: true,
            bytes,
            data,
        });
        Ok(FIRST_HANDLE + self.objects.len() - 1)
    }

    /// Unchecked, for a handle that has been checked or that the fake kept.
    pub(super) fn object(&mut self, handle: usize) -> &mut Object {
        &mut self.objects[handle - FIRST_HANDLE]
    }

    /// A live handle of any context.
    pub(super) fn live(&mut self, kind: Kind, handle: usize) -> Status<&mut Object> {
        let object = self.objects.get(handle.wrapping_sub(FIRST_HANDLE));
        let is_kind = object.is_some_and(|object| object.kind == kind);
        self.require(is_kind, format_args!("{handle:#x} is no {kind:?}"))?;
        let is_live = self.object(handle).is_live;
        self.require(is_live, format_args!("the {kind:?} has been released"))?;
        Ok(self.object(handle))
    }

    /// A live handle of the current context.
    pub(super) fn own(&mut self, kind: Kind, handle: usize) -> Status<&mut Object> {
        let (here, there) = (self.current()?, self.live(kind, handle)?.gpu);
        let broken = format_args!("the {kind:?} is of GPU {there}, but {here} is current");
        self.require(here == there, broken)?;
        Ok(self.object(handle))
    }

    pub(super) fn release(&mut self, kind: Kind, handle: usize) -> Status {
        let object = self.own(kind, handle)?;
        object.is_live = false;
        let (gpu, bytes) = (object.gpu, std::mem::take(&mut object.bytes));
        self.gpus[gpu].free_bytes += bytes;
        Ok(())
    }
}

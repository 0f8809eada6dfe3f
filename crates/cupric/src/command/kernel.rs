//! What `#[kernels]` records about a module and its kernels.

#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};

use cupric_kernel::entry::cpu::{Body, Entry, run_fast, run_general};

use crate::Error;
use crate::process::lock;

/// The low bits of a launch's tag, which name its kernel.
pub(crate) const KERNEL_NUMBER_BITS: u32 = 20;

/// The largest stack that any GPU gives a thread.
pub(crate) const MAX_STACK_BYTES: usize = 512 << 10;

pub struct Module {
    /// The module's PTX, or the reason that there is none.
    pub ptx: Result<&'static str, &'static str>,
    /// Whether any of the module's kernels can recurse. `ptxas` may then give each of them the
    /// shared variable that holds the stack's lower bound.
    pub has_recursion: bool,
    pub generated_file: &'static str,
    /// The source map. For each run of generated lines: its first line, and the user's file and
    /// line.
    pub origins: &'static [(u32, &'static str, u32)],
}

/// Parses a module's PTX, which takes milliseconds, and keeps the result for its other kernels.
pub(crate) fn parse_once(ptx: &'static str) -> Option<&'static cupric_ptx::Module> {
    type Parsed = OnceLock<Option<cupric_ptx::Module>>;
    static BY_ADDRESS: Mutex<BTreeMap<usize, &Parsed>> = Mutex::new(BTreeMap::new());
    let parsed = *lock(&BY_ADDRESS)
        .entry(ptx.as_ptr().addr())
        .or_insert_with(|| Box::leak(Box::default()));
    parsed.get_or_init(|| ptx.parse().ok()).as_ref()
}

impl Module {
    /// A copy of the parsed PTX.
    pub(crate) fn parsed(&self) -> Option<cupric_ptx::Module> {
        parse_once(self.ptx.ok()?).cloned()
    }

    /// Maps a line of the generated file back to the user's source.
    pub(crate) fn locate<'a>(&self, file: &'a str, line: u32) -> (&'a str, u32) {
        let origin = self.origins.iter().rfind(|origin| origin.0 <= line);
        match origin.filter(|_| file == self.generated_file) {
            Some(&(generated, file, first)) => (file, first + (line - generated)),
            None => (file, line),
        }
    }
}

pub struct Kernel {
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    /// The names of the parameters that are buffers, each with its number of buffers.
    pub buffers: &'static [(&'static str, usize)],
    pub module: &'static Module,
    pub entry: &'static str,
    pub wide_entry: Option<&'static str>,
    /// Whether the wide (vectorised) entry is so short that launch overhead is most of its time.
    pub is_wide_short: bool,
    /// Whether a GPU may run variants of the entries that are specialised for a launch.
    pub may_specialise: bool,
    pub stack: Stack,
    pub block: Option<[usize; 3]>,
    pub cluster: Option<[usize; 3]>,
    /// The number of tensor map parameters.
    pub maps: usize,
    pub shared_bytes: usize,
    pub has_shared_slice: bool,
    pub cpu_entries: CpuEntries,
    pub id: KernelId,
}

/// A kernel's stack, in bytes for each thread.
pub struct Stack {
    /// The value of `#[kernel(stack = ..)]`.
    pub requested: Option<usize>,
    /// The stack that a GPU thread may use before it overflows, or 0 if the kernel cannot recurse.
    pub limit: usize,
    /// The stack size that a GPU's context must reserve, or 0 if the driver works that out.
    pub reserved: usize,
}

/// Per-kernel state: one more than its number (0 before its first launch), and its parameters'
/// offsets.
#[derive(Default)]
pub struct KernelId(AtomicUsize, pub(crate) OnceLock<Box<[usize]>>);

impl KernelId {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0), OnceLock::new())
    }
}

static LAUNCHED: Mutex<Vec<&Kernel>> = Mutex::new(Vec::new());

impl Kernel {
    /// Kernels are numbered from 0 as they are first launched.
    #[inline]
    pub(crate) fn number(&'static self) -> usize {
        self.id
            .0
            .load(Acquire)
            .checked_sub(1)
            .unwrap_or_else(|| self.register())
    }

    /// The bytes of shared memory reserved for the panic record's address and the stack's lower
    /// bound.
    pub(crate) fn reserved_shared_bytes(&self) -> usize {
        if self.module.has_recursion { 32 } else { 16 }
    }

    #[cold]
    fn register(&'static self) -> usize {
        let mut launched = lock(&LAUNCHED);
        if self.id.0.load(Acquire) == 0 {
            launched.push(self);
            self.id.0.store(launched.len(), Release);
        }
        self.id.0.load(Acquire) - 1
    }

    #[cold]
    pub(crate) fn add_context(&self, error: Error) -> Error {
        error.context(format_args!("kernel `{}`", self.name))
    }

    pub(crate) fn numbered(number: usize) -> &'static Self {
        lock(&LAUNCHED)[number]
    }

    /// The kernel that a launch's tag names, if it names one.
    pub(crate) fn tagged(tag: u64) -> Option<&'static Self> {
        let number = tag as usize % (1 << KERNEL_NUMBER_BITS);
        lock(&LAUNCHED).get(number).copied().filter(|_| tag > 0)
    }
}

pub struct CpuEntries {
    general: Entry,
    fast: Entry,
}

impl CpuEntries {
    pub const fn of<B: Body>() -> Self {
        Self {
            general: run_general::<B>,
            fast: run_fast::<B>,
        }
    }

    pub(crate) fn best(&self, is_checked: bool) -> Entry {
        #[cfg(target_arch = "x86_64")]
        let has_features = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let has_features = true;
        if has_features && !is_checked {
            self.fast
        } else {
            self.general
        }
    }
}

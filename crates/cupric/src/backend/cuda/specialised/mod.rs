//! Specialised entries. A launch takes a variant of its kernel's entry whose facts hold for it, and
//! else the generic entry. Variants are compiled in the background, and kept until the context closes.

mod compile;
mod exit;
mod graphs;
mod launch;
mod policy;
mod trial;

use std::env;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use cupric_ptx::specialise::Specialiser;
use cupric_sys::driver::{CUfunc_st, CUmod_st};

pub(crate) use self::graphs::{GraphEntries, Need};
use self::policy::{Choice, MAX_VARIANTS, Samples};
use self::trial::Trial;
use super::{Context, Handle};
use crate::command::Kernel;
use crate::{Error, Result};

const SETTING: &str = "CUPRIC_SPECIALISE";
/// The most variants of one entry when each launch waits for its own.
const MAX_EAGER_VARIANTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Off,
    Background,
    /// Each launch waits for a variant for its exact facts, which is never dropped.
    Eager,
}

impl Mode {
    pub(super) fn from_environment() -> Result<Self> {
        match &*env::var_os(SETTING).unwrap_or_default().to_string_lossy() {
            "0" => Ok(Self::Off),
            "" | "1" => Ok(Self::Background),
            "eager" => Ok(Self::Eager),
            other => Err(Error::invalid(format!(
                "{SETTING} is `{other}`, but must be 0, 1 or eager"
            ))),
        }
    }
}

/// A generic entry in one context, and its variants.
pub(super) struct Entry {
    kernel: &'static Kernel,
    name: &'static str,
    pub(super) generic: Handle<CUfunc_st>,
    specialiser: OnceLock<Option<Specialiser>>,
    /// Filled from the start and never emptied, so that a launch reads them without a lock.
    variants: Box<[OnceLock<Box<Variant>>]>,
    /// Counts the variants that have been added or dropped.
    version: AtomicUsize,
    /// `None` during a review, and once there will be no more variants.
    samples: Mutex<Option<Samples>>,
    /// The launches to ignore before the next sample.
    pause: AtomicUsize,
    /// Whether a review is under way.
    is_busy: AtomicBool,
}

struct Variant {
    choice: Choice,
    module: Handle<CUmod_st>,
    function: Handle<CUfunc_st>,
    /// If it is lost, the generic entry serves these facts.
    trial: Trial,
}

impl Entry {
    pub(super) fn new(
        kernel: &'static Kernel,
        name: &'static str,
        generic: Handle<CUfunc_st>,
        mode: Mode,
    ) -> Arc<Self> {
        let (capacity, samples) = match mode {
            Mode::Eager => (MAX_EAGER_VARIANTS, None),
            _ => (MAX_VARIANTS, Some(Samples::default())),
        };
        Arc::new(Self {
            kernel,
            name,
            generic,
            specialiser: OnceLock::new(),
            variants: (0..capacity).map(|_| OnceLock::new()).collect(),
            version: AtomicUsize::new(0),
            samples: Mutex::new(samples),
            pause: AtomicUsize::new(0),
            is_busy: AtomicBool::new(false),
        })
    }

    /// The variants, oldest first.
    #[inline]
    fn variants(&self) -> impl Iterator<Item = &Variant> {
        (self.variants.iter()).map_while(|slot| slot.get().map(Box::as_ref))
    }

    /// Unloads the variants, as the context closes. Its streams must have finished.
    pub(super) fn unload(&self, context: &Context) {
        context.release(|driver| {
            self.variants().try_for_each(|variant| {
                variant.trial.abandon(driver);
                // SAFETY: the module is ours, and its launches have ended.
                unsafe { call!(driver.cuModuleUnload(variant.module.0)) }
            })
        });
    }

    /// Has graphs choose again, if a variant has just lost its trial.
    fn note_outcome(&self, variant: &Variant) {
        if variant.trial.is_won.get() == Some(&false) {
            tracing::debug!(
                "kernel `{}` drops a specialised entry, which is slower",
                self.kernel.name
            );
            self.version.fetch_add(1, Release);
        }
    }
}

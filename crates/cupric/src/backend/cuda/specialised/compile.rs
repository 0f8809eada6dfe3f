//! Makes and loads variants, off the launching thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, LazyLock, Weak};

use cupric_ptx::Module;
use cupric_ptx::analysis::checks_in_loops;
use cupric_ptx::specialise::{Facts, Launch, Specialiser};
use cupric_sys::driver::{CUfunc_st, CUfunction_attribute, CUmod_st, CUstreamCaptureMode, Driver};

use super::super::{Context, Function, Handle, module};
use super::policy::{Choice, MAX_VARIANTS, Samples};
use super::trial::Trial;
use super::{Entry, Variant, exit};
use crate::Result;
use crate::process::{Threads, lock};

/// One thread for the whole process, so that compiling never takes more than a core.
static COMPILER: LazyLock<Threads> = LazyLock::new(|| Threads::new("cupric-specialise", 1));

impl Entry {
    /// Keeps a launch, and has the samples reviewed in the background if that is due.
    #[cold]
    pub(super) fn add_sample(self: &Arc<Self>, context: &Arc<Context>, launch: &Launch<'_>) {
        let Some(samples) = lock(&self.samples).take_if(|samples| samples.add(launch)) else {
            return;
        };
        let (entry, context) = (self.clone(), Arc::downgrade(context));
        let review = move || {
            // If the specialiser refuses the entry or panics, nothing more is sampled.
            let review = AssertUnwindSafe(|| entry.review(&context, samples));
            let samples = catch_unwind(review).unwrap_or_default();
            let pause = samples.as_ref().map_or(usize::MAX, Samples::pause);
            entry.pause.store(pause, Relaxed);
            *lock(&entry.samples) = samples;
            entry.is_busy.store(false, Release);
        };
        exit::watch();
        self.is_busy.store(true, Release);
        if COMPILER.spawn(review).is_err() {
            self.is_busy.store(false, Release);
        }
    }

    /// Adds the variants that the samples call for. Returns the samples to go on with, if any.
    fn review(&self, context: &Weak<Context>, mut samples: Samples) -> Option<Samples> {
        let specialiser = self.specialiser().filter(|_| context.strong_count() > 0)?;
        let known = Vec::from_iter(self.variants().map(|variant| &variant.choice));
        let chosen = samples.review(&known, |launch| specialiser.facts(launch));
        let has_room = known.len() + chosen.len() < MAX_VARIANTS;
        for choice in chosen {
            let ptx = specialiser.specialise(&choice.facts)?;
            let context = context.upgrade()?;
            let load = || self.add(&context, choice, &ptx, true);
            if let Err(error) = exit::unless_exiting(load)? {
                tracing::debug!("kernel `{}` was not specialised: {error}", self.kernel.name);
                return None;
            }
        }
        has_room.then_some(samples)
    }

    /// Adds a variant for a launch's exact facts on this thread, unless one suits it or there is no room.
    #[cold]
    pub(super) fn add_now(&self, context: &Arc<Context>, launch: &Launch<'_>) -> Result<()> {
        // Nothing is sampled in this mode, so the lock only makes threads add one at a time.
        let _alone = lock(&self.samples);
        let is_due = self.find(launch).is_none() && self.variants().count() < self.variants.len();
        let made = self
            .specialiser()
            .filter(|_| is_due)
            .and_then(|specialiser| {
                let facts = specialiser.facts(launch);
                Some((specialiser.specialise(&facts)?, Choice::new(facts, true)))
            });
        made.map_or(Ok(()), |(ptx, choice)| {
            self.add(context, choice, &ptx, false)
        })
    }

    fn specialiser(&self) -> Option<&Specialiser> {
        let make = || Specialiser::new(self.kernel.module.parsed()?, self.name);
        self.specialiser.get_or_init(make).as_ref()
    }

    fn add(
        &self,
        context: &Arc<Context>,
        choice: Choice,
        ptx: &Module,
        has_trial: bool,
    ) -> Result<()> {
        let driver = context.bind()?;
        let (module, function) = outside_captures(&driver, || {
            let module = module::load(&driver, ptx.to_string().as_bytes())?;
            Result::Ok((module, self.prepare(context, module, &choice.facts)))
        })?;
        let (usable, trial) = (function.as_ref().ok().copied().flatten(), Trial::default());
        if usable.is_none() || !has_trial {
            _ = trial.is_won.set(usable.is_some());
        }
        let variant = Variant {
            choice,
            module,
            function: usable.unwrap_or(self.generic),
            trial,
        };
        _ = self.variants[self.variants().count()].set(Box::new(variant));
        self.version.fetch_add(1, Release);
        tracing::debug!(
            "kernel `{}` has a new specialised entry, with these checks in its loops: {:?}",
            self.kernel.name,
            ptx.function(self.name)
                .map(|entry| checks_in_loops(ptx, entry))
                .unwrap_or_default()
        );
        function.map(drop)
    }

    /// The variant's function, if it can run all that the generic entry can.
    fn prepare(
        &self,
        context: &Arc<Context>,
        module: Handle<CUmod_st>,
        facts: &Facts,
    ) -> Result<Option<Handle<CUfunc_st>>> {
        let raw = module::function(&*context.bind()?, module, self.name)?;
        let ([generic, variant], (threads, bytes)) = (
            [self.generic, raw].map(|raw| Function::new(context, raw)),
            facts.block(),
        );
        variant.set_attribute(
            CUfunction_attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES,
            bytes as i32,
        )?;
        let resident = |function: &Function| {
            let each = function.active_blocks(threads as i32, bytes as usize)?;
            Result::Ok(each as u64 * context.properties.multiprocessors as u64)
        };
        // Blocks that all fit on the GPU at once may wait for each other, so they must still fit.
        let (before, after, blocks) = (resident(&generic)?, resident(&variant)?, facts.blocks());
        let still_fits = *blocks.start() > before || after >= before.min(*blocks.end());
        Ok((still_fits && after > 0).then_some(raw))
    }
}

/// Makes driver calls that the program did not ask for. They must not invalidate a stream capture
/// that another library has begun in the global mode.
pub(super) fn outside_captures<R>(driver: &Driver, calls: impl FnOnce() -> R) -> R {
    let mut mode = CUstreamCaptureMode::RELAXED;
    // SAFETY: the pointer is valid for one read and one write.
    let mut exchange =
        || unsafe { call!(driver.cuThreadExchangeStreamCaptureMode(&mut mode)) }.is_ok();
    let (is_relaxed, result) = (exchange(), calls());
    if is_relaxed {
        exchange();
    }
    result
}

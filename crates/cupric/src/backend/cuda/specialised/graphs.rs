//! Variants in graphs. A graph takes those that exist when it is built, asks for more as it is
//! replayed, and is built again once they are ready. Its launches cannot be timed one by one, so the
//! whole graph goes on trial against a copy without its untried variants.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use cupric_ptx::specialise::Launch;
use cupric_sys::driver::Driver;

use super::super::{Context, Stream};
use super::policy::{MAX_SAMPLES, Sample};
use super::trial::Trial;
use super::{Entry, Variant};
use crate::Result;

/// A graph that is updated sooner than this is not worth a copy.
const REPLAYS_BEFORE_TRIAL: usize = 16;

/// The entries that a graph launches.
#[derive(Default)]
pub(crate) struct GraphEntries {
    /// Set for the copy that a trial compares with.
    skips_untried: bool,
    all: Vec<Used>,
    replays: AtomicUsize,
    trial: Trial,
}

struct Used {
    entry: Arc<Entry>,
    /// The entry's version when the graph first chose among its variants.
    version: usize,
    /// Some of the launches that found no exact variant.
    samples: Vec<Sample>,
    /// The modules of the variants that the graph took before their trials had ended.
    untried: Vec<usize>,
}

/// What a graph needs before its next replay.
pub(crate) enum Need {
    /// To be built again, for variants that have been added or dropped.
    Rebuild,
    /// A copy without its untried variants, to [compare with](GraphEntries::take_turn).
    Trial,
}

impl GraphEntries {
    pub(crate) fn without_untried() -> Self {
        Self {
            skips_untried: true,
            ..Self::default()
        }
    }

    /// Notes a launch and its best variant. Returns whether the graph takes that variant.
    #[cold]
    pub(super) fn add(
        &mut self,
        entry: &Arc<Entry>,
        version: usize,
        launch: &Launch<'_>,
        found: Option<&Variant>,
    ) -> bool {
        let known = (self.all.iter()).position(|used| Arc::ptr_eq(&used.entry, entry));
        let index = known.unwrap_or_else(|| {
            self.all.push(Used {
                entry: entry.clone(),
                version,
                samples: Vec::new(),
                untried: Vec::new(),
            });
            self.all.len() - 1
        });
        let used = &mut self.all[index];
        if found.is_none_or(|variant| !variant.choice.is_exact) && used.samples.len() < MAX_SAMPLES
        {
            used.samples.push(Sample::of(launch));
        }
        found.is_some_and(|variant| {
            variant.trial.is_won.get().copied().unwrap_or_else(|| {
                used.untried.push(variant.module.0.addr());
                !self.skips_untried
            })
        })
    }

    /// Counts a replay.
    #[inline]
    pub(crate) fn note_replay(&self, context: &Arc<Context>) -> Option<Need> {
        if self.all.is_empty() {
            return None;
        }
        let has_changed = |used: &Used| used.entry.version.load(Acquire) != used.version;
        if self.all.iter().any(has_changed) {
            // Waiting for the other compiles lets one build take in all of them.
            let is_busy = self.all.iter().any(|used| used.entry.is_busy.load(Acquire));
            return (!is_busy).then_some(Need::Rebuild);
        }
        let replays = self.replays.fetch_add(1, Relaxed) + 1;
        if replays.is_power_of_two() {
            for Used { entry, samples, .. } in &self.all {
                (samples.iter()).for_each(|sample| entry.sample(context, &sample.launch()));
            }
        }
        (replays == REPLAYS_BEFORE_TRIAL && self.untried().next().is_some()).then_some(Need::Trial)
    }

    fn untried(&self) -> impl Iterator<Item = (&Entry, &Variant)> {
        self.all.iter().flat_map(|used| {
            let is_untried = |variant: &&Variant| {
                variant.trial.is_won.get().is_none()
                    && used.untried.contains(&variant.module.0.addr())
            };
            (used.entry.variants().filter(is_untried)).map(|variant| (&*used.entry, variant))
        })
    }

    /// Runs one replay of the trial, and tells it whether to take this graph or its copy. Returns
    /// whether the trial has ended. Its outcome then holds for each untried variant.
    pub(crate) fn take_turn(
        &self,
        stream: &Stream,
        replay: impl FnOnce(bool) -> Result<()>,
    ) -> Result<bool> {
        self.trial.take_turn(stream, replay)?;
        let Some(&is_won) = self.trial.is_won.get() else {
            return Ok(false);
        };
        for (entry, variant) in self.untried() {
            _ = variant.trial.is_won.set(is_won);
            entry.note_outcome(variant);
        }
        Ok(true)
    }

    pub(in super::super) fn abandon_trial(&self, driver: &Driver) {
        self.trial.abandon(driver);
    }
}

//! Decides which facts to specialise an entry for, from the launches that found no exact variant.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cupric_ptx::specialise::{BufferArgument, Facts, Launch};

/// The most variants of one entry: those for one launch's exact facts, and all.
const MAX_EXACT: usize = 16;
pub(super) const MAX_VARIANTS: usize = 24;
/// After this many launches with nothing that recurs, what they have in common is used.
pub(super) const MAX_SAMPLES: usize = 32;
const MAX_PAUSE: usize = 1 << 16;

/// A launch, kept for later.
#[derive(Clone)]
pub(super) struct Sample {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Vec<u8>,
    buffers: Vec<BufferArgument>,
}

/// The facts of a variant.
pub(super) struct Choice {
    pub(super) facts: Facts,
    /// Whether the facts are all that one launch offered.
    pub(super) is_exact: bool,
    /// Whether a launch has found the variant.
    pub(super) is_used: AtomicBool,
}

/// The launches since the last choice.
#[derive(Clone, Default)]
pub(super) struct Samples {
    all: Vec<Sample>,
    /// How many of them the last review saw.
    reviewed: usize,
    /// The length of the last pause.
    last_pause: usize,
}

impl Sample {
    pub(super) fn of(launch: &Launch<'_>) -> Self {
        Self {
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            arguments: launch.arguments.into(),
            buffers: launch.buffers.into(),
        }
    }

    pub(super) fn launch(&self) -> Launch<'_> {
        Launch {
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            arguments: &self.arguments,
            buffers: &self.buffers,
        }
    }
}

impl Samples {
    /// Returns whether a review is due: the samples have doubled since the last one, or are complete.
    pub(super) fn add(&mut self, launch: &Launch<'_>) -> bool {
        self.all.push(Sample::of(launch));
        self.all.len() >= (2 * self.reviewed).clamp(2, MAX_SAMPLES)
    }

    /// The launches to ignore after a review. The pauses grow while complete samples show nothing new.
    pub(super) fn pause(&self) -> usize {
        if self.all.is_empty() {
            self.last_pause
        } else {
            0
        }
    }

    /// Chooses new variants, and forgets the samples that have served. `known` is oldest first.
    pub(super) fn review(
        &mut self,
        known: &[&Choice],
        facts_of: impl Fn(&Launch<'_>) -> Facts,
    ) -> Vec<Choice> {
        let is_complete = self.all.len() == MAX_SAMPLES;
        let exact = || known.iter().filter(|one| one.is_exact);
        (self.all).retain(|sample| !exact().any(|one| one.facts.hold_for(&sample.launch())));

        // Each variant that came too late for its launches doubles the evidence that the next needs.
        let needed = 2 << exact().filter(|one| !one.is_used.load(Relaxed)).count();
        let (all, mut chosen) = (
            Vec::from_iter(self.all.iter().map(|one| facts_of(&one.launch()))),
            Vec::new(),
        );
        for (at, facts) in all.iter().enumerate() {
            if all[..=at].iter().filter(|other| *other == facts).count() == needed {
                chosen.push(Choice::new(facts.clone(), true));
            }
        }
        chosen.truncate(MAX_EXACT.saturating_sub(exact().count()));
        if chosen.is_empty() && is_complete {
            chosen.extend(
                self.common_facts(known, facts_of)
                    .map(|facts| Choice::new(facts, false)),
            );
        }
        chosen.truncate(MAX_VARIANTS.saturating_sub(known.len()));

        if !chosen.is_empty() {
            *self = Self::default();
        } else if is_complete {
            self.last_pause = (2 * self.last_pause).clamp(MAX_SAMPLES, MAX_PAUSE);
            self.all.clear();
        }
        self.reviewed = self.all.len();
        chosen
    }

    /// Facts that hold for the samples, if no variant suits one of them.
    fn common_facts(
        &self,
        known: &[&Choice],
        facts_of: impl Fn(&Launch<'_>) -> Facts,
    ) -> Option<Facts> {
        let mut launches = self.all.iter().map(Sample::launch);
        let last = launches.rfind(|launch| !known.iter().any(|one| one.facts.hold_for(launch)))?;
        // Building on the latest variant keeps what has changed before from being fixed again.
        let widened = |one: &&Choice| {
            let mut facts = one.facts.clone();
            facts.widen(&last);
            facts.hold_for(&last).then_some(facts)
        };
        let mut facts = known
            .iter()
            .rev()
            .find_map(widened)
            .unwrap_or_else(|| facts_of(&last));
        self.all
            .iter()
            .for_each(|sample| facts.widen(&sample.launch()));
        Some(facts)
    }
}

impl Choice {
    pub(super) fn new(facts: Facts, is_exact: bool) -> Self {
        Self {
            facts,
            is_exact,
            is_used: false.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use cupric_ptx::specialise::Specialiser;

    use super::*;

    /// Feeds launches with these values of a divisor to the policy. A variant is ready `delay`
    /// launches after it is chosen. Returns the variants, and how many launches found one.
    fn run(values: impl Iterator<Item = u64>, delay: usize) -> (Vec<Choice>, usize) {
        let ptx = ".version 8.0 .target sm_70 .entry k(.param .u64 n) { .reg .b64 %n<2>;
                   ld.param.b64 %n0, [n]; div.u64 %n1, 99, %n0; st.b64 [%n1], %n1; ret; }";
        let specialiser = Specialiser::new(ptx.parse().unwrap(), "k").unwrap();
        let (mut samples, mut known, mut found) = (Samples::default(), Vec::<Choice>::new(), 0);
        let (mut compiling, mut ready_at, mut pause) = (Vec::new(), 0, 0);
        for (at, value) in values.enumerate() {
            let launch = Launch {
                grid: [1; 3],
                block: [1; 3],
                shared_bytes: 0,
                arguments: &value.to_le_bytes(),
                buffers: &[],
            };
            if at >= ready_at {
                known.append(&mut compiling);
            }
            let fitting = known.iter().filter(|one| one.facts.hold_for(&launch));
            let best = fitting.max_by_key(|one| one.is_exact);
            found += usize::from(best.is_some());
            let is_exact = best.is_some_and(|best| {
                best.is_used.store(true, Relaxed);
                best.is_exact
            });
            if !is_exact && at >= ready_at {
                if pause > 0 {
                    pause -= 1;
                } else if samples.add(&launch) {
                    let known = Vec::from_iter(&known);
                    compiling = samples.review(&known, |launch| specialiser.facts(launch));
                    pause = samples.pause();
                    ready_at = if compiling.is_empty() { at } else { at + delay };
                }
            }
        }
        (known, found)
    }

    #[test]
    fn facts_that_recur_get_a_variant_each() {
        assert!(run([7].into_iter(), 0).0.is_empty());
        let (known, found) = run((0..1000).map(|at| 1 + at % 5), 10);
        assert_eq!(
            Vec::from_iter(known.iter().map(|one| one.is_exact)),
            [true; 5]
        );
        assert!(found > 900, "{found}");
    }

    #[test]
    fn an_argument_that_always_changes_costs_one_variant_for_each_range() {
        // The ranges end at 2^15 and 2^31.
        for (first, variants) in [(1, 2), (1 << 15, 1)] {
            let (known, found) = run(first..first + 100_000, 100);
            assert_eq!(
                Vec::from_iter(known.iter().map(|one| one.is_exact)),
                vec![false; variants]
            );
            assert!(found > 99_000, "{found}");
        }
    }

    #[test]
    fn arguments_that_change_at_any_pace_cause_few_compiles_and_end_up_covered() {
        for (period, most) in [(2, 3), (5, 4), (40, 7), (1000, MAX_EXACT + 1)] {
            let (known, found) = run((0..100_000).map(|at| 1 + at / period), 100);
            assert!(known.len() <= most, "{} variants for {period}", known.len());
            assert!(found > 95_000, "{found} found one for {period}");
        }
    }
}

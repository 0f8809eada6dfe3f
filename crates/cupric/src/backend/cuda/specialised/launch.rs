//! Chooses the entry for each launch.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use cupric_ptx::specialise::{BufferArgument, Launch};
use cupric_sys::driver::CUmod_st;

use super::super::{Context, Dispatch, Handle, Stream};
use super::{Entry, Mode, Variant};
use crate::Result;
use crate::command::Kernel;
use crate::process::lock;

/// Issues a launch. It is given the function's module, unless that is the kernel's own.
type Run<'a> = &'a dyn Fn(Dispatch<'_>, Option<Handle<CUmod_st>>) -> Result<()>;

impl Stream {
    /// Calls `run` with the dispatch of a kernel's generic entry, or of a variant that does the same.
    ///
    /// # Safety
    /// `buffers` truly describes the buffers that the arguments point to.
    #[inline(never)]
    pub(crate) unsafe fn specialised(
        &self,
        kernel: &'static Kernel,
        dispatch: Dispatch<'_>,
        buffers: &[BufferArgument],
        run: Run<'_>,
    ) -> Result<()> {
        let Some(entry) = self.context.specialised_entry(kernel, dispatch.function) else {
            return run(dispatch, None);
        };
        let launch = Launch {
            grid: dispatch.grid,
            block: dispatch.block,
            shared_bytes: dispatch.shared_bytes,
            arguments: dispatch.arguments,
            buffers,
        };
        if self.context.specialising == Mode::Eager {
            entry.add_now(&self.context, &launch)?;
        }
        let (version, found) = (entry.version.load(Acquire), entry.find(&launch));
        let run = |is_specialised: bool| match found.filter(|_| is_specialised) {
            Some(&Variant {
                function, module, ..
            }) => {
                let variant = Dispatch {
                    function,
                    ..dispatch
                };
                run(variant, Some(module))
            }
            None => run(dispatch, None),
        };
        if let Some(graph) = &self.graph {
            let is_specialised = lock(graph).add(entry, version, &launch, found);
            return run(is_specialised);
        }
        if found.is_none_or(|variant| !variant.choice.is_exact) {
            entry.sample(&self.context, &launch);
        }
        match found.map(|variant| (variant, variant.trial.is_won.get())) {
            Some((variant, None)) => {
                let outcome = variant.trial.take_turn(self, run);
                entry.note_outcome(variant);
                outcome
            }
            Some((_, Some(&is_won))) => run(is_won),
            None => run(false),
        }
    }
}

impl Entry {
    /// The best variant for a launch: an exact one, or else the oldest, whose facts are narrowest.
    #[inline]
    pub(super) fn find(&self, launch: &Launch<'_>) -> Option<&Variant> {
        let mut found = None;
        for variant in self.variants() {
            let choice = &variant.choice;
            if (choice.is_exact || found.is_none()) && choice.facts.hold_for(launch) {
                found = Some(variant);
                if choice.is_exact {
                    break;
                }
            }
        }
        found.inspect(|variant| variant.choice.is_used.store(true, Relaxed))
    }

    /// Offers the policy a launch that found no exact variant.
    #[inline]
    pub(super) fn sample(self: &Arc<Self>, context: &Arc<Context>, launch: &Launch<'_>) {
        // Threads that race here only make the pause longer.
        match self.pause.load(Relaxed) {
            0 => self.add_sample(context, launch),
            pause => self.pause.store(pause - 1, Relaxed),
        }
    }
}

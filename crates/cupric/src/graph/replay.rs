//! A plan that is ready to run.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::plan::GraphPlan;
use crate::backend::Engine;
use crate::backend::cuda::{self, GraphEntries, Need};
use crate::command::{ALIGNMENT, Command, ErrorSlot, Executable, OwnedHandle};
use crate::runtime::{Access, Allocation, Mode, Owner};
use crate::{Device, MemoryKind, Result, Stream};

pub(super) struct Replayer {
    /// `None` until the executable is first built, and after a build fails.
    executable: Option<Arc<Executable>>,
    /// The driver's form of the executable, which the next one updates if it can.
    on_gpu: Option<Arc<cuda::Graph>>,
    uses: Vec<(Arc<Allocation>, Range<usize>, Mode)>,
    /// Every replay writes this byte, so that replays run in the order of their numbers.
    turn: Arc<Allocation>,
    replays: u64,
    /// Whether the executable may be replaced by one with specialised entries.
    may_respecialise: bool,
    /// While specialised entries are on trial, the executable without them.
    compared: Option<Arc<Executable>>,
}

impl Replayer {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let turn = Allocation::new(
            (&device.stream()?.queue, 0),
            (ALIGNMENT as u64, 1),
            MemoryKind::Device,
            Owner::Nobody,
        );
        Ok(Self {
            executable: None,
            on_gpu: None,
            uses: Vec::new(),
            turn,
            replays: 0,
            may_respecialise: false,
            compared: None,
        })
    }

    /// Whether the executable can be replayed. Its error slot holds one panic, so it must be
    /// rebuilt after reporting that.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        self.executable
            .as_ref()
            .is_some_and(|executable| !executable.error_slot.is_reported())
    }

    pub(super) fn executable(&self) -> Option<&Executable> {
        self.executable.as_deref()
    }

    pub(super) fn prepare(&mut self, GraphPlan { mut steps, uses }: GraphPlan) -> Result<()> {
        self.wait_for_callbacks()?;
        self.compared = None;
        let (device, old) = (&self.turn.device, self.executable.take());
        let error_slot = old
            .as_ref()
            .map(|old| old.error_slot.clone())
            .filter(|error_slot| !error_slot.is_reported());
        let error_slot = error_slot.map_or_else(|| device.error_slot(true), Ok)?;
        steps
            .iter_mut()
            .for_each(|(command, _)| command.set_error_slot(&error_slot, 1));
        drop(old);
        let mut old = self.on_gpu.take().and_then(Arc::into_inner);
        let build = |context| {
            // SAFETY: the executable keeps the steps, and stays until its callbacks have run.
            device.with_memory(|| unsafe {
                cuda::Graph::new(context, &steps, old.take(), GraphEntries::default())
            })
        };
        self.on_gpu = device.context().map(build).transpose()?.map(Arc::new);
        self.executable = Some(executable(steps, self.on_gpu.clone(), error_slot));
        self.uses = uses;
        // Replacing a graph with callbacks would mean waiting for them.
        self.may_respecialise = !self.has_callbacks();
        Ok(())
    }

    /// Builds the executable again, or a copy for its trial. Nothing changes if that fails.
    #[cold]
    fn respecialise(&mut self, need: &Need) -> Option<()> {
        let (context, old) = (self.turn.device.context()?, self.executable.as_ref()?);
        let entries = match need {
            Need::Rebuild => GraphEntries::default(),
            Need::Trial => GraphEntries::without_untried(),
        };
        // SAFETY: without callbacks, the driver keeps no pointer to the steps.
        let graph = Arc::new(unsafe { cuda::Graph::new(context, &old.steps, None, entries) }.ok()?);
        let new = executable(
            old.steps.clone(),
            Some(graph.clone()),
            old.error_slot.clone(),
        );
        match need {
            Need::Rebuild => {
                (self.executable, self.on_gpu, self.compared) = (Some(new), Some(graph), None);
            }
            Need::Trial => self.compared = Some(new),
        }
        Some(())
    }

    /// Keeps the driver's graph and lets work read its outputs, for a program that launches it itself.
    pub(super) fn lend(&mut self) {
        self.may_respecialise = false;
        let outputs = self.uses.iter().filter(|(.., mode)| *mode != Mode::Read);
        outputs.for_each(|(memory, ..)| memory.whole().note_written());
    }

    #[inline]
    pub(super) fn submit(&mut self, stream: &Stream) -> Result<()> {
        if self.may_respecialise
            && let Some(need) = self.on_gpu.as_ref().and_then(|graph| graph.note_replay())
        {
            self.may_respecialise = self.respecialise(&need).is_some();
        }
        let mut accesses = SmallVec::<[Access<'_>; 8]>::new();
        for (memory, bytes, mode) in &self.uses {
            let region = memory.whole().part(bytes.start, bytes.len());
            accesses.push(region.access_now(*mode));
        }
        accesses.push(self.turn.whole().access(Mode::Overwrite));
        self.replays += 1;
        let replay = |is_specialised: bool| {
            let chosen = if is_specialised {
                &self.executable
            } else {
                &self.compared
            };
            chosen.iter().try_for_each(|executable| {
                let mut command = Command::Graph(executable.clone(), self.replays);
                // SAFETY: the accesses cover those of every step.
                unsafe { stream.queue.submit(&mut command, &accesses) }
            })
        };
        match (&self.compared, &self.on_gpu, &stream.queue.engine) {
            (Some(_), Some(graph), Engine::Cuda(stream)) => {
                if graph.entries.take_turn(stream, replay)? {
                    self.compared = None;
                }
                Ok(())
            }
            _ => replay(true),
        }
    }

    fn has_callbacks(&self) -> bool {
        let mut commands = self
            .executable
            .iter()
            .flat_map(|executable| executable.commands());
        commands.any(|command| matches!(command, Command::Host(_)))
    }

    /// Waits for queued replays if they have host callbacks, since the driver holds pointers to
    /// those.
    fn wait_for_callbacks(&self) -> Result<()> {
        if self.has_callbacks() {
            self.turn.whole().wait_for_users()
        } else {
            Ok(())
        }
    }
}

fn executable(
    steps: Vec<(Command, Vec<usize>)>,
    on_gpu: Option<Arc<cuda::Graph>>,
    error_slot: Arc<ErrorSlot>,
) -> Arc<Executable> {
    Arc::new(Executable {
        uses_constants: steps.iter().any(|(command, _)| command.uses_constants()),
        steps,
        on_gpu: on_gpu.map(|graph| OwnedHandle::new(graph.raw(), graph)),
        error_slot,
    })
}

impl Drop for Replayer {
    fn drop(&mut self) {
        if self.wait_for_callbacks().is_err() {
            std::mem::forget(self.executable.take());
        }
    }
}

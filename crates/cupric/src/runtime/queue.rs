//! Orders a stream's work after other streams' use of the same memory.
//!
//! Every piece of work gets a tick of its queue's clock, and memory remembers the ticks of its last
//! users. Locks are taken in one order: each `Caller::turn`, a queue's state, the histories by
//! address, and last a queue's marker.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use super::Mode;
use super::{
    Access, CallScope, Checkpoint, ErrorTracker, Exclusive, Histories, Retired, capture, scope,
};
use crate::backend::{Engine, Fence};
use crate::command::{Command, ErrorSlot};
use crate::process::lock;
use crate::{Device, Result};

/// The limit on `State::seen`. Evicting an entry costs only a redundant wait.
const MAX_SEEN: usize = 64;
/// Each time a queue holds this many more small uploads, it polls whether their host data can be
/// freed.
const WRITES_BETWEEN_POLLS: usize = 64;
/// Each time a queue has this many more graphs and streams to check, those that succeeded are
/// forgotten.
const UNCHECKED_BETWEEN_POLLS: usize = 32;

pub(crate) struct Queue {
    pub(crate) id: u64,
    pub(crate) engine: Engine,
    pub(super) state: parking_lot::Mutex<State>,
    /// The last tick handed to the engine.
    issued: AtomicU64,
    /// The last tick that is known to have run.
    completed: AtomicU64,
    /// The latest fence, with the last tick before it.
    marker: Mutex<Option<(u64, Fence)>>,
    pub(crate) device: Device,
}

pub(super) struct State {
    pub(super) errors: ErrorTracker,
    /// For each other queue's id, the last tick that this queue has waited for.
    seen: Vec<(u64, u64)>,
    /// Host data that the driver may yet read.
    lent: VecDeque<(u64, Arc<[u8]>)>,
}

/// Identifies a piece of work by its queue and tick.
#[derive(Clone)]
pub(crate) struct Stamp {
    pub(crate) queue: Arc<Queue>,
    pub(crate) tick: u64,
}

impl PartialEq for Stamp {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.tick == other.tick && Arc::ptr_eq(&self.queue, &other.queue)
    }
}

impl Stamp {
    #[inline]
    pub(crate) fn is_completed(&self) -> bool {
        self.tick <= self.queue.completed.load(Acquire)
    }

    /// A fence after this work, with the last tick before it. The fence is recorded on demand, so
    /// that work on a single stream costs no event.
    pub(crate) fn marker(&self) -> Result<(u64, Fence)> {
        let mut marker = lock(&self.queue.marker);
        if let Some(marker) = marker.as_ref().filter(|(tick, _)| *tick >= self.tick) {
            return Ok(marker.clone());
        }
        let tick = self.queue.issued();
        Ok(marker
            .insert((tick, self.queue.engine.fence(false)?))
            .clone())
    }

    /// Asks the device whether this work has run, and updates [`is_completed`](Self::is_completed).
    pub(crate) fn poll(&self) -> Result<()> {
        if !self.is_completed() {
            let (tick, fence) = self.marker()?;
            if fence.is_done()? {
                self.queue.note_completed(tick);
            }
        }
        Ok(())
    }

    /// Blocks the host until this work has run.
    pub(crate) fn wait(&self) -> Result<()> {
        if !self.is_completed() {
            self.queue.device.check_usable()?;
            let (tick, fence) = self.marker()?;
            fence.wait()?;
            self.queue.note_completed(tick);
        }
        Ok(())
    }
}

impl Queue {
    pub(crate) fn new(device: &Device, engine: Engine) -> Result<Self> {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            id: QUEUES.fetch_add(1, Relaxed),
            state: parking_lot::Mutex::new(State {
                errors: ErrorTracker::new(device)?,
                seen: Vec::new(),
                lent: VecDeque::new(),
            }),
            engine,
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            marker: Mutex::new(None),
            device: device.clone(),
        })
    }

    /// Enqueues a command after the other work on its memory, as one step.
    ///
    /// # Safety
    /// The command touches only what `accesses` say, and memory that outlasts it.
    pub(crate) unsafe fn submit(
        self: &Arc<Self>,
        command: &mut Command,
        accesses: &[Access<'_>],
    ) -> Result<()> {
        self.device.check_usable()?;
        if capture::is_capturing() {
            return capture::record(self, command, accesses);
        }
        let mut callers = Vec::new();
        #[cfg(feature = "tensor")]
        let (is_replay, written) = (matches!(command, Command::Graph(..)), accesses.iter());
        #[cfg(feature = "tensor")]
        let replayed = (written.take_while(|_| is_replay))
            .filter(|access| access.mode != Mode::Read)
            .map(|access| access.region.allocation);
        loop {
            #[cfg(feature = "tensor")]
            replayed
                .clone()
                .try_for_each(|memory| memory.prepare_for_write())?;
            let mut held = std::mem::take(&mut callers);
            let between_calls = (!held.is_empty()).then(|| scope::hold(&mut held));
            let state = &mut *self.state.lock();
            let mut histories = Histories::lock(accesses);
            // Only graphs and foreign kernels use memory that their caller has not borrowed.
            if matches!(command, Command::Graph(..) | Command::Foreign(_))
                && !CallScope::is_entered()
            {
                for access in accesses {
                    callers.extend(histories.of(access).calls.conflicts(access.mode).cloned());
                }
            }
            let is_ready = callers.is_empty();
            // A tensor that is made after this check cannot read the memory before the replay has written it.
            #[cfg(feature = "tensor")]
            let is_ready = is_ready && !replayed.clone().any(|memory| memory.is_shared_again());
            if is_ready {
                // SAFETY: the caller's promise.
                return unsafe { self.enqueue(state, histories, command, accesses) };
            }
            drop(between_calls);
            callers.append(&mut held);
        }
    }

    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline]
    unsafe fn enqueue(
        self: &Arc<Self>,
        state: &mut State,
        mut histories: Histories<'_>,
        command: &mut Command,
        accesses: &[Access<'_>],
    ) -> Result<()> {
        for access in accesses {
            let history = histories.of(access);
            history.check_available(access, accesses, command)?;
            // Under the lock, so that peer access cannot be withdrawn before the command is queued.
            if !matches!(command, Command::CopyAcross { .. }) {
                access.region.check_reach(&self.device, "a buffer")?;
            }
            for segment in history.segments(access.region.range()) {
                for stamp in segment.conflicts(access.mode) {
                    self.follow(state, stamp)?;
                }
            }
        }
        if command.can_panic() {
            let number = state.errors.begin_launch(&self.device)?;
            command.set_error_slot(state.errors.slot(), number);
        } else {
            state.errors.begin();
        }
        for access in accesses {
            for segment in histories.of(access).segments(access.region.range()) {
                state
                    .errors
                    .inherit(&mut segment.pending_errors, access.mode);
            }
        }
        if let Command::Graph(graph, replay) = command {
            state.errors.add_replay(&graph.error_slot, *replay);
        }

        // SAFETY: the stream has waited for the memory's other users, and they will wait for it.
        let mut outcome = unsafe { self.engine.enqueue(command, state.errors.slot()) };
        // Even a command that failed may have been enqueued in part.
        let tick = self.advance();
        let before = state.errors.unchecked.len();
        let pending_errors = state.errors.end();
        let is_in_scope = CallScope::is_entered();
        for access in accesses {
            let history = histories.of(access);
            history.record(access, self, tick, pending_errors);
            if access.mode != Mode::Read && matches!(command, Command::Graph(..)) {
                history.note_written(0..access.region.allocation.bytes);
            }
            if is_in_scope {
                history.calls.add(access.mode);
            }
        }
        if state.errors.unchecked.len() / UNCHECKED_BETWEEN_POLLS > before / UNCHECKED_BETWEEN_POLLS
            && let Ok(end) = self.engine.fence(false)
        {
            self.device
                .unwaited()
                .add(end, state.errors.unchecked.clone());
        }
        if let (Command::Write { data, .. }, Engine::Cuda(_)) = (&*command, &self.engine) {
            outcome = outcome.and(self.lend(state, tick, data));
        }
        outcome
    }

    /// The fast path of [`submit`](Self::submit), for a kernel that needs no wait. `launch` is
    /// given the error slot and the launch's number. `None` if the fast path does not apply.
    #[inline(always)]
    pub(crate) fn try_launch<const BUFFERS: usize>(
        self: &Arc<Self>,
        accesses: &[Access<'_>; BUFFERS],
        launch: impl FnOnce(&ErrorSlot, u64) -> Result<()>,
    ) -> Option<Result<()>> {
        self.device.check_live().ok()?;
        if CallScope::is_entered() {
            return None;
        }
        let state = &mut *self.state.try_lock()?;
        let memory = Exclusive::try_lock(self, accesses)?;
        let number = state.errors.begin_launch(&self.device).ok()?;
        let outcome = launch(state.errors.slot(), number);
        memory.record(accesses, (self, self.advance()), &mut state.errors);
        Some(outcome)
    }

    /// Runs a step that is not a command, such as an allocation, after the work in `after`.
    pub(crate) fn step<'a, T>(
        self: &Arc<Self>,
        after: impl IntoIterator<Item = &'a Stamp>,
        step: impl FnOnce(&Engine) -> Result<T>,
    ) -> Result<(T, u64)> {
        self.device.check_usable()?;
        let state = &mut *self.state.lock();
        after
            .into_iter()
            .try_for_each(|stamp| self.follow(state, stamp))?;
        Ok((step(&self.engine)?, self.advance()))
    }

    /// Takes the next tick. The caller must hold the state's lock.
    #[inline]
    fn advance(&self) -> u64 {
        let tick = self.issued.load(Relaxed) + 1;
        self.issued.store(tick, Release);
        tick
    }

    #[inline]
    fn follow(&self, state: &mut State, stamp: &Stamp) -> Result<()> {
        if stamp.queue.id == self.id
            || stamp.is_completed()
            || state.has_seen(&stamp.queue, stamp.tick)
        {
            return Ok(());
        }
        let (tick, fence) = stamp.marker()?;
        self.follow_fence(state, &stamp.queue, tick, &fence)
    }

    /// Makes later work wait for a fence, which comes after this tick of another queue.
    pub(crate) fn wait_for(&self, other: &Self, tick: u64, fence: &Fence) -> Result<()> {
        self.follow_fence(&mut self.state.lock(), other, tick, fence)
    }

    fn follow_fence(
        &self,
        state: &mut State,
        other: &Self,
        tick: u64,
        fence: &Fence,
    ) -> Result<()> {
        self.engine.follow(fence, || self.sign_wait(state))?;
        if !state.has_seen(other, tick) {
            state.seen.retain(|(id, _)| *id != other.id);
            state.seen.truncate(MAX_SEEN);
            state.seen.insert(0, (other.id, tick));
        }
        Ok(())
    }

    /// Takes over another queue's unchecked launches, so that this queue reports their errors.
    pub(crate) fn take_unchecked_from(&self, other: &Self) {
        let unchecked = std::mem::take(&mut other.state.lock().errors.unchecked);
        self.state.lock().errors.unchecked.extend(&unchecked);
    }

    /// Numbers a wait as a launch, so that its failure is reported like a panic.
    fn sign_wait(&self, state: &mut State) -> Result<(Arc<ErrorSlot>, u64)> {
        let number = state.errors.begin_launch(&self.device)?;
        state.errors.end();
        Ok((state.errors.slot().clone(), number))
    }

    fn lend(self: &Arc<Self>, state: &mut State, tick: u64, data: &Arc<[u8]>) -> Result<()> {
        state.lent.push_back((tick, data.clone()));
        if state.lent.len().is_multiple_of(WRITES_BETWEEN_POLLS) {
            let oldest = Stamp {
                queue: self.clone(),
                tick: state.lent[0].0,
            };
            let (tick, fence) = oldest.marker()?;
            if fence.is_done()? {
                self.complete(state, tick);
            }
        }
        Ok(())
    }

    pub(super) fn issued(&self) -> u64 {
        self.issued.load(Acquire)
    }

    /// Takes note that the work up to a tick has run.
    pub(crate) fn note_completed(&self, tick: u64) {
        self.completed.fetch_max(tick, Release);
    }

    /// Like [`note_completed`](Self::note_completed), and frees that work's host data.
    pub(super) fn complete(&self, state: &mut State, tick: u64) {
        self.note_completed(tick);
        while state
            .lent
            .pop_front_if(|(lent_at, _)| *lent_at <= tick)
            .is_some()
        {}
    }

    /// Waits, and leaves failures for a later wait to report.
    pub(crate) fn wait_idle(&self) -> Result<()> {
        self.device.check_usable()?;
        // The lock lets a command that is being submitted finish.
        let tick = (self.state.lock(), self.issued()).1;
        self.engine.wait()?;
        self.note_completed(tick);
        Ok(())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let checkpoint = Checkpoint::of(self)?;
        self.engine.wait()?;
        checkpoint.complete(self)
    }
}

impl State {
    fn has_seen(&self, other: &Queue, tick: u64) -> bool {
        self.seen
            .iter()
            .any(|&(id, seen)| id == other.id && seen >= tick)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.device.check_usable().is_ok() {
            self.retire();
        }
        self.device.forget_queue(self.id);
    }
}

impl Queue {
    /// Hands the unfinished work to the device, which keeps its data and its errors.
    fn retire(&self) {
        let state = &mut *self.state.lock();
        let is_settled =
            self.issued() == self.completed.load(Acquire) && state.errors.unchecked.is_empty();
        // Without a fence nothing keeps the work's data alive, so wait for the work here.
        let wait_instead = |_: &_| _ = self.engine.wait();
        if !is_settled && let Ok(fence) = self.engine.fence(false).inspect_err(wait_instead) {
            let lent = state.lent.drain(..).map(|(_, data)| data).collect();
            self.device.retire(Retired::new(
                self.id,
                fence,
                std::mem::take(&mut state.errors.unchecked),
                lent,
            ));
        }
    }
}

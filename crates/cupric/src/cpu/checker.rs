//! Finds races, barriers that only part of a block reaches, and reads of unwritten shared memory.
//!
//! Every access gets a time, and each word remembers its last accesses. Two are ordered if a barrier
//! of their block or their lanes came between, or a release and then an acquire. Any acquire counts
//! as seeing every earlier release, which can miss a race but never invents one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use cupric_kernel::entry::cpu::{Block, Line, Touch};

use super::blocks::{Waiting, index};
use super::launch::{Run, volume};
use super::report::shown;
use crate::process::lock;
use crate::{Error, ErrorKind, Result};

type Time = u64;
/// A block, or one thread of it.
type Releaser = (usize, Option<u32>);

/// What all blocks of a launch share.
#[derive(Default)]
pub(super) struct Checker {
    now: Time,
    global: HashMap<usize, Vec<Access>>,
    /// Up to when accesses were released, and when that was.
    releases: HashMap<Releaser, Vec<(Time, Time)>>,
}

#[derive(Clone, Copy)]
struct Access {
    block: usize,
    rank: u32,
    time: Time,
    touch: Touch,
    line: Line,
}

pub(super) struct BlockChecker<'a> {
    run: &'a Run,
    checker: &'a Mutex<Checker>,
    shared_addresses: Range<usize>,
    pub(super) block: usize,
    state: BlockState,
}

#[derive(Default)]
struct BlockState {
    shared: HashMap<usize, Vec<Access>>,
    last_barrier: Time,
    /// The last acquire before that barrier.
    acquired: Time,
    threads: HashMap<u32, ThreadState>,
    /// It is reported at the block's end, since a later write would make it a race, which says more.
    unwritten_read: Option<(Access, usize)>,
}

#[derive(Clone, Copy, Default)]
struct ThreadState {
    acquired: Time,
    /// Up to when it has seen each lane of its warp.
    lanes: [Time; 32],
}

impl<'a> BlockChecker<'a> {
    pub(super) fn new(run: &'a Run, checker: &'a Mutex<Checker>, block: &Block) -> Self {
        let shared_addresses = block.shared.addr()..block.shared.addr() + block.shared_bytes;
        Self {
            run,
            checker,
            shared_addresses,
            block: 0,
            state: BlockState::default(),
        }
    }

    pub(super) fn end_block(&mut self) {
        if let Some((read, offset)) = std::mem::take(&mut self.state).unwritten_read {
            let details = format!(
                "{} byte {offset}, which nothing has written",
                self.describe(&read)
            );
            self.run
                .fail(self.report("reads unwritten shared memory", &details));
        }
    }

    pub(super) fn touch(
        &mut self,
        rank: u32,
        touch: Touch,
        units: impl Iterator<Item = usize>,
        line: Line,
    ) {
        let checker = &mut *lock(self.checker);
        let new = Access {
            block: self.block,
            rank,
            time: checker.tick(),
            touch,
            line,
        };
        for address in units {
            let offset = self
                .shared_addresses
                .contains(&address)
                .then(|| address - self.shared_addresses.start);
            let memory =
                |checker: &'_ mut Checker, state: &'_ mut BlockState, accesses| match offset {
                    Some(_) => state.shared.insert(address, accesses),
                    None => checker.global.insert(address, accesses),
                };
            let known = memory(checker, &mut self.state, Vec::new());
            if let (None, Some(offset), false) = (
                &known,
                offset,
                matches!(touch, Touch::Write | Touch::AtomicWrite { .. }),
            ) {
                self.state.unwritten_read.get_or_insert((new, offset));
            }
            let mut accesses = known.unwrap_or_default();
            let is_ordered = |old: &Access| self.is_ordered(checker, old, &new);
            if let Some(old) = accesses
                .iter()
                .find(|old| conflict(old, &new) && !is_ordered(old))
            {
                return self.run.fail(self.race(old, &new, offset));
            }
            // The first and the last of each kind are enough to find nearly every race.
            accesses
                .retain(|old| touch != Touch::Write && !(old.touch == touch && is_ordered(old)));
            match accesses.iter_mut().filter(|old| old.touch == touch).nth(1) {
                Some(last) => *last = new,
                None => accesses.push(new),
            }
            memory(checker, &mut self.state, accesses);
        }
    }

    fn is_ordered(&self, checker: &Checker, old: &Access, new: &Access) -> bool {
        let thread = self.state.threads.get(&new.rank);
        if old.block == new.block {
            let lanes = thread.filter(|_| old.rank / 32 == new.rank / 32);
            let met = lanes.map_or(0, |thread| thread.lanes[old.rank as usize % 32]);
            if old.rank == new.rank || old.time < self.state.last_barrier.max(met) {
                return true;
            }
        }
        let acquired = self
            .state
            .acquired
            .max(thread.map_or(0, |thread| thread.acquired));
        let mut releases = [None, Some(old.rank)]
            .into_iter()
            .filter_map(|who| checker.releases.get(&(old.block, who)));
        releases.any(|releases| {
            let first = releases.partition_point(|(until, _)| *until < old.time);
            releases.get(first).is_some_and(|(_, at)| *at < acquired)
        })
    }

    pub(super) fn order(&mut self, rank: u32, is_acquire: bool) {
        let checker = &mut *lock(self.checker);
        let (now, thread) = (checker.tick(), self.state.threads.entry(rank).or_default());
        if is_acquire {
            thread.acquired = now;
            return;
        }
        let lanes = (rank / 32 * 32..).map(Some).zip(thread.lanes);
        for (who, until) in lanes
            .chain([(None, self.state.last_barrier), (Some(rank), now)])
            .filter(|(_, until)| *until > 0)
        {
            let releases = checker.releases.entry((self.block, who)).or_default();
            if releases.last().is_none_or(|(last, _)| *last < until) {
                releases.push((until, now));
            }
        }
    }

    pub(super) fn sync_lanes(&mut self, warp: u32, group: u32) {
        let (now, mut joined) = (lock(self.checker).tick(), ThreadState::default());
        let lanes = (0..32).filter(|lane| group >> lane & 1 == 1);
        for lane in lanes.clone() {
            let thread = self.state.threads.entry(32 * warp + lane).or_default();
            joined.acquired = joined.acquired.max(thread.acquired);
            joined.lanes =
                std::array::from_fn(|other| joined.lanes[other].max(thread.lanes[other]));
            joined.lanes[lane as usize] = now;
        }
        self.state
            .threads
            .extend(lanes.map(|lane| (32 * warp + lane, joined)));
    }

    /// All threads that have not ended are at a barrier.
    pub(super) fn barrier(&mut self, waiting: &[Waiting<'_>]) -> Result<()> {
        let (first, block) = (&waiting[0], self.run.launch.block);
        let is_there = |rank: &usize| {
            waiting
                .get(*rank)
                .is_some_and(|thread| thread.rank as usize == *rank)
        };
        let absent = match waiting.iter().find(|other| other.line != first.line) {
            Some(other) => Some(format!(
                "{} waits at another",
                self.run.thread(other.rank, other.line)
            )),
            None => (0..volume(block))
                .find(|rank| !is_there(rank))
                .map(|rank| format!("thread {} has ended", shown(index(rank, block)))),
        };
        if let Some(absent) = absent {
            let details = format!(
                "{} waits there, but {absent}",
                self.run.thread(first.rank, first.line)
            );
            return Err(self.report("has a barrier that only some threads reach", &details));
        }
        let state = &mut self.state;
        state.last_barrier = lock(self.checker).tick();
        state.acquired = state
            .threads
            .drain()
            .fold(state.acquired, |last, (_, thread)| {
                last.max(thread.acquired)
            });
        Ok(())
    }

    fn race(&self, old: &Access, new: &Access, offset: Option<usize>) -> Error {
        let (fault, word) = match offset {
            Some(offset) => ("has a race in shared memory", format!("byte {offset}")),
            None => ("has a race in global memory", "an element".into()),
        };
        let between = match (old.block == new.block, is_atomic(old) && is_atomic(new)) {
            (true, _) => "no barrier between them",
            (false, true) => "the scope of one block only",
            (false, false) => "no release and acquire between them",
        };
        self.report(
            fault,
            &format!(
                "{} {word}, and {} it, with {between}",
                self.describe(new),
                self.describe(old)
            ),
        )
    }

    fn describe(&self, access: &Access) -> String {
        let verb = match access.touch {
            Touch::Read => "reads",
            Touch::Write => "writes",
            Touch::AtomicRead { .. } => "atomically reads",
            Touch::AtomicWrite { .. } => "atomically writes",
            Touch::AtomicUpdate { .. } => "atomically updates",
        };
        let thread = self.run.thread(access.rank, access.line);
        match access.block == self.block {
            true => format!("{thread} {verb}"),
            false => format!(
                "block {}, {thread} {verb}",
                shown(index(access.block, self.run.launch.grid))
            ),
        }
    }

    fn report(&self, fault: &str, details: &str) -> Error {
        self.run.report(
            ErrorKind::Hazard,
            fault,
            index(self.block, self.run.launch.grid),
            details,
        )
    }
}

impl Checker {
    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }
}

fn is_atomic(access: &Access) -> bool {
    !matches!(access.touch, Touch::Read | Touch::Write)
}

fn conflict(first: &Access, second: &Access) -> bool {
    let writes = |access: &Access| !matches!(access.touch, Touch::Read | Touch::AtomicRead { .. });
    let covers_both = |access: &Access| match access.touch {
        Touch::Read | Touch::Write => false,
        Touch::AtomicRead { is_block_scope }
        | Touch::AtomicWrite { is_block_scope }
        | Touch::AtomicUpdate { is_block_scope } => !is_block_scope || first.block == second.block,
    };
    (writes(first) || writes(second)) && !(covers_both(first) && covers_both(second))
}

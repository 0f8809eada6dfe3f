//! Which streams last wrote and read each part of an allocation.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::{Access, Allocation, Calls, Mode, PendingErrors, Queue, Stamp};
use crate::command::Command;
use crate::command::overlap;
use crate::{Error, ErrorKind, Result};

/// Past this many segments, neighbours are merged. Merging can only add waits.
const MAX_SEGMENTS: usize = 64;
/// Each time a segment has gained this many streams, it polls which have finished: the host may
/// never wait for them.
const STAMPS_BETWEEN_POLLS: usize = 32;

pub(super) const NOT_REPLAYED: &str = "this reads an output of a graph that has not run; a capture only records work, so replay the graph first";

pub(crate) struct History {
    /// The segments cover the allocation, in order.
    segments: Vec<Segment>,
    /// Segments that were joined to their neighbours. A cut reuses their memory.
    spare: Vec<Segment>,
    /// The indices of the segments that `is_exclusive` last found, so that a launch searches once.
    part: Range<usize>,
    /// The bytes that the host has references to, and whether it may write them.
    pub(super) leases: Vec<(Range<usize>, bool)>,
    pub(super) availability: Availability,
    pub(crate) calls: Calls,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Availability {
    Available,
    /// Allocated in a capture whose graph writes it, and not yet wholly written.
    AwaitsReplay,
    /// A host slice whose `Stream::lend` call has ended.
    Expired,
}

#[derive(Clone, Default)]
pub(crate) struct Segment {
    end: usize,
    /// Never empty. Allocating counts as writing.
    writers: Stamps,
    /// The readers since the last write, and perhaps older ones.
    readers: Stamps,
    /// Set while the segment's only writer is a graph that has not run.
    awaits_replay: bool,
    pub(crate) pending_errors: PendingErrors,
}

/// A set of stamps, with at most one for each queue.
#[derive(Clone, Default)]
struct Stamps(Vec<Stamp>);

impl Stamps {
    #[inline(always)]
    fn add(&mut self, queue: &Arc<Queue>, tick: u64) {
        match &mut self.0[..] {
            [.., last] if Arc::ptr_eq(&last.queue, queue) => last.tick = last.tick.max(tick),
            _ => self.insert(queue, tick),
        }
    }

    #[inline(never)]
    fn insert(&mut self, queue: &Arc<Queue>, mut tick: u64) {
        if self.0.len().is_multiple_of(STAMPS_BETWEEN_POLLS)
            && self.0.iter().all(|stamp| stamp.queue.id != queue.id)
        {
            self.0.iter().for_each(|stamp| _ = stamp.poll());
        }
        self.0.retain(|stamp| {
            let is_own = Arc::ptr_eq(&stamp.queue, queue);
            if is_own {
                tick = tick.max(stamp.tick);
            }
            !is_own && !stamp.is_completed()
        });
        self.0.push(Stamp {
            queue: queue.clone(),
            tick,
        });
    }
}

impl Segment {
    /// The work that an access must wait for.
    #[inline]
    pub(crate) fn conflicts(&self, mode: Mode) -> impl Iterator<Item = &Stamp> {
        let readers = if mode == Mode::Read {
            &[]
        } else {
            &self.readers.0[..]
        };
        self.writers.0.iter().chain(readers)
    }

    /// Whether an access needs no wait, since only its own queue can still be using the segment.
    #[inline(always)]
    fn is_exclusive(&self, mode: Mode, queue: &Arc<Queue>) -> bool {
        let is_own = |stamp: &Stamp| Arc::ptr_eq(&stamp.queue, queue);
        match (&self.writers.0[..], mode) {
            ([writer], Mode::Read) => is_own(writer) || writer.is_completed(),
            ([writer], _) => is_own(writer) && self.readers.0.iter().all(is_own),
            _ => false,
        }
    }

    /// Notes an access that [`History::is_exclusive`] allowed. The queue's older reads may stay.
    #[inline(always)]
    pub(super) fn touch(
        &mut self,
        mode: Mode,
        queue: &Arc<Queue>,
        tick: u64,
        errors: &PendingErrors,
    ) {
        if mode == Mode::Read {
            self.readers.add(queue, tick);
        } else {
            self.writers.0[0].tick = tick;
            self.pending_errors.replace(errors);
        }
    }

    /// Whether two neighbours will be equal once this queue has read them both.
    #[inline]
    fn is_like(&self, next: &Self, queue: &Arc<Queue>) -> bool {
        let mut readers = self.readers.0.iter().chain(&next.readers.0);
        readers.all(|stamp| Arc::ptr_eq(&stamp.queue, queue))
            && (&self.writers.0, &self.pending_errors) == (&next.writers.0, &next.pending_errors)
            && self.awaits_replay == next.awaits_replay
    }

    /// Takes over the bytes of an access that covers this segment and ends inside the next, if the
    /// access leaves them all alike. That is cheaper than a cut, and serves a slice that grows.
    #[inline(always)]
    fn grow_into(&mut self, next: &Self, access: &Access<'_>, queue: &Arc<Queue>) -> bool {
        let end = access.region.range().end;
        let grows = end < next.end && (access.mode != Mode::Read || self.is_like(next, queue));
        if grows {
            self.end = end;
        }
        grows
    }

    /// The segment's memory, without its references to queues.
    fn cleared(mut self) -> Self {
        self.writers.0.clear();
        self.readers.0.clear();
        self.pending_errors.clear();
        self
    }

    fn absorb(&mut self, next: &Self) {
        self.end = next.end;
        self.awaits_replay &= next.awaits_replay;
        for (own, other) in [
            (&mut self.writers, &next.writers),
            (&mut self.readers, &next.readers),
        ] {
            other
                .0
                .iter()
                .for_each(|stamp| own.add(&stamp.queue, stamp.tick));
        }
        self.pending_errors.extend(&next.pending_errors);
    }
}

impl History {
    pub(super) fn new(bytes: usize, allocated: Stamp) -> Self {
        let segments = vec![Segment {
            end: bytes,
            writers: Stamps(vec![allocated]),
            readers: Stamps::default(),
            awaits_replay: false,
            pending_errors: PendingErrors::default(),
        }];
        Self {
            segments,
            spare: Vec::new(),
            part: 0..0,
            leases: Vec::new(),
            availability: Availability::Available,
            calls: Calls::default(),
        }
    }

    /// Fails if `access` may not use the memory now. `all` lists every access of the command.
    #[inline]
    pub(crate) fn check_available(
        &mut self,
        access: &Access<'_>,
        all: &[Access<'_>],
        command: &Command,
    ) -> Result<()> {
        if self.is_unrestricted() {
            Ok(())
        } else {
            self.check_restrictions(access, all, command)
        }
    }

    #[inline(always)]
    fn is_unrestricted(&self) -> bool {
        self.leases.is_empty() && self.availability == Availability::Available
    }

    /// Refuses reads until the bytes are written.
    pub(super) fn await_replay(&mut self) {
        self.availability = Availability::AwaitsReplay;
        (self.segments.iter_mut()).for_each(|segment| segment.awaits_replay = true);
    }

    /// Notes that some work writes these bytes.
    #[inline]
    pub(super) fn note_written(&mut self, bytes: Range<usize>) {
        if self.availability == Availability::AwaitsReplay {
            (self.segments(bytes).iter_mut()).for_each(|segment| segment.awaits_replay = false);
            if !self.segments.iter().any(|segment| segment.awaits_replay) {
                self.availability = Availability::Available;
            }
        }
    }

    #[cold]
    fn check_restrictions(
        &mut self,
        access: &Access<'_>,
        all: &[Access<'_>],
        command: &Command,
    ) -> Result<()> {
        let writes = |other: &Access<'_>| {
            other.mode != Mode::Read
                && Arc::ptr_eq(other.region.allocation, access.region.allocation)
        };
        // A kernel or a callback may be filling its output, which cannot be told from updating it.
        let is_read = match command {
            Command::Kernel(_) | Command::Foreign(_) | Command::Host(_) | Command::Graph(..) => {
                !all.iter().any(writes)
            }
            _ => access.mode != Mode::Overwrite,
        };
        let is_early = is_read
            && (self.segments(access.region.range()).iter()).any(|segment| segment.awaits_replay);
        let clashes = |(bytes, is_written): &(Range<usize>, bool)| {
            (*is_written || access.mode != Mode::Read) && overlap(bytes, &access.region.range())
        };
        let reason = match self.availability {
            Availability::Expired => "the work uses a host slice that is no longer lent",
            Availability::AwaitsReplay if is_early => NOT_REPLAYED,
            _ if self.leases.iter().any(clashes) => {
                "the host has a guard on memory that the work uses; drop the guard first"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidState, reason))
    }

    /// Whether an access needs no wait.
    #[inline(always)]
    pub(super) fn is_exclusive(&mut self, access: &Access<'_>, queue: &Arc<Queue>) -> bool {
        self.is_unrestricted()
            && match self.whole(access) {
                Some(segment) => segment.is_exclusive(access.mode, queue),
                None => self.is_part_exclusive(access, queue),
            }
    }

    #[inline(never)]
    fn is_part_exclusive(&mut self, access: &Access<'_>, queue: &Arc<Queue>) -> bool {
        let bytes = access.region.range();
        let first = self.index_of(bytes.start);
        self.part = first..first;
        if bytes.is_empty() {
            return true;
        }
        for segment in &self.segments[first..] {
            // An update clears reported errors, but only those of its own bytes.
            if !segment.is_exclusive(access.mode, queue)
                || access.mode == Mode::Update && segment.pending_errors.has_reported()
            {
                return false;
            }
            self.part.end += 1;
            if segment.end >= bytes.end {
                break;
            }
        }
        true
    }

    /// The only segment, if the access covers the whole allocation.
    #[inline(always)]
    pub(super) fn whole(&mut self, access: &Access<'_>) -> Option<&mut Segment> {
        match &mut self.segments[..] {
            [segment] if segment.end == access.region.len => Some(segment),
            _ => None,
        }
    }

    /// The segments of the part that [`is_exclusive`](Self::is_exclusive) has just allowed. They may
    /// reach past it.
    #[inline]
    pub(super) fn part(&mut self) -> &mut [Segment] {
        &mut self.segments[self.part.clone()]
    }

    /// [`record`](Self::record), for the part that [`is_exclusive`](Self::is_exclusive) has just
    /// allowed.
    #[inline(never)]
    pub(super) fn touch_part(
        &mut self,
        access: &Access<'_>,
        queue: &Arc<Queue>,
        tick: u64,
        errors: &PendingErrors,
    ) {
        let (bytes, start) = (access.region.range(), self.start_of(self.part.start));
        let segment = match self.part() {
            _ if start != bytes.start => None,
            [only] if only.end == bytes.end => Some(only),
            [inside, across] => inside.grow_into(across, access, queue).then_some(inside),
            _ => None,
        };
        match segment {
            Some(segment) => segment.touch(access.mode, queue, tick, errors),
            None => self.record(access, queue, tick, errors),
        }
    }

    /// The index of the segment that has a byte.
    #[inline]
    fn index_of(&self, at: usize) -> usize {
        self.segments.iter().take_while(|one| one.end <= at).count()
    }

    /// The segments that make up exactly these bytes.
    #[inline]
    pub(crate) fn segments(&mut self, bytes: Range<usize>) -> &mut [Segment] {
        let indices = self.isolate(bytes);
        &mut self.segments[indices]
    }

    #[inline]
    fn isolate(&mut self, bytes: Range<usize>) -> Range<usize> {
        match bytes {
            _ if bytes.is_empty() => 0..0,
            Range { start: 0, end } if end == self.segments[0].end => 0..1,
            Range { start, end } => {
                if self.segments.len() > MAX_SEGMENTS {
                    self.coarsen();
                }
                self.cut(start)..self.cut(end)
            }
        }
    }

    #[inline]
    fn start_of(&self, index: usize) -> usize {
        (index.checked_sub(1)).map_or(0, |before| self.segments[before].end)
    }

    /// Splits the segments so that one starts at byte `at`, and returns its index.
    fn cut(&mut self, at: usize) -> usize {
        let index = self.index_of(at);
        if self.start_of(index) == at {
            return index;
        }
        let (mut first, whole) = (self.spare.pop().unwrap_or_default(), &self.segments[index]);
        (first.end, first.awaits_replay) = (at, whole.awaits_replay);
        first.writers.0.clone_from(&whole.writers.0);
        first.readers.0.clone_from(&whole.readers.0);
        first.pending_errors.replace(&whole.pending_errors);
        self.segments.insert(index, first);
        index + 1
    }

    #[cold]
    fn coarsen(&mut self) {
        let join = |pair: &[Segment]| {
            let mut joined = pair[0].clone();
            pair[1..].iter().for_each(|next| joined.absorb(next));
            joined
        };
        self.segments = self.segments.chunks(2).map(join).collect();
    }

    /// Notes an access by work that has waited for its conflicts.
    #[inline(never)]
    pub(crate) fn record(
        &mut self,
        access: &Access<'_>,
        queue: &Arc<Queue>,
        tick: u64,
        pending_errors: &PendingErrors,
    ) {
        if access.mode != Mode::Read {
            self.note_written(access.region.range());
        }
        let bytes = access.region.range();
        if bytes.is_empty() {
            return;
        }
        let last = self.index_of(bytes.end - 1);
        if self.start_of(last.saturating_sub(1)) >= bytes.start
            && let [.., inside, across] = &mut self.segments[..=last]
        {
            inside.grow_into(across, access, queue);
        }
        let Range { start, end } = self.isolate(bytes);
        for at in (start..end).rev() {
            if at + 1 < end
                && (access.mode != Mode::Read
                    || self.segments[at].is_like(&self.segments[at + 1], queue))
            {
                self.spare.push(self.segments.remove(at).cleared());
            } else if access.mode == Mode::Read {
                self.segments[at].readers.add(queue, tick);
            }
        }
        if access.mode == Mode::Read {
            return;
        }
        let segment = &mut self.segments[start];
        segment.readers.0.clear();
        match &mut segment.writers.0[..] {
            [last] if Arc::ptr_eq(&last.queue, queue) => last.tick = tick,
            _ => {
                segment.writers.0 = vec![Stamp {
                    queue: queue.clone(),
                    tick,
                }]
            }
        }
        segment.pending_errors.replace(pending_errors);
    }

    pub(super) fn writer(&self, at: usize) -> &Stamp {
        &self.segments[self.index_of(at).min(self.segments.len() - 1)]
            .writers
            .0[0]
    }

    pub(super) fn users(&self) -> impl Iterator<Item = &Stamp> {
        self.segments
            .iter()
            .flat_map(|segment| segment.conflicts(Mode::Overwrite))
    }
}

/// The locked histories of all that a command touches.
pub(crate) struct Histories<'a>(SmallVec<[(*const Allocation, MutexGuard<'a, History>); 6]>);

impl<'a> Histories<'a> {
    /// Locks in the order of addresses, so that threads cannot deadlock.
    #[inline]
    pub(crate) fn lock(accesses: &[Access<'a>]) -> Self {
        let mut allocations: SmallVec<[&Arc<Allocation>; 6]> = accesses
            .iter()
            .map(|access| access.region.allocation)
            .collect();
        allocations.sort_unstable_by_key(|allocation| Arc::as_ptr(allocation));
        allocations.dedup_by_key(|allocation| Arc::as_ptr(allocation));
        let locked = allocations
            .iter()
            .map(|allocation| (Arc::as_ptr(allocation), allocation.history.lock()));
        Self(locked.collect())
    }

    #[inline]
    pub(crate) fn of(&mut self, access: &Access<'_>) -> &mut History {
        let wanted = Arc::as_ptr(access.region.allocation);
        let index = self
            .0
            .partition_point(|(allocation, _)| *allocation < wanted);
        &mut self.0[index].1
    }
}

//! Commands and their edges as a CUDA graph.
//!
//! The commands are issued to a private stream under stream capture, so graphs and streams share
//! one translation to driver calls.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cupric_sys::driver::{
    CUgraph, CUgraph_st, CUgraphExec, CUgraphExec_st, CUgraphNode, CUresult, CUstreamCaptureMode,
    CUstreamUpdateCaptureDependencies_flags, Driver,
};

use super::specialised::{GraphEntries, Need};
use super::status::is;
use super::{Context, Handle, Stream, output};
use crate::Result;
use crate::command::{Command, HostCall};
use crate::process::lock;

/// The most attempts at a capture. Another library's synchronisation of the context invalidates a
/// capture, which then starts again.
const ATTEMPTS: usize = 16;

/// Read-locked during each stream capture, and write-locked by `between_captures`.
static CAPTURES: RwLock<()> = RwLock::new(());

thread_local! {
    static HOLDS_CAPTURES: Cell<bool> = const { Cell::new(false) };
}

/// This thread's hold on [`CAPTURES`].
struct Hold<G>(#[allow(dead_code, reason = "it is only dropped")] G);

impl<G> Hold<G> {
    /// Takes the lock. `None` if this thread holds it already, since locking again would deadlock.
    fn take(lock: impl FnOnce() -> G) -> Option<Self> {
        (!HOLDS_CAPTURES.replace(true)).then(|| Self(lock()))
    }
}

impl<G> Drop for Hold<G> {
    fn drop(&mut self) {
        HOLDS_CAPTURES.set(false);
    }
}

/// Runs a library's call while no graph is being captured, since the driver refuses to synchronise
/// the context during a capture.
#[allow(dead_code, reason = "the libraries are optional")]
pub(crate) fn between_captures<R>(call: impl FnOnce() -> R) -> R {
    let _alone = Hold::take(|| CAPTURES.write().unwrap_or_else(PoisonError::into_inner));
    call()
}

pub(crate) struct Graph {
    context: Arc<Context>,
    raw: Handle<CUgraphExec_st>,
    pub(crate) entries: GraphEntries,
}

struct Template<'a>(&'a Context, Handle<CUgraph_st>);

impl Graph {
    /// Builds a graph. Each step is a command and the earlier steps that it follows. An old graph
    /// of the same topology is updated, which is faster than instantiating; its queued replays stay
    /// as they were.
    ///
    /// # Safety
    /// The steps stay where they are for as long as a replay may run.
    pub(crate) unsafe fn new(
        context: &Arc<Context>,
        steps: &[(Command, Vec<usize>)],
        old: Option<Self>,
        entries: GraphEntries,
    ) -> Result<Self> {
        // Use a private stream, so that `Device::synchronize` cannot wait on it while it captures.
        let (mut stream, driver) = (Stream::new(context, 0)?, context.bind()?);
        stream.graph = Some(Mutex::new(entries));
        let stream = &stream;
        let is_broken = |error: &_| is(error, CUresult::ERROR_STREAM_CAPTURE_INVALIDATED);
        let mut attempt = 1;
        let template = loop {
            match capture(&driver, stream, steps) {
                Err(error) if is_broken(&error) && attempt < ATTEMPTS => attempt += 1,
                outcome => break outcome?,
            }
        };
        let entries = stream
            .graph
            .as_ref()
            .map(|entries| std::mem::take(&mut *lock(entries)));
        let entries = entries.unwrap_or_default();
        // SAFETY: the handles are alive, and the pointers are valid for one write.
        unsafe {
            let update = |old: &Self| {
                output(|result| call!(driver.cuGraphExecUpdate_v2(old.raw.0, template.1.0, result)))
            };
            if let Some(mut updated) = old.filter(|old| update(old).is_ok()) {
                std::mem::replace(&mut updated.entries, entries).abandon_trial(&driver);
                return Ok(updated);
            }
            let raw =
                output(|raw| call!(driver.cuGraphInstantiateWithFlags(raw, template.1.0, 0)))?;
            Ok(Self {
                context: context.clone(),
                raw: Handle(raw),
                entries,
            })
        }
    }

    /// Counts a replay.
    #[inline]
    pub(crate) fn note_replay(&self) -> Option<Need> {
        self.entries.note_replay(&self.context)
    }

    pub(crate) fn raw(&self) -> CUgraphExec {
        self.raw.0
    }
}

fn capture<'a>(
    driver: &Driver,
    stream: &'a Stream,
    steps: &[(Command, Vec<usize>)],
) -> Result<Template<'a>> {
    let _capturing = Hold::take(|| CAPTURES.read().unwrap_or_else(PoisonError::into_inner));
    // SAFETY: the stream is private. In the relaxed mode no other call is restricted.
    unsafe { call!(driver.cuStreamBeginCapture_v2(stream.raw.0, CUstreamCaptureMode::RELAXED)) }?;
    let mut ends: Vec<Vec<CUgraphNode>> = Vec::with_capacity(steps.len());
    let added = steps.iter().try_for_each(|(command, after)| {
        let after = after
            .iter()
            .flat_map(|&step| &ends[step])
            .copied()
            .collect();
        add(driver, stream, command, after).map(|end| ends.push(end))
    });
    // SAFETY: the stream is capturing, and the pointer is valid for one write.
    let ended =
        output(|raw: *mut CUgraph| unsafe { call!(driver.cuStreamEndCapture(stream.raw.0, raw)) });
    // A library reports an invalidated capture with a status of its own, so prefer the driver's
    // error.
    let is_broken = |error: &_| is(error, CUresult::ERROR_STREAM_CAPTURE_INVALIDATED);
    match (
        added,
        ended.map(|raw| Template(&stream.context, Handle(raw))),
    ) {
        (Err(cause), Err(error)) if is_broken(&error) => Err(error.note(cause)),
        (added, template) => added.and(template),
    }
}

/// Adds a command's nodes after the nodes in `after`, and returns the command's last nodes.
fn add(
    driver: &Driver,
    stream: &Stream,
    command: &Command,
    mut after: Vec<CUgraphNode>,
) -> Result<Vec<CUgraphNode>> {
    unsafe extern "C" fn run(call: *mut c_void) {
        // SAFETY: the steps outlast every replay.
        unsafe { &*call.cast::<HostCall>() }.run();
    }
    after.sort_unstable();
    after.dedup();
    let (raw, flags) = (
        stream.raw.0,
        CUstreamUpdateCaptureDependencies_flags::SET_CAPTURE_DEPENDENCIES.0,
    );
    let (mut status, mut nodes, mut count) = (Default::default(), null(), 0);
    // SAFETY: the nodes are this capture's, nothing runs, and the driver's list has that length.
    unsafe {
        let first = if after.is_empty() {
            null_mut()
        } else {
            after.as_mut_ptr()
        };
        call!(driver.cuStreamUpdateCaptureDependencies(raw, first, after.len(), flags))?;
        match command {
            Command::Host(call) => {
                call!(driver.cuLaunchHostFunc(raw, Some(run), (&raw const *call).cast_mut().cast()))
            }
            other => stream.issue(driver, other),
        }?;
        call!(driver.cuStreamGetCaptureInfo_v2(
            raw,
            &mut status,
            null_mut(),
            null_mut(),
            &mut nodes,
            &mut count
        ))?;
        Ok((0..count).map(|index| *nodes.add(index)).collect())
    }
}

impl Drop for Template<'_> {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and what was made from it does not need it.
        self.0
            .release(|driver| unsafe { call!(driver.cuGraphDestroy(self.1.0)) });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.context.release(|driver| {
            self.entries.abandon_trial(driver);
            // SAFETY: the graph is ours. The driver lets its queued replays finish.
            unsafe { call!(driver.cuGraphExecDestroy(self.raw.0)) }
        });
    }
}

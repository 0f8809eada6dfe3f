//! Times specialised code against the code that it replaces, on the program's own next launches.

use std::sync::{Mutex, OnceLock};

use cupric_sys::driver::{CUevent_flags, CUevent_st, CUstreamCaptureStatus, Driver};

use super::super::status::is_done;
use super::super::{Handle, Stream, output};
use super::compile::outside_captures;
use crate::Result;
use crate::process::lock;

/// The timed launches of both sides together.
const LAUNCHES: usize = 12;
/// The specialised side loses only by more than this factor, and these milliseconds.
const MARGIN: (f32, f32) = (1.005, 0.001);

#[derive(Default)]
pub(super) struct Trial {
    /// Whether the specialised side stays, once that is decided.
    pub(super) is_won: OnceLock<bool>,
    timed: Mutex<Vec<Events>>,
}

/// The events before and after a launch.
struct Events([Handle<CUevent_st>; 2]);

/// Whether a turn is the specialised side's. In the order ABBA, a steady drift in the launches' work
/// favours neither side.
fn is_specialised(turn: usize) -> bool {
    matches!(turn % 4, 0 | 3)
}

impl Trial {
    /// Runs one launch, and tells it which side to take. Ends the trial if the timed launches have run.
    #[cold]
    pub(super) fn take_turn(
        &self,
        stream: &Stream,
        launch: impl FnOnce(bool) -> Result<()>,
    ) -> Result<()> {
        let driver = stream.context.bind()?;
        // Events would become part of a capture that another library has begun.
        // SAFETY: the stream is alive, and the pointer is valid for one write.
        let status = output(|is| unsafe { call!(driver.cuStreamIsCapturing(stream.raw.0, is)) });
        if let (Ok(CUstreamCaptureStatus::NONE), Ok(mut timed)) = (status, self.timed.try_lock())
            && self.is_won.get().is_none()
        {
            if timed.len() < LAUNCHES {
                let side = is_specialised(timed.len());
                let (events, outcome) = Events::around(&driver, stream, || launch(side));
                timed.extend(events);
                return outcome;
            }
            // A failure here is the GPU's, and the next wait reports it.
            let is_won = outside_captures(&driver, || is_won(&driver, &timed));
            if let Some(is_won) = is_won.unwrap_or(Some(true)) {
                _ = self.is_won.set(is_won);
                timed.drain(..).for_each(|events| events.destroy(&driver));
            }
        }
        launch(self.is_won.get() != Some(&false))
    }

    /// Destroys the events of an unfinished trial.
    pub(super) fn abandon(&self, driver: &Driver) {
        (lock(&self.timed).drain(..)).for_each(|events| events.destroy(driver));
    }
}

/// `None` until the timed launches have run.
fn is_won(driver: &Driver, timed: &[Events]) -> Result<Option<bool>> {
    let mut times = [Vec::new(), Vec::new()];
    for (turn, Events([start, end])) in timed.iter().enumerate().rev() {
        // SAFETY: the events are alive, and the pointer is valid for one write.
        unsafe {
            if !is_done(call!(driver.cuEventQuery(end.0)))? {
                return Ok(None);
            }
            let time = output(|time| call!(driver.cuEventElapsedTime(time, start.0, end.0)))?;
            times[usize::from(is_specialised(turn))].push(time);
        }
    }
    let [generic, specialised] = times;
    Ok(Some(!is_slower(specialised, generic)))
}

/// Both the least and the median time must be worse, since the launches' work may differ.
fn is_slower(variant: Vec<f32>, generic: Vec<f32>) -> bool {
    let [variant, generic] = [variant, generic].map(|mut times| {
        times.sort_by(f32::total_cmp);
        [times[0], times[times.len() / 2]]
    });
    (variant.iter().zip(generic)).all(|(&variant, generic)| variant > generic * MARGIN.0 + MARGIN.1)
}

impl Events {
    /// Runs `launch` between two new events. A failure to time it is no failure of the launch.
    fn around(
        driver: &Driver,
        stream: &Stream,
        launch: impl FnOnce() -> Result<()>,
    ) -> (Option<Self>, Result<()>) {
        // SAFETY: the pointer is valid for one write.
        let create =
            || output(|raw| unsafe { call!(driver.cuEventCreate(raw, CUevent_flags::DEFAULT.0)) });
        let events = Self([(); 2].map(|()| Handle(create().unwrap_or_default())));
        // SAFETY: the stream and the event are alive.
        let record = |event: Handle<CUevent_st>| unsafe {
            !event.0.is_null() && call!(driver.cuEventRecord(event.0, stream.raw.0)).is_ok()
        };
        let (has_start, outcome, has_end) = (record(events.0[0]), launch(), record(events.0[1]));
        if has_start && has_end && outcome.is_ok() {
            return (Some(events), outcome);
        }
        events.destroy(driver);
        (None, outcome)
    }

    fn destroy(self, driver: &Driver) {
        for event in self.0.iter().filter(|event| !event.0.is_null()) {
            // SAFETY: the event is ours. The driver keeps it until its stream has passed it.
            _ = unsafe { call!(driver.cuEventDestroy_v2(event.0)) };
        }
    }
}

#[test]
fn only_a_variant_that_is_slower_throughout_loses() {
    let generic = || vec![1.0, 1.1, 1.0, 9.0, 1.0, 1.2];
    assert!(is_slower(vec![1.3, 1.2, 1.3, 1.4, 1.2, 1.3], generic()));
    assert!(!is_slower(vec![1.01, 1.12, 1.0, 1.1, 1.1, 1.1], generic()));
    assert!(!is_slower(vec![0.5, 7.0, 8.0, 9.0, 0.6, 9.0], generic()));
    assert!(!is_slower(vec![0.0045; 6], vec![0.004; 6]));
}

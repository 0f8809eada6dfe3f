//! Host functions in stream order, which must not call the driver.

use std::cell::Cell;
use std::sync::Mutex;
use std::thread;

use super::state::State;
use super::{NOT_PERMITTED, Status};

/// Apart from the other violations, since the state is locked while a callback runs.
pub(super) static OFFENCES: Mutex<Vec<String>> = Mutex::new(Vec::new());

thread_local! {
    static IS_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn check_outside(call: &str) -> Status {
    if !IS_CALLBACK.get() {
        return Ok(());
    }
    let offence = format!("{call}: called from a host callback");
    OFFENCES.lock().unwrap().push(offence);
    Err(NOT_PERMITTED)
}

exports!(
    fn cuLaunchHostFunc(
        s: &mut State,
        stream: usize,
        function: extern "C" fn(usize),
        data: usize,
    ) -> Status {
        let (stamp, _) = s.enqueue(stream)?;
        let run = move || {
            IS_CALLBACK.set(true);
            function(data);
        };
        s.order
            .defer(stamp, move || thread::spawn(run).join().unwrap());
        Ok(())
    }
);

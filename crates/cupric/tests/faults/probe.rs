//! Steers the fake driver from a test, and asks what it has seen.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStringExt;
use std::thread;
use std::time::Duration;

use cupric::sys::driver::CUresult;
use cupric::{Error, ErrorKind, Result};

use crate::machine::driver_path;

/// Calls the driver as another library would, and gives the status.
macro_rules! raw {
    ($name:ident($($argument:expr),*)) => {{
        let driver = cupric::sys::driver::Driver::load().unwrap();
        // SAFETY: the fake checks handles and device addresses, and tests pass valid host pointers.
        unsafe { driver.$name($($argument),*) }.unwrap()
    }};
}
pub(crate) use raw;

fn control(command: &str) -> Vec<String> {
    type Control = unsafe extern "C" fn(*const c_char) -> *const c_char;
    let path = CString::new(driver_path().into_os_string().into_vec()).unwrap();
    let command = CString::new(command).unwrap();
    // SAFETY: the file is our fake, whose function has this signature and gives a lasting string.
    let answer = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        let function = libc::dlsym(library, c"fake_control".as_ptr());
        CStr::from_ptr(transmute::<*mut c_void, Control>(function)(
            command.as_ptr(),
        ))
    };
    answer.to_str().unwrap().lines().map(Into::into).collect()
}

/// Every call so far.
pub(crate) fn calls() -> Vec<String> {
    control("calls")
}

/// The calls that some work makes, without those that only bind a context.
pub(crate) fn calls_of(work: impl FnOnce() -> Result<()>) -> Result<Vec<String>> {
    let before = calls().len();
    work()?;
    let mut calls = calls().split_off(before);
    calls.retain(|call| !is_binding(call));
    Ok(calls)
}

pub(crate) fn is_binding(call: &str) -> bool {
    call.starts_with("cuCtx") && call.contains("Current")
}

pub(crate) fn count(calls: &[String], call: &str) -> usize {
    calls.iter().filter(|made| *made == call).count()
}

/// The rules that were broken since this was last asked.
pub(crate) fn violations() -> Vec<String> {
    control("violations")
}

/// What has not been released, each as its kind and GPU, such as `Stream 0`.
pub(crate) fn live() -> Vec<String> {
    control("live")
}

/// Lets `after` calls pass, and makes the next `count` fail.
pub(crate) fn fail(after: usize, count: usize, status: CUresult) {
    control(&format!("fail {after} {count} {}", status.0));
}

/// Lets `after` calls of one function pass, and makes the next fail.
pub(crate) fn fail_one(call: &str, after: usize, status: CUresult) {
    control(&format!("doom {call} {after} {}", status.0));
}

/// Keeps a function's callers waiting while `work` runs.
pub(crate) fn holding<R>(call: &str, work: impl FnOnce() -> R) -> R {
    control(&format!("hold {call}"));
    let result = work();
    control("resume");
    result
}

/// Runs all queued work, as a GPU would in time, without the host learning of it.
pub(crate) fn run_queued() {
    control("run");
}

/// The advice and prefetches since this was last asked.
pub(crate) fn hints() -> Vec<String> {
    control("hints")
}

pub(crate) fn pinned_bytes() -> usize {
    control("pinned")[0].parse().unwrap()
}

pub(crate) fn most_pinned_bytes() -> usize {
    control("most-pinned")[0].parse().unwrap()
}

/// Waits for other threads. If they never get there, the machine's time limit ends the test.
pub(crate) fn wait_until(is_reached: impl Fn() -> bool) {
    while !is_reached() {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Other threads release, in their own time, what a callback drops and the events that the CPU
/// device waited for.
pub(crate) fn wait_for_releases() {
    wait_until(|| {
        assert_eq!(violations(), [""; 0]);
        live().is_empty()
    });
}

/// Forgets every call, handle and failure. No handle of cupric's may be alive.
pub(crate) fn reset() {
    control("reset");
}

/// Asserts an error of some kind with each of `parts` in its message, and gives it.
#[track_caller]
pub(crate) fn assert_error<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = result.map(drop).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "no `{part}` in: {error}");
    }
    error
}

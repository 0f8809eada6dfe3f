//! The export through which tests steer the fake and ask what it has seen.

use std::ffi::{CStr, CString, c_char};
use std::mem::take;

use super::callbacks::OFFENCES;
use super::contexts::STACK;
use super::state::{RESUMED, STATE, State};

/// Runs a command, and gives the lines of its answer.
///
/// # Safety
/// The command ends with a zero.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn fake_control(command: *const c_char) -> *const c_char {
    // SAFETY: the caller's promise.
    let command = unsafe { CStr::from_ptr(command) }.to_str().unwrap();
    let words: Vec<_> = command.split(' ').collect();
    let lines = answer(&mut STATE.lock().unwrap(), &words);
    CString::new(lines.join("\n")).unwrap().into_raw()
}

fn answer(state: &mut State, words: &[&str]) -> Vec<String> {
    let number = |word: &str| word.parse::<usize>().unwrap();
    match *words {
        ["calls"] => return state.calls.iter().map(|&call| call.into()).collect(),
        ["violations"] => {
            state.violations.append(&mut OFFENCES.lock().unwrap());
            return take(&mut state.violations);
        }
        ["hints"] => return take(&mut state.hints),
        ["pinned"] => return vec![state.pinned_bytes.to_string()],
        ["most-pinned"] => return vec![state.most_pinned_bytes.to_string()],
        ["run"] => state.order.run_all(),
        ["hold", call] => state.held = Some(call.into()),
        ["resume"] => {
            state.held = None;
            RESUMED.notify_all();
        }
        ["doom", call, after, status] => {
            state.doomed = Some((call.into(), number(after)));
            state.failing = (0..0, number(status) as u32);
        }
        ["live"] => return live(state),
        ["fail", after, count, status] => {
            let first = state.calls.len() + number(after);
            let calls = first..first.saturating_add(number(count));
            state.failing = (calls, number(status) as u32);
        }
        ["reset"] => {
            *state = State::new();
            STACK.with_borrow_mut(|stack| stack.clear());
        }
        _ => panic!("unknown command {words:?}"),
    }
    Vec::new()
}

/// What has yet to be released, such as `Stream 0`.
fn live(state: &State) -> Vec<String> {
    let gpus = state.gpus.iter().enumerate();
    let contexts = gpus.flat_map(|(index, gpu)| vec![format!("Context {index}"); gpu.references]);
    let objects = state.objects.iter();
    let objects = objects.filter(|object| object.is_live && !object.data.is_the_drivers);
    contexts
        .chain(objects.map(|object| format!("{:?} {}", object.kind, object.gpu)))
        .collect()
}

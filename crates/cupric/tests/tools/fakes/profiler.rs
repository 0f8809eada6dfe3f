//! A profiler that prints each call. It reads NVTX's records by offset, sharing nothing with cupric.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Text = *const c_char;
type Event = *const u8;
type GetTable = extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> i32;

fn at<T>(record: *const u8, offset: usize) -> T {
    unsafe { record.add(offset).cast::<T>().read() }
}

fn text(text: Text) -> String {
    unsafe { CStr::from_ptr(text) }.to_str().unwrap().into()
}

fn describe(event: Event) -> String {
    let (version, size, message_type) = (
        at::<u16>(event, 0),
        at::<u16>(event, 2),
        at::<i32>(event, 32),
    );
    assert_eq!((version, size, message_type), (3, 48, 1));
    let mut parts = vec![text(at(event, 40))];
    parts.extend((at::<u32>(event, 4) != 0).then(|| format!("category {}", at::<u32>(event, 4))));
    parts.extend((at::<i32>(event, 8) == 1).then(|| format!("colour {:x}", at::<u32>(event, 12))));
    parts.extend(match at::<i32>(event, 16) {
        1 => Some(format!("unsigned {}", at::<u64>(event, 24))),
        2 => Some(format!("signed {}", at::<i64>(event, 24))),
        3 => Some(format!("float {}", at::<f64>(event, 24))),
        _ => None,
    });
    parts.join(", ")
}

fn start(event: Event) -> (String, u64) {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    (format!("start {id} {}", describe(event)), id)
}

/// Gives the ids and addresses of each call's plain form, and of its form for a domain.
macro_rules! callbacks {
    ($($plain:literal, $in_domain:literal: |$($name:ident: $ty:ty),*| $report:expr;)*) => {[$({
        extern "C" fn plain($($name: $ty),*) -> u64 {
            let (line, result) = $report;
            eprintln!("{line}");
            result
        }
        extern "C" fn in_domain(domain: Text, $($name: $ty),*) -> u64 {
            let (line, result) = $report;
            eprintln!("{}: {line}", text(domain));
            result
        }
        [($plain, plain as *const () as usize), ($in_domain, in_domain as *const () as usize)]
    }),*]};
}

extern "C" fn create_domain(name: Text) -> Text {
    eprintln!("create {}", text(name));
    CString::new(text(name)).unwrap().into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(export_table: extern "C" fn(u32) -> *const u8) -> i32 {
    eprintln!("attach");
    let (callbacks, version) = (export_table(1), export_table(3));
    assert!(export_table(2).is_null());
    assert_eq!(
        (
            at::<usize>(callbacks, 0),
            at::<usize>(version, 0),
            at::<u32>(version, 8)
        ),
        (16, 24, 3)
    );
    at::<extern "C" fn(u32)>(version, 16)(3);

    let get_table: GetTable = at(callbacks, 8);
    let tables = [(1, 16), (2, 9), (3, 15), (4, 7), (5, 16), (6, 7)].map(|(group, expected)| {
        let (mut table, mut size) = (std::ptr::null(), 0);
        assert_eq!(
            (get_table(group, &mut table, &mut size), size),
            (1, expected)
        );
        let table = unsafe { std::slice::from_raw_parts(table, size as usize + 1) };
        assert_eq!(table.iter().filter(|slot| slot.is_null()).count(), 2);
        table
    });
    assert_eq!(get_table(7, std::ptr::null_mut(), std::ptr::null_mut()), 0);

    let all = callbacks! {
        1, 1: |event: Event| (format!("mark {}", describe(event)), 0);
        4, 2: |event: Event| start(event);
        7, 3: |id: u64| (format!("end {id}"), 0);
        8, 4: |event: Event| (format!("push {}", describe(event)), 0);
        11, 5: | | ("pop", 0);
        12, 8: |id: u32, name: Text| (format!("category {id} {}", text(name)), 0);
    };
    let set = |group: usize, (id, function): (usize, usize)| unsafe {
        tables[group - 1][id].write(function)
    };
    let mode = std::env::var("FAKE_MODE").unwrap();
    if mode == "marks" {
        set(1, all[0][0]);
        return 1;
    }
    for [plain, in_domain] in all {
        set(1, plain);
        set(5, in_domain);
    }
    set(5, (12, create_domain as *const () as usize));
    (mode != "decline").into()
}

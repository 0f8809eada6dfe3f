//! What the specialiser achieves, and what it refuses. The interpreter's tests check its results.

use cupric_ptx::analysis::FlowGraph;
use cupric_ptx::specialise::{BufferArgument, Launch, Specialiser};
use cupric_ptx::{Module, passes};

/// A module whose entry has a buffer's address in `%x`, integers in `%n` and `%len`, and its thread's
/// index in `%i`.
fn module(items: &str, body: &str) -> Module {
    let text = format!(
        ".version 8.0 .target sm_70 .func panic() {{ exit; }} {items}
        .entry k(.param .u64 x, .param .u64 len, .param .u64 n) {{
        .reg .b64 %x, %len, %n, %i, %k, %d<4>; .reg .b32 %r<4>; .reg .b16 %h; .reg .pred %p;
        ld.param.b64 %x, [x]; ld.param.b64 %len, [len]; ld.param.b64 %n, [n];
        mov.u32 %r0, %tid.x; cvt.u64.u32 %i, %r0; mov.b64 %k, 0;
        {body}
        ret; fail: call panic; exit; }}"
    );
    text.parse().unwrap()
}

/// The entry for 32 threads, and a buffer of `len` words.
fn specialised(module: Module, len: u64, n: u64) -> Module {
    specialised_for_all(module, &[(1, len, n)])
}

/// The entry for several launches, each with its blocks, `len` and `n`.
fn specialised_for_all(module: Module, launches: &[(u32, u64, u64)]) -> Module {
    let (specialiser, mut facts) = (Specialiser::new(module, "k").unwrap(), None);
    for &(blocks, len, n) in launches {
        let launch = Launch {
            grid: [blocks, 1, 1],
            block: [32, 1, 1],
            shared_bytes: 0,
            arguments: &[1 << 40, len, n].map(u64::to_le_bytes).concat(),
            buffers: &[BufferArgument {
                offset: 0,
                bytes: 4 * len as usize,
                is_written: true,
            }],
        };
        facts
            .get_or_insert(specialiser.facts(&launch))
            .widen(&launch);
    }
    specialiser.specialise(&facts.unwrap()).unwrap()
}

fn loops(module: &Module) -> usize {
    FlowGraph::of(&module.function("k").unwrap().body)
        .loops()
        .len()
}

fn count(module: &Module, opcode: &str) -> usize {
    let instructions = module.function("k").unwrap().instructions();
    instructions.filter(|one| one.is(opcode)).count()
}

const NEXT: &str = "add.s64 %k, %k, 1; setp.ne.b64 %p, %k, %n; @%p bra next;";

/// Loads `x[index]` into `%r1`, with a check.
fn load(index: &str) -> String {
    format!(
        "setp.ge.u64 %p, {index}, %len; @%p bra fail;
        mad.lo.s64 %d0, {index}, 4, %x; ld.global.nc.b32 %r1, [%d0];"
    )
}

#[test]
fn a_check_goes_exactly_when_no_thread_can_fail_it() {
    let sum = "add.s32 %r2, %r2, %r1;";
    let body = format!(
        "next: mad.lo.s64 %d1, %i, %n, %k; {} {sum} {NEXT} st.b32 [%x], %r2;",
        load("%d1")
    );
    for n in [1, 7, 1000, 1 << 26] {
        let enough = specialised(module("", &body), 32 * n, n);
        assert_eq!(count(&enough, "call"), 0, "{enough}");
        assert_eq!(
            count(&enough, "mul.lo.s64") + count(&enough, "setp.lt.u64"),
            0,
            "{enough}"
        );
        assert!(count(&specialised(module("", &body), 32 * n - 1, n), "call") > 0);
    }
}

#[test]
fn checks_of_loaded_indices_share_a_branch() {
    let gather = format!("{} cvt.u64.u32 %d2, %r1; {}", load("%d1"), load("%d2"));
    let body = format!("next: mad.lo.s64 %d1, %k, 32, %i; {gather} st.b32 [%x], %r1; {NEXT}");
    let module = specialised(module("", &body), 1000, 4);
    let hot = module
        .function("k")
        .unwrap()
        .instructions()
        .take_while(|one| !one.is("ret"));
    let steps = hot
        .map(|one| one.name())
        .filter(|name| ["bra", "st"].contains(name));
    assert_eq!(
        Vec::from_iter(steps),
        ["bra", "st", "st", "st", "st"],
        "{module}"
    );
}

#[test]
fn lengths_that_change_still_lose_their_checks_and_their_grid_stride_loop() {
    let body = format!(
        "mov.u32 %r2, %ctaid.x; mad.wide.u32 %i, %r2, 32, %i; mov.u32 %r2, %nctaid.x;
        next: setp.ge.u64 %p, %i, %n; @%p ret; {} st.b32 [%d0+4], %r1;
        mad.wide.u32 %i, %r2, 32, %i; bra next;",
        load("%i")
    );
    let checks_and_loops = |second| {
        let module = specialised_for_all(module("", &body), &[(2, 50, 50), second]);
        (count(&module, "call").min(1), loops(&module))
    };
    assert_eq!(checks_and_loops((3, 96, 96)), (0, 0));
    assert_eq!(checks_and_loops((3, 95, 96)), (1, 0));
    assert_eq!(checks_and_loops((3, 97, 97)), (0, 1));
}

#[test]
fn a_loop_of_loaded_length_loads_several_indices_before_it_checks_them() {
    let body = format!(
        "ld.global.nc.u32 %n, [%x]; next: mad.lo.s64 %d1, %k, 4, %x; ld.global.nc.u32 %d2, [%d1+4];
        {} add.s32 %r2, %r2, %r1; {NEXT} st.b32 [%x], %r2;",
        load("%d2")
    );
    let module = specialised(module("", &body), 1000, 0);
    let names = module
        .function("k")
        .unwrap()
        .instructions()
        .map(|one| one.name());
    let steps = Vec::from_iter(names.filter(|name| ["bra", "ld"].contains(name))).join(" ");
    assert!(
        steps.contains("bra ld ld ld ld bra ld ld ld ld"),
        "{module}"
    );
}

#[test]
fn a_short_loop_without_a_counter_is_unrolled_and_frees_its_array() {
    // The array is a list, in which each element has the offset of the next.
    let body = ".local .align 8 .b8 array[24]; mov.b64 %d1, array;
        st.local.b64 [%d1], 16; st.local.b64 [%d1+8], 0; st.local.b64 [%d1+16], 8;
        next: add.s64 %d0, %d1, %k; ld.local.b64 %k, [%d0]; st.global.b64 [%x], %k;
        setp.ne.b64 %p, %k, 0; @%p bra next;";
    let module = specialised(module("", body), 2, 0);
    let counts = (
        loops(&module),
        count(&module, "ld.local"),
        count(&module, "st"),
    );
    assert_eq!(counts, (0, 0, 3), "{module}");
}

#[test]
fn bytes_are_copied_and_stored_in_words_as_far_as_their_alignment_allows() {
    let stores = |body: &str| {
        let module = specialised(module("", body), 1000, 0);
        ["st.b8", "st.b32", "st.b64"].map(|opcode| count(&module, opcode))
    };
    let copy = |to| {
        format!(
            "next: add.s64 %d0, %x, %k; ld.b8 %h, [%d0]; st.b8 [%d0+{to}], %h;
            add.s64 %k, %k, 1; setp.lt.u64 %p, %k, 16; @%p bra next;"
        )
    };
    assert_eq!(
        [24, 20, 17].map(|to| stores(&copy(to))),
        [[0, 0, 2], [0, 4, 0], [16, 0, 0]]
    );
    let pixel = |first| {
        let each = (first..first + 4).map(|at| format!("st.b8 [%d0+{at}], %h;"));
        format!(
            "cvt.u16.u32 %h, %r0; mad.lo.s64 %d0, %i, 4, %x; {}",
            String::from_iter(each)
        )
    };
    assert_eq!(
        [0, 1].map(|first| stores(&pixel(first))),
        [[0, 1, 0], [4, 0, 0]]
    );
}

#[test]
fn a_store_and_then_an_unused_load_is_no_copy() {
    let body = "next: add.s64 %d0, %x, %k; st.b8 [%d0], 7; ld.b8 %h, [%d0+8];
        add.s64 %k, %k, 1; setp.lt.u64 %p, %k, 8; @%p bra next;";
    assert_eq!(count(&specialised(module("", body), 4, 0), "st.b8"), 8);
}

#[test]
fn a_barrier_in_a_block_of_one_warp_only_synchronises_that_warp() {
    let split = module(
        ".func meet() { barrier.sync 0; ret; }",
        "barrier.sync 0; call meet;",
    );
    assert_eq!(count(&specialised(split, 1, 0), "barrier"), 1);
    let module = specialised(module("", "barrier.sync 0;"), 1, 0);
    assert_eq!(
        ["barrier", "bar.warp.sync"].map(|opcode| count(&module, opcode)),
        [0, 1]
    );
}

#[test]
fn constant_divisors_tables_and_local_arrays_cost_no_instruction_of_their_own() {
    let body = format!(
        ".local .align 4 .b8 array[16]; mov.b64 %d1, array; mov.b64 %d2, table;
        next: mad.lo.s64 %d0, %k, 4, %d2; ld.global.nc.b32 %r1, [%d0];
        mad.lo.s64 %d0, %k, 4, %d1; st.local.b32 [%d0], %r1; {NEXT}
        ld.local.b32 %r1, [%d1+8]; ld.b32 %r2, [%x]; rem.u32 %r2, %r2, %r1; st.b32 [%x], %r2;"
    );
    let module = specialised(module(".global .u32 table[3] = {5, 6, 7};", &body), 1, 3);
    let counts = ["rem", "ld.local", "ld.global", "mul.hi"].map(|opcode| count(&module, opcode));
    assert_eq!(counts, [0, 0, 0, 1], "{module}");
}

#[test]
fn an_approximate_instruction_never_gets_a_new_constant() {
    let body = |source| {
        format!(
            "next: cvt.rn.f32.u64 %r1, {source}; ex2.approx.f32 %r1, %r1; st.b32 [%x], %r1; {NEXT}"
        )
    };
    let [counter, thread] = ["%k", "%i"].map(|source| specialised(module("", &body(source)), 1, 4));
    assert_eq!([count(&counter, "xor"), count(&thread, "xor")], [4, 0]);
}

#[test]
fn an_entry_is_refused_if_a_copy_might_behave_differently() {
    for (items, body) in [
        ("", "bar.sync 0;"),
        ("", "activemask.b32 %r1;"),
        ("", "unheard_of %r1;"),
        ("", "mul.f32 %r1, %r0, %r0;"),
        (".global .u32 counter;", "red.add.u32 [counter], 1;"),
        (".func again() { call again; ret; }", "call again;"),
        (
            ".func wave() { .reg .f32 x; sin.approx.f32 x, x; ret; }",
            "call wave;",
        ),
    ] {
        assert!(
            Specialiser::new(module(items, body), "k").is_none(),
            "{body}"
        );
    }
}

#[test]
fn a_local_array_is_filled_in_words_as_far_as_its_alignment_allows() {
    for (start, len, after, store) in [
        (8, 256, "", "st.local.b64"),
        (8, 260, "", "st.local.b32"),
        (2, 256, "", "st.local.b16"),
        (8, 256, "st.b64 [%x], %d0;", "st.local.b8"),
    ] {
        let body = format!(
            ".local .align 8 .b8 array[512]; mov.b64 %d1, array; add.u64 %d2, %d1, {start};
            next: add.s64 %d0, %d2, %k; st.local.b8 [%d0], 0; add.s64 %k, %k, 1;
            setp.lt.u64 %p, %k, {len}; @%p bra next; {after}"
        );
        let mut module = module("", &body);
        passes::widen_fills(&mut module);
        assert_eq!(count(&module, store), 1, "{module}");
    }
}

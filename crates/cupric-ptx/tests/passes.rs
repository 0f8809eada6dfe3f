//! The analyses and the passes, on small modules. The suites under `crates/cupric` run what they make.

use cupric_ptx::analysis::{FlowGraph, max_live_bytes};
use cupric_ptx::{Function, Module, Statement, Version, passes};

fn module(items: &str) -> Module {
    format!(".version 8.0 .target sm_89 {items}")
        .parse()
        .unwrap()
}

fn entry(body: &str) -> Function {
    module(&format!(".entry k() {{ {body}\n}}"))
        .function("k")
        .unwrap()
        .clone()
}

/// An entry's body after a pass, on one line.
fn after(pass: fn(&mut Module), body: &str) -> String {
    let mut module = module(&format!(".entry k() {{ {body}\n}}"));
    pass(&mut module);
    passes::remove_comments(&mut module);
    let body = module.function("k").unwrap().body.iter();
    Vec::from_iter(body.map(|one| one.to_string().trim().to_owned())).join(" ")
}

#[test]
fn a_rare_path_that_jumps_back_is_no_loop() {
    let has_cycle = |jump| {
        let body = format!("A: @p bra C; B: ret; C: bra.uni {jump};");
        FlowGraph::of(&entry(&body).body).has_cycle()
    };
    assert!(!has_cycle("B") && has_cycle("A"));
}

#[test]
fn jumps_follow_scopes_tables_and_unknown_instructions() {
    let has_cycle = |body| FlowGraph::of(&entry(body).body).has_cycle();
    assert!(!has_cycle("A: { bra A; A: } ret;"));
    assert!(has_cycle(
        "A: T: .branchtargets A, B; brx.idx i, T; B: ret;"
    ));
    assert!(has_cycle("A: newer.jump A; ret;"));
}

#[test]
fn only_the_innermost_loop_around_a_request_is_kept_rolled() {
    let body = "A: bra C; B: // cupric rolled\n add.s32 i, i, 1; C: @p bra B; @q bra A; ret;";
    assert_eq!(
        after(passes::keep_loops_rolled, body),
        "A: bra C; B: add.s32 i, i, 1; C: .pragma \"nounroll\"; @p bra B; @q bra A; ret;"
    );
}

#[test]
fn a_register_lives_round_a_loop_and_past_a_guarded_write() {
    let live = |code: &str| max_live_bytes(&entry(&format!(".reg .b64 %r<3>; {code}")).body);
    assert_eq!(
        live("mov.b64 %r0, 1; st.b64 [0], %r0; mov.b64 %r1, 1; st.b64 [0], %r1;"),
        8
    );
    assert_eq!(
        live("mov.b64 %r0, 1; A: st.b64 [0], %r0; mov.b64 %r1, 1; st.b64 [0], %r1; bra A;"),
        16
    );
    assert_eq!(
        live("mov.b64 %r0, 1; st.b64 [0], %r0; @p mov.b64 %r1, 1; st.b64 [0], %r1;"),
        16
    );
}

const CAST: &str = "setp.nan.f32 %p3, %r1, %r1; setp.ltu.f32 %p1, %r1, 0fCF000000; \
    cvt.rzi.s32.f32 %r2, %r1; selp.b32 %r3, -2147483648, %r2, %p1; \
    setp.gt.f32 %p2, %r1, 0f4EFFFFFF; selp.b32 %r4, 2147483647, %r3, %p2; selp.b32 %r5, 0, %r4, %p3;";

#[test]
fn a_guarded_cast_becomes_its_conversion() {
    assert!(after(passes::remove_cast_guards, CAST).ends_with("mov.b32 %r5, %r2;"));
}

#[test]
fn other_selects_stay() {
    let before_the_last = |code| CAST.replace("selp.b32 %r5", &format!("{code} selp.b32 %r5"));
    for body in [
        CAST.replace("0f4EFFFFFF", "0f4E000000"),
        CAST.replace("%p2, %r1", "%p2, %r9"),
        before_the_last("mov.b32 %r2, 7;"),
        before_the_last("@%p9 mov.b32 %r4, 7;"),
        before_the_last("newer.op %r9;"),
        before_the_last("$L__BB0_1:"),
    ] {
        assert_eq!(after(passes::remove_cast_guards, &body), body);
    }
}

#[test]
fn no_instruction_is_left_that_mishandles_the_least_integer() {
    let code = after(
        passes::avoid_assembler_faults,
        "@p abs.s32 a, a; neg.s16 b, c; abs.f32 d, d;",
    );
    assert!(
        code.contains("neg.s32 %cupric_0, a; @p min.u32 a, a, %cupric_0;"),
        "{code}"
    );
    assert!(
        code.contains("neg.s32 %cupric_1, %cupric_0; cvt.u16.u32 b, %cupric_1;"),
        "{code}"
    );
    assert!(code.ends_with("} abs.f32 d, d;"), "{code}");
}

#[test]
fn min_and_max_are_unsigned_only_after_what_may_be_a_negation() {
    let is_changed = |code: &str| {
        let body =
            format!(".reg .b32 %r<5>; {code} selp.b32 %r2, %r1, 5, p; max.s32 %r3, %r2, %r0;");
        after(passes::avoid_assembler_faults, &body).contains("max.u32")
    };
    assert!(is_changed("neg.s32 %r1, %r0;") && is_changed("mul.lo.s32 %r1, %r0, -1;"));
    assert!(is_changed(
        "mov.b32 %r4, 0; add.s32 %r4, %r4, 1; sub.s32 %r1, %r4, %r0;"
    ));
    assert!(!is_changed("sub.s32 %r1, %r4, %r0;") && !is_changed("neg.s32 %r4, %r0;"));
    assert!(after(passes::avoid_assembler_faults, "max.s16 a, b, 0;").contains("max.s32"));
}

#[test]
fn a_replacement_inside_another_hides_none_of_its_registers() {
    let body = ".reg .b16 a, b; neg.s16 a, b; min.s16 a, a, 127;";
    let after = after(passes::avoid_assembler_faults, body);
    assert!(after.contains("xor.b32 %cupric_3, %cupric_0,"), "{after}");
}

#[test]
fn a_floats_bits_reach_a_narrow_store_or_a_widening_through_another_register() {
    let code = |code| {
        after(
            passes::avoid_assembler_faults,
            &format!(".reg .b32 %r<2>; {code}"),
        )
    };
    assert!(
        code("st.b8 [a], %r0;")
            .contains(".reg .u32 %cupric_0; mov.b32 %cupric_0, %r0; st.b8 [a], %cupric_0;")
    );
    assert!(code("cvt.rn.f32.u32 %r1, %r0; cvt.u64.u32 a, %r1;").contains("prmt.b32"));
    assert!(!code("st.b32 [a], %r0; cvt.rn.f32.u32 %r1, %r0; cvt.u64.u32 a, %r0;").contains('{'));
}

#[test]
fn only_a_few_quick_instructions_are_short() {
    let is_short = |body: &str| passes::is_short(&entry(&format!("@p bra A; {body}")));
    let add = "add.rn.f32 a, b, c;";
    assert!(is_short(&add.repeat(47)) && !is_short(&add.repeat(48)));
    assert!(!is_short("div.rn.f64 a, b, c;") && !is_short("@q bra B;"));
}

#[test]
fn a_wide_entry_may_compute_but_not_tell_its_thread() {
    let in_asm = |code| format!("// begin inline asm\n{code}\n// end inline asm\n");
    let is_kept = |code: &str| {
        let rank = in_asm("// cupric wide\n mov.u32 %r0, %tid.x;");
        passes::is_worthwhile(
            &entry(&format!(".reg .b32 %r<2>; {rank} {code}")),
            &entry("ret;"),
        )
    };
    assert!(is_kept("") && is_kept(&in_asm("add.rn.f16 %r0, %r1, %r1;")));
    assert!(is_kept("// It reads no %tid.\n mov.u32 %r0, barrel;"));
    for code in [
        "mov.u32 %r1, %tid.x;",
        "mov.u32 %r1, %laneid;",
        "call f;",
        "bar.sync 0;",
        "newer.op;",
    ] {
        assert!(!is_kept(code) && !is_kept(&in_asm(code)), "{code}");
    }
}

#[test]
fn only_a_late_instruction_raises_the_version() {
    let version = |architecture: &str, own, opcode| {
        let mut module = module(&format!(".entry k() {{ {opcode} a; }}"));
        (module.header.architecture, module.header.version) = (architecture.into(), own);
        passes::raise_version(&mut module);
        module.header.version
    };
    let convert = "cvt.rn.satfinite.e4m3x2.f32";
    let multiply = "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32";
    assert_eq!(version("89", Version(8, 0), convert), Version(8, 1));
    assert_eq!(version("90", Version(8, 0), convert), Version(8, 0));
    assert_eq!(version("90", Version(8, 0), multiply), Version(8, 4));
    assert_eq!(version("100", Version(8, 6), multiply), Version(8, 6));
}

#[test]
fn formatting_is_kept_only_for_a_call_through_a_pointer() {
    let kept = |code| {
        let mut module = module(&format!(
            ".func _3fmt() {{ ret; }} .global .u64 table[1] = {{_3fmt}}; .global .u8 unused;
             .entry k() {{ mov.u64 a, table; {code} }}"
        ));
        passes::remove_unused(&mut module, &["k"]);
        let names = Vec::from_iter(module.items.iter().filter_map(|item| item.name()));
        (names.join(" "), module.to_string().contains("= {0}"))
    };
    assert_eq!(kept(""), ("table k".into(), true));
    assert_eq!(
        kept("call a, (), prototype;"),
        ("_3fmt table k".into(), false)
    );
}

#[test]
fn only_entries_that_the_driver_cannot_size_get_a_stack() {
    let mut module = module(
        ".func leaf() { .local .b8 array[20000]; ret; }
         .func even() { call odd; call leaf; } .func odd() { call even; }
         .entry plain() { call leaf; }
         .entry indirect() { mov.u64 a, leaf; call a, (), prototype; }
         .entry recursive() { call odd; } .entry raised() { call odd; }",
    );
    let stacks = passes::check_stacks(&mut module, |name| (name == "raised").then_some(99_000));
    assert_eq!(stacks.len(), 3);
    assert!(stacks["indirect"].limit == 0 && stacks["indirect"].reserved > 20_000);
    for (name, limit) in [("recursive", 8 << 10), ("raised", 99_000)] {
        assert_eq!(stacks[name].limit, limit);
        assert!((limit + 40_000..limit + 43_000).contains(&stacks[name].reserved));
    }
    let changed = module
        .functions()
        .filter(|one| one.body[0] == Statement::Open);
    assert_eq!(
        Vec::from_iter(changed.map(|one| &one.name)),
        ["even", "odd", "recursive", "raised"]
    );
}

#[test]
fn a_function_is_inlined_only_if_it_moves_whole_parameters() {
    let inlined = |load| {
        let module = module(&format!(
            ".func (.param .b32 out) f(.param .b64 in) {{ {load}; st.param.b32 [out], a; ret; }}"
        ));
        passes::inlined(module.function("f").unwrap(), &["x".into()], &["y".into()])
    };
    let expected = "{ mov.b64 a, x; mov.b32 y, a; bra $L__cupric_return; $L__cupric_return: }";
    assert_eq!(
        inlined("ld.param.b64 a, [in]"),
        Statement::parse_all(expected).ok()
    );
    assert_eq!(inlined("ld.param.b32 a, [in+4]"), None);
    assert_eq!(inlined("mov.b64 a, in"), None);
}

#[test]
fn a_load_starts_early_only_if_it_is_sure_to_run_from_that_address() {
    let is_early = |middle: &str| {
        let body = format!(
            ".reg .b64 r<5>; .reg .pred p; // cupric striped
            ld.global.nc.b64 r1, [r0]; div.u64 r2, r1, r1; {middle} ld.global.nc.b64 r4, [r3]; END: ret;"
        );
        let after = after(passes::start_loads_early, &body);
        after.find("[r3]") < after.find("div.u64")
    };
    assert!(is_early("@p bra A; not.b64 r2, r2; A: add.s64 r3, r0, 8;"));
    for middle in [
        "@p bra END; add.s64 r3, r0, 8;",
        "@p ret; add.s64 r3, r0, 8;",
        "add.s64 r3, r2, 8;",
        "add.s64 r3, r0, 8; @p bra A; mov.b64 r3, r0; A:",
        "add.s64 r3, r0, 8; mov.b64 r4, 0; st.global.b64 [r0], r4;",
    ] {
        assert!(!is_early(middle), "{middle}");
    }
}

#[test]
fn an_entry_is_extracted_unless_it_shares_state() {
    let extracted = |items: &str, body: &str| {
        let all = module(&format!(
            "{items} .func f() {{ ret; }} .func g() {{ ret; }} .entry k() {{ {body} call f; }} .entry other() {{ end: call g; }}"
        ));
        let part = passes::extract_entries(&all, &["k"])?;
        Some(Vec::from_iter(part.items.iter().filter_map(|item| item.name())).join(" "))
    };
    let uses_x = "mov.u64 a, x;";
    for (items, body, expected) in [
        (".global .u32 x;", "", Some("f k")),
        (
            ".global .u32 y = 1; .global .u64 x = generic(y);",
            uses_x,
            Some("y x f k"),
        ),
        (".shared .u32 x;", uses_x, Some("x f k")),
        (".visible .const .u32 x;", uses_x, Some("x f k")),
        (".visible .global .u32 x;", "", Some("x f k")),
        (
            ".visible .const .u32 x; .entry third() { mov.u64 a, x; }",
            "",
            Some("f k"),
        ),
        (".section .debug_str { name: .b8 107, 0 }", "", Some("f k")),
        (".global .u32 x;", uses_x, None),
        (".visible .global .u32 x = 1;", uses_x, None),
        (".global .b8 x[100000] = {1};", uses_x, None),
        (".func h() { .global .u32 x; ret; }", "call h;", None),
        (
            ".entry third() { p: .callprototype _ (); call a, (), p; }",
            "",
            None,
        ),
        (".section .debug_info { .b64 end }", "", None),
    ] {
        assert_eq!(extracted(items, body).as_deref(), expected, "{items}");
    }
    assert_eq!(
        passes::extract_entries(&module(".entry k() { ret; }"), &["k"]),
        None
    );
}

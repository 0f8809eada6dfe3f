//! Writes a random entry in the style of rustc's output: index arithmetic, loops, and checked accesses.

use fastrand::Rng;

/// The 64-bit words of output for each thread: the failed check, the largest index, and the variables.
pub(crate) const WORDS: usize = 16;
const VARIABLES: usize = 5;

pub(crate) const EDGES: [i128; 9] = [
    0,
    -1,
    1 << 15,
    1 << 30,
    1 << 31,
    1 << 32,
    1 << 62,
    1 << 63,
    -(1 << 31),
];

struct Generator {
    random: Rng,
    text: String,
    /// The number of temporaries and labels so far.
    count: usize,
    checks: usize,
    /// The 64-bit registers that are likely to be small, such as loops' counters.
    small: Vec<String>,
}

/// The entry's arguments are a buffer of bytes and its length, the output, two integers of at most 40,
/// and two of any size.
pub(crate) fn entry(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text: String::new(),
        count: 0,
        checks: 0,
        small: ["%rank", "%n0", "%n1"].map(String::from).into(),
    };
    generator.statements(0);
    let Generator {
        text,
        count,
        checks,
        ..
    } = generator;
    let each = |count, line: &dyn Fn(usize) -> String| String::from_iter((0..count).map(line));
    let starts = each(VARIABLES, &|i| {
        format!(
            "mov.b64 %v{i}, {};\n",
            ["%n2", "%n3", "%rank", "0", "%n0"][i]
        )
    });
    let stores = each(VARIABLES, &|i| {
        format!("st.global.b64 [%out+{}], %v{i};\n", 16 + 8 * i)
    });
    let zeros = each(4, &|i| {
        format!(
            "st.local.b64 [%frame+{0}], 0; st.shared.b64 [%own+{0}], 0;\n",
            8 * i
        )
    });
    let failures = each(checks, &|i| {
        format!("fail{i}: st.global.b64 [%out], {i};\nexit;\n")
    });
    format!(
        ".version 8.0 .target sm_70 .address_size 64
        .shared .align 16 .b8 tile[96];
        .visible .entry k(.param .u64 data, .param .u64 len, .param .u64 out,
            .param .u64 n0, .param .u64 n1, .param .u64 n2, .param .u64 n3) {{
        .local .align 8 .b8 frame[32];
        .reg .b64 %spare, %threads, %data, %len, %out, %rank, %frame, %largest, %n<4>, %v<{VARIABLES}>, %d<{}>;
        .reg .b32 %r<{0}>, %a, %b, %c, %own;
        .reg .b16 %h<{0}>, %short;
        .reg .pred %p<{0}>;
        ld.param.b64 %data, [data]; ld.param.b64 %len, [len]; ld.param.b64 %out, [out];
        ld.param.b64 %n0, [n0]; ld.param.b64 %n1, [n1]; ld.param.b64 %n2, [n2]; ld.param.b64 %n3, [n3];
        mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x;
        mad.lo.s32 %a, %a, %b, %c; cvt.u64.u32 %rank, %a;
        mad.lo.s64 %out, %rank, {}, %out;
        mov.u32 %a, %nctaid.x; mul.wide.u32 %threads, %a, %b;
        mov.u32 %own, tile; mad.lo.s32 %own, %c, 32, %own; mov.b16 %short, 3;
        mov.b64 %frame, frame; mov.b64 %largest, 0;
        {starts}{zeros}{text}
        end: {stores} st.global.b64 [%out+8], %largest; ret;
        {failures} }}",
        count + 1,
        8 * WORDS
    )
}

impl Generator {
    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    fn line(&mut self, line: String) {
        self.text += &line;
        self.text += "\n";
    }

    fn name(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}{}", self.count)
    }

    /// Emits an instruction whose result is a new register.
    fn emit(&mut self, prefix: &str, opcode: &str, operands: &[&str]) -> String {
        let result = self.name(prefix);
        self.line(format!("{opcode} {result}, {};", operands.join(", ")));
        result
    }

    fn variable(&mut self) -> String {
        format!("%v{}", self.random.usize(..VARIABLES))
    }

    /// A register of 64 bits. One that is not `is_wild` mostly makes a plausible index.
    fn expression(&mut self, depth: u32, is_wild: bool) -> String {
        let is_wild = is_wild || self.random.u32(..40) == 0;
        if depth == 0 {
            return match self.random.u32(..6) {
                0 | 1 if is_wild => self.variable(),
                2 if is_wild => self.pick(&["%n2", "%n3"]).into(),
                3 if is_wild => self.emit("%d", "cvt.u64.u16", &["%short"]),
                _ => self.pick(&self.small.clone()),
            };
        }
        let [a, b] =
            [depth - 1, self.random.u32(..depth)].map(|depth| self.expression(depth, is_wild));
        let bits = self.pick(&[64, 64, 64, 32, 32, 16]);
        let (prefix, sign) = (
            ["%h", "%r", "", "%d"][bits / 16 - 1],
            self.pick(&["u", "s"]),
        );
        let [a, mut b] = [a, b].map(|one| self.emit(prefix, &format!("cvt.u{bits}.u64"), &[&one]));
        if self.random.bool() {
            let edge = if is_wild { self.pick(&EDGES) - 2 } else { 0 };
            b = ((edge + self.random.i128(0..6)) << (128 - bits) >> (128 - bits)).to_string();
        }
        let names = [
            "add", "add", "mul.lo", "min", "max", "and", "or", "rem", "div", "shr", "selp", "add",
            "sub", "shl", "xor", "mul.hi", "sub",
        ];
        let name = self.pick(&names[..if is_wild { 17 } else { 13 }]);
        let result = match name {
            "and" | "or" | "xor" => self.emit(prefix, &format!("{name}.b{bits}"), &[&a, &b]),
            "shl" | "shr" => {
                let (mut by, sign) = (
                    self.random.u32(..4).to_string(),
                    if name == "shl" { "b" } else { sign },
                );
                if is_wild {
                    let amount = self.expression(0, false);
                    by = self.emit("%r", "cvt.u32.u64", &[&amount]);
                }
                self.emit(prefix, &format!("{name}.{sign}{bits}"), &[&a, &by])
            }
            "selp" => {
                let condition = self.condition(depth - 1);
                self.emit(prefix, &format!("selp.b{bits}"), &[&a, &b, &condition])
            }
            _ => {
                if matches!(name, "div" | "rem") {
                    // Rust checks for the divisors whose results PTX does not specify.
                    b = self.emit(prefix, &format!("mov.b{bits}"), &[&b]);
                    for bad in ["0", "-1"] {
                        let is_bad = self.emit("%p", &format!("setp.eq.b{bits}"), &[&b, bad]);
                        b = self.emit(prefix, &format!("selp.b{bits}"), &["7", &b, &is_bad]);
                    }
                }
                self.emit(prefix, &format!("{name}.{sign}{bits}"), &[&a, &b])
            }
        };
        let sign = self.pick(&["u", "s"]);
        self.emit("%d", &format!("cvt.{sign}64.{sign}{bits}"), &[&result])
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.random.u32(..4) == 0 {
            let ([a, b], op) = (
                [0; 2].map(|depth| self.condition(depth)),
                self.pick(&["and", "or", "xor"]),
            );
            return self.emit("%p", &format!("{op}.pred"), &[&a, &b]);
        }
        let is_wild = self.random.u32(..3) == 0;
        let [a, b] = [depth, 0].map(|depth| self.expression(depth, is_wild));
        let (test, sign) = (
            self.pick(&["eq", "ne", "lt", "le", "gt", "ge"]),
            self.pick(&["u", "s"]),
        );
        self.emit("%p", &format!("setp.{test}.{sign}64"), &[&a, &b])
    }

    fn check(&mut self, index: &str, len: &str) {
        let fails = self.emit("%p", "setp.ge.u64", &[index, len]);
        self.line(format!("@{fails} bra fail{};", self.checks));
        self.checks += 1;
    }

    /// Loads an element of the buffer, with a check, and returns it.
    fn load(&mut self, index: &str) -> String {
        let (shift, ty) = self.pick(&[
            ("0", "b8"),
            ("0", "s8"),
            ("1", "b16"),
            ("2", "b32"),
            ("2", "s32"),
        ]);
        let len = self.emit("%d", "shr.u64", &["%len", shift]);
        self.check(index, &len);
        let offset = self.emit("%d", "shl.b64", &[index, shift]);
        let address = self.emit("%d", "add.s64", &["%data", &offset]);
        let end = self.emit(
            "%d",
            "add.s64",
            &[&offset, &(1 << shift.parse::<u32>().unwrap()).to_string()],
        );
        self.line(format!("max.u64 %largest, %largest, {end};"));
        let space = self.pick(&[".global.nc", ".global.nc", ".global", ""]);
        self.emit("%d", &format!("ld{space}.{ty}"), &[&format!("[{address}]")])
    }

    /// The same small index, by way of a narrow sum that wraps.
    fn through_wrap(&mut self, index: &str) -> String {
        let ((prefix, bits), sign) = (self.pick(&[("%h", 16), ("%r", 32)]), self.pick(&["u", "s"]));
        let least = (-1i64 << (bits - 1)).to_string();
        let narrow = self.emit(prefix, &format!("cvt.u{bits}.u64"), &[index]);
        let narrow = self.emit(prefix, &format!("xor.b{bits}"), &[&narrow, &least]);
        let narrow = self.emit(prefix, &format!("add.s{bits}"), &[&narrow, &least]);
        self.emit("%d", &format!("cvt.{sign}64.{sign}{bits}"), &[&narrow])
    }

    fn statements(&mut self, depth: u32) {
        let scope = self.small.len();
        for _ in 0..self.random.u32(1..if depth == 0 { 9 } else { 4 }) {
            self.statement(depth);
        }
        self.small.truncate(scope);
    }

    fn statement(&mut self, depth: u32) {
        let (variable, size) = (self.variable(), self.random.u32(..3));
        let (kind, index) = (
            self.random.u32(..if depth < 3 { 16 } else { 10 }),
            self.expression(size, false),
        );
        match kind {
            0 | 1 => {
                let (value, guard) = (self.expression(size + 1, true), self.condition(0));
                let guard = if kind == 0 {
                    format!("@!{guard}")
                } else {
                    String::new()
                };
                self.line(format!("{guard} mov.b64 {variable}, {value};"));
            }
            2 => self.small.push(index),
            3..=5 => {
                let index = if kind == 5 {
                    self.through_wrap(&index)
                } else {
                    index
                };
                let step = self.random.i32(-1..4);
                for offset in (0..self.random.i32(1..5)).map(|at| (at * step).to_string()) {
                    let index = self.emit("%d", "add.s64", &[&index, &offset]);
                    let value = self.load(&index);
                    self.line(format!("mad.lo.s64 {variable}, {variable}, 31, {value};"));
                }
            }
            6 => {
                let loaded = self.load(&index);
                let index = self.emit("%d", "and.b64", &[&loaded, "63"]);
                self.small.push(index);
            }
            // The input's address is only part of this address in the output.
            7 if self.random.u32(..8) == 0 => self.line(format!(
                "st.global.b64 [%out+88], %data; ld.global.b64 {variable}, [%out+88];
                sub.s64 {variable}, %out, {variable}; add.s64 {variable}, {variable}, %data;
                ld.global.b64 %spare, [{variable}+88]; st.global.b64 [%out+88], %rank;
                ld.global.b64 {variable}, [{variable}+88]; sub.s64 %spare, %spare, %data;
                add.s64 {variable}, {variable}, %spare;"
            )),
            7 if self.random.u32(..4) == 0 => self.copy_bytes(),
            7 if self.random.u32(..3) == 0 => self.store_parts(),
            7 if self.random.bool() => {
                let value = self.expression(size, true);
                let value = self.emit("%h", "cvt.u16.u64", &[&value]);
                let test = self.pick(&["lt.u16", "lt.s16", "eq.b16", "ge.u16"]);
                let holds = self.emit("%p", &format!("setp.{test}"), &[&value, "%short"]);
                self.line(format!("@!{holds} mov.b16 %short, {value};"));
                self.line(format!("@{holds} cvt.s64.s16 {variable}, %short;"));
            }
            7 => self.line(format!(
                "st.global.b64 [%out+{}], {variable};",
                64 + 8 * size
            )),
            8 => {
                for _ in 0..self.random.u32(1..6) {
                    let constant = self.random.u32(..3).to_string();
                    let index = self.pick(&[&index, &constant, &constant, &constant]);
                    self.array_access(index);
                }
            }
            9 => {
                let [a, b] = [size, 0].map(|depth| self.condition(depth));
                let both = self.emit("%p", "and.pred", &[&a, &b]);
                self.line(format!("@{both} bra end;"));
            }
            10 | 11 => {
                let (condition, [other, end]) =
                    (self.condition(size), ["L"; 2].map(|one| self.name(one)));
                self.line(format!("@{condition} bra {other};"));
                self.statements(depth + 1);
                self.line(format!("bra.uni {end};\n{other}:"));
                if kind == 10 {
                    self.statements(depth + 2);
                }
                self.line(format!("{end}:"));
            }
            12 if depth == 0 => self.stride_over_grid(),
            _ => self.repeat(depth, &index),
        }
    }

    /// Loads or stores an element of the thread's own array, in local or shared memory.
    fn array_access(&mut self, index: &str) {
        let variable = self.variable();
        let (bits, store) = (self.pick(&[8, 32, 64, 64]), self.random.bool());
        let index = self.emit("%d", "rem.u64", &[index, &(256 / bits).to_string()]);
        let (space, size) = (
            self.pick(&["local", "local", "shared"]),
            (bits / 8).to_string(),
        );
        let address = if space == "local" {
            self.emit("%d", "mad.lo.s64", &[&index, &size, "%frame"])
        } else {
            let index = self.emit("%r", "cvt.u32.u64", &[&index]);
            let index = self.emit("%r", "sub.s32", &[&(256 / bits - 1).to_string(), &index]);
            self.emit("%r", "mad.lo.s32", &[&index, &size, "%own"])
        };
        let sign = self.pick(&["b", "s"]);
        self.line(if store {
            format!("st.{space}.b{bits} [{address}], {variable};")
        } else {
            format!("ld.{space}.{sign}{bits} {variable}, [{address}];")
        });
    }

    /// Emits LLVM's loop for a copy, between the frame and the last words of the output.
    fn copy_bytes(&mut self) {
        let (head, len) = (self.name("L"), self.pick(&[8, 12, 15, 16]));
        let index = self.emit("%d", "mov.b64", &["0"]);
        self.line(format!("{head}:"));
        let [from, to] = [(); 2].map(|()| {
            let (space, start, first) =
                self.pick(&[("local", "%frame", 0), ("global", "%out", 96)]);
            let address = self.emit("%d", "add.s64", &[start, &index]);
            (
                space,
                format!("[{address}+{}]", first + self.pick(&[0, 0, 1, 4, 8, 16])),
            )
        });
        let byte = self.emit("%h", &format!("ld.{}.b8", from.0), &[&from.1]);
        self.line(format!(
            "st.{}.b8 {}, {byte};\nadd.s64 {index}, {index}, 1;",
            to.0, to.1
        ));
        let goes_on = self.emit("%p", "setp.lt.u64", &[&index, &len.to_string()]);
        self.line(format!("@{goes_on} bra {head};"));
    }

    /// Stores neighbouring bytes or halves in any order, and sometimes reads one back in between.
    fn store_parts(&mut self) {
        let (size, first) = (self.pick(&[1, 1, 2]), 96 + 2 * self.random.u32(..4));
        let mut offsets = Vec::from_iter((0..7).map(|at| first + size * (at % 6)));
        self.random.shuffle(&mut offsets);
        for offset in offsets {
            let (value, variable) = (self.expression(0, true), self.variable());
            let value = self.emit("%h", "cvt.u16.u64", &[&value]);
            self.line(format!("st.global.b{} [%out+{offset}], {value};", 8 * size));
            if self.random.u32(..8) == 0 {
                self.line(format!("ld.global.b64 {variable}, [%out+96];"));
            }
        }
    }

    /// Emits a grid-stride loop, whose step is sometimes just short of the launch's threads.
    fn stride_over_grid(&mut self) {
        let ([head, end], len) = (
            ["L"; 2].map(|one| self.name(one)),
            self.pick(&["%n0", "%n1"]),
        );
        let index = self.emit("%d", "mov.b64", &["%rank"]);
        self.line(format!("{head}:"));
        let is_over = self.emit("%p", "setp.ge.u64", &[&index, len]);
        self.line(format!("@{is_over} bra {end};"));
        self.small.push(index.clone());
        self.statements(2);
        self.small.pop();
        let (step, variable) = (self.pick(&["0", "0", "1", "-1"]), self.variable());
        let step = self.emit("%d", "add.s64", &["%threads", step]);
        self.line(format!("mad.lo.s64 {variable}, {variable}, 3, {index};"));
        self.line(format!(
            "add.s64 {index}, {index}, {step};\nbra.uni {head};\n{end}:"
        ));
    }

    /// Emits a loop in one of LLVM's forms.
    fn repeat(&mut self, depth: u32, small_start: &str) {
        let ([head, end], is_wild) = (
            ["L"; 2].map(|one| self.name(one)),
            self.random.u32(..4) == 0,
        );
        let start = if is_wild {
            self.expression(0, true)
        } else {
            small_start.into()
        };
        let start = self.pick(&["0", &start, &start]).to_owned();
        let most = [150, 9, 3][depth as usize];
        let trips = match self.random.u32(..4) {
            0 => self.random.u32(..=most).to_string(),
            _ => self.expression(0, false),
        };
        let trips = self.emit("%d", "mov.b64", &[&trips]);
        let trips = self.emit("%d", "min.u64", &[&trips, &most.to_string()]);
        let (form, sign) = (self.random.u32(..5), self.pick(&["u", "s"]));
        let step = self
            .pick(&[1, 1, 1, 2, 3, 12, if form < 2 { -1 } else { 1 }])
            .to_string();
        let index = self.emit("%d", "mov.b64", &[&start]);
        let (last, lagging) = (
            self.emit("%d", "mad.lo.s64", &[&trips, &step, &index]),
            self.emit("%d", "sub.s64", &[&index, &step]),
        );
        let other = self.emit("%d", "mov.b64", &[small_start]);
        let goes_on = |this: &mut Self| match form {
            0 => this.emit("%p", "setp.ne.b64", &[&index, &last]),
            1 => {
                let [a, b] = [&index, &last].map(|one| this.emit("%r", "cvt.u32.u64", &[one]));
                this.emit("%p", "setp.ne.b32", &[&a, &b])
            }
            _ => this.emit("%p", &format!("setp.lt.{sign}64"), &[&index, &last]),
        };
        let is_rotated = self.random.bool();
        self.line(if is_rotated {
            String::new()
        } else {
            format!("{head}:")
        });
        let enters = goes_on(self);
        self.line(format!("@!{enters} bra {end};"));
        self.line(if is_rotated {
            format!("{head}:")
        } else {
            String::new()
        });

        let scope = self.small.len();
        self.small.extend(
            [&index, &index, &other, &lagging]
                .map(String::clone)
                .into_iter()
                .take(if is_wild { 1 } else { 4 }),
        );
        self.statements(depth + 1);
        if self.random.u32(..6) == 0 {
            let stops = self.condition(1);
            self.line(format!("@{stops} bra {end};"));
        }
        self.small.truncate(scope);
        self.line(format!(
            "mov.b64 {lagging}, {index};\nadd.s64 {other}, {other}, 2;"
        ));
        let by = if form == 4 {
            let is_inside = goes_on(self);
            self.emit("%d", "selp.b64", &[&step, "0", &is_inside])
        } else {
            step
        };
        self.line(format!("add.s64 {index}, {index}, {by};"));
        let guard = if is_rotated {
            format!("@{}", goes_on(self))
        } else {
            String::new()
        };
        let variable = self.variable();
        // A `continue` gives the loop a second edge back.
        if !is_rotated && self.random.bool() {
            let continues = self.condition(0);
            self.line(format!(
                "@{continues} bra {head};\nadd.s64 {variable}, {variable}, 1;"
            ));
        }
        self.line(format!(
            "{guard} bra {head};\n{end}:\nadd.s64 {variable}, {variable}, {other};"
        ));
    }
}

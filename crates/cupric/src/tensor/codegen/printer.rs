//! Turns the [IR](super::ir) into PTX.

use std::collections::BTreeSet;

use cupric_ptx::{
    self as ptx, Directive, Function, Header, Instruction, Item, Linkage, Module, Operand,
    Variable, Version,
};

use super::ir::{
    Access, Atomic, Block, Condition, Kernel, Operation, Ordering, REGISTER_TYPES, Rounding,
    Source, Space, Special, Statement, Test, Type, Unroll, Value,
};
use super::maths;

pub(in crate::tensor) const NAME: &str = "cupric_tensor";
const ARGUMENTS: &str = "words";
const SHARED: &str = "exchange";
/// The names of the registers of each size. The inlined maths functions use none of them.
const REGISTERS: [&str; 4] = ["%pred_", "%b16_", "%b32_", "%b64_"];

#[derive(Default)]
struct Printer {
    body: Vec<ptx::Statement>,
    labels: usize,
    /// The label after each open loop.
    loop_ends: Vec<String>,
    guard: Option<Operand>,
    /// The names of the maths functions that have been inlined.
    functions: BTreeSet<String>,
}

pub(super) fn module(kernel: &Kernel) -> Module {
    let mut printer = Printer::default();
    let shared = Variable::bytes(Space::Shared, SHARED, kernel.shared_bytes.max(8), 8);
    let registers = (0..REGISTERS.len()).map(|width| Variable {
        count: Some(kernel.registers[width].max(1)),
        ..Variable::new(Space::Reg, REGISTER_TYPES[width], REGISTERS[width])
    });
    (printer.body).extend(registers.chain([shared]).map(ptx::Statement::Variable));
    printer.block(&kernel.body);
    printer.push(Instruction::new("ret", []));

    let arguments = Variable::bytes(Space::Param, ARGUMENTS, kernel.argument_bytes, 8);
    let mut items = Vec::from_iter(maths::tables(&printer.functions).map(Item::Variable));
    items.push(Item::Function(Function {
        linkage: Some(Linkage::Visible),
        is_entry: true,
        name: NAME.into(),
        results: Vec::new(),
        parameters: vec![arguments],
        directives: vec![
            Directive::new("maxntid", kernel.threads.to_string()),
            Directive::new("minnctapersm", kernel.min_blocks.to_string()),
        ],
        body: printer.body,
    }));
    let header = Header {
        version: Version(8, 0),
        architecture: kernel.architecture.to_string(),
        options: Vec::new(),
    };
    Module { header, items }
}

impl Printer {
    fn push(&mut self, instruction: Instruction) {
        let guard = self.guard.clone();
        self.body.push(instruction.guarded(guard).into());
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    fn place(&mut self, label: String) {
        self.body.push(ptx::Statement::Label(label));
    }

    fn jump(&mut self, guard: Option<Operand>, is_uniform: bool, label: &str) {
        let branch = Instruction::new(if is_uniform { "bra.uni" } else { "bra" }, [label.into()]);
        self.body.push(branch.guarded(guard).into());
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            debug_assert!(self.guard.is_none() || matches!(statement, Statement::Do { .. }));
            match *statement {
                Statement::Do {
                    operation,
                    ref results,
                    ref arguments,
                } => self.operation(operation, results, arguments),
                Statement::Guarded(condition, ref block) => {
                    self.guard = Some(operand(condition));
                    self.block(block);
                    self.guard = None;
                }
                Statement::If(Condition { holds, is_uniform }, ref then, ref otherwise) => {
                    let (mut next, fails) = (self.label(), Operand::Not(operand(holds).into()));
                    self.jump(Some(fails), is_uniform, &next);
                    self.block(then);
                    if !otherwise.is_empty() {
                        let end = self.label();
                        self.jump(None, is_uniform, &end);
                        self.place(std::mem::replace(&mut next, end));
                        self.block(otherwise);
                    }
                    self.place(next);
                }
                Statement::Loop(unroll, ref body) => {
                    let (start, end) = (self.label(), self.label());
                    self.place(start.clone());
                    if unroll == Unroll::Never {
                        let pragma = Directive::new("pragma", "\"nounroll\";");
                        self.body.push(ptx::Statement::Directive(pragma));
                    }
                    self.loop_ends.push(end.clone());
                    self.block(body);
                    self.loop_ends.pop();
                    self.jump(None, false, &start);
                    self.place(end);
                }
                Statement::Break(Condition { holds, is_uniform }) => {
                    let end = self.loop_ends.last().expect("a break is in a loop").clone();
                    self.jump(Some(operand(holds)), is_uniform, &end);
                }
            }
        }
    }

    fn operation(&mut self, operation: Operation, results: &[Value], arguments: &[Value]) {
        let Operation::Call(function) = operation else {
            let (opcode, operands) = (
                opcode(operation, results, arguments),
                operands(operation, results, arguments),
            );
            return self.push(Instruction::new(opcode, operands));
        };
        let name = format!("tensor_{}_{}", function.name(), results[0].ty.name());
        let arguments = Vec::from_iter(arguments.iter().copied().map(operand));
        (self.body).extend(maths::inlined(&name, &arguments, operand(results[0])));
        self.functions.insert(name);
    }
}

fn opcode(operation: Operation, results: &[Value], arguments: &[Value]) -> String {
    use Operation::*;
    let [to, from] = [results, arguments].map(|all| all.first().map_or(Type::B32, |one| one.ty));
    let (typed, untyped) = (from.name(), bits(to));
    let (rounded, propagating) = if from.is_float() {
        ("rn", "NaN")
    } else {
        ("", "")
    };
    let product = match from {
        _ if from.is_float() => "rn",
        _ if to.size() > from.size() => "wide",
        _ => "lo",
    };
    let words: &[&str] = match operation {
        Move | Join => &["mov", untyped],
        Split => &["mov", bits(from)],
        Special(_) => &["mov.u32"],
        Argument(_) => &["ld.param", untyped],
        Convert(rounding) => &["cvt", conversion(rounding, to, from), to.name(), typed],
        Neg => &["neg", typed],
        Abs => &["abs", typed],
        Sqrt => &["sqrt.rn", typed],
        Exp2 => &["ex2.approx", typed],
        Call(_) => unreachable!("calls are inlined"),
        Add => &["add", rounded, typed],
        Sub => &["sub", rounded, typed],
        Mul => &["mul", product, typed],
        MulAdd if from.is_float() => &["fma.rn", typed],
        MulAdd => &["mad", product, typed],
        MulHigh => &["mul.hi", typed],
        Div => &["div", rounded, typed],
        Rem => &["rem", typed],
        Min => &["min", propagating, typed],
        Max => &["max", propagating, typed],
        Not => &["not", untyped],
        And => &["and", untyped],
        Or => &["or", untyped],
        Xor => &["xor", untyped],
        Shl => &["shl", untyped],
        Shr => &["shr", typed],
        Field => &["bfe", typed],
        Permute => &["prmt.b32"],
        Compare(test) => &["setp", comparison(test, from), typed],
        Select => &["selp", untyped],
        Load(access) => &memory("ld", access, ["", "v2", "v4"][results.len() / 2]),
        Store(access) => &memory("st", access, ["", "v2", "v4"][(arguments.len() - 1) / 2]),
        Atomic(atomic, access) if results.is_empty() => &memory("red", access, update(atomic)),
        Atomic(atomic, access) => &memory("atom", access, update(atomic)),
        Fence => &["fence.acq_rel.gpu"],
        Shuffle => &["shfl.sync.bfly.b32"],
        Barrier => &["barrier.sync"],
        BarrierAny => &["barrier.red.or.pred"],
        Exit => &["ret"],
    };
    let mut opcode = String::with_capacity(24) + words[0];
    for word in words[1..].iter().filter(|word| !word.is_empty()) {
        opcode.extend([".", word]);
    }
    opcode
}

fn operands(operation: Operation, results: &[Value], arguments: &[Value]) -> Vec<Operand> {
    let list = |values: &[Value]| match *values {
        [one] => operand(one),
        _ => Operand::Vector(values.iter().copied().map(operand).collect()),
    };
    let address = |access: Access| Operand::address(operand(arguments[0]), access.offset as i64);
    let mut operands = Vec::with_capacity(1 + arguments.len());
    operands.extend((!results.is_empty()).then(|| list(results)));
    let all = arguments.iter().copied().map(operand);
    match operation {
        Operation::Special(special) => operands.push(name(special).into()),
        Operation::Argument(offset) => operands.push(Operand::address(ARGUMENTS, offset as i64)),
        Operation::Join => operands.push(list(arguments)),
        Operation::Load(access) => operands.push(address(access)),
        Operation::Store(access) => operands.extend([address(access), list(&arguments[1..])]),
        Operation::Atomic(_, access) => {
            operands.extend([address(access)].into_iter().chain(all.skip(1)));
        }
        Operation::Shuffle => operands.extend(all.chain([31.into(), (-1).into()])),
        Operation::Barrier | Operation::BarrierAny => {
            operands.extend([0.into()].into_iter().chain(all));
        }
        _ => operands.extend(all),
    }
    operands
}

fn operand(value: Value) -> Operand {
    match (value.source, value.ty) {
        (Source::Register(number), _) => {
            Operand::Name(format!("{}{number}", REGISTERS[value.width()]))
        }
        (Source::Constant(bits), Type::F32) => Operand::F32(bits as u32),
        (Source::Constant(bits), Type::F64) => Operand::F64(bits),
        (Source::Constant(bits), Type::S32) => i64::from(bits as i32).into(),
        (Source::Constant(bits), Type::S64) => bits.cast_signed().into(),
        (Source::Constant(bits), _) => Operand::Integer(bits.into()),
    }
}

/// The untyped name of a register's size.
fn bits(ty: Type) -> &'static str {
    REGISTER_TYPES[ty.size().ilog2() as usize].name()
}

fn name(special: Special) -> &'static str {
    match special {
        Special::Thread => "%tid.x",
        Special::BlockX => "%ctaid.x",
        Special::BlockY => "%ctaid.y",
        Special::BlocksY => "%nctaid.y",
        Special::Shared => SHARED,
    }
}

/// PTX forbids a rounding mode on a conversion that never rounds.
fn conversion(rounding: Rounding, to: Type, from: Type) -> &'static str {
    match (to.is_float(), from.is_float()) {
        (false, false) => "",
        (true, true) if to.size() > from.size() => "",
        (true, _) if to != from => ["rn", "rz", "rm", "rp"][rounding as usize],
        _ => ["rni", "rzi", "rmi", "rpi"][rounding as usize],
    }
}

fn comparison(test: Test, ty: Type) -> &'static str {
    match test {
        Test::Eq => "eq",
        Test::Ne if ty.is_float() => "neu",
        Test::Ne => "ne",
        Test::Lt => "lt",
        Test::Le => "le",
        Test::Gt => "gt",
        Test::Ge => "ge",
        Test::NotGe if ty.is_float() => "ltu",
        Test::NotGe => "lt",
        Test::Ordered => "num",
        Test::Unordered => "nan",
    }
}

fn update(atomic: Atomic) -> &'static str {
    match atomic {
        Atomic::Add => "add",
        Atomic::Max => "max",
        Atomic::Increment => "inc",
        Atomic::Exchange => "exch",
        Atomic::CompareExchange => "cas",
    }
}

fn memory<'a>(name: &'a str, access: Access, form: &'a str) -> [&'a str; 5] {
    let ordering = match access.ordering {
        Ordering::Default => "",
        Ordering::Relaxed => "relaxed.gpu",
        Ordering::AcquireRelease => "acq_rel.gpu",
    };
    [name, ordering, access.space.name(), form, access.ty.name()]
}

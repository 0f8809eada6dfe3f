//! Writes [`Code`] as PTX statements.

use std::collections::{HashMap, HashSet};

use super::graph::Graph;
use super::ir::Sign::{Signed, Unsigned};
use super::ir::{Block, Code, Definitions, Edge, HOLE, Inst, Int, Op, Sign, Unrolling, Value};
use super::tidy::remove_unreachable;
use crate::{Directive, Instruction, Operand, Space, Statement, Type, Variable};

/// The registers' widths, types and names.
const REGISTERS: [(u32, Type, &str); 4] = [
    (1, Type::Pred, "%p"),
    (16, Type::B16, "%rs"),
    (32, Type::B32, "%r"),
    (64, Type::B64, "%rd"),
];

struct Encoder<'a> {
    code: &'a Code,
    definitions: Definitions,
    names: HashMap<Value, Operand>,
    /// For each phi, the register in which edges leave its next value. Edges cannot write the phi
    /// itself, which may still be in use.
    next_values: HashMap<Value, Operand>,
    counts: [u32; 4],
    body: Vec<Statement>,
}

pub(super) fn encode(mut code: Code) -> Vec<Statement> {
    // A block writes the arguments of all its edges. If it wrote those of a forward branch, the old
    // and the new value would both be live, which costs moves even where the branch is not taken.
    let graph = Graph::of(&code);
    for at in 0..code.blocks.len() {
        for index in 0..code.blocks[at].edges.len() {
            let (edges, edge) = (&code.blocks[at].edges, code.blocks[at].edges[index].clone());
            let is_repeated = edges[..index].iter().any(|other| other.to == edge.to);
            if !edge.arguments.is_empty()
                && edges.len() > 1
                && (is_repeated || !graph.is_back_edge(at, edge.to))
            {
                let between = code.add_block(Block {
                    edges: vec![edge],
                    ..Block::default()
                });
                code.blocks[at].edges[index] = Edge::to(between);
            }
        }
    }
    remove_unreachable(&mut code);
    let (graph, mut order) = (Graph::of(&code), Vec::from_iter(0..code.blocks.len()));
    order.sort_by_key(|&block| !graph.is_hot[block]);
    let mut encoder = Encoder {
        code: &code,
        definitions: code.definitions(),
        names: HashMap::new(),
        next_values: HashMap::new(),
        counts: [0; 4],
        body: Vec::new(),
    };
    for (place, &block) in order.iter().enumerate() {
        encoder.block(block, order.get(place + 1).copied());
    }
    let registers = REGISTERS
        .iter()
        .zip(encoder.counts)
        .filter(|(_, count)| *count > 0);
    let registers = registers.map(|(&(_, ty, name), count)| Variable {
        count: Some(count),
        ..Variable::new(Space::Reg, ty, name)
    });
    let instructions = encoder.body.iter().filter_map(Statement::instruction);
    let names: HashSet<_> = instructions.flat_map(Instruction::names).collect();
    let used = code
        .variables
        .iter()
        .filter(|variable| names.contains(&*variable.name));
    let variables = Vec::from_iter(used.cloned()).into_iter().chain(registers);
    variables
        .map(Statement::Variable)
        .chain(encoder.body)
        .collect()
}

fn label(block: usize) -> String {
    format!("$L__{block}")
}

/// A type's name. `sign` is `None` for plain bits.
fn type_name(sign: Option<Sign>, bits: u32) -> String {
    match sign {
        _ if bits == 1 => "pred".into(),
        None => format!("b{bits}"),
        Some(Unsigned) => format!("u{bits}"),
        Some(Signed) => format!("s{bits}"),
    }
}

impl Encoder<'_> {
    fn block(&mut self, at: usize, next: Option<usize>) {
        let (block, mut line) = (&self.code.blocks[at], None);
        self.body.push(Statement::Label(label(at)));
        if block.unrolling == Unrolling::Forbidden {
            self.body.push(Statement::Directive(Directive::new(
                "pragma",
                "\"nounroll\";",
            )));
        }
        for &param in &block.params {
            let (to, from) = (self.operand(param), self.next_value(param));
            self.copy(self.code.bits(param), to, from);
        }
        for inst in &block.insts {
            if let Some(own) = inst.line.filter(|&own| line.replace(own) != Some(own)) {
                self.body.push(Statement::Loc(self.code.lines[own].clone()));
            }
            match inst.op {
                Op::Int(op) => self.integer(op, inst.results[0], &inst.operands),
                Op::Other(index, offset) => self.other(index, offset, inst),
            }
        }
        for edge in &block.edges {
            for (&param, &argument) in self.code.blocks[edge.to].params.iter().zip(&edge.arguments)
            {
                let (to, from) = (self.next_value(param), self.operand(argument));
                self.copy(self.code.bits(param), to, from);
            }
        }
        let mut targets = Vec::from_iter(block.edges.iter().map(|edge| edge.to));
        match block
            .selector
            .map(|selector| (self.code.bits(selector), self.in_register(selector)))
        {
            Some((1, mut guard)) => {
                if next == Some(targets[1]) {
                    guard = Operand::Not(Box::new(guard));
                    targets.reverse();
                }
                let branch = Instruction::new("bra", [Operand::Name(label(targets[1]))]);
                self.body.push(branch.guarded(Some(guard)).into());
            }
            Some((_, index)) => {
                let (table, labels) = (
                    label(at) + "_targets",
                    Vec::from_iter(targets.drain(..).map(label)),
                );
                self.body.push(Statement::Label(table.clone()));
                self.body.push(Statement::Directive(Directive::new(
                    "branchtargets",
                    labels.join(", ") + ";",
                )));
                self.push("brx.idx", [index, Operand::Name(table)]);
            }
            None => {}
        }
        if let Some(&target) = targets.first().filter(|&&target| next != Some(target)) {
            self.push("bra.uni", [Operand::Name(label(target))]);
        }
    }

    fn integer(&mut self, op: Int, result: Value, operands: &[Value]) {
        let (bits, from) = (self.code.bits(result), self.code.bits(operands[0]));
        let (mut operands, constant) = (
            operands.to_vec(),
            self.code.as_constant(operands[operands.len() - 1]),
        );
        let (name, sign) = match op {
            Int::Mul if let Some((sign, factors)) = self.narrow_factors(&operands) => {
                let operands = [&[self.operand(result)][..], &factors].concat();
                return self.push(format!("mul.wide.{}", type_name(Some(sign), 32)), operands);
            }
            Int::Mul if let Some(power) = constant.filter(|factor| factor.is_power_of_two()) => {
                let operands = [
                    self.operand(result),
                    self.operand(operands[0]),
                    i64::from(power.ilog2()).into(),
                ];
                return self.push(format!("shl.b{bits}"), operands);
            }
            Int::Xor if (bits, constant) == (1, Some(1)) => {
                operands.pop();
                ("not".into(), None)
            }
            Int::Select => {
                operands.rotate_left(1);
                ("selp".into(), None)
            }
            Int::Convert(sign) => (format!("cvt.{}", type_name(Some(sign), bits)), Some(sign)),
            _ => {
                let (name, sign) = opcode(op);
                (name.into(), sign)
            }
        };
        let ty = type_name(sign, if op == Int::Select { bits } else { from });
        let operands = Vec::from_iter(
            [result]
                .iter()
                .chain(&operands)
                .map(|&one| self.operand(one)),
        );
        self.push(format!("{name}.{ty}"), operands);
    }

    /// The factors of a 64-bit product as 32-bit operands, if both are extended alike.
    fn narrow_factors(&mut self, factors: &[Value]) -> Option<(Sign, [Operand; 2])> {
        let (Int::Convert(sign), &[a]) = self.definitions.int(factors[0])? else {
            return None;
        };
        (self.code.bits(a) == 32 && self.code.bits(factors[0]) == 64).then_some(())?;
        let b = match (
            self.definitions.int(factors[1]),
            self.code.as_signed(factors[1]),
        ) {
            (Some((op, &[b])), _) if op == Int::Convert(sign) && self.code.bits(b) == 32 => {
                self.operand(b)
            }
            (_, Some(b)) if self.code.plain_range(factors[1]).fits(32, sign) => Operand::Integer(b),
            _ => return None,
        };
        Some((sign, [self.operand(a), b]))
    }

    fn other(&mut self, index: usize, offset: i64, inst: &Inst) {
        fn fill(operand: &mut Operand, offset: i64, values: &mut impl Iterator<Item = Operand>) {
            match operand {
                _ if *operand == Operand::address(HOLE, 0) => {
                    *operand = Operand::address(values.next().unwrap_or(HOLE.into()), offset);
                }
                Operand::Name(name) if name == HOLE => {
                    *operand = values.next().unwrap_or(HOLE.into())
                }
                Operand::Not(inner) | Operand::Offset(inner, _) => fill(inner, offset, values),
                Operand::Pair(parts) => {
                    parts.iter_mut().for_each(|part| fill(part, offset, values))
                }
                Operand::Vector(parts) | Operand::List(parts) | Operand::Address(parts) => {
                    parts.iter_mut().for_each(|part| fill(part, offset, values));
                }
                _ => {}
            }
        }
        let (other, all) = (
            &self.code.others[index],
            inst.results.iter().chain(&inst.operands),
        );
        let mut values = Vec::from_iter(all.map(|&value| self.in_register(value))).into_iter();
        let mut statement = other.template.clone();
        if let Statement::Instruction(instruction) = &mut statement {
            let operands = instruction
                .operands
                .iter_mut()
                .chain(&mut instruction.guard);
            operands.for_each(|operand| fill(operand, offset, &mut values));
        }
        self.body.push(statement);
    }

    fn push(&mut self, opcode: impl Into<String>, operands: impl Into<Vec<Operand>>) {
        self.body.push(Instruction::new(opcode, operands).into());
    }

    fn copy(&mut self, bits: u32, to: Operand, from: Operand) {
        self.push(format!("mov.{}", type_name(None, bits)), [to, from]);
    }

    fn new_register(&mut self, bits: u32) -> Operand {
        let class = REGISTERS
            .iter()
            .position(|class| class.0 == bits)
            .unwrap_or_default();
        self.counts[class] += 1;
        Operand::Name(format!("{}{}", REGISTERS[class].2, self.counts[class] - 1))
    }

    fn operand(&mut self, value: Value) -> Operand {
        if let Some(constant) = self.code.as_signed(value) {
            return Operand::Integer(constant);
        }
        if !self.names.contains_key(&value) {
            let name = self.new_register(self.code.bits(value));
            self.names.insert(value, name);
        }
        self.names[&value].clone()
    }

    /// A value as a register. A constant is moved into one, since it may stand for a float's bits.
    fn in_register(&mut self, value: Value) -> Operand {
        let (operand, bits) = (self.operand(value), self.code.bits(value));
        if self.code.as_constant(value).is_none() {
            return operand;
        }
        let register = self.new_register(bits);
        self.copy(bits, register.clone(), operand);
        register
    }

    fn next_value(&mut self, param: Value) -> Operand {
        if !self.next_values.contains_key(&param) {
            let name = self.new_register(self.code.bits(param));
            self.next_values.insert(param, name);
        }
        self.next_values[&param].clone()
    }
}

fn opcode(op: Int) -> (&'static str, Option<Sign>) {
    match op {
        Int::Copy => ("mov", None),
        Int::Add => ("add", Some(Signed)),
        Int::Sub => ("sub", Some(Signed)),
        Int::Mul => ("mul.lo", Some(Signed)),
        Int::MulHi => ("mul.hi", Some(Unsigned)),
        Int::And => ("and", None),
        Int::Or => ("or", None),
        Int::Xor => ("xor", None),
        Int::Shl => ("shl", None),
        Int::Shr(sign) => ("shr", Some(sign)),
        Int::Div(sign) => ("div", Some(sign)),
        Int::Rem(sign) => ("rem", Some(sign)),
        Int::Min(sign) => ("min", Some(sign)),
        Int::Max(sign) => ("max", Some(sign)),
        Int::Convert(sign) => ("cvt", Some(sign)),
        Int::Eq => ("setp.eq", None),
        Int::Lt(sign) => ("setp.lt", Some(sign)),
        Int::Select => ("selp", None),
    }
}

//! Reads an entry's statements as [`Code`]. It gives up on anything whose effects it does not know.

mod integers;
mod others;

use std::collections::{HashMap, HashSet};

use super::Facts;
use super::ir::{Block, Code, Edge, Effect, Inst, Int, Other, Table, Unrolling, Value};
use super::ssa;
use crate::analysis::{Binding, FlowGraph, Scopes};
use crate::{Function, Instruction, Module, Operand, Space, Statement, Type, Variable};

const ENDINGS: [&str; 3] = ["ret", "exit", "trap"];

struct Decoder<'a> {
    entry: &'a Function,
    facts: Option<&'a Facts>,
    /// Whether a function other than the entry has a barrier or a warp operation.
    has_other_barriers: bool,
    scopes: Scopes<'a>,
    registers: HashMap<Binding, Value>,
    code: Code,
    /// The index of the statement being read.
    at: usize,
    /// The instructions of the block being read.
    insts: Vec<Inst>,
}

/// The entry in SSA form, with the facts as the ranges of its arguments and special registers.
pub(super) fn decode(module: &Module, entry: &Function, facts: Option<&Facts>) -> Option<Code> {
    let (body, graph) = (&entry.body, FlowGraph::of(&entry.body));
    let mut decoder = Decoder {
        entry,
        facts,
        has_other_barriers: (module.functions().filter(|one| !one.is_entry))
            .any(|one| one.instructions().any(Instruction::is_convergent)),
        scopes: Scopes::of(body),
        registers: HashMap::new(),
        code: Code::default(),
        at: 0,
        insts: Vec::new(),
    };
    decoder.code.tables = module.variables().filter_map(table).collect();
    decoder.code.covered = facts.map(Facts::covered).unwrap_or_default();
    let (kept, mut line) = (call_scopes(body, &graph)?, None);
    // Block `i` of the graph becomes block `i + 1`, so that no edge leads to the start.
    decoder.code.blocks = vec![Block::default(); graph.blocks.len() + 1];
    decoder.code.blocks[0].edges.push(Edge::to(1));
    for (source, index) in graph.blocks.iter().zip(1..) {
        let mut block = Block {
            edges: source
                .successors
                .iter()
                .map(|next| Edge::to(next + 1))
                .collect(),
            ..Block::default()
        };
        for at in source.statements.clone() {
            decoder.at = at;
            match &body[at] {
                Statement::Instruction(instruction) => {
                    decoder.instruction(instruction, &mut block)?
                }
                other if kept.contains(&at) => {
                    decoder.push(
                        Other::new(other.clone(), Effect::Convergent),
                        Vec::new(),
                        Vec::new(),
                        0,
                    );
                }
                Statement::Variable(variable) if variable.space != Space::Reg => {
                    decoder.code.variables.push(variable.clone());
                }
                Statement::Loc(loc) => {
                    line = Some(decoder.code.lines.len());
                    decoder.code.lines.push(loc.clone());
                }
                Statement::Directive(directive) => match (&*directive.name, &*directive.text) {
                    ("pragma", "\"nounroll\";") => block.unrolling = Unrolling::Forbidden,
                    ("branchtargets", _) => {}
                    _ => return None,
                },
                _ => {}
            }
            block
                .insts
                .extend(decoder.insts.drain(..).map(|inst| Inst { line, ..inst }));
        }
        // A thread returns when it runs off the end.
        let last = body[source.statements.end - 1].instruction();
        if block.edges.is_empty() && !last.is_some_and(|last| ENDINGS.contains(&last.name())) {
            block.insts.push(decoder.code.ending("ret"));
        }
        (block.selector.is_none() || block.edges.len() > 1).then_some(())?;
        decoder.code.blocks[index] = block;
    }
    ssa::construct(&mut decoder.code);
    Some(decoder.code)
}

/// The braces and the declarations of the scopes that hold a call's parameters. Other scopes hold
/// only registers and labels, which are renamed. `None` if a scope is of neither kind.
fn call_scopes(body: &[Statement], graph: &FlowGraph) -> Option<HashSet<usize>> {
    let (mut open, mut kept) = (Vec::new(), HashSet::new());
    for (at, statement) in body.iter().enumerate() {
        match (statement, open.last()) {
            (Statement::Open, _) => open.push(at),
            (Statement::Close, _) => {
                let start = open.pop()?;
                if kept.contains(&start) {
                    (graph.block_of(start) == graph.block_of(at)).then_some(())?;
                    kept.insert(at);
                }
            }
            (Statement::Variable(variable), scope) => match (variable.space, scope) {
                (Space::Reg, _) | (Space::Local, None) => {}
                (Space::Param, Some(&start)) => kept.extend([start, at]),
                _ => return None,
            },
            _ => {}
        }
    }
    Some(kept)
}

fn table(variable: &Variable) -> Option<Table> {
    let (Space::Global, Some(Operand::Vector(elements))) = (variable.space, &variable.initializer)
    else {
        return None;
    };
    let mut bytes = Vec::new();
    for element in elements {
        let Operand::Integer(value) = element else {
            return None;
        };
        bytes.extend(&value.to_le_bytes()[..variable.ty.size()]);
    }
    bytes.resize(variable.size(), 0);
    (!variable.ty.is_float()).then(|| Table {
        name: variable.name.clone(),
        bytes,
        alignment: variable.alignment() as u64,
    })
}

fn bits_of(ty: Type) -> u32 {
    if ty == Type::Pred {
        1
    } else {
        8 * ty.size() as u32
    }
}

impl Decoder<'_> {
    fn instruction(&mut self, instruction: &Instruction, block: &mut Block) -> Option<()> {
        let guard = match &instruction.guard {
            Some(guard) => Some(self.operand(guard, 1)?),
            None => None,
        };
        match (instruction.name(), guard) {
            ("bra", _) => {
                block.selector = guard;
                block.edges.reverse();
            }
            ("brx", None) => {
                block.selector = Some(self.operand(instruction.operands.first()?, 32)?)
            }
            (name, _) if ENDINGS.contains(&name) => {
                let mut insts = vec![self.code.ending(name)];
                if guard.is_none() {
                    self.insts.append(&mut insts);
                } else {
                    let end = self.code.add_block(Block {
                        insts,
                        ..Block::default()
                    });
                    block.selector = guard;
                    block.edges.push(Edge::to(end));
                }
            }
            _ => match self.integer(instruction) {
                Some((register, value)) => self.assign(register, value, guard),
                None => self.other(instruction, guard)?,
            },
        }
        Some(())
    }

    /// The register that an operand names. `None` for anything else.
    fn register(&mut self, operand: &Operand) -> Option<Value> {
        let binding = self.scopes.resolve(self.at, operand.name()?)?;
        let Statement::Variable(variable) = &self.entry.body[binding.statement] else {
            return None;
        };
        let (bits, code) = (bits_of(variable.ty), &mut self.code);
        (variable.space == Space::Reg).then(|| {
            *self
                .registers
                .entry(binding)
                .or_insert_with(|| code.register(bits))
        })
    }

    /// A literal, or a register of this width.
    fn operand(&mut self, operand: &Operand, bits: u32) -> Option<Value> {
        match (operand, bits) {
            (&Operand::Integer(value), 1) => Some(self.code.constant(1, value != 0)),
            (&Operand::Integer(value), _) => Some(self.code.constant(bits, value)),
            (&Operand::F32(value), 32) => Some(self.code.constant(bits, value)),
            (&Operand::F64(value), 64) => Some(self.code.constant(bits, value)),
            (Operand::Not(inner), 1) => {
                let inner = self.operand(inner, 1)?;
                Some(self.not(inner))
            }
            _ => self
                .register(operand)
                .filter(|&value| self.code.bits(value) == bits),
        }
    }

    fn compute(&mut self, op: Int, bits: u32, operands: &[Value]) -> Value {
        self.code.push(&mut self.insts, op, bits, operands)
    }

    fn not(&mut self, value: Value) -> Value {
        let bits = self.code.bits(value);
        let ones = self.code.constant(bits, -1);
        self.compute(Int::Xor, bits, &[value, ones])
    }

    fn assign(&mut self, register: Value, value: Value, guard: Option<Value>) {
        self.insts.push(match guard {
            Some(guard) => Inst::new(Int::Select, register, &[guard, value, register]),
            None => Inst::new(Int::Copy, register, &[value]),
        });
    }

    fn push(&mut self, other: Other, results: Vec<Value>, operands: Vec<Value>, offset: i64) {
        self.insts.push(Inst {
            op: self.code.intern(other, offset),
            results,
            operands,
            line: None,
        });
    }
}

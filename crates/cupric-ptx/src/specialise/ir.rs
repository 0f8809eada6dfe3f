//! The specialiser's form of an entry: integer operations in SSA form, between other instructions
//! that it only carries along.

use std::collections::HashMap;

use super::range::Range;
use crate::{Instruction, Loc, Statement, Variable};

/// A register or an integer constant. A predicate is an integer of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Value(pub(super) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sign {
    Unsigned,
    Signed,
}

/// An integer operation, which means what it does in PTX: it wraps, and a shift's 32-bit amount is
/// clamped to the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Int {
    Copy,
    Add,
    Sub,
    Mul,
    /// The high half of the unsigned product.
    MulHi,
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    /// Extends or truncates to the result's width.
    Convert(Sign),
    Eq,
    Lt(Sign),
    /// The second operand if the first is 1, or else the third.
    Select,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Int(Int),
    /// An index into [`Code::others`], and the offset that a memory access adds to its address.
    Other(usize, i64),
}

/// What may be done with an instruction, from the most freedom to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    /// It may be removed, reused and run early.
    Pure,
    /// A load from memory that the launch does not change. It may be removed and reused.
    ReadOnly,
    /// It must run as often as it did, and in the same order.
    Ordered,
    /// It is ordered, and other threads may take part in it.
    Convergent,
}

/// A statement that is not an [`Int`].
#[derive(Clone)]
pub(super) struct Other {
    /// The statement, with [`HOLE`] for each result and then for each operand. A guard is last.
    pub(super) template: Statement,
    pub(super) effect: Effect,
    /// The range of the result, if there is just one.
    pub(super) range: Option<Range>,
    pub(super) source: Option<Source>,
    /// Set for an unguarded access whose first operand is its address.
    pub(super) access: Option<Access>,
}

pub(super) const HOLE: &str = "%hole";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// Bytes of the launch's arguments.
    Argument { offset: usize, size: usize },
    /// The number of blocks along an axis.
    Blocks { axis: usize },
    /// The address of a buffer of at least this size.
    Buffer { bytes: usize, is_written: bool },
    /// The address of the constant with this index in [`Code::tables`].
    Table(usize),
    /// The address of a variable in local memory.
    Local,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    /// The bytes in each element, and the number of elements in the vector.
    pub(super) size: usize,
    pub(super) count: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Inst {
    pub(super) op: Op,
    pub(super) results: Vec<Value>,
    pub(super) operands: Vec<Value>,
    /// An index into [`Code::lines`].
    pub(super) line: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    /// The block's phis. Each edge into the block has an argument for each.
    pub(super) params: Vec<Value>,
    pub(super) insts: Vec<Inst>,
    /// The index of the edge to take, if there are several. So edge 1 is a branch's true side.
    pub(super) selector: Option<Value>,
    pub(super) edges: Vec<Edge>,
    pub(super) unrolling: Unrolling,
}

/// How far the passes have got with the loop that a block heads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Unrolling {
    #[default]
    Untried,
    /// The source asks to keep the loop rolled.
    Forbidden,
    Peeling,
    /// Peeling a few iterations did not remove the loop.
    NotShort,
    Done,
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub(super) to: usize,
    pub(super) arguments: Vec<Value>,
}

/// One of the module's constants, which holds no address.
#[derive(Clone)]
pub(super) struct Table {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
    pub(super) alignment: u64,
}

/// A function's body. Block 0 is its start, and no edge leads there.
#[derive(Clone, Default)]
pub(super) struct Code {
    pub(super) blocks: Vec<Block>,
    pub(super) others: Vec<Other>,
    pub(super) lines: Vec<Loc>,
    /// The function's variables, except registers.
    pub(super) variables: Vec<Variable>,
    pub(super) tables: Vec<Table>,
    /// The arguments that are no greater than the launch's threads along an axis. Each has its offset
    /// and size, the axis, and a block's threads along that.
    pub(super) covered: Vec<((usize, usize), usize, u32)>,
    /// Each value's width, and its bits if it is a constant.
    values: Vec<(u32, Option<u64>)>,
    constants: HashMap<(u32, u64), Value>,
    templates: HashMap<(String, Option<Range>, bool), usize>,
}

impl Code {
    pub(super) fn register(&mut self, bits: u32) -> Value {
        self.values.push((bits, None));
        Value(self.values.len() - 1)
    }

    /// The constant that `value` wraps to.
    pub(super) fn constant(&mut self, bits: u32, value: impl Into<i128>) -> Value {
        let value = (value.into() & ((1 << bits) - 1)) as u64;
        *self.constants.entry((bits, value)).or_insert_with(|| {
            self.values.push((bits, Some(value)));
            Value(self.values.len() - 1)
        })
    }

    pub(super) fn value_count(&self) -> usize {
        self.values.len()
    }

    pub(super) fn bits(&self, value: Value) -> u32 {
        self.values[value.0].0
    }

    pub(super) fn as_constant(&self, value: Value) -> Option<u64> {
        self.values[value.0].1
    }

    /// A constant's value as a signed number.
    pub(super) fn as_signed(&self, value: Value) -> Option<i128> {
        Some(Range::single(self.bits(value), self.as_constant(value)?.into()).min)
    }

    /// What a value's width and constness alone say about it.
    pub(super) fn plain_range(&self, value: Value) -> Range {
        match self.values[value.0] {
            (bits, Some(value)) => Range::single(bits, value.into()),
            (bits, None) => Range::full(bits),
        }
    }

    /// The operation for a statement. Equal statements share one, if the same is known of them.
    pub(super) fn intern(&mut self, other: Other, offset: i64) -> Op {
        let key = (
            other.template.to_string(),
            other.range,
            other.access.is_some(),
        );
        let index = *self.templates.entry(key).or_insert_with(|| {
            self.others.push(other);
            self.others.len() - 1
        });
        Op::Other(index, offset)
    }

    pub(super) fn other(&self, op: Op) -> Option<&Other> {
        match op {
            Op::Int(_) => None,
            Op::Other(index, _) => Some(&self.others[index]),
        }
    }

    /// The template of an operation that is neither an [`Int`] nor a declaration.
    pub(super) fn instruction(&self, op: Op) -> Option<&Instruction> {
        self.other(op)?.template.instruction()
    }

    /// The operation for a plain load or store of `size` bytes, in place of one of a single integer.
    pub(super) fn resized(&mut self, op: Op, size: usize) -> Option<Op> {
        let (Op::Other(_, offset), mut other) = (op, self.other(op)?.clone()) else {
            return None;
        };
        let Statement::Instruction(access) = &mut other.template else {
            return None;
        };
        let start = access.opcode.rsplit_once('.')?.0;
        let is_plain = |word| ["ld", "st", "global", "local", "shared", "nc"].contains(&word);
        access.opcode = start
            .split('.')
            .all(is_plain)
            .then(|| format!("{start}.b{}", 8 * size))?;
        (other.access, other.range) = (Some(Access { size, count: 1 }), None);
        Some(self.intern(other, offset))
    }

    pub(super) fn effect(&self, op: Op) -> Effect {
        self.other(op).map_or(Effect::Pure, |other| other.effect)
    }

    pub(super) fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Appends an integer operation to `insts`, and returns its result.
    pub(super) fn push(
        &mut self,
        insts: &mut Vec<Inst>,
        op: Int,
        bits: u32,
        operands: &[Value],
    ) -> Value {
        let result = self.register(bits);
        insts.push(Inst::new(op, result, operands));
        result
    }

    pub(super) fn add_block(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    /// An instruction without operands that ends the thread, such as `ret` or `trap`.
    pub(super) fn ending(&mut self, opcode: &str) -> Inst {
        let other = Other::new(Instruction::new(opcode, []), Effect::Ordered);
        Inst {
            op: self.intern(other, 0),
            results: Vec::new(),
            operands: Vec::new(),
            line: None,
        }
    }

    pub(super) fn definitions(&self) -> Definitions {
        let mut definitions = Definitions::default();
        self.insts().for_each(|inst| definitions.add(inst));
        definitions
    }
}

impl Other {
    pub(super) fn new(template: impl Into<Statement>, effect: Effect) -> Self {
        Self {
            template: template.into(),
            effect,
            range: None,
            source: None,
            access: None,
        }
    }
}

impl Inst {
    pub(super) fn new(op: Int, result: Value, operands: &[Value]) -> Self {
        Self {
            op: Op::Int(op),
            results: vec![result],
            operands: operands.to_vec(),
            line: None,
        }
    }
}

impl Edge {
    pub(super) fn to(to: usize) -> Self {
        Self {
            to,
            arguments: Vec::new(),
        }
    }
}

impl Block {
    /// Every use of a value in the block.
    pub(super) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let operands = self.insts.iter_mut().flat_map(|inst| &mut inst.operands);
        let arguments = self.edges.iter_mut().flat_map(|edge| &mut edge.arguments);
        operands.chain(&mut self.selector).chain(arguments)
    }

    /// Makes the block take this one of its edges always.
    pub(super) fn keep_edge(&mut self, index: usize) {
        self.edges = vec![self.edges.swap_remove(index)];
        self.selector = None;
    }
}

/// The operation that defines each value, with its first three operands.
#[derive(Default)]
pub(super) struct Definitions(Vec<Option<(Op, [Value; 3], usize)>>);

impl Definitions {
    pub(super) fn add(&mut self, inst: &Inst) {
        for &result in &inst.results {
            let operands = [0, 1, 2].map(|at| inst.operands.get(at).copied().unwrap_or(result));
            self.0.resize(self.0.len().max(result.0 + 1), None);
            self.0[result.0] = Some((inst.op, operands, inst.operands.len()));
        }
    }

    pub(super) fn op(&self, value: Value) -> Option<Op> {
        Some(self.0.get(value.0)?.as_ref()?.0)
    }

    /// The definition of a value that an integer operation computes.
    pub(super) fn int(&self, value: Value) -> Option<(Int, &[Value])> {
        match self.0.get(value.0)? {
            Some((Op::Int(op), operands, count)) => Some((*op, &operands[..*count])),
            _ => None,
        }
    }

    /// The definition of a value that any operation computes.
    pub(super) fn other(&self, value: Value) -> Option<(Op, &[Value])> {
        let (op, operands, count) = self.0.get(value.0)?.as_ref()?;
        Some((*op, operands.get(..*count)?))
    }

    pub(super) fn source(&self, code: &Code, value: Value) -> Option<Source> {
        code.other(self.op(value)?)?.source
    }

    /// Computes a value from constants and from the values in `given`, as far as a few operations
    /// allow.
    pub(super) fn fold(&self, code: &Code, given: &[(Value, Range)], value: Value) -> Range {
        fn fold(
            all: &Definitions,
            code: &Code,
            given: &[(Value, Range)],
            value: Value,
            depth: u32,
        ) -> Range {
            match (given.iter().find(|one| one.0 == value), all.int(value)) {
                (Some(given), _) => given.1,
                (None, Some((op, operands))) if depth > 0 => {
                    let each = |&operand: &Value| fold(all, code, given, operand, depth - 1);
                    op.range(code.bits(value), &Vec::from_iter(operands.iter().map(each)))
                }
                _ => code.plain_range(value),
            }
        }
        fold(self, code, given, value, 5)
    }
}

//! Instructions and their operands.

use crate::Type;
use crate::lexer::Lexer;

/// Any instruction, known or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The predicate after `@`.
    pub guard: Option<Operand>,
    /// The opcode with its modifiers, such as `ld.global.b32`.
    pub opcode: String,
    /// The operands, in order.
    pub operands: Vec<Operand>,
}

/// An operand, or the initializer of a variable.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, a variable, a function, a label or `_`.
    Name(String),
    /// An integer, signed or not.
    Integer(i128),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of a `0d` literal.
    F64(u64),
    /// `!p`.
    Not(Box<Operand>),
    /// `p|q`.
    Pair(Box<[Operand; 2]>),
    /// `a+4`.
    Offset(Box<Operand>, i64),
    /// `[a]`, or `[map, {x, y}]`.
    Address(Vec<Operand>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)`.
    List(Vec<Operand>),
    /// `generic(a)`, or `0xFF00(a)` for one byte of an address.
    Operator(String, Box<Operand>),
    /// Any other expression, as it is written.
    Opaque(String),
}

/// The parts of a `call`.
pub struct Call<'a> {
    /// The variables that receive the results.
    pub results: &'a [Operand],
    /// A function's name, or the register that points to one.
    pub callee: &'a str,
    /// The variables that hold the arguments.
    pub arguments: &'a [Operand],
    /// Whether the call goes through a pointer.
    pub is_indirect: bool,
}

/// Opcodes that write their first operand, read the others, and do nothing else.
const ARITHMETIC: &[&str] = &[
    "abs", "add", "and", "bfe", "bfi", "bfind", "bmsk", "brev", "clz", "cnot", "copysign", "cos",
    "cvt", "cvta", "div", "dp2a", "dp4a", "ex2", "fma", "isspacep", "lg2", "lop3", "mad", "mad24",
    "max", "min", "mov", "mul", "mul24", "neg", "not", "or", "popc", "prmt", "rcp", "rem", "rsqrt",
    "sad", "selp", "set", "setp", "shf", "shl", "shr", "sin", "slct", "sqrt", "sub", "szext",
    "tanh", "testp", "xor",
];

/// Opcodes that write only their first operand, but also use memory, other lanes or the carry flag.
const WITH_RESULT: &[&str] = &[
    "activemask",
    "addc",
    "atom",
    "ld",
    "madc",
    "match",
    "redux",
    "shfl",
    "subc",
    "vote",
];

impl Instruction {
    /// An instruction without a guard.
    pub fn new(opcode: impl Into<String>, operands: impl Into<Vec<Operand>>) -> Self {
        Self {
            guard: None,
            opcode: opcode.into(),
            operands: operands.into(),
        }
    }

    /// This instruction with `guard` as its predicate.
    pub fn guarded(self, guard: Option<Operand>) -> Self {
        Self { guard, ..self }
    }

    /// The opcode without modifiers.
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// Whether the opcode starts with these whole words: `ld.global.b32` matches `ld` and
    /// `ld.global`.
    pub fn is(&self, start: &str) -> bool {
        let rest = self.opcode.strip_prefix(start);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The opcode's modifiers, without their dots.
    pub fn modifiers(&self) -> impl Iterator<Item = &str> {
        self.opcode.split('.').skip(1)
    }

    /// Whether the opcode has this modifier.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// The types among the opcode's modifiers.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.modifiers().filter_map(Type::named)
    }

    /// Whether the instruction only computes its first operand from the others.
    pub fn is_arithmetic(&self) -> bool {
        ARITHMETIC.contains(&self.name()) && !self.has("cc")
    }

    /// Whether it matters which threads run the instruction together, as for a barrier or a shuffle.
    pub fn is_convergent(&self) -> bool {
        let names = ["activemask", "bar", "barrier", "mbarrier"];
        names.contains(&self.name()) || self.has("sync") || self.has("aligned")
    }

    /// The one operand that the instruction writes. `None` if it writes none, or if that is not
    /// known.
    pub fn destination(&self) -> Option<&Operand> {
        let name = self.name();
        let is_known = ARITHMETIC.contains(&name) || WITH_RESULT.contains(&name);
        self.operands.first().filter(|_| is_known)
    }

    /// The names in the guard and the operands.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for operand in self.guard.iter().chain(&self.operands) {
            operand.add_names(&mut names);
        }
        names
    }

    /// The parts of a `call`, or `None` for any other instruction.
    pub fn call(&self) -> Option<Call<'_>> {
        fn list(operands: &[Operand]) -> (&[Operand], &[Operand]) {
            match operands {
                [Operand::List(list), rest @ ..] => (list, rest),
                rest => (&[], rest),
            }
        }
        let (results, rest) = list(self.is("call").then_some(&self.operands)?);
        let (arguments, prototype) = list(rest.get(1..)?);
        Some(Call {
            results,
            callee: rest[0].name()?,
            arguments,
            is_indirect: !prototype.is_empty(),
        })
    }
}

impl Operand {
    /// `[base+offset]`.
    pub fn address(base: impl Into<Self>, offset: i64) -> Self {
        Self::Address(vec![match offset {
            0 => base.into(),
            _ => Self::Offset(Box::new(base.into()), offset),
        }])
    }

    /// The name, if the operand is a bare name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The base and the offset of `[base+offset]`.
    pub fn base_and_offset(&self) -> Option<(&Self, i64)> {
        match self {
            Self::Address(parts) => match &parts[..] {
                [Self::Offset(base, offset)] => Some((base, *offset)),
                [base] => Some((base, 0)),
                _ => None,
            },
            _ => None,
        }
    }

    /// All names in the operand.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.add_names(&mut names);
        names
    }

    fn add_names<'a>(&'a self, names: &mut Vec<&'a str>) {
        let parts = match self {
            Self::Name(name) => return names.push(name),
            Self::Opaque(text) => return names.extend(Lexer::words(text)),
            Self::Integer(_) | Self::F32(_) | Self::F64(_) => return,
            Self::Not(inner) | Self::Offset(inner, _) | Self::Operator(_, inner) => {
                return inner.add_names(names);
            }
            Self::Pair(parts) => &parts[..],
            Self::Address(parts) | Self::Vector(parts) | Self::List(parts) => parts,
        };
        parts.iter().for_each(|part| part.add_names(names));
    }
}

impl From<&str> for Operand {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<&Operand> for Operand {
    fn from(operand: &Operand) -> Self {
        operand.clone()
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Integer(value.into())
    }
}

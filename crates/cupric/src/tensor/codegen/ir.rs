//! The kernel IR: typed values, operations on them, and structured control flow.

pub(super) use cupric_ptx::{Space, Type};
use smallvec::SmallVec;

use crate::tensor::functions::Function;

pub(super) struct Kernel {
    pub(super) body: Block,
    /// The number of registers of each of the [`REGISTER_TYPES`].
    pub(super) registers: [u32; 4],
    pub(super) argument_bytes: usize,
    pub(super) shared_bytes: usize,
    pub(super) threads: usize,
    /// The number of blocks that an SM must have the registers for.
    pub(super) min_blocks: usize,
    /// The oldest architecture that has all the kernel's operations, such as 80.
    pub(super) architecture: u32,
}

pub(super) const REGISTER_TYPES: [Type; 4] = [Type::Pred, Type::B16, Type::B32, Type::B64];

pub(super) type Block = Vec<Statement>;
pub(super) type Values = SmallVec<[Value; 4]>;

/// A register or a constant. Its type selects the form of the operations that take it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub(super) ty: Type,
    pub(super) source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// A number among the registers of the value's size.
    Register(u32),
    /// The bits of a constant, with zeros above its size.
    Constant(u64),
}

pub(super) enum Statement {
    Do {
        operation: Operation,
        results: Values,
        arguments: Values,
    },
    /// Operations that are predicated on a condition, with no branch.
    Guarded(Value, Block),
    If(Condition, Block, Block),
    /// Repeats a block until a `Break`.
    Loop(Unroll, Block),
    Break(Condition),
}

#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub(super) holds: Value,
    /// Whether the condition is known to be the same for all of a warp's threads.
    pub(super) is_uniform: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unroll {
    Allowed,
    Never,
}

/// Integers wrap. Floats round to the nearest, and no two operations fuse.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Move,
    Special(Special),
    /// The kernel's argument at this byte offset.
    Argument(usize),
    /// Converts to the result's type. A float that keeps its type is rounded to a whole number.
    Convert(Rounding),
    /// The low and the high half of a value. `Join` is the inverse.
    Split,
    Join,
    Neg,
    Abs,
    Sqrt,
    /// The hardware's approximation of 2 to a power.
    Exp2,
    Call(Function),
    Add,
    Sub,
    /// `Mul` and `MulAdd` give the whole product if the result is wider than the factors.
    Mul,
    MulAdd,
    MulHigh,
    Div,
    Rem,
    /// Of floats, `Min` and `Max` need `sm_80`, and give a NaN if either is one.
    Min,
    Max,
    Not,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// The bit field of a value with a given start and length, extended as its type says.
    Field,
    /// Four of the eight bytes of two values, which the hexadecimal digits of a third select.
    Permute,
    Compare(Test),
    /// The first argument if the third is true, and otherwise the second.
    Select,
    /// `Load`, `Store` and `Atomic` take an address first. Several values make one wide access.
    Load(Access),
    Store(Access),
    /// Gives the old value, if it has a result.
    Atomic(Atomic, Access),
    /// Orders this thread's accesses for the whole GPU.
    Fence,
    /// The 32-bit value of the lane whose index differs from this one's in the given bits.
    Shuffle,
    Barrier,
    /// A barrier that also tells whether a condition holds in any of the block's threads.
    BarrierAny,
    Exit,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Special {
    Thread,
    BlockX,
    BlockY,
    BlocksY,
    /// The address of the block's shared memory.
    Shared,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Nearest,
    TowardZero,
    Down,
    Up,
}

/// With a NaN, only `Ne`, `Unordered` and `NotGe` hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    NotGe,
    Ordered,
    Unordered,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Atomic {
    Add,
    Max,
    /// Adds 1, or wraps to 0 from the given limit.
    Increment,
    Exchange,
    CompareExchange,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Access {
    pub(super) space: Space,
    /// The type of each value in memory. A narrower one can take a 32-bit register.
    pub(super) ty: Type,
    /// A number of bytes to add to the address.
    pub(super) offset: usize,
    pub(super) ordering: Ordering,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ordering {
    /// A plain load or store, or a relaxed atomic.
    Default,
    /// `Relaxed` and `AcquireRelease` are among the GPU's threads.
    Relaxed,
    AcquireRelease,
}

/// A value, or a number that takes the type that its use calls for.
pub(super) trait IntoValue: Copy {
    fn typed(self, ty: Type) -> Value;
}

impl Value {
    pub(super) fn bits(ty: Type, bits: u64) -> Self {
        let source = Source::Constant(bits & u64::MAX >> (64 - 8 * ty.size()));
        Self { ty, source }
    }

    /// The value's index in [`REGISTER_TYPES`].
    pub(super) fn width(self) -> usize {
        self.ty.size().ilog2() as usize
    }

    /// The same bits as an unsigned integer.
    pub(super) fn unsigned(self) -> Self {
        self.typed([Type::Pred, Type::U16, Type::U32, Type::U64][self.width()])
    }
}

impl IntoValue for Value {
    /// The same bits as another type of the same size.
    fn typed(self, ty: Type) -> Value {
        debug_assert_eq!(self.ty.size(), ty.size());
        Self { ty, ..self }
    }
}

impl IntoValue for f64 {
    fn typed(self, ty: Type) -> Value {
        match ty {
            Type::F32 => Value::bits(ty, (self as f32).to_bits().into()),
            Type::F64 => Value::bits(ty, self.to_bits()),
            _ => unreachable!("{ty:?} is not a float"),
        }
    }
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl IntoValue for $integer {
            fn typed(self, ty: Type) -> Value {
                if ty.is_float() { (self as f64).typed(ty) } else { Value::bits(ty, self as u64) }
            }
        }
    )+};
}

integers!(i32, u32, usize);

impl From<Value> for Condition {
    fn from(holds: Value) -> Self {
        Self {
            holds,
            is_uniform: false,
        }
    }
}

impl Condition {
    pub(super) fn uniform(holds: Value) -> Self {
        Self {
            holds,
            is_uniform: true,
        }
    }
}

impl Access {
    pub(super) fn global(ty: Type, offset: usize) -> Self {
        Self {
            space: Space::Global,
            ty,
            offset,
            ordering: Ordering::Default,
        }
    }

    pub(super) fn shared(ty: Type, offset: usize) -> Self {
        Self {
            space: Space::Shared,
            ..Self::global(ty, offset)
        }
    }

    pub(super) fn ordered(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }
}

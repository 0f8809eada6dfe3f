//! Writes the statements of the [IR](super::ir). Methods take `&self`, so that calls nest.

use std::array::from_fn;
use std::cell::{Cell, RefCell};

use super::ir::{
    Access, Atomic, Block, Condition, IntoValue, Operation, Rounding, Source, Special, Statement,
    Test, Type, Unroll, Value, Values,
};

#[derive(Default)]
pub(super) struct Builder {
    /// The innermost open block.
    block: RefCell<Block>,
    registers: [Cell<u32>; 4],
}

macro_rules! unary {
    ($($name:ident $operation:ident)+) => {$(
        pub(super) fn $name(&self, a: Value) -> Value {
            self.value(a.ty, Operation::$operation, &[a])
        }
    )+};
}

macro_rules! binary {
    ($($name:ident $operation:ident)+) => {$(
        pub(super) fn $name(&self, a: Value, b: impl IntoValue) -> Value {
            self.value(a.ty, Operation::$operation, &[a, b.typed(a.ty)])
        }
    )+};
}

macro_rules! comparisons {
    ($($name:ident $test:ident)+) => {$(
        pub(super) fn $name(&self, a: Value, b: impl IntoValue) -> Value {
            self.compare(Test::$test, a, b)
        }
    )+};
}

impl Builder {
    /// The statements, and the number of registers of each size.
    pub(super) fn finish(self) -> (Block, [u32; 4]) {
        (self.block.take(), self.registers.map(Cell::into_inner))
    }

    /// A new register, with no value yet.
    pub(super) fn register(&self, ty: Type) -> Value {
        let count = &self.registers[Value::bits(ty, 0).width()];
        let source = Source::Register(count.replace(count.get() + 1));
        Value { ty, source }
    }

    fn push(&self, statement: Statement) {
        self.block.borrow_mut().push(statement);
    }

    pub(super) fn run(&self, operation: Operation, results: &[Value], arguments: &[Value]) {
        self.push(Statement::Do {
            operation,
            results: Values::from_slice(results),
            arguments: Values::from_slice(arguments),
        });
    }

    /// Runs an operation with a new register as its result.
    pub(super) fn value(&self, ty: Type, operation: Operation, arguments: &[Value]) -> Value {
        let result = self.register(ty);
        self.run(operation, &[result], arguments);
        result
    }

    /// A new register, to [`assign`](Self::assign) to.
    pub(super) fn variable(&self, initial: Value) -> Value {
        self.value(initial.ty, Operation::Move, &[initial])
    }

    pub(super) fn assign(&self, variable: Value, value: impl IntoValue) {
        self.run(Operation::Move, &[variable], &[value.typed(variable.ty)]);
    }

    fn nested(&self, write: impl FnOnce()) -> Block {
        let outer = self.block.take();
        write();
        self.block.replace(outer)
    }

    /// Predicates a few operations on a condition. They should write no new register, since `ptxas`
    /// would preserve its undefined old value.
    pub(super) fn guarded(&self, condition: Value, write: impl FnOnce()) {
        self.push(Statement::Guarded(condition, self.nested(write)));
    }

    pub(super) fn when(&self, condition: impl Into<Condition>, then: impl FnOnce()) {
        self.either(condition, then, || {});
    }

    pub(super) fn either(
        &self,
        condition: impl Into<Condition>,
        then: impl FnOnce(),
        otherwise: impl FnOnce(),
    ) {
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        self.push(Statement::If(condition.into(), then, otherwise));
    }

    pub(super) fn repeat(&self, unroll: Unroll, body: impl FnOnce()) {
        self.push(Statement::Loop(unroll, self.nested(body)));
    }

    pub(super) fn break_if(&self, condition: impl Into<Condition>) {
        self.push(Statement::Break(condition.into()));
    }

    pub(super) fn exit_unless(&self, condition: Value) {
        self.guarded(self.not(condition), || self.run(Operation::Exit, &[], &[]));
    }

    unary!(neg Neg abs Abs not Not);
    binary!(add Add sub Sub mul Mul mul_high MulHigh div Div rem Rem min Min max Max);
    binary!(and And or Or xor Xor);
    comparisons!(eq Eq ne Ne lt Lt gt Gt ge Ge);

    pub(super) fn compare(&self, test: Test, a: Value, b: impl IntoValue) -> Value {
        self.value(Type::Pred, Operation::Compare(test), &[a, b.typed(a.ty)])
    }

    pub(super) fn is_nan(&self, a: Value) -> Value {
        self.compare(Test::Unordered, a, a)
    }

    pub(super) fn select(&self, condition: Value, yes: Value, no: impl IntoValue) -> Value {
        let arguments = [yes, no.typed(yes.ty), condition];
        self.value(yes.ty, Operation::Select, &arguments)
    }

    /// `a * b + c`, in the type of `c`, which may be twice as wide as the factors.
    pub(super) fn mul_add(&self, a: Value, b: impl IntoValue, c: Value) -> Value {
        self.value(c.ty, Operation::MulAdd, &[a, b.typed(a.ty), c])
    }

    /// The whole product of two `u32`.
    pub(super) fn mul_wide(&self, a: Value, b: impl IntoValue) -> Value {
        self.value(Type::U64, Operation::Mul, &[a, b.typed(a.ty)])
    }

    pub(super) fn shl(&self, a: Value, bits: impl IntoValue) -> Value {
        self.value(a.ty, Operation::Shl, &[a, bits.typed(Type::U32)])
    }

    pub(super) fn shr(&self, a: Value, bits: impl IntoValue) -> Value {
        self.value(a.ty, Operation::Shr, &[a, bits.typed(Type::U32)])
    }

    pub(super) fn field(&self, a: Value, start: usize, len: usize) -> Value {
        let arguments = [a, start.typed(Type::U32), len.typed(Type::U32)];
        self.value(a.ty, Operation::Field, &arguments)
    }

    pub(super) fn permute(&self, low: Value, high: Value, selector: u32) -> Value {
        let arguments = [low, high, selector.typed(Type::U32)];
        self.value(Type::U32, Operation::Permute, &arguments)
    }

    pub(super) fn split(&self, a: Value) -> [Value; 2] {
        let ty = [Type::U16, Type::U32][a.ty.size() / 8];
        let halves = from_fn(|_| self.register(ty));
        self.run(Operation::Split, &halves, &[a]);
        halves
    }

    pub(super) fn join(&self, ty: Type, halves: [Value; 2]) -> Value {
        self.value(ty, Operation::Join, &halves)
    }

    /// Converts to the nearest float, or between integers as Rust's `as` does.
    pub(super) fn convert(&self, ty: Type, a: Value) -> Value {
        let are_integers = !ty.is_float() && !a.ty.is_float();
        if ty == a.ty || are_integers && ty.size() == a.ty.size() {
            return a.typed(ty);
        }
        self.round(Rounding::Nearest, ty, a)
    }

    pub(super) fn round(&self, rounding: Rounding, ty: Type, a: Value) -> Value {
        self.value(ty, Operation::Convert(rounding), &[a])
    }

    pub(super) fn special(&self, special: Special) -> Value {
        self.value(Type::U32, Operation::Special(special), &[])
    }

    pub(super) fn load(&self, access: Access, address: Value) -> Value {
        self.value(access.ty, Operation::Load(access), &[address])
    }

    pub(super) fn store(&self, access: Access, address: Value, values: &[Value]) {
        let arguments = [&[address], values].concat();
        self.run(Operation::Store(access), &[], &arguments);
    }

    pub(super) fn atomic(&self, atomic: Atomic, access: Access, arguments: &[Value]) -> Value {
        self.value(access.ty, Operation::Atomic(atomic, access), arguments)
    }

    /// The value of the lane whose index differs from this one's in `bits`. All of the warp's
    /// threads must take part.
    pub(super) fn shuffle(&self, a: Value, bits: Value) -> Value {
        if a.ty.size() == 8 {
            return self.join(a.ty, self.split(a).map(|half| self.shuffle(half, bits)));
        }
        self.value(a.ty, Operation::Shuffle, &[a, bits])
    }

    pub(super) fn barrier(&self) {
        self.run(Operation::Barrier, &[], &[]);
    }

    pub(super) fn barrier_any(&self, condition: Value) -> Value {
        self.value(Type::Pred, Operation::BarrierAny, &[condition])
    }
}

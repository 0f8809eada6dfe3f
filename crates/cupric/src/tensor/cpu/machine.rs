//! Interprets a plan's steps on one piece of its elements at a time. Each step has a "register": a
//! buffer for one piece of its results.

use std::ops::Range;
use std::slice;

use bytemuck::{Pod, Zeroable};
use num_traits::One;
use smallvec::SmallVec;

use super::memory::{Memory, Walk};
use super::operations::{self, Wide, with_class};
use super::prefetch;
use crate::DType;
use crate::tensor::class::{Primitive, with_type};
use crate::tensor::plan::{Axis, count};
use crate::tensor::program::{Op, Step};

/// A cache line. Registers are made of these, so that no vector straddles two.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// SAFETY: it has no padding, and any bytes are one.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

/// Zeroed room for this many bytes.
fn lines(bytes: usize) -> Vec<Line> {
    vec![Line::zeroed(); bytes.div_ceil(size_of::<Line>())]
}

pub(super) struct Machine<'a> {
    memory: &'a Memory<'a>,
    /// How each operand moves along the machine's axes.
    walks: SmallVec<[Walk; 4]>,
    /// The number of elements along those axes, and the most in a piece.
    len: usize,
    capacity: usize,
    /// The elements being computed, as row-major indices over the axes.
    piece: Range<usize>,
    /// Whether the piece follows the last one, so that the next is likely to follow it.
    is_streaming: bool,
    /// Each is empty until it is first needed.
    registers: Vec<Vec<Line>>,
    /// Where each step's result is: in its register, or in an operand's memory.
    results: Vec<*const u8>,
}

impl<'a> Machine<'a> {
    /// Makes an interpreter that walks `axes`, which are some of the plan's axes in any order, in
    /// pieces of up to `capacity` elements. `start` gives one of them a first index other than 0.
    pub(super) fn new(
        memory: &'a Memory<'a>,
        axes: &[Axis],
        start: Option<(usize, usize)>,
        capacity: usize,
    ) -> Self {
        let (plan, len) = (memory.plan, count(axes));
        let walk = |operand: usize| {
            let skipped = start.map_or(0, |(axis, index)| {
                index as isize * axes[axis].strides[operand]
            });
            Walk::new(axes, operand, plan.operands[operand].offset + skipped)
        };
        Self {
            memory,
            walks: (0..plan.operands.len()).map(walk).collect(),
            len,
            capacity: capacity.min(len),
            piece: 0..0,
            is_streaming: false,
            registers: vec![Vec::new(); plan.steps.len()],
            results: vec![std::ptr::null(); plan.steps.len()],
        }
    }

    /// Forgets the steps' results, and turns to other elements.
    pub(super) fn move_to(&mut self, piece: Range<usize>) {
        assert!(piece.len() <= self.capacity && piece.end <= self.len);
        self.is_streaming = !self.piece.is_empty() && self.piece.end == piece.start;
        self.piece = piece;
        self.results.fill(std::ptr::null());
    }

    /// A step's result. `W` is the Rust type of its class.
    #[inline(always)]
    pub(super) fn result_of<W: Pod>(&self, step: usize) -> &[W] {
        let ty = self.memory.plan.steps[step].ty;
        assert!(size_of::<W>() == ty.wide().size() && !self.results[step].is_null());
        // SAFETY: the step has been taken, so that many elements of its class are there.
        unsafe { slice::from_raw_parts(self.results[step].cast(), self.piece.len()) }
    }

    /// A step's register, for the caller to fill with the step's result.
    pub(super) fn register<W: Pod>(&mut self, step: usize) -> &mut [W] {
        let register = &mut self.registers[step];
        if register.is_empty() {
            *register = lines(self.capacity * size_of::<W>());
        }
        self.results[step] = register.as_mut_ptr().cast_const().cast();
        // SAFETY: the register has room for a whole piece. Its pointer above stays valid.
        unsafe { slice::from_raw_parts_mut(self.results[step].cast_mut().cast(), self.piece.len()) }
    }

    /// Takes `steps`, whose other arguments have results already.
    pub(super) fn compute(&mut self, steps: &[usize]) {
        self.compute_into(steps, None);
    }

    /// Takes `steps`, and stores the outputs with these numbers.
    pub(super) fn compute_and_store(&mut self, steps: &[usize], outputs: &[usize]) {
        let (memory, plan) = (self.memory, self.memory.plan);
        if steps.len() == outputs.len() && outputs.iter().all(|&output| self.copy(output)) {
            return;
        }
        // The last step can write straight to its target, if no load reads that.
        let direct = outputs.iter().find_map(|&output| {
            let (step, target) = (usize::from(plan.outputs[output]), plan.loads() + output);
            let is_apart = (0..plan.loads()).all(|load| !memory.shares(load, target));
            let is_computed = steps.last() == Some(&step) && plan.steps[step].op.arity() > 0;
            (is_apart && is_computed).then(|| Some((output, self.in_memory(target)?)))?
        });
        self.compute_into(steps, direct.map(|(_, start)| start));
        if let [real, imaginary] = *outputs
            && self.store_pairs([real, imaginary])
        {
            return;
        }
        for &output in outputs {
            let (step, target) = (usize::from(plan.outputs[output]), plan.loads() + output);
            if direct.is_none_or(|(done, _)| done != output) {
                self.store(step, target);
            }
        }
    }

    /// Copies an output's bytes if it is just a load, and returns whether it did.
    fn copy(&self, output: usize) -> bool {
        let plan = self.memory.plan;
        let step = &plan.steps[usize::from(plan.outputs[output])];
        // Loading a `bool` makes any nonzero byte 1.
        let (Op::Load(load), false) = (step.op, step.ty == DType::Bool) else {
            return false;
        };
        let operands = [load.into(), plan.loads() + output];
        plan.operands[operands[0]].access.is_some()
            && (self.memory).copy(operands, operands.map(|at| &self.walks[at]), &self.piece)
    }

    /// Stores two outputs together if they are the parts of contiguous complex numbers, and returns
    /// whether it did.
    fn store_pairs(&self, outputs: [usize; 2]) -> bool {
        let plan = self.memory.plan;
        let targets = outputs.map(|output| plan.loads() + output);
        let offsets = targets.map(|target| self.walks[target].spaced(&self.piece, 2));
        let (ty, steps) = (
            plan.operands[targets[0]].ty,
            outputs.map(|output| plan.outputs[output].into()),
        );
        match offsets {
            [Some(real), Some(imaginary)]
                if imaginary == real + 1
                    && ty == ty.wide()
                    && self.memory.shares(targets[0], targets[1]) =>
            {
                with_class!(ty, W => self.memory.store_pairs(targets[0], real, steps.map(|step| self.result_of::<W>(step))));
                true
            }
            _ => false,
        }
    }

    /// Stores a step's result to the operand `target`.
    pub(super) fn store(&self, step: usize, target: usize) {
        let (memory, walk) = (self.memory, &self.walks[target]);
        with_type!(memory.plan.operands[target].ty, T => {
            memory.store::<T>(target, walk, &self.piece, self.result_of(step))
        });
    }

    /// The last step writes to `target` if there is one, and not to its register.
    fn compute_into(&mut self, steps: &[usize], target: Option<*mut u8>) {
        let mut upcoming = SmallVec::<[_; 8]>::new();
        let mut computed = SmallVec::<[_; 32]>::new();
        for &number in steps {
            let step = &self.memory.plan.steps[number];
            match step.op {
                Op::Scalar(at) => with_class!(step.ty, W => self.scalar::<W>(number, at.into())),
                Op::Load(load) if self.repeats(number, load.into()) => {}
                Op::Load(load) if let Some(start) = self.readable(number, load.into()) => {
                    self.results[number] = start;
                    let bytes = self.piece.len() * step.ty.size();
                    upcoming.extend(
                        self.is_streaming
                            .then_some((start.wrapping_add(bytes), bytes)),
                    );
                }
                _ => computed.push(number),
            }
        }
        for (part, &number) in computed.iter().enumerate() {
            // Memory would be idle while steps work on registers, so each step prefetches part of
            // the next piece.
            for &(start, bytes) in &upcoming {
                let [from, to] = [part, part + 1].map(|part| bytes * part / computed.len());
                prefetch(start.wrapping_add(from), to - from);
            }
            let step = &self.memory.plan.steps[number];
            let start = match target {
                Some(target) if part + 1 == computed.len() => target,
                _ => with_class!(step.ty, W => self.register::<W>(number).as_mut_ptr().cast()),
            };
            self.results[number] = start;
            // SAFETY: a piece fits there, and no earlier step's result is there.
            unsafe { self.take(step, start) };
        }
    }

    fn scalar<W: Pod>(&mut self, step: usize, scalar: usize) {
        if self.registers[step].is_empty() {
            self.registers[step] = lines(self.capacity * size_of::<W>());
            let scalar = self.memory.plan.scalars[scalar].wide::<W>();
            bytemuck::cast_slice_mut(&mut self.registers[step]).fill(scalar);
        }
        self.results[step] = self.registers[step].as_ptr().cast();
    }

    /// Gives a load its result from a table, if its elements repeat with a short period, as a bias
    /// does. Returns whether it did.
    fn repeats(&mut self, step: usize, load: usize) -> bool {
        let ty = self.memory.plan.steps[step].ty;
        let is_short =
            |period: &usize| *period <= 4 * self.capacity && period + self.capacity <= self.len / 2;
        let Some(period) = self.walks[load].period().filter(is_short) else {
            return false;
        };
        let (len, size) = (period + self.capacity, ty.wide().size());
        if self.registers[step].is_empty() {
            let mut table = lines(len * size);
            with_type!(ty, T => {
                let values = &mut bytemuck::cast_slice_mut(&mut table)[..len];
                self.memory.load::<T>(load, &self.walks[load], &(0..len), values)
            });
            self.registers[step] = table;
        }
        let table = self.registers[step].as_ptr().cast::<u8>();
        self.results[step] = table.wrapping_add(self.piece.start % period * size);
        true
    }

    /// The address of a load's piece, if it can be read in place rather than copied to a register.
    fn readable(&self, step: usize, load: usize) -> Option<*const u8> {
        let plan = self.memory.plan;
        // If the load is a result and shares its target's storage, the store could overlap it.
        let is_overwritten = (plan.outputs.iter().zip(plan.loads()..)).any(|(&result, target)| {
            usize::from(result) == step && self.memory.shares(load, target)
        });
        self.in_memory(load)
            .filter(|_| !is_overwritten)
            .map(<*mut u8>::cast_const)
    }

    /// The address of an operand's piece, if it lies in memory as it would in a register.
    fn in_memory(&self, operand: usize) -> Option<*mut u8> {
        let own = self.memory.plan.operands[operand];
        let offset = (own.ty == own.ty.wide() && own.access.is_some())
            .then(|| self.walks[operand].spaced(&self.piece, 1))??;
        Some(
            self.memory
                .at::<u8>(operand, offset * own.ty.size() as isize),
        )
    }

    /// # Safety
    /// `start` has room for a piece of the step's class, where no argument's result lies.
    unsafe fn take(&self, step: &Step, start: *mut u8) {
        macro_rules! elements {
            () => {
                // SAFETY: the caller's promise.
                unsafe { slice::from_raw_parts_mut(start.cast(), self.piece.len()) }
            };
        }
        let [first, second, third] = [0, 1, 2].map(|position| step.argument(position));
        let from = self.memory.plan.steps[first].ty;
        match step.op {
            Op::Load(load) => with_type!(step.ty, T => {
                let load = usize::from(load);
                self.memory.load::<T>(load, &self.walks[load], &self.piece, elements!())
            }),
            Op::Fetch(load) => {
                with_type!(step.ty, T => self.fetch::<T>(step, load.into(), elements!()))
            }
            Op::Put | Op::PutAdd => with_type!(step.ty, T => self.put::<T>(step)),
            Op::Within(check) => self.within(step, check, elements!()),
            Op::NonZero(check) => {
                with_class!(from, W => self.non_zero::<W>(step, check, elements!()))
            }
            Op::Convert if from == DType::F64 && step.ty.is_narrow_float() => {
                operations::round_to_odd(self.result_of(first), elements!())
            }
            Op::Convert => with_class!(from, F => with_class!(step.ty, W => {
                operations::convert::<F, W>(self.result_of(first), elements!())
            })),
            Op::Eq | Op::Ne | Op::Lt | Op::Le => with_class!(from, W => {
                let arguments = [first, second].map(|step| self.result_of::<W>(step));
                operations::compare(step.op, arguments, elements!())
            }),
            Op::Select | Op::Fallback => with_class!(step.ty, W => {
                let choices = [second, third].map(|step| self.result_of::<W>(step));
                operations::select(self.result_of(first), choices, elements!())
            }),
            op => with_class!(step.ty, W => {
                let second = if op.arity() == 1 { first } else { second };
                W::apply(op, [first, second].map(|step| self.result_of(step)), elements!())
            }),
        }
        if step.must_narrow() {
            with_type!(step.ty, T => operations::narrow::<T>(elements!()));
        }
    }

    /// For each position of the piece whose index is valid, calls `visit` with the position and the
    /// offset of the indexed element.
    fn picked(
        &self,
        operand: usize,
        [indices, strides]: [usize; 2],
        mut visit: impl FnMut(usize, isize),
    ) {
        let (indices, axis_stride) = (
            self.result_of::<i64>(indices),
            self.result_of::<i64>(strides)[0],
        );
        self.walks[operand].runs(&self.piece, |offset, stride, positions| {
            for (position, at) in positions
                .zip(0..)
                .filter(|(position, _)| indices[*position] >= 0)
            {
                visit(
                    position,
                    offset + at * stride + (indices[position] * axis_stride) as isize,
                );
            }
        });
    }

    fn fetch<T: Primitive>(&self, step: &Step, load: usize, values: &mut [T::Wide]) {
        values.fill(T::Wide::zeroed());
        self.picked(
            load,
            [step.argument(0), step.argument(1)],
            |position, offset| {
                // SAFETY: the index lies within its axis.
                values[position] =
                    T::from_stored(unsafe { self.memory.at::<T::Stored>(load, offset).read() })
                        .widen();
            },
        );
    }

    fn put<T: Primitive<Wide: Wide>>(&self, step: &Step) {
        let (target, values) = (
            self.memory.plan.loads(),
            self.result_of::<T::Wide>(step.argument(0)),
        );
        self.picked(
            target,
            [step.argument(1), step.argument(2)],
            |position, offset| {
                let (place, value) = (
                    self.memory.at::<T::Stored>(target, offset),
                    values[position],
                );
                // SAFETY: the index lies within its axis, and no other thread has this part of the target.
                unsafe {
                    let sum = (step.op == Op::PutAdd)
                        .then(|| T::from_stored(place.read()).widen().plus(value));
                    place
                        .cast::<T>()
                        .write(sum.map_or_else(|| T::exactly(value), T::narrow));
                }
            },
        );
    }

    fn within(&self, step: &Step, check: u8, checked: &mut [i64]) {
        let len = self.result_of::<i64>(step.argument(1))[0];
        for (checked, &index) in checked
            .iter_mut()
            .zip(self.result_of::<i64>(step.argument(0)))
        {
            *checked = if index < 0 { index + len } else { index };
            if !(0..len).contains(checked) {
                *checked = -1;
                self.memory.failure.get_or_init(|| (check, [index, len]));
            }
        }
    }

    fn non_zero<W: Wide + One>(&self, step: &Step, check: u8, checked: &mut [W]) {
        checked.copy_from_slice(self.result_of(step.argument(0)));
        if !checked.contains(&W::zeroed()) {
            return;
        }
        for (at, value) in checked.iter_mut().enumerate() {
            if *value == W::zeroed() {
                *value = W::one();
                let number = |position| self.result_of::<i64>(step.argument(position))[at];
                self.memory
                    .failure
                    .get_or_init(|| (check, [1, 2].map(number)));
            }
        }
    }
}

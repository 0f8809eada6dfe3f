//! A fused group, which is the work of one kernel, and its loop nest.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::axes::AxisSet;
use super::check::Check;
use super::layout::Shape;
use super::program::{Op, Step, Steps, uniform_steps};
use super::scalar::Scalar;
use super::storage::{Load, Storage};
use crate::DType;
use crate::runtime::{Access, Mode};

/// With these limits a kernel's arguments fit in 4 KiB.
pub(super) const MAX_OPERANDS: usize = 40;
pub(super) const MAX_SCALARS: usize = 64;

/// Steps that run for each index of `shape`, which has no empty axis when it reaches a back end.
///
/// Every step is needed by an output. A load may share memory with a target only if the two have
/// the same layout, and the group has that one output. In a group of rows, that output is then not
/// one for each row.
#[derive(Default)]
pub(super) struct Group {
    pub(super) shape: Shape,
    pub(super) anchor: Anchor,
    pub(super) steps: Steps,
    pub(super) loads: SmallVec<[Load; 2]>,
    pub(super) scalars: SmallVec<[Scalar; 2]>,
    pub(super) checks: SmallVec<[&'static Check; 1]>,
    pub(super) outputs: SmallVec<[Output; 1]>,
}

/// A step whose results are stored. The target has the step's type.
pub(super) struct Output {
    pub(super) step: u8,
    pub(super) target: Load,
}

/// How a group reduces. All its reductions are along the same axes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Anchor {
    /// No step is a reduction.
    #[default]
    None,
    /// One pass over the elements. No reduction depends on another, and the outputs' steps are
    /// [uniform](super::program::uniform_steps), with targets whose strides along these axes are 0.
    /// The steps before the reductions are the prologue. The others are the epilogue, which runs
    /// once for each result. A uniform step can be in both.
    Totals(AxisSet),
    /// Each row is reduced, and its totals are used again along the row. The axes merge into one in
    /// the [`LoopPlan`]. An output is one for each row if its target's stride along the row is 0,
    /// and its step is then uniform.
    Rows(AxisSet),
}

pub(super) type Accesses<'a> = SmallVec<[Access<'a>; 6]>;

/// A group's loops, with axes merged where strides allow.
pub(super) struct LoopPlan {
    pub(super) steps: Steps,
    pub(super) scalars: SmallVec<[Scalar; 2]>,
    pub(super) checks: SmallVec<[&'static Check; 1]>,
    /// The step of each output.
    pub(super) outputs: SmallVec<[u8; 4]>,
    /// The loads, and then the target of each output.
    pub(super) operands: SmallVec<[Operand; 4]>,
    /// The kept axes, and then the reduced ones. There is at least one kept axis, and with an anchor
    /// at least one reduced axis. The last of each kind is innermost.
    pub(super) axes: SmallVec<[Axis; 2]>,
    /// The index of the first reduced axis, or the number of axes if none is reduced.
    pub(super) split: usize,
    pub(super) anchor: Anchor,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) ty: DType,
    /// The index of the operand's access, or `None` if each element's value is its offset.
    pub(super) access: Option<u8>,
    pub(super) offset: isize,
}

#[derive(Clone)]
pub(super) struct Axis {
    pub(super) len: usize,
    /// For each operand, in elements.
    pub(super) strides: SmallVec<[isize; 4]>,
}

impl Anchor {
    pub(super) fn axes(self) -> AxisSet {
        match self {
            Self::None => AxisSet::NONE,
            Self::Totals(axes) | Self::Rows(axes) => axes,
        }
    }
}

impl LoopPlan {
    pub(super) fn of(group: &Group) -> (Self, Accesses<'_>) {
        let mut accesses = Accesses::new();
        let operands = group.operands(&mut accesses).collect();
        (Self::with_operands(group, operands), accesses)
    }

    /// The plan of a group whose targets may be placeholders. Every stored operand has access 0.
    pub(super) fn without_accesses(group: &Group) -> Self {
        let operand = |load: &Load| Operand {
            ty: load.ty,
            access: load.storage.as_ref().map(|_| 0),
            offset: load.layout.offset,
        };
        Self::with_operands(group, group.places().map(operand).collect())
    }

    fn with_operands(group: &Group, operands: SmallVec<[Operand; 4]>) -> Self {
        let mut axes = group.merged_axes(false);
        let split = axes.len();
        if group.anchor != Anchor::None {
            axes.extend(group.merged_axes(true));
        }
        Self {
            steps: group.steps.clone(),
            scalars: group.scalars.clone(),
            checks: group.checks.clone(),
            outputs: group.outputs.iter().map(|output| output.step).collect(),
            operands,
            axes,
            split,
            anchor: group.anchor,
        }
    }

    /// The number of loads, which is also the number of the first target among the operands.
    pub(super) fn loads(&self) -> usize {
        self.operands.len() - self.outputs.len()
    }

    /// Whether an operand's strides along the reduced axes are all 0.
    pub(super) fn is_uniform(&self, operand: usize) -> bool {
        (self.axes[self.split..].iter()).all(|axis| axis.strides[operand] == 0)
    }

    /// Whether elements that are adjacent in memory reduce into different results, as in a column
    /// sum.
    pub(super) fn reduces_across(&self) -> bool {
        let [kept, reduced] = [self.split, self.axes.len()].map(|end| &self.axes[end - 1]);
        let distance = |axis: &Axis, load: usize| axis.strides[load].unsigned_abs().wrapping_sub(1);
        let loads = (0..self.loads()).filter(|&load| self.operands[load].access.is_some());
        let moving = loads.filter(|&load| kept.strides[load] != 0 && reduced.strides[load] != 0);
        let vote = |load| distance(reduced, load).cmp(&distance(kept, load)) as isize;
        kept.len > 1 && (reduced.len == 1 || moving.map(vote).sum::<isize>() > 0)
    }
}

impl Axis {
    /// Whether this axis and the outer axis `slower` can be merged into one.
    fn continues(&self, slower: &Self) -> bool {
        let mut pairs = self.strides.iter().zip(&slower.strides);
        pairs.all(|(own, other)| own.checked_mul(self.len as isize) == Some(*other))
    }
}

impl Group {
    #[inline]
    pub(super) fn new(shape: Shape, anchor: Anchor) -> Self {
        Self {
            shape,
            anchor,
            steps: SmallVec::new(),
            loads: SmallVec::new(),
            scalars: SmallVec::new(),
            checks: SmallVec::new(),
            outputs: SmallVec::new(),
        }
    }

    /// A group that copies elements.
    pub(super) fn copying(shape: &Shape, from: &Load, to: &Load) -> Self {
        let mut group = Self::new(shape.clone(), Anchor::None);
        for part in 0..from.ty.parts() {
            let (step, target) = (part as u8, to.part(part));
            group.steps.push(Step {
                op: Op::Load(step),
                ty: target.ty,
                arguments: [0; 3],
            });
            group.loads.push(from.part(part));
            group.outputs.push(Output { step, target });
        }
        group
    }

    /// Makes `place` the target of the only output, or of the two that give complex elements.
    pub(super) fn aim_at(&mut self, place: &Load) {
        for (part, output) in self.outputs.iter_mut().enumerate() {
            output.target = place.part(part);
        }
    }

    pub(super) fn uniform_steps(&self) -> Vec<bool> {
        uniform_steps(&self.steps, |load| {
            let mut strides = self.loads[load].layout.strides.iter().enumerate();
            strides.all(|(axis, &stride)| stride == 0 || !self.anchor.axes().has(axis))
        })
    }

    fn targets(&self) -> impl Iterator<Item = &Load> {
        self.outputs.iter().map(|output| &output.target)
    }

    /// The loads, and then the targets.
    #[inline]
    pub(super) fn places(&self) -> impl Iterator<Item = &Load> {
        self.loads.iter().chain(self.targets())
    }

    /// An operand for each of [`places`](Self::places). Iterating fills `accesses`, starting with
    /// the targets'.
    #[inline]
    pub(super) fn operands<'a>(
        &'a self,
        accesses: &mut Accesses<'a>,
    ) -> impl Iterator<Item = Operand> {
        let mut number = move |storage: &'a Storage, is_written: bool| {
            let region = storage.region();
            let is_same =
                |known: &Access<'_>| std::ptr::eq(known.region.allocation, region.allocation);
            accesses.iter().position(is_same).unwrap_or_else(|| {
                accesses.push(region.access(if is_written {
                    self.mode(storage)
                } else {
                    Mode::Read
                }));
                accesses.len() - 1
            }) as u8
        };
        self.targets()
            .for_each(|target| _ = number(target.storage(), true));
        self.places().map(move |load| Operand {
            ty: load.ty,
            access: load.storage.as_ref().map(|storage| number(storage, false)),
            offset: load.layout.offset,
        })
    }

    /// How the outputs write a storage.
    fn mode(&self, storage: &Storage) -> Mode {
        let mut bytes = 0;
        for target in self.targets().filter(|target| target.is_of(storage)) {
            bytes += target.layout.distinct_len(&self.shape) * target.ty.size();
        }
        if bytes == storage.region().len
            && !self.is_scatter()
            && !self.loads.iter().any(|load| load.is_of(storage))
        {
            Mode::Overwrite
        } else {
            Mode::Update
        }
    }

    pub(super) fn is_scatter(&self) -> bool {
        self.steps.last().is_some_and(|step| step.op.is_scatter())
    }

    /// The group's name in errors.
    pub(super) fn name(&self) -> &'static str {
        match self.checks[..] {
            [check] => check.name,
            _ => "a tensor operation",
        }
    }

    /// The reduced or the kept axes, outermost first. There is always at least one.
    fn merged_axes(&self, is_reduced: bool) -> SmallVec<[Axis; 2]> {
        let (shape, reduced) = (&self.shape, self.anchor.axes());
        let is_member = |&axis: &usize| shape[axis] > 1 && reduced.has(axis) == is_reduced;
        let mut order: Shape = (0..shape.len()).filter(is_member).collect();
        if let Some(guide) = self.guide() {
            // Broadcast axes, with stride 0, go outermost.
            order.sort_by_key(|&axis| {
                Reverse(guide.layout.strides[axis].unsigned_abs().wrapping_sub(1))
            });
        }
        let mut axes = SmallVec::<[Axis; 2]>::new();
        for axis in order {
            let next = Axis {
                len: shape[axis],
                strides: (self.places().map(|load| load.layout.strides[axis])).collect(),
            };
            match axes.last_mut() {
                Some(last) if next.continues(last) => {
                    *last = Axis {
                        len: last.len * next.len,
                        ..next
                    }
                }
                _ => axes.push(next),
            }
        }
        if axes.is_empty() {
            axes.push(Axis {
                len: 1,
                strides: self.places().map(|_| 0).collect(),
            });
        }
        axes
    }

    /// The operand whose strides decide the order of the loops.
    fn guide(&self) -> Option<&Load> {
        let moving_axes = |load: &&Load| {
            let strides = load.layout.strides.iter();
            strides.filter(|stride| **stride != 0).count()
        };
        let stored = self.loads.iter().filter(|load| load.storage.is_some());
        match self.anchor {
            Anchor::None if self.is_scatter() => None,
            Anchor::None => self.targets().next(),
            Anchor::Totals(_) | Anchor::Rows(_) => stored.rev().max_by_key(moving_axes),
        }
    }
}

pub(super) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

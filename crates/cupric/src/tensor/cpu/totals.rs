//! The running totals of one reduction, for some rows. They are kept in 64 bits.

use std::convert::identity;

use bytemuck::{cast_slice, cast_slice_mut};
use num_traits::{AsPrimitive, One};

use super::machine::Machine;
use super::operations::{self, Wide, maximum, minimum, with_class};
use super::{PIECE, vectorised};
use crate::DType;
use crate::tensor::class::{Class, with_type};
use crate::tensor::kernels::cumulate::{join, split};
use crate::tensor::plan::LoopPlan;
use crate::tensor::program::{Op, Reduce, Step};

/// Number of independent accumulators for a run of elements, so that additions overlap.
const LANES: usize = 16;

pub(super) struct Totals {
    reduction: Reduce,
    step: Step,
    /// The type of the terms.
    ty: DType,
    /// For a sum of `f64`, the one part of each [`split`] term that is added.
    part: Option<usize>,
    /// The bits of each row's total.
    values: Vec<u64>,
    /// Where each row's extreme is, if that is asked for.
    indices: Vec<i64>,
}

/// Evaluates `$body` with `$join` as the function that joins two numbers in a reduction.
macro_rules! with_join {
    ($reduction:expr, $join:ident => $body:expr) => {
        with_join!(@ $reduction, $join, $body, Sum | QuickSum: Wide::plus, Prod: Wide::times,
            Min | ArgMin: minimum, Max | ArgMax: maximum)
    };
    (@ $reduction:expr, $join:ident, $body:expr, $($($variant:ident)|+: $function:expr),+) => {
        match $reduction {
            $($(Reduce::$variant)|+ => {
                let $join = $function;
                $body
            })+
        }
    };
}

fn start<W: Wide + One>(reduction: Reduce) -> W {
    match reduction {
        Reduce::Sum | Reduce::QuickSum => W::zeroed(),
        Reduce::Prod => W::one(),
        Reduce::Min | Reduce::ArgMin => W::GREATEST,
        Reduce::Max | Reduce::ArgMax => W::LEAST,
    }
}

/// Whether two extremes are the same, as all NaNs are.
#[inline(always)]
#[allow(clippy::eq_op, reason = "it finds a NaN")]
fn ties<W: Wide>(a: W, b: W) -> bool {
    (a == b) | (a != a) & (b != b)
}

/// Joins an extreme at an index to the one so far.
#[inline(always)]
fn join_at<T: Wide>(
    join: impl Fn(T, T) -> T,
    (total, at): (&mut T, &mut i64),
    (value, index): (T, i64),
) {
    let (old, new) = (*total, join(*total, value));
    let kept = if ties(old, new) { *at } else { i64::MAX };
    (*total, *at) = (
        new,
        if ties(value, new) {
            kept.min(index)
        } else {
            kept
        },
    );
}

/// The total of at most a piece of terms.
#[inline(always)]
fn fold<W: Copy, T: Copy>(
    values: &[W],
    start: T,
    term: impl Fn(W) -> T,
    join: impl Fn(T, T) -> T,
) -> T {
    // Long runs fill several vectors, so that no step waits for the one before it.
    let (long, values) = values.as_chunks::<{ 4 * LANES }>();
    let (runs, rest) = values.as_chunks::<LANES>();
    let total = rest
        .iter()
        .fold(start, |total, &value| join(total, term(value)));
    if long.is_empty() && runs.is_empty() {
        return total;
    }
    let mut lanes = [start; LANES];
    if !long.is_empty() {
        let mut all = [start; 4 * LANES];
        for run in long {
            for (lane, &value) in all.iter_mut().zip(run) {
                *lane = join(*lane, term(value));
            }
        }
        for (lane, at) in lanes.iter_mut().zip(0..) {
            *lane = join(
                join(all[at], all[at + LANES]),
                join(all[at + 2 * LANES], all[at + 3 * LANES]),
            );
        }
    }
    for run in runs {
        for (lane, &value) in lanes.iter_mut().zip(run) {
            *lane = join(*lane, term(value));
        }
    }
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] = join(lanes[lane], lanes[lane + half]));
    }
    join(total, lanes[0])
}

impl Totals {
    /// The totals of no terms, for the step with this number.
    pub(super) fn new(plan: &LoopPlan, number: usize, rows: usize, part: Option<usize>) -> Self {
        let step = plan.steps[number];
        let (Op::Reduce(reduction), ty) = (step.op, plan.steps[step.argument(0)].ty) else {
            unreachable!("the step is a reduction")
        };
        let start = with_class!(ty, W => bytemuck::cast(start::<<W as Wide>::Total>(reduction)));
        let has_indices = matches!(reduction, Reduce::ArgMin | Reduce::ArgMax);
        Self {
            reduction,
            step,
            ty,
            part,
            values: vec![start; rows],
            indices: vec![i64::MAX; if has_indices { rows } else { 0 }],
        }
    }

    /// Adds the machine's piece, which has equally many consecutive terms for each row.
    pub(super) fn add_along(&mut self, machine: &Machine<'_>) {
        with_class!(self.ty, W => self.along::<W>(machine))
    }

    fn along<W: Wide<Total: One> + One>(&mut self, machine: &Machine<'_>) {
        let (values, reduction) = (
            machine.result_of::<W>(self.step.argument(0)),
            self.reduction,
        );
        let len = values.len() / self.values.len();
        let totals: &mut [W::Total] = cast_slice_mut(&mut self.values);
        let (rows, first) = (
            totals.iter_mut().zip(values.chunks_exact(len)),
            start(reduction),
        );
        macro_rules! each_piece {
            ($rows:expr, $join:expr, |$piece:ident| $total:expr) => {
                vectorised(
                    #[inline(always)]
                    || {
                        for (total, row) in $rows {
                            for $piece in row.chunks(PIECE) {
                                *total = $join(*total, $total);
                            }
                        }
                    },
                )
            };
        }
        let own = start::<W>(reduction);
        match (reduction, self.part) {
            (_, Some(part)) => {
                let rows = cast_slice_mut::<_, f64>(&mut self.values).iter_mut();
                let rows = rows.zip(cast_slice::<_, f64>(values).chunks_exact(len));
                each_piece!(rows, f64::plus, |piece| fold(
                    piece,
                    0.0,
                    |term| split(term)[part],
                    f64::plus
                ))
            }
            (Reduce::Sum | Reduce::QuickSum, _) => {
                each_piece!(rows, Wide::plus, |piece| fold(
                    piece,
                    first,
                    W::as_,
                    Wide::plus
                ))
            }
            (Reduce::Prod, _) => each_piece!(rows, Wide::times, |piece| fold(
                piece,
                first,
                W::as_,
                Wide::times
            )),
            (Reduce::Min, _) => {
                each_piece!(rows, minimum, |piece| fold(piece, own, identity, minimum)
                    .as_())
            }
            (Reduce::Max, _) => {
                each_piece!(rows, maximum, |piece| fold(piece, own, identity, maximum)
                    .as_())
            }
            (Reduce::ArgMin, _) => self.find_along(machine, own, minimum, minimum),
            (Reduce::ArgMax, _) => self.find_along(machine, own, maximum, maximum),
        }
    }

    fn find_along<W: Wide>(
        &mut self,
        machine: &Machine<'_>,
        start: W,
        join: impl Fn(W, W) -> W + Copy,
        join_totals: impl Fn(W::Total, W::Total) -> W::Total + Copy,
    ) {
        let values = machine.result_of::<W>(self.step.argument(0));
        let indices = machine.result_of::<i64>(self.step.argument(1));
        let len = values.len() / self.values.len();
        let totals = cast_slice_mut::<_, W::Total>(&mut self.values)
            .iter_mut()
            .zip(&mut self.indices);
        let rows = values.chunks_exact(len).zip(indices.chunks_exact(len));
        vectorised(
            #[inline(always)]
            || {
                for (total, (values, indices)) in totals.zip(rows) {
                    let extreme = fold(values, start, identity, join);
                    // Most pieces of a long row do not reach the extreme so far.
                    if ties(extreme.as_(), join_totals(*total.0, extreme.as_())) {
                        let at = |(&value, &index)| {
                            if ties(value, extreme) {
                                index
                            } else {
                                i64::MAX
                            }
                        };
                        let index = values.iter().zip(indices).map(at).fold(i64::MAX, i64::min);
                        join_at(join_totals, total, (extreme.as_(), index));
                    }
                }
            },
        );
    }

    /// Adds the machine's piece, which has a term for each row, once or more.
    pub(super) fn add_across(&mut self, machine: &Machine<'_>) {
        let (first, has_indices) = (self.step.argument(0), !self.indices.is_empty());
        let indices = if has_indices {
            machine.result_of(self.step.argument(1))
        } else {
            &[][..]
        };
        match self.part {
            Some(part) => {
                self.across::<f64>(machine.result_of(first), indices, |term| split(term)[part])
            }
            None => {
                with_class!(self.ty, W => self.across::<W>(machine.result_of(first), indices, W::as_))
            }
        }
    }

    /// Adds the totals of later terms of the same rows.
    pub(super) fn add(&mut self, later: &Self) {
        with_class!(self.ty.widest(), T => self.across::<T>(cast_slice(&later.values), &later.indices, T::as_))
    }

    fn across<W: Wide>(&mut self, values: &[W], indices: &[i64], term: impl Fn(W) -> W::Total) {
        let totals = cast_slice_mut::<_, W::Total>(&mut self.values);
        let rows = totals.len();
        with_join!(self.reduction, join => vectorised(
            #[inline(always)]
            || for (number, values) in values.chunks_exact(rows).enumerate() {
                let pairs = totals.iter_mut().zip(values);
                if indices.is_empty() {
                    pairs.for_each(|(total, &value)| *total = join(*total, term(value)));
                    continue;
                }
                let indices = self.indices.iter_mut().zip(&indices[number * rows..]);
                for ((total, &value), (at, &index)) in pairs.zip(indices) {
                    join_at(join, (total, at), (term(value), index));
                }
            },
        ))
    }

    /// Whether a sum of `f64` may have overflowed on the way.
    pub(super) fn has_overflowed(&self) -> bool {
        let is_infinite = |&bits: &u64| !f64::from_bits(bits).is_finite();
        self.reduction == Reduce::Sum
            && self.ty == DType::F64
            && self.values.iter().any(is_infinite)
    }

    /// Gives the step with this number its result in `rows`. `parts` are the sums of the split
    /// terms, if the sum [has overflowed](Self::has_overflowed).
    pub(super) fn finish(
        mut self,
        plan: &LoopPlan,
        number: usize,
        parts: Option<[&Self; 2]>,
        rows: &mut Machine<'_>,
    ) {
        let ty = self.step.ty;
        if !self.indices.is_empty() {
            return rows.register(number).copy_from_slice(&self.indices);
        }
        if self.reduction == Reduce::Sum && self.ty.is_float() {
            let Op::Scalar(divisor) = plan.steps[self.step.argument(1)].op else {
                unreachable!("a divisor is a scalar")
            };
            let divisor = plan.scalars[usize::from(divisor)].wide::<f64>();
            for (row, total) in cast_slice_mut::<_, f64>(&mut self.values)
                .iter_mut()
                .enumerate()
            {
                *total = match parts.filter(|_| !total.is_finite()) {
                    Some(parts) => {
                        join(parts.map(|part| f64::from_bits(part.values[row])), divisor)
                    }
                    None => *total / divisor,
                };
            }
        }
        match self.ty.widest().class() {
            Class::F64 if ty.is_narrow_float() => {
                operations::round_to_odd(cast_slice(&self.values), rows.register(number))
            }
            Class::F64 => {
                with_class!(ty, W => operations::convert::<f64, W>(cast_slice(&self.values), rows.register(number)))
            }
            _ => {
                with_class!(ty, W => operations::convert::<i64, W>(cast_slice(&self.values), rows.register(number)))
            }
        }
        // An extreme is one of the terms, so it needs no rounding.
        if ty != ty.wide() && !matches!(self.reduction, Reduce::Min | Reduce::Max) {
            with_type!(ty, T => operations::narrow::<T>(rows.register(number)));
        }
    }
}

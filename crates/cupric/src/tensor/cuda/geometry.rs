//! How a plan is divided among blocks and threads.

use super::forms::divide_row;
use crate::tensor::codegen::{Form, Structure, Word, partial_words};
use crate::tensor::plan::LoopPlan;
use crate::{Error, ErrorKind, Properties, Result};

/// Number of waves of blocks in a reduction. A partial last wave would leave memory idle, and more
/// waves would leave more partial totals to add up.
const WAVES: usize = 2;
pub(super) const MAX_COUNTERS: usize = 4096;

pub(super) struct Geometry {
    pub(super) structure: Structure,
    pub(super) grid: [u32; 2],
    /// Length in `u64`s of the scratch buffer for partial totals. It is 0 unless several blocks
    /// share a total.
    pub(super) partials: usize,
    /// The kernel's arguments, with addresses and scalars left at 0.
    pub(super) words: Vec<u64>,
}

impl Geometry {
    pub(super) fn of(
        plan: &LoopPlan,
        structure: Structure,
        blocks_at_once: usize,
        gpu: &Properties,
    ) -> Result<Self> {
        let len = structure.words();
        let mut geometry = Self {
            structure,
            grid: [1; 2],
            partials: 0,
            words: vec![0; len],
        };
        let [units, reduced_units] = geometry.describe(plan);
        let (threads, passes) = (geometry.structure.threads(), geometry.structure.passes());
        let blocks = match geometry.structure.form {
            Form::Each => units.div_ceil(threads * passes),
            Form::Tiles => units,
            Form::Rows(_) => {
                let (lanes, share) = divide_row(plan.axes[plan.split].len);
                geometry.set(Word::Share, share as u64);
                geometry.set(Word::LowBits, lanes.ilog2().into());
                units.div_ceil(threads / lanes)
            }
            Form::Totals { is_across } => {
                let lanes = if is_across {
                    let lanes = reduced_units.div_ceil(passes).next_power_of_two();
                    lanes.min(threads / units.min(32).next_power_of_two())
                } else {
                    // Aim for two loop iterations per lane, but keep enough lanes to read whole
                    // cache lines.
                    (reduced_units.div_ceil(2 * passes).max(reduced_units.min(8)))
                        .min(threads)
                        .next_power_of_two()
                };
                let members = threads / lanes;
                geometry.set(
                    Word::LowBits,
                    (if is_across { members } else { lanes }).ilog2().into(),
                );
                let (groups, rounds) = (
                    units.div_ceil(members),
                    reduced_units.div_ceil(lanes * passes),
                );
                let splits = (blocks_at_once * WAVES / groups).clamp(1, rounds.div_ceil(4));
                if splits > 1 && groups <= MAX_COUNTERS {
                    geometry.grid[1] = splits as u32;
                    geometry.partials =
                        groups * splits * members * partial_words(&geometry.structure);
                }
                groups
            }
        };
        if blocks > gpu.max_grid_size.x {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the work needs 2^31 blocks or more; do it in parts",
            ));
        }
        geometry.grid[0] = blocks as u32;
        Ok(geometry)
    }

    #[inline]
    fn set(&mut self, word: Word, value: u64) {
        self.words[self.structure.position(word)] = value;
    }

    /// Sets the arguments that depend only on the plan. Returns the number of work units in the
    /// kept axes and in the reduced axes.
    fn describe(&mut self, plan: &LoopPlan) -> [usize; 2] {
        let mut units = [1; 2];
        for (number, axis) in plan.axes.iter().enumerate() {
            let extent = axis.len.div_ceil(self.structure.unit(number));
            units[usize::from(number >= plan.split)] *= extent;
            self.set(Word::Len(number), axis.len as u64);
            self.set(Word::Extent(number), extent as u64);
            self.set(Word::Reciprocal(number), u64::MAX / extent as u64);
        }
        for number in 0..plan.operands.len() {
            let scale = self.structure.operands[number].scale() as isize;
            for (axis, strides) in plan.axes.iter().map(|axis| &axis.strides).enumerate() {
                self.set(Word::Stride(number, axis), (strides[number] * scale) as u64);
            }
        }
        self.set(Word::Units, units[0] as u64);
        self.set(Word::ReducedUnits, units[1] as u64);
        units
    }
}

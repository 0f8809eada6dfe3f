//! The forms that reduce nothing.

use super::steps::Scope;
use super::{Scheduler, outputs};
use crate::tensor::codegen::ir::{Special, Type};
use crate::tensor::codegen::structure::{MIN_VECTOR, Word};

impl Scheduler<'_> {
    pub(super) fn each(&self) {
        let (ir, structure, starts) = (self.ir, self.structure, self.starts());
        let first = self.unit(structure.threads() * structure.passes(), self.thread);
        let cursors = (0..structure.passes()).map(|pass| {
            let unit = ir.add(first, pass * structure.threads());
            let exists = self.is_below(unit, Word::Units);
            let (addresses, indices) = self.locate(&starts, 0..structure.rank(), unit);
            self.cursor(addresses, indices[0], exists)
        });
        self.finish(&mut Scope::new(cursors), &outputs(structure));
    }

    /// Each thread takes a 4×4 square, and a warp 8×4 such squares, so that accesses along both
    /// axes are coalesced.
    pub(super) fn tiles(&self) {
        let (ir, rank, starts) = (self.ir, self.structure.rank(), self.starts());
        let tile = ir.convert(Type::U64, ir.special(Special::BlockX));
        let (mut addresses, mut indices) = self.locate(&starts, 0..rank, tile);
        // For each axis, the offset and the length of two bit fields of the thread's index.
        let fields = [[(0, 3), (5, 1)], [(3, 2), (6, 2)]];
        for (back, fields) in fields.into_iter().enumerate() {
            let [low, high] = fields.map(|(start, len)| ir.field(self.thread, start, len));
            let skipped = ir.mul_wide(ir.mul_add(high, 1 << fields[0].1, low), MIN_VECTOR);
            indices[back] = ir.add(indices[back], skipped);
            addresses = self.advance(&addresses, rank - 1 - back, skipped);
        }
        let cursors = (0..MIN_VECTOR).map(|pass| {
            let exists = self.is_below(ir.add(indices[1], pass), Word::Len(rank - 2));
            self.cursor(self.advance(&addresses, rank - 2, pass), indices[0], exists)
        });
        self.finish(&mut Scope::new(cursors), &outputs(self.structure));
    }
}

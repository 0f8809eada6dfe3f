//! Loads and stores of vectors: wide where they are whole and aligned, and otherwise element by
//! element.

use super::Scheduler;
use super::cursor::Cursor;
use crate::DType;
use crate::tensor::codegen::ir::{Access, IntoValue, Operation, Type, Value, Values};
use crate::tensor::codegen::structure::{Form, Reach, Word};

/// The bytes of the widest access.
const MAX_ACCESS: usize = 16;

pub(super) type Vector = Values;

/// One of a thread's elements.
#[derive(Clone, Copy)]
struct Slot {
    /// An index into the operands that are being loaded or stored.
    position: usize,
    pass: usize,
    element: usize,
}

/// A thread's elements that are contiguous in memory.
struct Run {
    ty: DType,
    /// The address of the first element.
    address: Value,
    /// A pass that is empty if the run is.
    pass: usize,
    slots: Vec<Slot>,
}

/// How much of a run one access moves, within the sizes that the GPU has.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Whole,
    Half,
}

/// The type of the registers that wide accesses move.
fn word(ty: DType) -> Type {
    [Type::U32, Type::U64][ty.size() / 8]
}

impl Run {
    fn access_bytes(&self, width: Width) -> usize {
        let bytes = (self.slots.len() * self.ty.size()) >> u32::from(width == Width::Half);
        bytes.clamp(word(self.ty).size(), MAX_ACCESS)
    }

    /// Divides the run's words among wide accesses.
    fn accesses<'a>(
        &self,
        width: Width,
        words: &'a [Value],
    ) -> impl Iterator<Item = (Access, &'a [Value])> {
        let (ty, bytes) = (word(self.ty), self.access_bytes(width));
        let pieces = words.chunks(bytes / ty.size()).enumerate();
        pieces.map(move |(piece, words)| (Access::global(ty, piece * bytes), words))
    }
}

impl Scheduler<'_> {
    /// Loads one element in its stored form, or gives 0 if `exists` is false.
    pub(super) fn load_one(&self, ty: DType, address: Value, exists: Value) -> Value {
        let (ir, load) = (self.ir, Operation::Load(Access::global(ty.stored(), 0)));
        // Zeroing a 16-bit register would take an instruction of its own.
        let register = ir.variable(0.typed(word(ty)));
        ir.guarded(exists, || ir.run(load, &[register], &[address]));
        if ty.size() == 2 {
            ir.split(register)[0]
        } else {
            register
        }
    }

    pub(super) fn store_one(&self, ty: DType, address: Value, exists: Value, stored: Value) {
        let (ir, access) = (self.ir, Access::global(ty.stored(), 0));
        ir.guarded(exists, || ir.store(access, address, &[stored]));
    }

    /// Returns each operand's vector at each cursor. All loads are issued before any is used.
    pub(super) fn load(&self, operands: &[usize], cursors: &[Cursor]) -> Vec<Vec<Vector>> {
        let (ir, all) = (self.ir, &self.structure.operands);
        let (runs, singles) = self.runs(operands, cursors);
        let load_slot = |slot: &Slot| {
            let (operand, cursor) = (operands[slot.position], &cursors[slot.pass]);
            let address = self.address(operand, cursor, slot.element);
            if !all[operand].is_stored {
                return address;
            }
            self.load_one(all[operand].ty, address, self.exists(cursor, slot.element))
        };
        let is_repeat =
            |slot: &Slot| slot.element > 0 && all[operands[slot.position]].reach == Reach::Same;
        let singles = singles.into_iter().filter(|slot| !is_repeat(slot));
        let mut stored = Vec::from_iter(singles.map(|slot| (slot, load_slot(&slot))));

        let words = Vec::from_iter(runs.iter().map(|run| {
            let count = run.slots.len() * run.ty.size() / word(run.ty).size();
            Vec::from_iter((0..count).map(|_| ir.register(word(run.ty))))
        }));
        let wide = |width| {
            for (run, words) in runs.iter().zip(&words) {
                let exists = self.exists(&cursors[run.pass], 0);
                for (access, words) in run.accesses(width, words) {
                    words.iter().for_each(|&word| ir.assign(word, 0));
                    ir.guarded(exists, || {
                        ir.run(Operation::Load(access), words, &[run.address])
                    });
                }
            }
        };
        let narrow = || {
            let load_run = |run: &Run| Vec::from_iter(run.slots.iter().map(load_slot));
            let loaded = Vec::from_iter(runs.iter().map(load_run));
            for ((run, words), stored) in runs.iter().zip(&words).zip(loaded) {
                for (&word, packed) in words.iter().zip(ir.pack_words(run.ty, &stored)) {
                    ir.assign(word, packed);
                }
            }
        };
        self.wide_or_narrow(operands, cursors, &runs, wide, narrow);
        for (run, words) in runs.iter().zip(&words) {
            stored.extend(
                run.slots
                    .iter()
                    .copied()
                    .zip(ir.unpack_words(run.ty, words)),
            );
        }

        // Each operand's elements come in order, and a broadcast one fills its whole vector.
        let mut vectors = vec![vec![Vector::new(); cursors.len()]; operands.len()];
        for (slot, stored) in stored {
            let (operand, len) = (all[operands[slot.position]], cursors[slot.pass].len);
            let value = if operand.is_stored {
                ir.widen(operand.ty, stored)
            } else {
                ir.cast(operand.ty, stored.typed(Type::S64))
            };
            let vector = &mut vectors[slot.position][slot.pass];
            vector.resize(len, value);
            vector[slot.element] = value;
        }
        vectors
    }

    /// Stores each operand's vector at each cursor.
    pub(super) fn store(&self, operands: &[usize], cursors: &[Cursor], vectors: &[Vec<Vector>]) {
        let (ir, all) = (self.ir, &self.structure.operands);
        let (runs, singles) = self.runs(operands, cursors);
        let pack = |slot: &Slot| {
            let value = vectors[slot.position][slot.pass][slot.element];
            ir.pack(all[operands[slot.position]].ty, value)
        };
        let store_slot = |slot: &Slot| {
            let (operand, cursor) = (operands[slot.position], &cursors[slot.pass]);
            let address = self.address(operand, cursor, slot.element);
            let exists = self.exists(cursor, slot.element);
            self.store_one(all[operand].ty, address, exists, pack(slot));
        };
        singles.iter().for_each(store_slot);
        let wide = |width| {
            for run in &runs {
                let words = ir.pack_words(run.ty, &Vec::from_iter(run.slots.iter().map(pack)));
                ir.guarded(self.exists(&cursors[run.pass], 0), || {
                    for (access, words) in run.accesses(width, &words) {
                        ir.store(access, run.address, words);
                    }
                });
            }
        };
        let narrow = || runs.iter().flat_map(|run| &run.slots).for_each(store_slot);
        self.wide_or_narrow(operands, cursors, &runs, wide, narrow);
    }

    /// Divides the operands' elements into runs, and those that are in none.
    fn runs(&self, operands: &[usize], cursors: &[Cursor]) -> (Vec<Run>, Vec<Slot>) {
        let (mut runs, mut singles, len) = (Vec::new(), Vec::new(), cursors[0].len);
        for (position, &number) in operands.iter().enumerate() {
            let operand = self.structure.operands[number];
            let slot = |position, pass, element| Slot {
                position,
                pass,
                element,
            };
            let mut run = |pass, slots: Vec<Slot>| {
                let address = self.address(number, &cursors[slots[0].pass], slots[0].element);
                runs.push(Run {
                    ty: operand.ty,
                    address,
                    pass,
                    slots,
                });
            };
            let (is_wide, pair) = (operand.is_stored && len > 1, self.pair(operands, number));
            for pass in 0..cursors.len() {
                let along = (0..len).map(|element| slot(position, pass, element));
                match (operand.reach, pair) {
                    (Reach::Along, _) if is_wide => run(pass, along.collect()),
                    // A tile is square, so `pass` can number the elements here.
                    (Reach::Across, _) if is_wide => {
                        let across = (0..len).map(|other| slot(position, other, pass));
                        run(pass, across.collect());
                    }
                    (_, Some(pair)) if is_wide && pair[0] == position => {
                        let both = |element| pair.map(|position| slot(position, pass, element));
                        run(pass, (0..len).flat_map(both).collect());
                    }
                    (_, Some(_)) if is_wide => {}
                    _ => singles.extend(along),
                }
            }
        }
        (runs, singles)
    }

    /// The positions in `operands` of the pair that an operand belongs to, if both are there.
    fn pair(&self, operands: &[usize], operand: usize) -> Option<[usize; 2]> {
        let Reach::Paired(pair) = self.structure.operands[operand].reach else {
            return None;
        };
        let [first, second] =
            pair.map(|one| operands.iter().position(|&at| at == usize::from(one)));
        Some([first?, second?])
    }

    /// Branches to the widest of the paths that the runs allow.
    fn wide_or_narrow(
        &self,
        operands: &[usize],
        cursors: &[Cursor],
        runs: &[Run],
        wide: impl Fn(Width),
        narrow: impl FnOnce(),
    ) {
        let ir = self.ir;
        let allows = |width| ir.not(self.forbids(width, operands, cursors, runs));
        let otherwise = || {
            if self.structure.is_ragged {
                ir.either(allows(Width::Half), || wide(Width::Half), narrow);
            } else {
                narrow();
            }
        };
        if !runs.is_empty() {
            ir.either(allows(Width::Whole), || wide(Width::Whole), otherwise);
        }
    }

    /// Whether a vector is neither whole nor empty, or a run is misaligned or not contiguous.
    fn forbids(&self, width: Width, operands: &[usize], cursors: &[Cursor], runs: &[Run]) -> Value {
        let (ir, mut faults) = (self.ir, 0.typed(Type::U32));
        let mut gaps = Vec::new();
        for run in runs {
            let (first, second) = (run.slots[0], run.slots[1]);
            // Skipping whole vectors keeps the alignment.
            let start = |slot: Slot| cursors[slot.pass].addresses[operands[slot.position]];
            if first.pass > 0 && cursors[first.pass].skipped > 0 {
                continue;
            }
            // The runs of a transposed operand lie a stride apart.
            let stride = Word::Stride(operands[first.position], self.structure.vector_axis());
            let aligned = match first.element {
                0 => start(first),
                1 => self.word(stride),
                _ => continue,
            };
            let low = ir.convert(Type::U32, aligned);
            faults = ir.or(faults, ir.and(low, run.access_bytes(width) - 1));
            // A launch plan is reused whatever the operands' offsets are.
            if first.position != second.position {
                gaps.push(ir.ne(ir.sub(start(second), start(first)), run.ty.size()));
            }
        }
        // In a tile, a transposed run spans all passes, so an empty pass also counts as partial.
        let is_tile = self.structure.form == Form::Tiles;
        let is_partial = |cursor: &Cursor| {
            let others = ir.sub(cursor.left, cursor.skipped + 1);
            let others = if is_tile { others } else { others.unsigned() };
            ir.lt(others, cursor.len - 1)
        };
        let reasons = gaps.into_iter().chain(cursors.iter().map(is_partial));
        reasons.fold(ir.ne(faults, 0), |any, reason| ir.or(reason, any))
    }
}

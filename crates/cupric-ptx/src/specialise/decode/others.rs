//! Reads the instructions that are not integer operations: their effects, the registers that they
//! use, and what is known of their results.

use super::{Decoder, bits_of};
use crate::specialise::facts::ADDRESSES;
use crate::specialise::ir::Sign::{Signed, Unsigned};
use crate::specialise::ir::{Access, Effect, HOLE, Int, Other, Source, Value};
use crate::specialise::range::{Range, limits};
use crate::{Instruction, Operand, Type};

/// The special registers that keep their values while a thread runs.
const FIXED_REGISTERS: [&str; 7] = [
    "%tid",
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%laneid",
    "%lanemask",
    "%dynamic_smem_size",
];

/// `None` for an instruction that the specialiser must not carry along. That includes `.aligned`
/// ones, such as those of tensor cores, which need their warp converged.
fn effect(instruction: &Instruction) -> Option<Effect> {
    let is_rounded = ["rn", "rz", "rm", "rp"]
        .iter()
        .any(|mode| instruction.has(mode));
    let is_float = instruction.types().any(Type::is_float);
    Some(match instruction.name() {
        _ if instruction.has("aligned")
            || instruction.opcode.contains("cluster")
            || instruction.has("async") =>
        {
            return None;
        }
        // `ptxas` may fuse these, and might choose differently in the two entries.
        "add" | "sub" | "mul" if is_float && !is_rounded => return None,
        _ if instruction.is_arithmetic() => Effect::Pure,
        "ld" if instruction.is("ld.global.nc") || instruction.is("ld.const") => Effect::ReadOnly,
        "ld" | "st" | "atom" | "red" | "fence" | "membar" | "nanosleep" | "prefetch" => {
            Effect::Ordered
        }
        "add" | "addc" | "sub" | "subc" | "mad" | "madc" => Effect::Ordered,
        "barrier" | "call" | "match" | "redux" | "shfl" | "vote" => Effect::Convergent,
        "bar" if instruction.has("warp") => Effect::Convergent,
        _ => return None,
    })
}

impl Decoder<'_> {
    pub(super) fn other(&mut self, instruction: &Instruction, guard: Option<Value>) -> Option<()> {
        if let Some(loads) = self.argument_loads(instruction) {
            return loads.iter().try_for_each(|load| self.other(load, guard));
        }
        if let Some(better) = (self.warp_barrier(instruction)).or(self.equal_argument(instruction))
        {
            return self.other(&better, guard);
        }
        let mut effect = effect(instruction)?;
        let mut template = Instruction::new(&instruction.opcode, instruction.operands.clone());
        let has_result = instruction.destination().is_some() || instruction.is("barrier.red");
        let (written, read) = template.operands.split_at_mut_checked(has_result.into())?;
        let (mut registers, mut operands, mut offset, mut access) =
            (Vec::new(), Vec::new(), 0, None);
        written
            .iter_mut()
            .try_for_each(|one| self.make_holes(one, None, &mut registers))?;
        for operand in read {
            if let Some((base, by)) = operand.base_and_offset()
                && let Some(base) = self
                    .register(base)
                    .or_else(|| self.table_address(instruction, base))
            {
                (operands.is_empty()).then_some(())?;
                access = access_of(instruction).filter(|_| guard.is_none());
                (operands, offset, *operand) = (vec![base], by, Operand::address(HOLE, 0));
            } else {
                let stored = access.filter(|_| instruction.is("st"));
                self.make_holes(
                    operand,
                    stored.map(|one| (8 * one.size as u32).max(16)),
                    &mut operands,
                )?;
            }
        }
        // A call's results and arguments must be variables, since it would write registers.
        (!instruction.is("call") || operands.is_empty()).then_some(())?;
        let is_changing = |name: &&str| {
            name.starts_with('%')
                && *name != HOLE
                && !FIXED_REGISTERS.iter().any(|fixed| name.starts_with(fixed))
        };
        if template.names().iter().any(is_changing) {
            effect = effect.max(Effect::Ordered);
        }

        let (range, source) = match registers[..] {
            [only] if guard.is_none() => self.knowledge(instruction, self.code.bits(only)),
            _ => (None, None),
        };
        if self.argument_at(instruction).is_some() {
            effect = Effect::Pure;
        }
        if let Some(guard) = guard.filter(|_| effect > Effect::Pure) {
            (template.guard, effect) = (Some(HOLE.into()), effect.max(Effect::Ordered));
            operands.push(guard);
        }
        let fresh = |&register: &Value| self.code.register(self.code.bits(register));
        let results = Vec::from_iter(registers.iter().map(fresh));
        let other = Other {
            template: template.into(),
            effect,
            range,
            source,
            access,
        };
        self.push(other, results.clone(), operands, offset);
        // The guard may be one of the registers that are written.
        let guard = guard.map(|guard| self.compute(Int::Copy, 1, &[guard]));
        for (register, result) in registers.into_iter().zip(results) {
            self.assign(register, result, guard);
        }
        Some(())
    }

    /// The cheaper form of a barrier in a block that is one warp. It would not meet a barrier in a
    /// function that the entry calls.
    fn warp_barrier(&self, barrier: &Instruction) -> Option<Instruction> {
        let threads = self.facts.filter(|_| !self.has_other_barriers)?.block().0;
        (barrier.opcode == "barrier.sync" && barrier.operands.len() == 1 && threads <= 32)
            .then(|| Instruction::new("bar.warp.sync", [((1i64 << threads) - 1).into()]))
    }

    /// Replaces each register in an operand by a hole, and adds it to `values`. If `literal_bits` is
    /// given, literals are replaced too.
    fn make_holes(
        &mut self,
        operand: &mut Operand,
        literal_bits: Option<u32>,
        values: &mut Vec<Value>,
    ) -> Option<()> {
        let parts = match operand {
            Operand::Not(inner) | Operand::Offset(inner, _) => std::slice::from_mut(&mut **inner),
            Operand::Pair(parts) => &mut parts[..],
            Operand::Vector(parts) | Operand::List(parts) | Operand::Address(parts) => parts,
            Operand::Opaque(_) | Operand::Operator(..) => return None,
            _ => {
                let value = self
                    .register(operand)
                    .or_else(|| self.operand(operand, literal_bits?));
                if let Some(value) = value {
                    matches!(self.code.bits(value), 1 | 16 | 32 | 64).then_some(())?;
                    values.push(value);
                    *operand = HOLE.into();
                }
                return Some(());
            }
        };
        parts
            .iter_mut()
            .try_for_each(|part| self.make_holes(part, literal_bits, values))
    }

    fn table_named(&self, name: &Operand) -> Option<usize> {
        (self.code.tables.iter()).position(|table| Some(&*table.name) == name.name())
    }

    /// Puts into a register the address of a table that a load names.
    fn table_address(&mut self, load: &Instruction, name: &Operand) -> Option<Value> {
        let table = self.table_named(name).filter(|_| load.is("ld.global"))?;
        let other = Other {
            source: Some(Source::Table(table)),
            ..Other::new(
                Instruction::new("mov.b64", [HOLE.into(), name.clone()]),
                Effect::Pure,
            )
        };
        let address = self.code.register(64);
        self.push(other, vec![address], Vec::new(), 0);
        Some(address)
    }

    /// If an instruction loads from the entry's parameters, the offset in the launch's arguments.
    fn argument_at(&self, load: &Instruction) -> Option<usize> {
        let (name, offset) = load
            .operands
            .get(1)
            .filter(|_| load.is("ld.param"))?
            .base_and_offset()?;
        let name = name
            .name()
            .filter(|name| self.scopes.resolve(self.at, name).is_none())?;
        let mut all = self
            .entry
            .parameters
            .iter()
            .zip(self.entry.parameter_offsets());
        Some(all.find(|one| one.0.name == name)?.1 + usize::try_from(offset).ok()?)
    }

    /// A load of the first argument that always equals the loaded one, so that the two share their
    /// comparisons.
    fn equal_argument(&self, load: &Instruction) -> Option<Instruction> {
        let place = (self.argument_at(load)?, load.types().next()?.size());
        let mut integers = self.facts?.integers.iter().filter(|one| one.varies());
        let first = integers
            .find(|one| (one.offset, one.size) == place)?
            .first_equal;
        let all = (self.entry.parameters.iter()).zip(self.entry.parameter_offsets());
        let (parameter, start) = all.filter(|one| one.1 <= first && first < place.0).last()?;
        let address = Operand::address(&*parameter.name, (first - start) as i64);
        Some(Instruction::new(
            &load.opcode,
            [load.operands[0].clone(), address],
        ))
    }

    /// A vector load of arguments as one load for each, so that each can become a constant.
    fn argument_loads(&self, load: &Instruction) -> Option<Vec<Instruction>> {
        let (Operand::Vector(parts), ty) = (load.operands.first()?, load.types().next()?) else {
            return None;
        };
        let (name, offset) = self
            .argument_at(load)
            .and(load.operands[1].base_and_offset())?;
        let each = parts.iter().zip((offset..).step_by(ty.size()));
        let each = each
            .filter(|(part, _)| part.name() != Some("_"))
            .map(|(part, offset)| {
                Instruction::new(
                    format!("ld.param.{}", ty.name()),
                    [part.clone(), Operand::address(name, offset)],
                )
            });
        Some(each.collect())
    }

    /// What is known of an instruction's only result, which has `bits` bits.
    fn knowledge(&self, instruction: &Instruction, bits: u32) -> (Option<Range>, Option<Source>) {
        let between = |(min, max)| Some(Range::new(bits, min, max, 1));
        let Some(ty) = instruction.types().last().filter(|ty| !ty.is_float()) else {
            return (None, None);
        };
        // A load extends a narrow type to its register.
        let of_type = between(limits(
            bits_of(ty),
            if ty.is_signed() { Signed } else { Unsigned },
        ));
        match (instruction.name(), &instruction.operands[1..]) {
            ("ld", _) => match self.argument_at(instruction) {
                Some(offset) if !ty.is_signed() || bits == bits_of(ty) => {
                    let (range, source) = self.argument(offset, ty.size(), bits);
                    (range.or(of_type), Some(source))
                }
                _ => (of_type, None),
            },
            ("clz" | "popc", _) => (between((0, bits_of(ty).into())), None),
            ("mov", [Operand::Name(name)]) if self.scopes.resolve(self.at, name).is_some() => {
                let is_local = self
                    .code
                    .variables
                    .iter()
                    .any(|variable| variable.name == *name);
                (None, (is_local && bits == 64).then_some(Source::Local))
            }
            ("mov", [name]) if let Some(table) = self.table_named(name) => {
                (None, (bits == 64).then_some(Source::Table(table)))
            }
            ("mov", [Operand::Name(name)]) if bits == 32 => {
                let axis = ["%nctaid.x", "%nctaid.y"]
                    .iter()
                    .position(|one| one == name);
                let source = axis.map(|axis| Source::Blocks { axis });
                (self.special_register(name).and_then(between), source)
            }
            _ => (None, None),
        }
    }

    fn argument(&self, offset: usize, size: usize, bits: u32) -> (Option<Range>, Source) {
        let mut buffers = self.facts.iter().flat_map(|facts| &facts.buffers);
        if let Some(buffer) = buffers.find(|buffer| (buffer.offset, 8) == (offset, size)) {
            let [min, max] = [ADDRESSES.start(), ADDRESSES.end()].map(|&end| end.into());
            let range = Range::new(bits, min, max, buffer.alignment.into());
            return (
                Some(range),
                Source::Buffer {
                    bytes: buffer.min_bytes,
                    is_written: buffer.is_written,
                },
            );
        }
        let mut integers = self.facts.iter().flat_map(|facts| &facts.integers);
        let range = integers.find(|integer| (integer.offset, integer.size) == (offset, size));
        let range = range.zip(self.facts).map(|(one, facts)| {
            let covering = self
                .code
                .covered
                .iter()
                .filter(|one| one.0 == (offset, size));
            let threads = covering
                .map(|&(_, axis, each)| u64::from(*facts.grid[axis].end()) * u64::from(each));
            let max = threads.fold(*one.values.end(), u64::min);
            Range::new(bits, (*one.values.start()).into(), max.into(), 1)
        });
        (range, Source::Argument { offset, size })
    }

    /// The least and the greatest value of a special register.
    fn special_register(&self, name: &str) -> Option<(i128, i128)> {
        let (facts, (name, axis)) = (self.facts?, name.split_once('.').unwrap_or((name, "x")));
        let axis = ["x", "y", "z"].iter().position(|one| *one == axis)?;
        let (threads, (fewest, most)) = (facts.block[axis], facts.grid[axis].clone().into_inner());
        let (min, max) = match name {
            "%tid" => (0, threads.checked_sub(1)?),
            "%ntid" => (threads, threads),
            "%ctaid" => (0, most.checked_sub(1)?),
            "%nctaid" => (fewest, most),
            "%laneid" => (0, 31),
            "%dynamic_smem_size" => (facts.shared_bytes, facts.shared_bytes),
            _ => return None,
        };
        Some((min.into(), max.into()))
    }
}

fn access_of(instruction: &Instruction) -> Option<Access> {
    let count = instruction
        .modifiers()
        .find_map(|word| word.strip_prefix('v')?.parse().ok());
    (!instruction.has("param")).then_some(Access {
        size: instruction.types().last()?.size(),
        count: count.unwrap_or(1),
    })
}

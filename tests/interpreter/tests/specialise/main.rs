//! Runs generated entries and their specialised forms, and compares all that they write.
//!
//! The interpreter faults on any access outside a buffer, so a check that was wrongly removed shows.
//! `CUPRIC_FUZZ=FIRST..END` chooses other seeds.

mod generator;

use std::{env, slice};

use cupric_interpreter::{Program, allocate, free};
use cupric_ptx::Module;
use cupric_ptx::specialise::{BufferArgument, Launch, Specialiser};
use fastrand::Rng;

use crate::generator::{EDGES, WORDS};

const BLOCK: u32 = 3;
/// What the interpreter fills new memory with.
const UNWRITTEN: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// A launch's arguments, with the buffers that they point to.
struct Arguments {
    blocks: u32,
    bytes: Vec<u8>,
    buffers: [BufferArgument; 2],
    allocations: [*mut u8; 2],
}

impl Arguments {
    /// The input starts `skipped` bytes into its allocation, and ends with it.
    fn new(blocks: u32, len: usize, skipped: usize, integers: [u64; 4]) -> Self {
        let output_bytes = 8 * WORDS * (blocks * BLOCK) as usize;
        let allocations @ [input, output] =
            [skipped + len, output_bytes].map(|bytes| allocate(bytes).unwrap());
        // SAFETY: the allocation has that length.
        Rng::with_seed(0).fill(unsafe { slice::from_raw_parts_mut(input.add(skipped), len) });
        let words = [input.addr() + skipped, len, output.addr()].map(|word| word as u64);
        Self {
            blocks,
            bytes: words
                .iter()
                .chain(&integers)
                .flat_map(|word| word.to_le_bytes())
                .collect(),
            buffers: [(0, len), (16, output_bytes)].map(|(offset, bytes)| BufferArgument {
                offset,
                bytes,
                is_written: offset > 0,
            }),
            allocations,
        }
    }

    fn launch(&self) -> Launch<'_> {
        Launch {
            grid: [self.blocks, 1, 1],
            block: [BLOCK, 1, 1],
            shared_bytes: 0,
            arguments: &self.bytes,
            buffers: &self.buffers,
        }
    }

    /// The output of a run, in which the words that it did not write are [`UNWRITTEN`].
    fn run(&self, program: &Program) -> Result<Vec<u64>, String> {
        let Launch {
            grid,
            block,
            arguments,
            ..
        } = self.launch();
        let launch = cupric_interpreter::Launch {
            program,
            entry: program.function("k").unwrap(),
            grid,
            block,
            shared_bytes: 0,
            arguments,
            stack_bytes: 1024,
            is_cooperative: false,
        };
        let (output, words) = (self.allocations[1].cast::<u64>(), self.buffers[1].bytes / 8);
        // SAFETY: the output has that length, and only this launch uses the buffers.
        unsafe {
            slice::from_raw_parts_mut(output, words).fill(UNWRITTEN);
            launch.run()?;
            Ok(slice::from_raw_parts(output, words).to_vec())
        }
    }
}

impl Drop for Arguments {
    fn drop(&mut self) {
        // SAFETY: no launch is running.
        assert!(self.allocations.iter().all(|&start| unsafe { free(start) }));
    }
}

fn checks(module: &Module) -> usize {
    module.instructions().filter(|one| one.is("exit")).count()
}

#[test]
fn specialised_entries_write_the_same_and_fail_the_same_checks() {
    let seeds = env::var("CUPRIC_FUZZ").unwrap_or("0..400".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut proved, mut failed, seeds) =
        (0, 0, first.parse().unwrap()..end.parse::<u64>().unwrap());
    for seed in seeds.clone() {
        let (text, random) = (generator::entry(seed), &mut Rng::with_seed(!seed));
        let (module, generic): (Module, _) = (text.parse().unwrap(), Program::load(&text).unwrap());
        let (specialiser, checks_before) = (
            Specialiser::new(module.clone(), "k").unwrap(),
            checks(&module),
        );
        let mut integer = |at: usize| match at {
            0 | 1 => random.u64(..=40) >> random.u32(..4),
            _ => (EDGES[random.usize(..EDGES.len())] + random.i128(-3..=3)) as u64,
        };
        let (mut integers, mut others) = (
            [0, 1, 2, 3].map(&mut integer),
            [0, 1, 2, 3].map(&mut integer),
        );
        (others.iter_mut().zip(integers))
            .for_each(|(other, own)| *other = [*other, own][random.usize(..2)]);
        // Integers that are equal in one launch may or may not be so in the other.
        for all in [&mut integers, &mut others] {
            all[1] = all[random.usize(..2)];
        }
        let (blocks, skipped) = (random.u32(1..4), [0, 0, 4, 8][random.usize(..4)]);

        // The lengths are just enough for the threads that end, one byte too short, and ample.
        let output = Arguments::new(blocks, 1 << 14, 0, integers)
            .run(&generic)
            .unwrap();
        let ends = output.chunks(WORDS).map(|words| words[1]);
        let needed = ends.filter(|&end| end != UNWRITTEN).max().unwrap_or(0) as usize;
        let lengths = [needed, needed.saturating_sub(1), 1 << 14];
        let [enough, short, ample] =
            lengths.map(|len| Arguments::new(blocks, len, skipped, integers));
        let other = Arguments::new(random.u32(1..4), lengths[random.usize(..3)], 0, others);
        // The facts are not widened for this launch, so they must refuse it or be true of it.
        let small = [random.u64(..12), random.u64(..12), others[2], others[3]];
        let third = Arguments::new(random.u32(1..4), lengths[random.usize(..3)], 0, small);

        for all in [&[&enough][..], &[&short], &[&ample], &[&enough, &other]] {
            let mut facts = specialiser.facts(&all[0].launch());
            all.iter()
                .for_each(|arguments| facts.widen(&arguments.launch()));
            let module = specialiser.specialise(&facts).unwrap();
            proved += u64::from(checks_before > 0 && checks(&module) == 0);
            let specialised = Program::load(&module.to_string()).unwrap();
            assert!(
                all.iter().all(|one| facts.hold_for(&one.launch())),
                "seed {seed}"
            );
            let further = Some(&third).filter(|one| all.len() > 1 && facts.hold_for(&one.launch()));
            for arguments in all.iter().copied().chain(further) {
                let (expected, found) = (
                    arguments.run(&generic).unwrap(),
                    arguments.run(&specialised),
                );
                failed += u64::from(expected.chunks(WORDS).any(|words| words[0] != UNWRITTEN));
                assert!(
                    found.as_ref() == Ok(&expected),
                    "seed {seed}, {facts:?}\n{text}\n{module}\n{found:x?}\n{expected:x?}"
                );
            }
        }
    }
    // Both outcomes must be common, or the test says little.
    let count = seeds.end - seeds.start;
    assert!(
        proved > count / 2 && failed > count / 2,
        "{proved} proved and {failed} failed of {count}"
    );
}

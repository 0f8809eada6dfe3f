//! Runs a launch's blocks.
//!
//! One coroutine loops over blocks and their threads. When a thread meets its first barrier, it keeps
//! that coroutine, and the threads after it go on in a new one. A barrier is then one turn of each.

use std::cell::{Cell, RefCell};
use std::io;
use std::iter::Flatten;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::{CoroutineResult, Yielder};
use cupric_kernel::entry::cpu::{Block, Entry, Fiber};

use super::cores::Pieces;
use super::stacks::{Lease, Stack};
use super::{Cores, panics};
use crate::failure::{Panic, Witness};
use crate::launch::{Code, KernelLaunch};

type Coroutine<'a> = corosensei::Coroutine<(), (), (), &'a mut Stack>;

#[derive(Clone, Copy)]
#[repr(align(16))]
struct SharedWord(#[allow(dead_code, reason = "kernels read it")] [u8; 16]);

/// # Safety
/// The launch's buffers are valid, and nothing races with it.
pub(super) unsafe fn run(cores: &Cores, launch: KernelLaunch, witness: Arc<Witness>) {
    let Code::Cpu(entry) = launch.code else {
        unreachable!("a launch is prepared for its stream's device")
    };
    let has_failed = AtomicBool::new(false);
    cores.share(volume(launch.grid), 1, move |pieces| {
        let mut shared = vec![SharedWord([0; 16]); launch.kernel.shared_bytes / 16];
        let core = Core {
            launch: &launch,
            entry,
            witness: &witness,
            has_failed: &has_failed,
            blocks: RefCell::new(pieces.flatten()),
            block: Cell::new(Block {
                grid: launch.grid,
                size: launch.block,
                index: [0; 3],
                shared: shared.as_mut_ptr().cast(),
                first_element: None,
            }),
            handed_over: Cell::new(None),
            blamed: Cell::new([0; 3]),
        };
        if let Err(reason) = panics::quietly(|| core.run()) {
            core.fail(format!(
                "a stack for its threads could not be mapped: {reason}"
            ));
        }
    });
}

fn volume(size: [u32; 3]) -> usize {
    size.iter().map(|&axis| axis as usize).product()
}

/// One core's part in a launch.
struct Core<'a> {
    launch: &'a KernelLaunch,
    entry: Entry,
    witness: &'a Witness,
    /// The output is void after a panic, so no further block is begun.
    has_failed: &'a AtomicBool,
    blocks: RefCell<Flatten<Pieces<'a>>>,
    block: Cell<Block>,
    /// The rank of a thread that has just met its first barrier.
    handed_over: Cell<Option<u32>>,
    blamed: Cell<[u32; 3]>,
}

impl Core<'_> {
    fn run(&self) -> io::Result<()> {
        let threads = volume(self.launch.block);
        let (mut first_stack, mut other_stacks) = (Lease::one()?, Lease::default());
        loop {
            let mut first = self.coroutine(&mut first_stack.stacks[0], 0);
            if !is_at_barrier(&mut first) {
                return Ok(());
            }
            if other_stacks.stacks.len() < threads - 1 {
                other_stacks = Lease::many(threads - 1)?;
            }
            let mut waiting = Vec::with_capacity(threads);
            waiting.push(first);
            for stack in &mut other_stacks.stacks {
                let next = self.handed_over.take().map(|rank| rank + 1);
                let Some(rank) = next.filter(|&rank| (rank as usize) < threads) else {
                    break;
                };
                let mut coroutine = self.coroutine(stack, rank);
                if is_at_barrier(&mut coroutine) {
                    waiting.push(coroutine);
                }
            }
            self.handed_over.set(None);
            while !waiting.is_empty() {
                waiting.retain_mut(is_at_barrier);
            }
        }
    }

    /// From rank 0 it takes new blocks, until one has a barrier. From another it goes on in that one.
    fn coroutine<'s>(&'s self, stack: &'s mut Stack, first: u32) -> Coroutine<'s> {
        let body = move |yielder: &Yielder<(), ()>, ()| {
            let fiber = OnCoroutine {
                core: self,
                yielder,
                has_met_barrier: Cell::new(false),
            };
            // SAFETY: the arguments are the kernel's, and the block is of its launch.
            let run = |block: Block| unsafe {
                (self.entry)(&self.launch.arguments, &block, first, &fiber)
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| match first {
                0 => {
                    while !fiber.has_met_barrier.get()
                        && let Some(block) = self.next_block()
                    {
                        run(block);
                    }
                }
                _ => run(self.block.get()),
            }));
            if let Err(payload) = outcome {
                self.fail(panics::message(&*payload));
            }
        };
        // SAFETY: the coroutine is dropped within `'s`, for which the body's borrows hold.
        unsafe { Coroutine::with_stack_unchecked(stack, body) }
    }

    #[inline]
    fn next_block(&self) -> Option<Block> {
        if self.has_failed.load(Relaxed) {
            return None;
        }
        let rank = self.blocks.borrow_mut().next()?;
        let [width, height, _] = self.launch.grid.map(|blocks| blocks as usize);
        let index = match rank < width {
            true => [rank, 0, 0],
            false => [rank % width, rank / width % height, rank / width / height],
        };
        let threads = self.launch.block[0] as usize;
        let block = Block {
            index: index.map(|index| index as u32),
            first_element: Some(rank * threads)
                .filter(|first| first + threads <= self.launch.single_below),
            ..self.block.get()
        };
        self.block.set(block);
        Some(block)
    }

    fn fail(&self, message: String) {
        self.has_failed.store(true, Relaxed);
        let (file, line) = panics::place();
        let (block, thread) = (self.block.get().index, self.blamed.get());
        let panic = Panic {
            file,
            line,
            block,
            thread,
            message,
        };
        self.witness
            .hear(self.launch.number(), panic.error(self.launch.kernel));
    }
}

#[inline]
fn is_at_barrier(coroutine: &mut Coroutine<'_>) -> bool {
    matches!(coroutine.resume(()), CoroutineResult::Yield(()))
}

struct OnCoroutine<'a, 'c> {
    core: &'a Core<'c>,
    yielder: &'a Yielder<(), ()>,
    has_met_barrier: Cell<bool>,
}

impl Fiber for OnCoroutine<'_, '_> {
    fn hand_over(&self, rank: u32) {
        self.has_met_barrier.set(true);
        self.core.handed_over.set(Some(rank));
    }

    fn yielder(&self) -> &Yielder<(), ()> {
        self.yielder
    }

    fn blame(&self, thread: [u32; 3]) {
        self.core.blamed.set(thread);
    }
}

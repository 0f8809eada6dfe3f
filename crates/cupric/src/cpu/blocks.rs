//! One core's part in a launch.
//!
//! One coroutine loops over blocks and their threads. When a thread first has to wait, it keeps that
//! coroutine, and the threads after it go on in a new one. From there they take turns.

use std::cell::{Cell, RefCell};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use corosensei::{CoroutineResult, Yielder};
use cupric_kernel::entry::cpu::{Block, Line, Wait};

use super::checker::BlockChecker;
use super::fiber::OnCoroutine;
use super::launch::{Run, volume};
use super::panics;
use super::stacks::{Lease, Stack};
use super::waits::{Offers, Stall};
use crate::failure::Panic;
use crate::launch::Code;

type Coroutine<'a> = corosensei::Coroutine<u32, (Wait, Line), (), &'a mut Stack>;

#[derive(Clone, Copy)]
#[repr(align(16))]
struct SharedWord(#[allow(dead_code, reason = "kernels read it")] [u8; 16]);

pub(super) struct Core<'a> {
    pub(super) run: &'a Run,
    blocks: RefCell<&'a mut dyn Iterator<Item = usize>>,
    pub(super) block: Cell<Block>,
    /// The rank of a thread that is about to wait for the first time.
    pub(super) handed_over: Cell<u32>,
    pub(super) blamed: Cell<[u32; 3]>,
    pub(super) offers: Offers,
    pub(super) checker: Option<RefCell<BlockChecker<'a>>>,
}

/// A thread that has begun and not ended.
pub(super) struct Waiting<'a> {
    coroutine: Coroutine<'a>,
    pub(super) rank: u32,
    pub(super) wait: Wait,
    pub(super) line: Line,
    /// What it goes on with, once it may.
    pub(super) answer: Option<u32>,
}

impl<'a> Core<'a> {
    /// # Safety
    /// The launch's buffers are valid, nothing races with it, and no other core has these blocks.
    pub(super) unsafe fn run(run: &'a Run, blocks: &'a mut dyn Iterator<Item = usize>) {
        let launch = &run.launch;
        let mut shared = vec![SharedWord([0; 16]); launch.shared_bytes.div_ceil(16)];
        let block = Block {
            grid: launch.grid,
            size: launch.block,
            index: [0; 3],
            shared: shared.as_mut_ptr().cast(),
            shared_bytes: launch.shared_bytes,
            first_element: None,
            is_checked: run.checker.is_some(),
        };
        let core = Self {
            run,
            blocks: RefCell::new(blocks),
            block: Cell::new(block),
            handed_over: Cell::new(0),
            blamed: Cell::new([0; 3]),
            offers: Offers::default(),
            checker: (run.checker.as_ref())
                .map(|checker| BlockChecker::new(run, checker, &block).into()),
        };
        run.busy_cores.fetch_add(1, Relaxed);
        if let Err(reason) = panics::quietly(|| core.run_blocks()) {
            core.panicked(format!(
                "a stack for its threads could not be mapped: {reason}"
            ));
        }
        run.busy_cores.fetch_sub(1, Relaxed);
    }

    fn run_blocks(&self) -> io::Result<()> {
        let threads = volume(self.run.launch.block);
        let (mut first_stack, mut other_stacks) = (Lease::one()?, Lease::default());
        while let Some(first) = self.start(&mut first_stack.stacks[0], 0) {
            if other_stacks.stacks.len() < threads - 1 {
                other_stacks = Lease::many(threads - 1)?;
            }
            let mut waiting = Vec::with_capacity(threads);
            let (mut stacks, mut last) = (other_stacks.stacks.iter_mut(), Some(first));
            while let Some(thread) = last {
                let next = thread.rank + 1;
                waiting.push(thread);
                last = stacks
                    .next()
                    .filter(|_| (next as usize) < threads)
                    .and_then(|stack| self.start(stack, next));
            }
            let mut stall = Stall::new(self.run);
            while !waiting.is_empty() && !self.run.has_failed() {
                if let Err(error) = self.answer(&mut waiting, &mut stall) {
                    self.run.fail(error);
                }
                let before = waiting.len();
                waiting.retain_mut(Waiting::go_on);
                if waiting.len() < before {
                    stall.end();
                }
            }
        }
        Ok(())
    }

    /// Runs threads until one waits. From rank 0 it takes new blocks, and from another stays in this one.
    fn start<'s>(&'s self, stack: &'s mut Stack, first: u32) -> Option<Waiting<'s>> {
        let Code::Cpu(entry) = self.run.launch.code else {
            unreachable!("a launch is prepared for its stream's device")
        };
        let body = move |yielder: &Yielder<u32, (Wait, Line)>, _| {
            let fiber = OnCoroutine::new(self, yielder);
            // SAFETY: the arguments are the kernel's, and the block is of its launch.
            let run =
                |block: Block| unsafe { entry(&self.run.launch.arguments, &block, first, &fiber) };
            let outcome = catch_unwind(AssertUnwindSafe(|| match first {
                0 => {
                    while !fiber.has_waited.get()
                        && let Some(block) = self.next_block()
                    {
                        run(block);
                    }
                }
                _ => run(self.block.get()),
            }));
            if let Err(payload) = outcome {
                self.panicked(panics::message(&*payload));
            }
        };
        // SAFETY: the coroutine is dropped within `'s`, for which the body's borrows hold.
        let mut coroutine = unsafe { Coroutine::with_stack_unchecked(stack, body) };
        let (wait, line) = coroutine.resume(0).as_yield()?;
        Some(Waiting {
            coroutine,
            rank: self.handed_over.get(),
            wait,
            line,
            answer: None,
        })
    }

    #[inline]
    fn next_block(&self) -> Option<Block> {
        if let Some(checker) = &self.checker {
            checker.borrow_mut().end_block();
        }
        if self.run.has_failed() {
            return None;
        }
        let (rank, launch) = (self.blocks.borrow_mut().next()?, &self.run.launch);
        if let Some(checker) = &self.checker {
            checker.borrow_mut().block = rank;
        }
        let threads = launch.block[0] as usize;
        let block = Block {
            index: index(rank, launch.grid),
            first_element: Some(rank * threads)
                .filter(|first| first + threads <= launch.single_below),
            ..self.block.get()
        };
        self.block.set(block);
        Some(block)
    }

    fn panicked(&self, message: String) {
        let ((file, line), block, thread) =
            (panics::place(), self.block.get().index, self.blamed.get());
        self.run.fail(
            Panic {
                file,
                line,
                block,
                thread,
                message,
            }
            .error(self.run.launch.kernel),
        );
    }
}

/// The place of a block or a thread, from its rank.
#[inline]
pub(super) fn index(rank: usize, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(|axis| axis as usize);
    let index = match rank < width {
        true => [rank, 0, 0],
        false => [rank % width, rank / width % height, rank / width / height],
    };
    index.map(|index| index as u32)
}

impl Waiting<'_> {
    /// Gives it a turn if it has its answer. False once it has ended.
    #[inline]
    fn go_on(&mut self) -> bool {
        match self
            .answer
            .take()
            .map(|answer| self.coroutine.resume(answer))
        {
            Some(CoroutineResult::Return(())) => return false,
            Some(CoroutineResult::Yield(wait)) => (self.wait, self.line) = wait,
            None => {}
        }
        true
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        // SAFETY: a failed launch's threads just stop, as on a GPU. They own nothing outside their stacks.
        unsafe { self.coroutine.force_reset() };
    }
}

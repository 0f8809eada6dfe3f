//! Stacks for the coroutines of a block's threads, reused and bounded.

use std::io;
use std::sync::{Condvar, Mutex, PoisonError};

use corosensei::stack::DefaultStack;

use crate::process::lock;

/// A GPU thread can have as much.
const STACK_BYTES: usize = 512 << 10;
/// Each stack takes two of the 65,530 mappings that Linux allows a process.
const MOST_STACKS: usize = 24 << 10;

struct Pool {
    free: Vec<DefaultStack>,
    lent: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    free: Vec::new(),
    lent: 0,
});
static RETURNED: Condvar = Condvar::new();

/// Stacks that go back to the pool when dropped.
#[derive(Default)]
pub(super) struct Lease {
    pub(super) stacks: Vec<DefaultStack>,
    counted: usize,
}

impl Lease {
    /// The stack that a core starts on. It is outside the bound, so that taking it never waits.
    pub(super) fn one() -> io::Result<Self> {
        let stacks = Vec::from_iter(lock(&POOL).free.pop());
        Self { stacks, counted: 0 }.filled(1)
    }

    /// All that a block needs, at once, so that cores cannot wait for each other's halves.
    pub(super) fn many(count: usize) -> io::Result<Self> {
        let pool = RETURNED.wait_while(lock(&POOL), |pool| pool.lent + count > MOST_STACKS);
        let mut pool = pool.unwrap_or_else(PoisonError::into_inner);
        pool.lent += count;
        let kept = pool.free.len().saturating_sub(count);
        let lease = Self {
            stacks: pool.free.split_off(kept),
            counted: count,
        };
        drop(pool);
        lease.filled(count)
    }

    fn filled(mut self, count: usize) -> io::Result<Self> {
        while self.stacks.len() < count {
            self.stacks.push(DefaultStack::new(STACK_BYTES)?);
        }
        Ok(self)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = lock(&POOL);
        pool.free.append(&mut self.stacks);
        pool.lent -= self.counted;
        if self.counted > 0 {
            RETURNED.notify_all();
        }
    }
}

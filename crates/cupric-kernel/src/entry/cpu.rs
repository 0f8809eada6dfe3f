//! How the CPU device enters a kernel: a loop over a block's threads, with the body inlined.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;

use corosensei::Yielder;

use super::site::Share;
use super::{Header, Shape, Site};
use crate::Thread;

/// The block that a core is running.
#[derive(Clone, Copy)]
pub struct Block {
    pub grid: [u32; 3],
    pub size: [u32; 3],
    pub index: [u32; 3],
    pub shared: *mut u8,
    /// Set when the launch is flat and this block's threads, from this element on, own one element
    /// each of every `Out`, at indices that are inside every slice too.
    pub first_element: Option<usize>,
}

/// The coroutine that the loop runs on.
pub trait Fiber {
    /// The thread of this rank is at its first barrier, so the later threads need another fiber.
    fn hand_over(&self, rank: u32);
    /// Lets the block's other threads reach their barriers. The switch must be inlined into the
    /// kernel: a call around it makes the processor mispredict two returns each time.
    fn yielder(&self) -> &Yielder<(), ()>;
    /// This thread is unwinding.
    fn blame(&self, thread: [u32; 3]);
}

/// Runs a block's threads from a rank on, until one that met a barrier has ended.
pub type Entry = unsafe fn(arguments: &[u8], block: &Block, first: u32, fiber: &dyn Fiber);

/// A kernel's body, as the macro wraps it.
pub trait Body {
    /// Whether a vectorised loop over single elements is worth compiling.
    const ELEMENT_WISE: bool;

    /// # Safety
    /// The arguments are this kernel's.
    unsafe fn call(arguments: Arguments<'_>, site: Site<'_>);
}

/// Reads a launch's arguments in order.
pub struct Arguments<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl Arguments<'_> {
    /// # Safety
    /// The next argument is a `T`.
    #[inline(always)]
    pub unsafe fn value<T: Copy>(&mut self) -> T {
        if size_of::<T>() > 0 {
            self.offset = self.offset.next_multiple_of(align_of::<T>());
        }
        // SAFETY: the caller's promise.
        let value = unsafe {
            self.bytes
                .as_ptr()
                .add(self.offset)
                .cast::<T>()
                .read_unaligned()
        };
        self.offset += size_of::<T>();
        value
    }

    /// # Safety
    /// The next argument is a buffer.
    #[inline(always)]
    pub unsafe fn buffer(&mut self) -> (NonNull<u8>, Shape) {
        // SAFETY: the caller's promise; no buffer is at address 0.
        unsafe {
            let data = core::ptr::with_exposed_provenance_mut(self.value());
            (NonNull::new_unchecked(data), self.value())
        }
    }
}

/// What a [`Thread`] holds on the CPU.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) block: &'a Block,
    pub(crate) thread: [u32; 3],
    rank: u32,
    fiber: &'a dyn Fiber,
    yielder: &'a Yielder<(), ()>,
    /// A local of the loop, so that it vanishes from a kernel with no barrier.
    met_barrier: &'a Cell<bool>,
}

impl Place<'_> {
    #[inline(always)]
    pub(crate) fn barrier(&self) {
        if !self.met_barrier.replace(true) {
            self.fiber.hand_over(self.rank);
        }
        self.yielder.suspend(());
    }
}

/// Names the thread if it unwinds, and costs nothing otherwise.
struct Blame<'a>(Place<'a>);

impl Drop for Blame<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.fiber.blame(self.0.thread);
    }
}

/// The loop, for the processor's baseline.
///
/// # Safety
/// The arguments are `B`'s, and the block belongs to their launch.
#[inline(always)]
pub unsafe fn run_threads<B: Body>(arguments: &[u8], block: &Block, first: u32, fiber: &dyn Fiber) {
    let (met_barrier, yielder) = (&Cell::new(false), fiber.yielder());
    let [width, height, depth] = block.size;
    let place = |rank, thread| Place {
        block,
        thread,
        rank,
        fiber,
        yielder,
        met_barrier,
    };
    if let (true, Some(element)) = (B::ELEMENT_WISE, block.first_element) {
        for rank in first as usize..width as usize {
            let place = place(rank as u32, [rank as u32, 0, 0]);
            // SAFETY: the caller's promise, and that of `first_element`.
            unsafe { run_thread::<B>(arguments, place, Share::Single(element + rank)) };
            if met_barrier.get() {
                return;
            }
        }
        return;
    }
    let [mut x, mut y, mut z] = [
        first % width,
        first / width % height,
        first / width / height,
    ];
    for rank in first..width * height * depth {
        // SAFETY: the caller's promise.
        unsafe { run_thread::<B>(arguments, place(rank, [x, y, z]), Share::Strided(0)) };
        if met_barrier.get() {
            return;
        }
        x += 1;
        if x == width {
            (x, y) = (0, y + 1);
            if y == height {
                (y, z) = (0, z + 1);
            }
        }
    }
}

/// The loop with AVX2 and FMA, without which `mul_add` is a library call.
///
/// # Safety
/// As for [`run_threads`], and the processor has these features.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
pub unsafe fn run_threads_avx2<B: Body>(
    arguments: &[u8],
    block: &Block,
    first: u32,
    fiber: &dyn Fiber,
) {
    // SAFETY: the caller's promise.
    unsafe { run_threads::<B>(arguments, block, first, fiber) }
}

#[inline(always)]
unsafe fn run_thread<B: Body>(bytes: &[u8], place: Place<'_>, share: Share) {
    let blame = Blame(place);
    let arguments = Arguments {
        bytes,
        offset: size_of::<Header>(),
    };
    let site = Site {
        thread: Thread {
            place,
            bound: PhantomData,
        },
        share,
        shared: place.block.shared,
    };
    // SAFETY: the caller's promise.
    unsafe { B::call(arguments, site) };
    core::mem::forget(blame);
}

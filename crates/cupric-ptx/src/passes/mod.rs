//! PTX passes, one in each file.
//!
//! Kernel code requests some passes through marker comments in inline assembly, which are listed
//! here.

mod assembler;
mod async_copies;
mod cold_panics;
mod comments;
mod dead_code;
mod early_loads;
mod extract;
mod fatal_panics;
mod fills;
mod fmad;
mod inline;
mod jumps;
mod launch_bounds;
mod no_return;
mod no_unroll;
mod ordered_loads;
mod saturation;
mod stack;
mod version;
mod wide;

pub use assembler::avoid_assembler_faults;
pub use async_copies::wait_for_copies_at_exit;
pub use cold_panics::make_panics_cheap;
pub use comments::{remove_comments, remove_line_info};
pub use dead_code::{remove_unread_stores, remove_unused};
pub use early_loads::start_loads_early;
pub use extract::extract_entries;
pub use fatal_panics::make_panics_fatal;
pub use fills::widen_fills;
pub use fmad::fuse_multiply_adds;
pub use inline::inlined;
pub use jumps::replace_calls_by_jumps;
pub use launch_bounds::{LaunchBounds, add_launch_bounds, add_tensor_maps, map_name};
pub use no_return::remove_no_return;
pub use no_unroll::keep_loops_rolled;
pub use ordered_loads::order_loads_after_wait;
pub use saturation::remove_cast_guards;
pub use stack::{STACK_OVERFLOW_HANDLER, Stack, check_stacks};
pub use version::raise_version;
pub use wide::{is_short, is_worthwhile};

/// Marks a loop that `unroll!(1, ..)` keeps rolled.
const ROLLED: &str = "cupric rolled";
/// Marks the inline assembly that computes a thread's rank in a wide (vectorised) entry.
const WIDE: &str = "cupric wide";
/// Marks a striped wide entry, in which each thread handles every 256th element.
const STRIPED: &str = "cupric striped";
/// Marks the point after a panic report has been written to the host.
const REPORTED: &str = "cupric reported";
/// Marks the `exit` of a thread that has panicked.
const PANICKED: &str = "cupric panicked";
/// Marks the creation of a named barrier.
const NAMED_BARRIER: &str = "cupric named barrier";

/// Parses a fixed piece of a pass's own PTX, which is easiest to read as text.
fn snippet(text: &str) -> Vec<crate::Statement> {
    crate::Statement::parse_all(text).expect("a pass's own PTX is valid")
}

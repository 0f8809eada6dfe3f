//! The CPU device.

mod blocks;
mod cores;
mod memory;
mod panics;
mod stacks;
mod worker;

pub(crate) use cores::Cores;
pub(crate) use memory::{Memory, free_memory};
pub(crate) use panics::message as panic_message;
pub(crate) use worker::{Fence, Worker};

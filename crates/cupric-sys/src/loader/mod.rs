//! Finds and opens NVIDIA's libraries.

mod driver;
mod installation;
mod os;
mod parts;
mod places;
mod search;
mod toolkit;

pub(crate) use os::Module;
pub(crate) use toolkit::load;

//! The two ways in which a call can fail to reach a library.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::Library;

/// A library could not be loaded.
///
/// The message says what was looked for, where, why each file was refused, and what to do.
#[derive(Clone)]
pub struct LoadError(Arc<str>);

impl LoadError {
    pub(crate) fn new(message: String) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, so that the message stays readable when `main` returns it.
impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for LoadError {}

/// The installed library does not have the function that was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MissingSymbol {
    /// A thin pointer keeps the result of every call small.
    pub(crate) symbol: &'static &'static str,
    pub(crate) library: Library,
}

impl MissingSymbol {
    /// The name of the function.
    pub fn symbol(&self) -> &'static str {
        self.symbol
    }

    /// The library that lacks it.
    pub fn library(&self) -> Library {
        self.library
    }
}

impl fmt::Display for MissingSymbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (symbol, name, path) = (
            self.symbol,
            self.library.name(),
            self.library.path().display(),
        );
        write!(
            f,
            "`{symbol}` is missing from {name} at {path}; install a release that has it"
        )
    }
}

impl Error for MissingSymbol {}

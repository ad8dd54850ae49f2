//! What is made once for the process, and may fail.

use std::sync::OnceLock;

/// A failure is kept too, since a compile would only fail again.
pub(crate) struct Once<T>(OnceLock<wasmtime::Result<T>>);

impl<T> Once<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get_or_make(&self, make: impl FnOnce() -> wasmtime::Result<T>) -> wasmtime::Result<&T> {
        self.0.get_or_init(make).as_ref().map_err(|error| wasmtime::format_err!("{error:#}"))
    }

    pub(crate) fn is_made(&self) -> bool {
        self.0.get().is_some_and(Result::is_ok)
    }
}

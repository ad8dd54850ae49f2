//! All that is specific to an operating system. No other module names `std::os`, `rustix` or `libc`.

mod channel;
mod files;
mod locks;
mod process;
mod program;
mod sockets;

pub(crate) use channel::{channel_to_parent, spawn_with_channel};
pub(crate) use files::*;
pub(crate) use locks::{Holder, Lock};
pub(crate) use process::*;
pub(crate) use program::is_in_shared_library;
pub(crate) use sockets::PrivateSocket;

/// This platform's target triple, without its processor.
pub(crate) const PLATFORM: &str = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("sqlcordon needs open-file-description locks, which it knows on Linux and macOS only");

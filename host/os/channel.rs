//! A two-way connection between a process and its child, which nothing that the child prints can enter.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};

/// The channel is the child's standard input. Each side reads an end once the other has exited.
pub(crate) fn spawn_with_channel(mut command: Command) -> io::Result<(Child, impl Read + Write + Send)> {
    let (ours, theirs) = UnixStream::pair()?;
    Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, ours))
}

/// The other side of [`spawn_with_channel`].
pub(crate) fn channel_to_parent() -> io::Result<impl Read + Write + Send> {
    io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from)
}

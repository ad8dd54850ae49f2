//! A local socket that only this process can use.

use std::io;
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

pub(crate) struct PrivateSocket {
    pub(crate) path: PathBuf,
    listener: UnixListener,
    _folder: Option<TempDir>,
}

impl PrivateSocket {
    /// On Linux it has no file, and so needs no folder that can be written.
    pub(crate) fn new() -> io::Result<Self> {
        let folder = (!cfg!(target_os = "linux")).then(TempDir::new).transpose()?;
        let abstract_name = || format!("\0sqlcordon-{}", uuid::Uuid::new_v4()).into();
        let path = folder.as_ref().map_or_else(abstract_name, |folder| folder.path().join("s"));
        Ok(Self { listener: UnixListener::bind(&path)?, path, _folder: folder })
    }

    /// Any other process that connects is turned away.
    pub(crate) async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            if stream.peer_cred()?.pid() == Some(rustix::process::getpid().as_raw_pid()) {
                return Ok(stream);
            }
        }
    }
}

//! Finds the first of a datasource's hosts that answers.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::time::timeout;

use super::faults;
use crate::call::Fault;
use crate::envelope::RefusalKind;

/// For a connection to an address that has others after it, so that a dead one leaves them time.
pub(in crate::engine) const PATIENCE: Duration = Duration::from_secs(5);

pub(in crate::engine) trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

/// Where to look for one server.
pub(in crate::engine) enum Place {
    Tcp(String, u16),
    Unix(PathBuf),
}

/// One of the addresses that a place stands for. A cancel must reach the very same.
#[derive(Clone)]
pub(in crate::engine) struct Target {
    /// The number of its place.
    pub(in crate::engine) place: usize,
    pub(in crate::engine) address: Address,
    has_successor: bool,
}

#[derive(Clone)]
pub(in crate::engine) enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Target {
    pub(in crate::engine) async fn connect(&self) -> io::Result<Box<dyn Socket>> {
        match &self.address {
            Address::Unix(path) => Ok(Box::new(UnixStream::connect(path).await?)),
            Address::Tcp(address) => {
                let socket = self.in_time(TcpStream::connect(address)).await??;
                socket.set_nodelay(true)?;
                Ok(Box::new(socket))
            }
        }
    }

    /// For a driver that connects by itself.
    pub(in crate::engine) async fn in_time<T>(&self, connecting: impl Future<Output = T>) -> io::Result<T> {
        if self.has_successor { Ok(timeout(PATIENCE, connecting).await?) } else { Ok(connecting.await) }
    }
}

/// Tries each address in order, for at most `patience`. Only a fault of the network leads to the next. If none
/// answers, the fault is that of the one which got furthest.
pub(in crate::engine) async fn first_that_answers<T, F: Future<Output = Result<T, Fault>>>(
    places: &[Place],
    patience: Option<Duration>,
    open: impl Fn(Target) -> F,
) -> Result<T, Fault> {
    let mut faults = Vec::new();
    for (number, place) in places.iter().enumerate() {
        let addresses: io::Result<Vec<Address>> = match place {
            Place::Unix(path) => Ok(vec![Address::Unix(path.clone())]),
            Place::Tcp(name, port) => {
                lookup_host((&**name, *port)).await.map(|found| found.map(Address::Tcp).collect())
            }
        };
        let mut addresses =
            addresses.map_err(|error| faults.push(faults::broken(&error))).unwrap_or_default().into_iter();
        while let Some(address) = addresses.next() {
            let has_successor = addresses.len() > 0 || number + 1 < places.len();
            let opening = Box::pin(open(Target { place: number, address, has_successor }));
            let outcome = match patience {
                Some(time) => timeout(time, opening)
                    .await
                    .unwrap_or_else(|elapsed| Err(faults::broken(&io::Error::from(elapsed)))),
                None => opening.await,
            };
            match outcome {
                Err(fault) if fault.refusal.kind == RefusalKind::Network => faults.push(fault),
                outcome => return outcome,
            }
        }
    }
    let furthest = faults.into_iter().max_by_key(|fault| fault.refusal.fix.map(|fix| fix.step));
    Err(furthest.unwrap_or_else(|| faults::broken(&io::Error::other("failed to lookup address"))))
}

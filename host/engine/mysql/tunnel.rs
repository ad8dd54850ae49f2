//! TLS for a driver that takes neither a stream nor a verifier of ours, and whose own refuses MySQL's certificates.
//!
//! The driver logs in on a private socket, and its packets are passed on inside TLS. To start TLS takes one packet that
//! the driver knows nothing of, so the packets' numbers differ by one until the login is over.

use std::io;

use mysql_async::{Conn, OptsBuilder};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;

use super::classify;
use crate::call::Fault;
use crate::engine::remote::faults;
use crate::engine::remote::reach::{Socket, Target};
use crate::os::PrivateSocket;

/// In the second byte of the capabilities.
const CLIENT_SSL: u8 = 0x08;
const SSL_REQUEST_BYTES: usize = 32;
const OK: u8 = 0x00;
const ERROR: u8 = 0xff;
/// The server knows the password from before, and an OK follows unasked.
const FAST_AUTHENTICATION: [u8; 2] = [0x01, 0x03];

/// None if the server has no TLS.
pub(super) async fn open(
    target: &Target,
    options: OptsBuilder,
    tls: &TlsConnector,
    name: ServerName<'static>,
) -> Result<Option<Conn>, Fault> {
    let broken = |error: io::Error| faults::broken(&error);
    let mut server = target.connect().await.map_err(broken)?;
    let greeting = Packet::read(&mut server).await.map_err(broken)?;
    let is_refusal = greeting.body.first() == Some(&ERROR);
    if !is_refusal && !offers_tls(&greeting.body) {
        return Ok(None);
    }
    let socket = PrivateSocket::new().map_err(broken)?;
    let passing_on = async {
        let mut driver = socket.accept().await?;
        greeting.write(&mut driver, 0).await?;
        if !is_refusal {
            let server = log_in(&mut driver, server, tls, name).await?;
            tokio::spawn(relay(driver, server));
        }
        Ok(())
    };
    let logging_in =
        async { Conn::new(options.socket(socket.path.to_str())).await.map_err(|error| classify(error, "")) };
    // The driver would only report that its socket has closed, so the cause is looked at first.
    let ((), conn) = tokio::try_join!(biased; async { passing_on.await.map_err(broken) }, logging_in)?;
    Ok(Some(conn))
}

/// The capabilities follow the version's text, an id, eight bytes of the nonce and a filler.
fn offers_tls(greeting: &[u8]) -> bool {
    let end_of_version = greeting.iter().position(|byte| *byte == 0);
    end_of_version.and_then(|end| greeting.get(end + 1 + 4 + 8 + 1 + 1)).is_some_and(|byte| byte & CLIENT_SSL != 0)
}

async fn log_in(
    driver: &mut UnixStream,
    mut server: Box<dyn Socket>,
    tls: &TlsConnector,
    name: ServerName<'static>,
) -> io::Result<impl Socket + use<>> {
    let mut login = Packet::read(driver).await?;
    let request = login.body.get_mut(..SSL_REQUEST_BYTES).ok_or(io::ErrorKind::InvalidData)?;
    request[1] |= CLIENT_SSL;
    Packet { number: login.number, body: request.to_vec() }.write(&mut server, 0).await?;
    let mut server = tls.connect(name, server).await?;
    login.write(&mut server, 1).await?;
    loop {
        let reply = Packet::read(&mut server).await?;
        reply.write(driver, -1).await?;
        match &*reply.body {
            [OK | ERROR, ..] => return Ok(server),
            body if body == FAST_AUTHENTICATION => {}
            _ => Packet::read(driver).await?.write(&mut server, 1).await?,
        }
    }
}

/// It ends when either side hangs up.
async fn relay(driver: impl Socket, server: impl Socket) {
    let ((mut from_driver, mut to_driver), (mut from_server, mut to_server)) =
        (tokio::io::split(driver), tokio::io::split(server));
    tokio::select! {
        _ = tokio::io::copy(&mut from_driver, &mut to_server) => {}
        _ = tokio::io::copy(&mut from_server, &mut to_driver) => {}
    }
}

struct Packet {
    number: u8,
    body: Vec<u8>,
}

impl Packet {
    /// None of a login is long, so a long one shows that something else answers on the port.
    async fn read(socket: &mut impl Socket) -> io::Result<Self> {
        let [low, high, 0, number] = socket.read_u32_le().await?.to_le_bytes() else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let mut body = vec![0; u16::from_le_bytes([low, high]).into()];
        socket.read_exact(&mut body).await?;
        Ok(Self { number, body })
    }

    async fn write(&self, socket: &mut impl Socket, shift: i8) -> io::Result<()> {
        let [low, high, ..] = self.body.len().to_le_bytes();
        socket.write_all(&[&[low, high, 0, self.number.wrapping_add_signed(shift)], &*self.body].concat()).await?;
        socket.flush().await
    }
}

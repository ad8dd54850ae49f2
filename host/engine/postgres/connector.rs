//! Connects to PostgreSQL as libpq does.

use tokio::io::{self, AsyncWriteExt, DuplexStream};
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Error, SimpleQueryMessage};
use tokio_util::task::AbortOnDropHandle;

use super::errors::classify;
use super::options::{Options, Role};
use crate::call::Fault;
use crate::callback::BoxError;
use crate::engine::Server;
use crate::engine::remote::reach::{Address, Target, first_that_answers};
use crate::engine::remote::tls::Mode;
use crate::engine::remote::{Meter, Metered, faults};
use crate::envelope::{RefusalKind, Step};

pub(super) struct Connector {
    pub(super) options: Options,
}

/// Dropping it closes the socket.
pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) meter: Meter,
    /// Whether its database takes any bytes as text.
    pub(super) is_sql_ascii: bool,
    target: Target,
    _socket: AbortOnDropHandle<Result<(), Error>>,
}

impl Connection {
    /// The first value that `sql` gives.
    pub(super) async fn ask(&self, sql: &str) -> Result<String, Error> {
        let first = self.client.simple_query(sql).await?.into_iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()??.to_owned()),
            _ => None,
        });
        Ok(first.unwrap_or_default())
    }
}

impl Connector {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        Ok(Self { options: Options::new(server)? })
    }

    pub(super) async fn open(&self) -> Result<Connection, Fault> {
        let Options { places, patience, role, .. } = &self.options;
        match first_that_answers(places, *patience, |target| self.open_in_role(target, *role)).await {
            Err(fault) if fault.refusal.kind == RefusalKind::Network && role.is_some_and(|role| !role.is_needed) => {
                first_that_answers(places, *patience, |target| self.open_in_role(target, None)).await
            }
            outcome => outcome,
        }
    }

    async fn open_in_role(&self, target: Target, role: Option<Role>) -> Result<Connection, Fault> {
        let connection = self.negotiate(&target).await?;
        if let Some(Role { question, answer, .. }) = role
            && connection.ask(question).await.map_err(|error| classify(&error, ""))? != answer
        {
            return Err(faults::broken(&io::Error::other("target_session_attrs")));
        }
        Ok(connection)
    }

    /// Where TLS is optional, the server may take a login only the other way.
    async fn negotiate(&self, target: &Target) -> Result<Connection, Fault> {
        let (first, second) = match (&target.address, self.options.mode) {
            (Address::Unix(_), _) | (_, Mode::Disable) => (SslMode::Disable, None),
            (_, Mode::Allow) => (SslMode::Disable, Some(SslMode::Require)),
            (_, Mode::Prefer) => (SslMode::Prefer, (!self.options.verifies).then_some(SslMode::Disable)),
            (_, Mode::Require(_)) => (SslMode::Require, None),
        };
        let may_mend =
            |fault: &Fault| fault.refusal.fix.is_some_and(|fix| fix.step == Step::Tls) || fault.has_code("28000");
        match (self.log_in(target, first).await, second) {
            (Err(fault), Some(second)) if may_mend(&fault) => self.log_in(target, second).await.map_err(|later| {
                let step = |fault: &Fault| fault.refusal.fix.map(|fix| fix.step);
                if step(&later) > step(&fault) { later } else { fault }
            }),
            (outcome, _) => outcome,
        }
    }

    async fn log_in(&self, target: &Target, mode: SslMode) -> Result<Connection, Fault> {
        let stream = Metered::new(target.connect().await.map_err(|error| faults::broken(&error))?);
        let (meter, (name, _)) = (stream.meter.clone(), &self.options.names[target.place]);
        let Ok(tls) = MakeTlsConnect::<Metered>::make_tls_connect(&mut self.options.tls.clone(), name);
        let mut config = self.options.config_for(target.place);
        let (client, socket) =
            config.ssl_mode(mode).connect_raw(stream, tls).await.map_err(|error| classify(&error, ""))?;
        let is_sql_ascii = socket.parameter("server_encoding") == Some("SQL_ASCII");
        Ok(Connection {
            client,
            meter,
            is_sql_ascii,
            target: target.clone(),
            _socket: AbortOnDropHandle::new(tokio::spawn(socket)),
        })
    }

    /// The request has a connection of its own, and gets no answer. As with libpq, the server hangs up first: PgBouncer
    /// cannot pass on a request whose sender has left. The driver would leave at once, so it is given a pipe.
    pub(super) async fn request_cancel(&self, Connection { client, target, .. }: &Connection) -> Result<(), BoxError> {
        let (name, _) = &self.options.names[target.place];
        let tls = MakeTlsConnect::<DuplexStream>::make_tls_connect(&mut self.options.tls.clone(), name)?;
        let (mut from_server, mut to_server) = io::split(target.connect().await?);
        let (drivers_end, our_end) = io::duplex(1 << 16);
        let (mut from_driver, mut to_driver) = io::split(our_end);
        let token = client.cancel_token();
        let (written, sent, ()) =
            tokio::join!(token.cancel_query_raw(drivers_end, tls), io::copy(&mut from_driver, &mut to_server), async {
                // However the server hangs up, it is done with the request.
                let _ = io::copy(&mut from_server, &mut to_driver).await;
                let _ = to_driver.shutdown().await;
            },);
        written?;
        sent?;
        Ok(())
    }
}

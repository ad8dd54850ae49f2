//! What a server takes of the statements around each call. Poolers and PostgreSQL's relatives each lack some.

use super::connector::{Connection, Connector};
use super::errors::classify;
use crate::call::Fault;
use crate::envelope::{Refusal, RefusalKind};

const BEGIN: &str = "BEGIN READ ONLY";
const STANDARD_STRINGS: &str = "SET LOCAL standard_conforming_strings = on";
/// LOCAL, because through PgBouncer a plain SET reaches other clients.
const SETTINGS: [&str; 7] = [
    STANDARD_STRINGS,
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL bytea_output = hex",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL IntervalStyle = iso_8601",
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL cursor_tuple_fraction = 1",
];
/// For what a rollback leaves behind.
const CLEAN_UPS: [&str; 2] = ["DEALLOCATE ALL", "SELECT pg_catalog.pg_advisory_unlock_all()"];
/// By a word in `version()`.
const RELATIVES: [(&str, &str); 2] = [
    (
        "Redshift",
        "Redshift is untested; it has read-only transactions and a timeout, and SQL with a backslash is refused",
    ),
    ("CockroachDB", "CockroachDB is untested; it has read-only transactions and a timeout"),
];

pub(super) struct Abilities {
    /// Only the timeout is still to be set after it.
    pub(super) begin: String,
    /// In one message, so that PgBouncer sends all of it to one server.
    pub(super) clean_up: String,
    /// Otherwise a backslash can end a string elsewhere than the gates take it to.
    pub(super) has_standard_strings: bool,
    /// What to tell an operator, if it is not PostgreSQL itself and so has another catalog.
    pub(super) relative: Option<&'static str>,
}

impl Abilities {
    pub(super) async fn find(connector: &Connector, connection: &mut Connection) -> Result<Self, Fault> {
        let version = connection.ask("SELECT pg_catalog.version()").await.map_err(|error| classify(&error, ""))?;
        let mut trial = Trial { connector, connection };
        if !trial.takes(&["SET LOCAL statement_timeout = 1000"]).await? {
            let reason = "the server has no read-only transactions, or no statement_timeout";
            return Err(Refusal::new(RefusalKind::Dsn, reason, "Tell the operator that it cannot be used.").into());
        }
        let (settings, clean_ups) = (trial.those_taken(&SETTINGS).await?, trial.those_taken(&CLEAN_UPS).await?);
        let search_path =
            connector.options.search_path.as_ref().map(|path| format!("; SET LOCAL search_path = {path}"));
        Ok(Self {
            begin: [&[BEGIN], &*settings].concat().join("; ") + &search_path.unwrap_or_default(),
            clean_up: [&["ROLLBACK"], &*clean_ups].concat().join("; "),
            has_standard_strings: settings.contains(&STANDARD_STRINGS),
            relative: RELATIVES.iter().find(|(word, _)| version.contains(word)).map(|(_, concern)| *concern),
        })
    }
}

struct Trial<'a> {
    connector: &'a Connector,
    connection: &'a mut Connection,
}

impl Trial<'_> {
    async fn those_taken(&mut self, statements: &[&'static str]) -> Result<Vec<&'static str>, Fault> {
        let (takes_all, mut taken) = (self.takes(statements).await?, Vec::new());
        for statement in statements {
            if takes_all || self.takes(&[statement]).await? {
                taken.push(*statement);
            }
        }
        Ok(taken)
    }

    /// A fault that may pass is not taken for a lack. A pooler can hang up on what it refuses, so we connect anew.
    async fn takes(&mut self, statements: &[&str]) -> Result<bool, Fault> {
        let sql = format!("{BEGIN}; {}; ROLLBACK", statements.join("; "));
        let Err(error) = self.connection.client.batch_execute(&sql).await else { return Ok(true) };
        let is_lack = error.as_db_error().is_some_and(|error| {
            let code = error.code().code();
            matches!(code.get(..2), Some("0A" | "22" | "42"))
                || code == "55P02"
                || error.message().contains("EPSSIMPLEQUERY")
        });
        if !is_lack {
            return Err(classify(&error, ""));
        }
        *self.connection = self.connector.open().await?;
        Ok(false)
    }
}

//! The database of organisations, tokens and usage. Its SQL is the same for SQLite and PostgreSQL. All of this blocks.

mod connection;
mod orgs;
mod usage;

use std::time::Duration;

use parking_lot::Mutex;

use crate::callback::BoxError;
use crate::config::StoreSettings;
use crate::engine::OwnDatabase;
use crate::own_sqlite;
use connection::Connection;
pub(super) use usage::Batch;

/// SQL with `$1` and so on, and the text for each of those.
type Statement = (String, Vec<String>);
/// All values are text.
type Rows = Vec<Vec<String>>;

pub(crate) struct Store {
    settings: Mutex<StoreSettings>,
    /// Each serves one transaction at a time, so that a write that waits holds up no read.
    idle: Mutex<Vec<Connection>>,
}

impl Store {
    /// A file is created and checked now. A server is not contacted before it is needed.
    pub(crate) fn open(settings: &StoreSettings) -> Result<Self, String> {
        let open = || {
            if let OwnDatabase::Sqlite(path) = &settings.database {
                own_sqlite::create(path)?;
            }
            Connection::open(&settings.database)
        };
        let first =
            open().map_err(|error: BoxError| format!("cannot open the store {}: {error}", settings.database))?;
        Ok(Self { settings: settings.clone().into(), idle: vec![first].into() })
    }

    /// Where it is, without any secret.
    pub(crate) fn name(&self) -> String {
        self.settings.lock().database.to_string()
    }

    pub(crate) fn grace(&self) -> Duration {
        self.settings.lock().grace
    }

    /// Takes a new password or grace. False if `settings` name another database.
    pub(crate) fn renew(&self, settings: &StoreSettings) -> bool {
        let mut own = self.settings.lock();
        let is_same = own.database.to_string() == settings.database.to_string();
        if is_same && *own != *settings {
            *own = settings.clone();
            self.idle.lock().clear();
        }
        is_same
    }

    fn select(&self, sql: &str, parameters: &[&str]) -> Result<Rows, BoxError> {
        Ok(self.run(vec![statement(sql, parameters)])?.pop().unwrap_or_default())
    }

    /// Several statements are one transaction that writes.
    fn run(&self, statements: Vec<Statement>) -> Result<Vec<Rows>, BoxError> {
        let (database, kept) = (self.settings.lock().database.clone(), self.idle.lock().pop());
        let mut connection = kept.filter(Connection::is_current).map_or_else(|| Connection::reopen(&database), Ok)?;
        let results = connection.run(statements)?;
        self.idle.lock().push(connection);
        Ok(results)
    }
}

fn statement(sql: &str, parameters: &[&str]) -> Statement {
    (sql.to_owned(), parameters.iter().map(|text| (*text).to_owned()).collect())
}

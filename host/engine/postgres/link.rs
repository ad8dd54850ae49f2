//! The way to what several hosts keep in one PostgreSQL: the audit trail, the store and the organisations' limits.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Mutex;
use tokio_postgres::types::{ToSql, Type};

use super::{Connection, Connector};
use crate::callback::BoxError;
use crate::engine::Server;

const PATIENCE: Duration = Duration::from_secs(3);
/// A host that is cut off in the middle of a transaction must not keep its locks.
const BEGIN: [&str; 2] =
    ["BEGIN ISOLATION LEVEL READ COMMITTED", "SET LOCAL idle_in_transaction_session_timeout = '3s'"];

type Statement = (String, Vec<Option<String>>);
type Rows = Vec<Vec<String>>;

/// The trail is written from a plain thread, and until after the caller's runtime is gone.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("sqlcordon-store").enable_all().build());

/// One connection, made when it is needed, on which statements are pipelined.
pub(crate) struct Link {
    connector: Connector,
    /// Runs on each new connection.
    set_up: String,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Link {
    pub(crate) fn new(server: &Server, set_up: &str) -> Result<Arc<Self>, String> {
        let (mut connector, set_up) = (Connector::new(server)?, set_up.to_owned());
        connector.options.set_search_path_at_login();
        Ok(Arc::new(Self { connector, set_up, connection: Mutex::default() }))
    }

    /// Like [`Self::run`], for a statement that gives one column.
    pub(crate) fn ask(self: &Arc<Self>, sql: String, parameters: Vec<Option<String>>) -> Result<Vec<String>, BoxError> {
        Ok(self.run(vec![(sql, parameters)])?.into_iter().flatten().flatten().collect())
    }

    /// Blocks, for three seconds at most. Several statements are one transaction, during which nothing else may use
    /// this link. All parameters and values are text.
    pub(crate) fn run(self: &Arc<Self>, statements: Vec<Statement>) -> Result<Vec<Rows>, BoxError> {
        let (link, (sender, answer)) = (self.clone(), mpsc::channel());
        RUNTIME.as_ref().map_err(ToString::to_string)?.spawn(async move {
            let outcome = match tokio::time::timeout(PATIENCE, link.pipeline(statements)).await {
                Ok(Ok(rows)) => Ok(rows),
                Ok(Err(error)) => {
                    let refused = error.downcast_ref().and_then(tokio_postgres::Error::as_db_error);
                    Err(refused.map_or_else(|| error.to_string(), |refused| refused.message().to_owned()))
                }
                Err(_) => Err(format!("PostgreSQL did not answer within {PATIENCE:?}")),
            };
            let failed = outcome.as_ref().err().and_then(|_| link.connection.try_lock().ok()?.take());
            _ = sender.send(outcome);
            // Closing the socket would leave a statement that waits for a lock on the server.
            if let Some(connection) = failed {
                _ = tokio::time::timeout(PATIENCE, link.connector.request_cancel(&connection)).await;
            }
        });
        Ok(answer.recv()??)
    }

    async fn pipeline(&self, statements: Vec<Statement>) -> Result<Vec<Rows>, BoxError> {
        let connection = {
            let mut kept = self.connection.lock().await;
            match kept.clone().filter(|connection| !connection.client.is_closed()) {
                Some(connection) => connection,
                None => {
                    let connection = self.connector.open().await.map_err(|fault| fault.refusal.reason)?;
                    connection.client.batch_execute(&self.set_up).await?;
                    kept.insert(Arc::new(connection)).clone()
                }
            }
        };
        let (begin, end) = if statements.len() > 1 { (&BEGIN[..], &["COMMIT"][..]) } else { Default::default() };
        let (count, bare) = (statements.len(), |sql: &&str| ((*sql).to_owned(), Vec::new()));
        // All are sent at once, so that no lock is held for a round trip. After an error, the commit rolls back.
        let all = begin.iter().map(bare).chain(statements).chain(end.iter().map(bare));
        let results = try_join_all(all.map(|statement| query(&connection, statement))).await?;
        Ok(results.into_iter().skip(begin.len()).take(count).collect())
    }
}

/// Typed, so that no statement is prepared by name, which would not survive PgBouncer.
async fn query(connection: &Connection, (sql, parameters): Statement) -> Result<Rows, tokio_postgres::Error> {
    let typed: Vec<(&(dyn ToSql + Sync), Type)> = parameters.iter().map(|text| (text as _, Type::TEXT)).collect();
    let rows = connection.client.query_typed(&sql, &typed).await?;
    rows.iter().map(|row| (0..row.len()).map(|column| row.try_get(column)).collect()).collect()
}

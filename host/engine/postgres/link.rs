//! The way to what several hosts keep in one PostgreSQL: the audit trail and the organisations' limits.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Mutex;
use tokio_postgres::types::{ToSql, Type};

use super::{Connection, Connector};
use crate::callback::BoxError;
use crate::engine::Server;

const PATIENCE: Duration = Duration::from_secs(3);

/// The trail is written from a plain thread, and until after the caller's runtime is gone.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("sqlcordon-store").enable_all().build());

/// One connection, made when it is needed, on which statements are pipelined.
pub(crate) struct Link {
    connector: Connector,
    /// Runs on each new connection.
    set_up: &'static str,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Link {
    pub(crate) fn new(server: &Server, set_up: &'static str) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { connector: Connector::new(server)?, set_up, connection: Mutex::default() }))
    }

    /// Blocks, for three seconds at most. All parameters are text, and so is each row's one column.
    pub(crate) fn ask(self: &Arc<Self>, sql: String, parameters: Vec<Option<String>>) -> Result<Vec<String>, BoxError> {
        let (link, (sender, answer)) = (self.clone(), mpsc::channel());
        RUNTIME.as_ref().map_err(ToString::to_string)?.spawn(async move {
            let outcome = match tokio::time::timeout(PATIENCE, link.query(&sql, &parameters)).await {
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

    async fn query(&self, sql: &str, parameters: &[Option<String>]) -> Result<Vec<String>, BoxError> {
        let connection = {
            let mut kept = self.connection.lock().await;
            match kept.clone().filter(|connection| !connection.client.is_closed()) {
                Some(connection) => connection,
                None => {
                    let connection = self.connector.open().await?;
                    connection.client.batch_execute(self.set_up).await?;
                    kept.insert(Arc::new(connection)).clone()
                }
            }
        };
        // Typed, so that no statement is prepared by name, which would not survive PgBouncer.
        let typed: Vec<(&(dyn ToSql + Sync), Type)> = parameters.iter().map(|text| (text as _, Type::TEXT)).collect();
        connection.client.query_typed(sql, &typed).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}

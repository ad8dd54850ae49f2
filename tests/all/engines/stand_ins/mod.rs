//! Stand-ins for the services that cannot run here, on loopback.
//!
//! Each speaks its vendor's wire protocol, and rejects what the documentation says that the service would. None runs
//! the vendor's SQL: that is parsed in its dialect, and then scripted or given to SQLite.

mod bigquery;
mod http;
mod snowflake;
mod sqlserver;
mod tds;
mod warehouse;

use std::net::TcpListener;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use http::{Step, Trouble, rsa_key};
pub use warehouse::ADMIN_PASSWORD;
use warehouse::Warehouse;

use super::certificates;
use super::subject::{Kind, Local, Subject};
use crate::support::*;

pub struct StandIn {
    pub warehouse: Arc<Warehouse>,
    pub folder: TempDir,
    port: u16,
    runtime: Option<Runtime>,
}

impl StandIn {
    pub fn start(kind: Kind) -> Self {
        let mut stand_in =
            Self { warehouse: Arc::new(Warehouse::new(kind)), folder: TempDir::new().unwrap(), port: 0, runtime: None };
        certificates::write_to(stand_in.folder.path());
        stand_in.listen();
        stand_in
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn listen(&mut self) {
        let mut listener = None;
        eventually("the port is free", || {
            listener = TcpListener::bind(("127.0.0.1", self.port)).ok();
            listener.is_some()
        });
        let listener = listener.unwrap();
        listener.set_nonblocking(true).unwrap();
        self.port = listener.local_addr().unwrap().port();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (warehouse, folder) = (self.warehouse.clone(), self.folder.path().to_owned());
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            match warehouse.kind {
                Kind::Sqlserver => sqlserver::serve(listener, warehouse, &folder).await,
                _ => http::serve(listener, warehouse).await,
            }
        });
        self.runtime = Some(runtime);
    }

    fn stop(&mut self) {
        let runtime = self.runtime.take();
        std::thread::spawn(move || drop(runtime)).join().unwrap();
    }

    fn url_as(&self, user: &str, password: &str) -> String {
        match self.kind() {
            Kind::Sqlserver => format!("sqlserver://{user}:{password}@127.0.0.1:{}/db?encrypt=disable", self.port),
            Kind::Snowflake => {
                format!("snowflake://{user}:{password}@acme-main/db?schema=public&endpoint={}", self.endpoint())
            }
            _ => format!("bigquery://acme/db?access_token={password}&endpoint={}", self.endpoint()),
        }
    }
}

impl Subject for StandIn {
    fn kind(&self) -> Kind {
        self.warehouse.kind
    }

    fn url(&self) -> String {
        self.url_as("admin", ADMIN_PASSWORD)
    }

    fn runaways(&self) -> usize {
        self.warehouse.jobs.lock().iter().filter(|job| job.is_running() && job.sql.contains("RUNAWAY")).count()
    }
}

impl Local for StandIn {
    fn port(&self) -> u16 {
        self.port
    }

    fn viewer_url(&self, password: &str) -> String {
        self.url_as("viewer", password)
    }

    fn parts(&self) -> usize {
        self.warehouse.parts()
    }

    fn restart(&mut self) {
        self.stop();
        self.listen();
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.stop();
    }
}

//! DuckDB, in a WebAssembly guest or in a worker process. Both read the same snapshot of a datasource's files.

mod failure;
mod guest;
mod process;
mod protocol;
mod snapshot;
mod tables;
mod worker;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::remote::{CatalogRows, Task};
use super::{Engine, Files, Isolation, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Rows, Value};
use crate::input::Param;
use crate::schema::Catalog;
use crate::threads::BACKGROUND;
use guest::Guests;
pub(super) use process::has_library;
use snapshot::{Contents, Snapshot};

const COLUMNS: &str = include_str!("columns.sql");

pub(super) struct Duckdb {
    source: Arc<Path>,
    /// None if it runs in a worker process.
    guests: Option<Arc<Guests>>,
    /// With what it was read from.
    catalog: Mutex<Option<(Arc<Catalog>, Option<Arc<Contents>>)>>,
}

/// One statement for a guest or a worker.
#[derive(Clone)]
struct Request {
    source: Arc<Path>,
    statement: Arc<Statement>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Query,
    ColumnNames,
    /// Every organisation shares the result.
    Catalog,
}

struct Answer {
    rows: Rows,
    /// What the rows were read from, unless that may change without a sign.
    contents: Option<Arc<Contents>>,
}

impl Request {
    fn task<'a>(&'a self, call: &'a Call) -> Task<'a> {
        let Statement { sql, params, .. } = &*self.statement;
        match self.purpose {
            Purpose::Query => Task::of(call, &self.statement),
            Purpose::ColumnNames | Purpose::Catalog => Task { params, ..Task::own(sql, call.stop.deadline) },
        }
    }
}

impl Answer {
    fn new(rows: Rows, snapshot: &Snapshot) -> Self {
        Self { rows, contents: snapshot.is_settled.then(|| snapshot.contents.clone()) }
    }
}

impl Duckdb {
    pub(super) fn new(files: &Files) -> Self {
        let guests = (files.isolation == Isolation::Wasm).then(|| Arc::new(Guests::new()));
        Self { source: files.path.as_path().into(), guests, catalog: Mutex::default() }
    }

    async fn run(&self, call: &Arc<Call>, statement: Arc<Statement>, purpose: Purpose) -> Result<Answer, Fault> {
        let request = Request { source: self.source.clone(), statement, purpose };
        match &self.guests {
            Some(guests) => guests.run(call, &request).await,
            None => process::run(call, &request).await,
        }
    }

    /// DuckDB names an expression by printing it anew. It does the same here for the columns that confinement
    /// has labelled with the caller's text. That only parses, and looks no name up.
    async fn restore_names(&self, call: &Arc<Call>, rows: &mut Rows, labels: &BTreeSet<String>) -> Result<(), Fault> {
        let mut labelled: Vec<&mut String> = rows.names_mut().filter(|name| labels.contains(*name)).collect();
        if labelled.is_empty() {
            return Ok(());
        }
        let params: Vec<Param> = labelled.iter().map(|label| format!("SELECT {label}").into()).collect();
        let sql =
            format!("SELECT {}", vec!["json_deserialize_sql(json_serialize_sql(?::VARCHAR))"; params.len()].join(", "));
        let statement = Arc::new(Statement::unchecked(sql.into(), params.into()));
        // A library without the JSON extension leaves the labels as they are.
        let printed = self.run(call, statement, Purpose::ColumnNames).await;
        let printed = printed.and_then(|answer| Ok(answer.rows.into_whole()?)).unwrap_or_default();
        for (name, printed) in labelled.iter_mut().zip(printed.iter().flatten()) {
            printed
                .as_str()
                .and_then(|sql| sql.strip_prefix("SELECT "))
                .into_iter()
                .for_each(|own| own.clone_into(name));
        }
        Ok(())
    }
}

#[async_trait]
impl Engine for Duckdb {
    fn dialect(&self) -> Dialect {
        Dialect::Duckdb
    }

    fn load(&self) -> Result<(), String> {
        self.guests.as_ref().map_or(Ok(()), |_| guest::load())
    }

    fn is_loaded(&self) -> bool {
        self.guests.is_none() || guest::is_loaded()
    }

    fn loads_slowly(&self) -> bool {
        true
    }

    fn stops_within(&self) -> Duration {
        self.guests.as_ref().map_or(Duration::ZERO, |_| super::guest::STOPS_WITHIN)
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let mut rows = self.run(call, statement.clone(), Purpose::Query).await?.rows;
        if let Some(confined) = &statement.confined {
            self.restore_names(call, &mut rows, &confined.labels).await?;
        }
        Ok(rows)
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        let (last, source) = (self.catalog.lock().clone(), self.source.clone());
        if let Some((catalog, Some(contents))) = &last
            && BACKGROUND.run(move || Snapshot::take(&source)).await.is_ok_and(|now| now.contents == *contents)
        {
            return Ok(catalog.clone());
        }
        let statement = Arc::new(Statement::unchecked(COLUMNS.into(), Arc::default()));
        let Answer { rows, contents } = self.run(call, statement, Purpose::Catalog).await?;
        let search_path = vec![vec![Value::Text("main".to_owned())]];
        let rows = CatalogRows { columns: rows.into_whole()?, search_path, ..Default::default() };
        let catalog = rows.into_catalog(last.map(|(catalog, _)| catalog)).await;
        *self.catalog.lock() = Some((catalog.clone(), contents));
        Ok(catalog)
    }
}

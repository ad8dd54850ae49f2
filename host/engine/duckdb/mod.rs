//! DuckDB, in a WebAssembly guest or in a worker process. Both read the same snapshot of a datasource's files.

mod failure;
mod files;
mod guest;
mod process;
mod protocol;
mod source;
mod worker;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::guest::Budget;
use super::remote::{CatalogRows, Task};
use super::{Engine, Files, Function, Isolation, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Rows, Value};
use crate::input::Param;
use crate::schema::{Catalog, Note, TableInfo, TableKind};
use crate::threads::BACKGROUND;
use failure::{Error, Failure};
use files::Options;
pub(super) use files::excel_wasm;
use guest::Guests;
pub(super) use guest::wasm;
pub(super) use process::has_library;
pub(super) use source::is_for_duckdb;
use source::{Contents, Need, Snapshot, Source};

/// As `CatalogQueries::columns`, and then, in its first row, a view's definition.
const COLUMNS: &str = include_str!("columns.sql");
const FUNCTIONS: &str =
    "SELECT function_name, NULL, array_to_string(parameter_types, ', ') FROM duckdb_functions() WHERE internal";
/// How often a query starts again because a file changed under it.
const MOST_RESTARTS: u32 = 3;

pub(super) struct Duckdb {
    source: Arc<Source>,
    /// None if it runs in a worker process.
    guests: Option<Arc<Guests>>,
    catalog: Mutex<Option<KeptCatalog>>,
}

/// With what it was read from, unless that may change without a sign.
type KeptCatalog = (Arc<Catalog>, Option<Arc<Contents>>);

/// One statement for a guest or a worker.
#[derive(Clone)]
struct Request {
    source: Arc<Source>,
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

/// A statement's outcome, with what its snapshot said. It holds no lock.
struct Answer {
    rows: Result<Rows, Failure>,
    contents: Arc<Contents>,
    is_settled: bool,
    notes: Vec<(String, Note)>,
    problems: Vec<(String, Note)>,
}

impl Request {
    fn task<'a>(&'a self, call: &'a Call) -> Task<'a> {
        let Statement { sql, params, .. } = &*self.statement;
        match self.purpose {
            Purpose::Query => Task::of(call, &self.statement),
            Purpose::ColumnNames | Purpose::Catalog => Task { params, ..Task::own(sql, call.stop.deadline) },
        }
    }

    fn snapshot(&self, copy_folder: &str, call: &Arc<Call>, budget: &mut Budget) -> Result<Snapshot, Error> {
        let need = match self.purpose {
            Purpose::Catalog => Need::of_catalog(),
            Purpose::Query | Purpose::ColumnNames => Need::of(self.statement.sql_to_run()),
        };
        Snapshot::take(&self.source, &need, copy_folder, call, budget)
    }
}

impl Answer {
    fn new(rows: Result<Rows, Failure>, snapshot: &Snapshot) -> Self {
        let (contents, problems) = (snapshot.contents.clone(), snapshot.problems());
        let rows = rows.map_err(|failure| failure.explained_by(&problems));
        Self { rows, contents, is_settled: snapshot.is_settled, notes: snapshot.notes(), problems }
    }
}

impl Duckdb {
    pub(super) fn new(files: &Files) -> Result<Self, String> {
        let source = Arc::new(Source::new(files.path.clone(), Options::parse(&files.options)?));
        let guests = (files.isolation == Isolation::Wasm).then(|| Arc::new(Guests::new()));
        Ok(Self { source, guests, catalog: Mutex::default() })
    }

    fn request(&self, statement: Arc<Statement>, purpose: Purpose) -> Request {
        Request { source: self.source.clone(), statement, purpose }
    }

    async fn run(&self, call: &Arc<Call>, request: &Request) -> Result<Answer, Fault> {
        let mut restarts = 0;
        loop {
            let outcome = match &self.guests {
                Some(guests) => guests.run(call, request).await?,
                None => process::run(call, request).await?,
            };
            match outcome {
                Err(Error::Failed(Failure::Changed)) if restarts < MOST_RESTARTS => restarts += 1,
                outcome => return outcome.map_err(|error| error.classify(call, &request.task(call))),
            }
        }
    }

    async fn rows(&self, call: &Arc<Call>, request: &Request) -> Result<Rows, Fault> {
        let Answer { rows, notes, .. } = self.run(call, request).await?;
        if request.purpose == Purpose::Query {
            call.progress.lock().file_notes = notes;
        }
        rows.map_err(|failure| failure.classify(call, &request.task(call)))
    }

    /// Reads the catalog anew. True if its views name data files that could not be read so far.
    async fn read_catalog(&self, call: &Arc<Call>) -> Result<(Arc<Catalog>, bool), Fault> {
        let request = self.request(Arc::new(Statement::unchecked(COLUMNS.into(), Arc::default())), Purpose::Catalog);
        let Answer { rows, contents, is_settled, mut notes, problems } = self.run(call, &request).await?;
        let columns = rows.map_err(|failure| failure.classify(call, &request.task(call)))?.into_whole()?;
        let definitions = columns.iter().filter_map(|row| row.last()?.as_str());
        let has_new_paths = contents.database.is_some() && self.source.learn_views(&contents, definitions);

        let tables: BTreeSet<&str> = columns.iter().filter_map(|row| row.get(1)?.as_str()).collect();
        notes.extend(problems.into_iter().filter(|(table, _)| !tables.contains(&**table)));
        let search_path = vec![vec![Value::Text("main".to_owned())]];
        let last = self.catalog.lock().clone().map(|(catalog, _)| catalog);
        let foreign_keys = match contents.database {
            Some(_) => super::ask(self, call, include_str!("foreign_keys.sql")).await,
            None => Vec::new(),
        };
        let catalog =
            CatalogRows { columns, search_path, foreign_keys, notes, ..Default::default() }.into_catalog(last).await;
        *self.catalog.lock() = Some((catalog.clone(), (is_settled && !has_new_paths).then_some(contents)));
        Ok((catalog, has_new_paths))
    }

    /// A snapshot holds the data files that views name only once the catalog has been read.
    async fn views_read_files(&self, call: &Arc<Call>) -> bool {
        self.catalog(call).await.is_ok() && self.source.has_view_paths()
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
        let printed = self.rows(call, &self.request(statement, Purpose::ColumnNames)).await;
        let printed = printed.and_then(|rows| Ok(rows.into_whole()?)).unwrap_or_default();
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
        let request = self.request(statement.clone(), Purpose::Query);
        let mut rows = match self.rows(call, &request).await {
            Err(fault) if fault.refusal.kind == RefusalKind::Permission && self.views_read_files(call).await => {
                self.rows(call, &request).await?
            }
            outcome => outcome?,
        };
        if let Some(confined) = &statement.confined {
            self.restore_names(call, &mut rows, &confined.labels).await?;
        }
        Ok(rows)
    }

    async fn details(&self, call: &Arc<Call>, tables: &[TableInfo]) -> Vec<Vec<Value>> {
        // Files are views, and have none.
        let has_any = tables.iter().any(|table| table.kind == TableKind::Table);
        if has_any { super::ask(self, call, include_str!("details.sql")).await } else { Vec::new() }
    }

    async fn functions(&self, call: &Arc<Call>) -> Vec<Function> {
        Function::of(super::ask(self, call, FUNCTIONS).await)
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        let (last, source) = (self.catalog.lock().clone(), self.source.clone());
        if let Some((catalog, Some(contents))) = last
            && BACKGROUND.run(move || contents.are_current(&source, &Need::of_catalog())).await
        {
            return Ok(catalog);
        }
        match self.read_catalog(call).await? {
            (_, true) => Ok(self.read_catalog(call).await?.0),
            (catalog, false) => Ok(catalog),
        }
    }
}

//! No SQL may make the analysis panic, overflow its stack or run long. `scripts/fuzz` runs this.
//!
//! The host's modules are compiled in directly: they are private, and instrumenting wasmtime
//! along with them would make the build several times as long.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the analysis is called")]

#[path = "../host/analysis/mod.rs"]
mod analysis;
#[path = "../host/callback.rs"]
mod callback;
#[path = "../host/dialect.rs"]
mod dialect;
#[path = "../host/envelope/mod.rs"]
mod envelope;
#[path = "../host/limits/mod.rs"]
mod limits;
#[path = "../host/schema/mod.rs"]
mod schema;
#[path = "../host/text.rs"]
mod text;
#[path = "../host/threads.rs"]
mod threads;

use std::sync::LazyLock;
use std::time::Duration;

use dialect::Dialect::{self, *};
use limits::{Deadline, Stop};
use schema::{Catalog, ColumnInfo, Table, TableInfo, TableKind};

const DIALECTS: [Dialect; 9] = [Sqlite, Duckdb, Postgres, Mysql, Clickhouse, Trino, Sqlserver, Snowflake, Bigquery];

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let table = |(name, columns): (&str, &str)| {
        let columns = columns.split(' ').map(|column| ColumnInfo::new(column.into())).collect();
        let info = TableInfo { columns, ..TableInfo::new(name.into(), TableKind::Table) };
        Table { rowid: Some("id".into()), ..Table::new("main", info) }
    };
    let tables = [("people", "id name email salary"), ("orders", "id person item"), ("t", "id a b x")];
    Catalog::new(tables.map(table).into(), vec!["main".into()], [0; 32])
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, sql)) = bytes.split_first() else { return };
    let (dialect, sql) = (DIALECTS[usize::from(*choice) % DIALECTS.len()], String::from_utf8_lossy(sql));
    let stop = Stop { deadline: Deadline::after(Duration::from_secs(3600)), cancel: Default::default() };
    if let Ok((analysis, _)) = analysis::analyse(&sql, dialect, &CATALOG, &|_| true, &stop) {
        assert!(analysis.side_effect.is_some() || analysis.kind != analysis::StatementKind::Other);
    }
});

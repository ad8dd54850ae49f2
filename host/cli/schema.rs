//! `sqlcordon schema`.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::Session;
use crate::{ColumnInfo, Request, Schema, SchemaFilter, TableInfo, TableKind, Value};

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon schema shop.sqlite
  sqlcordon schema shop.sqlite orders customers
  sqlcordon schema shop.sqlite --search email")]
pub(super) struct Arguments {
    /// A datasource's name, a path or a URL
    database: OsString,
    /// Only these tables and views
    tables: Vec<String>,
    /// Only those with this text in their name or in the name of a column
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let session = Session::open(options, Some(arguments.database))?;
    let filter = SchemaFilter { tables: arguments.tables, search: arguments.search };
    let envelope = session.finish(session.cordon.describe(session.address(Request::schema(filter)))).await?;
    output::envelope(&envelope, options.format, |schema| {
        if options.format == Format::Csv { print_csv(schema) } else { print_tables(schema) }?;
        if let Some(omitted) = &schema.omitted {
            output::note(omitted);
        }
        Ok(())
    })
}

fn print_tables(schema: &Schema) -> Result<()> {
    if schema.tables.is_empty() {
        output::line("no tables")?;
    }
    for table in &schema.tables {
        let kind = if table.kind == TableKind::View { " (view)" } else { "" };
        let comment = table.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
        output::line(&format!("{}{kind}{comment}", table.qualified_name()))?;
        let rows: Vec<Vec<Value>> = table.columns.iter().map(|column| cells(table, column).to_vec()).collect();
        Grid { header: &["column", "type", "notes"], rows: &rows }.print(Format::Table)?;
        for warning in &table.warnings {
            output::line(&format!("warning: {warning}"))?;
        }
        for index in &table.indexes {
            output::line(&format!("index on ({})", index.join(", ")))?;
        }
        output::line("")?;
    }
    schema.more_tables.iter().try_for_each(|name| output::line(name))
}

fn print_csv(schema: &Schema) -> Result<()> {
    let mut rows = Vec::new();
    for table in &schema.tables {
        let row = |column| std::iter::once(Value::Text(table.qualified_name())).chain(cells(table, column)).collect();
        rows.extend(table.columns.iter().map(row));
        table.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    }
    Grid { header: &["table", "column", "type", "notes"], rows: &rows }.print(Format::Csv)
}

fn cells(table: &TableInfo, column: &ColumnInfo) -> [Value; 3] {
    let mut notes = Vec::new();
    notes.extend(table.primary_key.contains(&column.name).then(|| "primary key".to_owned()));
    notes.extend(column.not_null.then(|| "not null".to_owned()));
    notes.extend(column.sensitive.then(|| "sensitive".to_owned()));
    for key in &table.foreign_keys {
        if let Some(place) = key.columns.iter().position(|name| *name == column.name) {
            let target = key.references.get(place).map(|name| format!(".{name}")).unwrap_or_default();
            notes.push(format!("references {}{target}", key.table));
        }
    }
    notes.extend(column.comment.iter().chain(&column.warnings).cloned());
    [column.name.clone(), column.declared_type.clone().unwrap_or_default(), notes.join("; ")].map(Value::Text)
}

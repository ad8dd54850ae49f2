//! `sqlcordon schema`.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::Session;
use crate::{ColumnInfo, Request, Schema, SchemaFilter, TableInfo, TableKind, Value};

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon schema shop.sqlite
  sqlcordon schema shop.sqlite orders customers --samples
  sqlcordon schema shop.sqlite --search email")]
pub(super) struct Arguments {
    /// A datasource's name, a path or a URL
    database: OsString,
    /// Only these tables and views
    tables: Vec<String>,
    /// Only those with this text in their name or description, or in that of a column
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Also a few rows of each, and the values of columns that have only a few
    #[arg(long)]
    samples: bool,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let session = Session::open(options, Some(arguments.database))?;
    let filter = SchemaFilter { tables: arguments.tables, search: arguments.search, samples: arguments.samples };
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
        output::line(&heading(table))?;
        let rows: Vec<Vec<Value>> = table.columns.iter().map(|column| cells(table, column).to_vec()).collect();
        Grid { header: &["column", "type", "notes"], rows: &rows }.print(Format::Table)?;
        for warning in &table.warnings {
            output::line(&format!("warning: {warning}"))?;
        }
        for index in &table.indexes {
            output::line(&format!("index on ({})", index.join(", ")))?;
        }
        table.checks.iter().try_for_each(|check| output::line(&format!("check {check}")))?;
        if !table.sample.is_empty() {
            let header: Vec<&str> = table.columns.iter().map(|column| &*column.name).collect();
            output::line("sample:")?;
            Grid { header: &header, rows: &table.sample }.print(Format::Table)?;
        }
        output::line("")?;
    }
    schema.more_tables.iter().try_for_each(|name| output::line(name))
}

fn heading(table: &TableInfo) -> String {
    let facts = [
        (table.kind == TableKind::View).then(|| "view".to_owned()),
        table.estimated_rows.map(|rows| format!("about {rows} rows")),
        table.partitions.map(|count| format!("{count} partitions")),
        table.partitioned_by.as_ref().map(|key| format!("partitioned by {key}")),
    ];
    let facts = facts.into_iter().flatten().reduce(|all, fact| format!("{all}, {fact}"));
    let texts: String = table.description.iter().chain(&table.comment).map(|text| format!(": {text}")).collect();
    format!("{}{}{texts}", table.qualified_name(), facts.map(|facts| format!(" ({facts})")).unwrap_or_default())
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
    notes.extend(column.default.as_ref().map(|default| format!("default {default}")));
    notes.extend((!column.labels.is_empty()).then(|| format!("one of {}", json!(column.labels))));
    let more = if column.may_have_more_values { " and perhaps more" } else { "" };
    notes.extend((!column.values.is_empty()).then(|| format!("holds {}{more}", json!(column.values))));
    notes.extend(column.description.iter().chain(&column.comment).chain(&column.warnings).cloned());
    [column.name.clone(), column.declared_type.clone().unwrap_or_default(), notes.join("; ")].map(Value::Text)
}

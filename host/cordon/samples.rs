//! Reads a few rows and values for a description. Each statement takes the path of any query.

use super::context::{Context, ScopedCatalog};
use super::work::{Query, Sql, Work};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{Data, Value};
use crate::schema::{ColumnInfo, TableInfo};

const MOST_TABLES: usize = 10;
const ROWS: u64 = 3;
const LONGEST_VALUE: usize = 200;
/// Of one table, whose values are counted.
const MOST_COLUMNS: usize = 16;
const COUNTED_ROWS: i64 = 10_000;
const MOST_VALUES: usize = 20;
/// Parts of the names of the types that categories are stored as.
const CATEGORICAL_TYPES: &[&str] = &["char", "string", "text"];

impl Context {
    /// A table whose sample is refused gets a warning, unless the call has been stopped.
    pub(super) async fn add_samples(&self, catalog: &ScopedCatalog, tables: &mut [TableInfo]) -> Result<(), Fault> {
        let (sampled, rest) = tables.split_at_mut(tables.len().min(MOST_TABLES));
        for table in sampled.iter_mut().filter(|table| !table.columns.is_empty()) {
            let Some(index) = catalog.whole.place_of_described(table) else { continue };
            let name = catalog.whole.tables[index].full_name(self.datasource.engine.dialect());
            if let Err(fault) = self.add_sample(table, &name).await {
                self.call.stop.check().map_err(|stopped| self.call.stopped(stopped))?;
                table.warnings.push(format!("no sample could be read: {}", fault.refusal.reason));
            }
        }
        if let Some(next) = rest.first_mut() {
            next.warnings.push(format!("only the first {MOST_TABLES} tables have samples; ask for others by name"));
        }
        Ok(())
    }

    async fn add_sample(&self, table: &mut TableInfo, name: &str) -> Result<(), Fault> {
        let (dialect, most_rows) = (self.datasource.engine.dialect(), self.call.limits.max_rows());
        let columns: Vec<String> = table.columns.iter().map(|column| dialect.quote(&column.name)).collect();
        table.sample =
            self.read(first(dialect, ROWS.min(most_rows), &format!("{} FROM {name}", columns.join(", ")))).await?.rows;
        table.sample.iter_mut().flatten().for_each(|value| _ = value.cut(LONGEST_VALUE));

        let candidates = table.columns.iter_mut().filter(|column| may_be_categorical(column, &table.primary_key));
        for column in candidates.take(MOST_COLUMNS).filter(|_| most_rows > MOST_VALUES as u64) {
            let rows =
                first(dialect, COUNTED_ROWS as u64, &format!("{} AS v FROM {name}", dialect.quote(&column.name)));
            let counts = format!("v, count(*) FROM ({rows}) s GROUP BY v ORDER BY 2 DESC, 1");
            note_values(column, self.read(first(dialect, MOST_VALUES as u64 + 1, &counts)).await?);
        }
        Ok(())
    }

    /// The audit record gets all of the statements, and all verdicts on them.
    async fn read(&self, sql: String) -> Result<Data, Fault> {
        let (earlier_sql, mut verdicts) = {
            let mut progress = self.call.progress.lock();
            (progress.executed_sql.take(), std::mem::take(&mut progress.findings.verdicts))
        };
        let outcome = Query::new(Sql::new(sql, Vec::new())).run(self).await;
        let mut progress = self.call.progress.lock();
        progress.executed_sql =
            earlier_sql.into_iter().chain(progress.executed_sql.take()).reduce(|all, sql| all + ";\n" + &sql);
        verdicts.extend(std::mem::take(&mut progress.findings).verdicts);
        progress.findings.verdicts = verdicts;
        Ok(outcome?.data)
    }
}

/// `query` is all that follows SELECT.
fn first(dialect: Dialect, rows: u64, query: &str) -> String {
    match dialect {
        Dialect::Sqlserver => format!("SELECT TOP ({rows}) {query}"),
        _ => format!("SELECT {query} LIMIT {rows}"),
    }
}

fn may_be_categorical(column: &ColumnInfo, key: &[String]) -> bool {
    let declared = column.declared_type.as_deref().unwrap_or("text").to_lowercase();
    let is_nested = declared.contains(['[', '<'])
        || ["array", "enum", "map", "row", "struct", "tuple"].iter().any(|start| declared.starts_with(start));
    CATEGORICAL_TYPES.iter().any(|part| declared.contains(part))
        && !is_nested
        && !column.sensitive
        && *key != [&*column.name]
}

/// A column is categorical if its values are few and short, and some repeat.
fn note_values(column: &mut ColumnInfo, Data { rows, omitted, .. }: Data) {
    let counted: i64 = rows.iter().filter_map(|row| row.get(1)?.as_i64()).sum();
    let mut values: Vec<Value> = rows.into_iter().filter_map(|row| row.into_iter().next()).collect();
    let is_short = !values.iter_mut().any(|value| value.cut(LONGEST_VALUE));
    if omitted.is_none() && is_short && values.len() <= MOST_VALUES && counted > values.len() as i64 {
        (column.values, column.may_have_more_values) = (values, counted >= COUNTED_ROWS);
    }
}

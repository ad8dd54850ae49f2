//! Makes a catalog from the CREATE statements in a case file.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sqlparser::ast::{AlterTableOperation, ColumnOption, CreateTable, Ident, ObjectName, Query, Statement};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::analysis::tokens::{closing, is_any, is_at, starts_with};
use crate::analysis::{analyse, names, parse_trusted, tokenize};
use crate::dialect::Dialect;
use crate::limits::Stop;
use crate::schema::{Catalog, ColumnInfo, Table, TableInfo, TableKind};

const BEFORE_THE_KIND: &str = "global local materialized or recursive replace secure temp temporary unlogged";
/// The kinds of ALTER TABLE that change no name.
const SPARING_NAMES: [&str; 6] =
    ["add constraint", "alter column", "cluster on", "owner to", "replica identity", "row level"];
const TIME_FOR_A_VIEW: Duration = Duration::from_secs(10);

struct Reader {
    dialect: Dialect,
    catalog: Catalog,
}

/// It needs a worker thread's stack.
pub(super) fn read(sql: &str, dialect: Dialect) -> Result<Catalog> {
    let default_schema = match dialect {
        Dialect::Sqlite | Dialect::Duckdb => "main",
        Dialect::Postgres => "public",
        Dialect::Sqlserver => "dbo",
        Dialect::Snowflake => "PUBLIC",
        Dialect::Mysql | Dialect::Clickhouse | Dialect::Trino | Dialect::Bigquery => "default",
    };
    let catalog = Catalog::new(Vec::new(), vec![default_schema.to_owned()], Default::default());
    let mut reader = Reader { dialect, catalog };
    let mut tokens = tokenize(sql, dialect)?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let definitions = tokens.split(|token| token.token == Token::SemiColon).filter_map(part_that_gives_names);
    let mut statements = definitions.map(|tokens| parse_trusted(tokens, dialect)).collect::<Result<Vec<_>, _>>()?;
    // A view may stand before its tables.
    statements.sort_by_key(|statement| matches!(statement, Statement::CreateView(_)));
    statements.iter().try_for_each(|statement| reader.take(statement))?;
    ensure!(!reader.catalog.tables.is_empty(), "it has no CREATE TABLE");
    Ok(reader.catalog)
}

/// None for the many other statements in a dump, which the parser may not know.
fn part_that_gives_names(tokens: &[TokenWithSpan]) -> Option<Vec<TokenWithSpan>> {
    let has = |phrase: &str| (0..tokens.len()).any(|place| starts_with(&tokens[place..], phrase));
    let kind = tokens.iter().skip(1).find(|token| !is_any(token, BEFORE_THE_KIND))?;
    let creates = starts_with(tokens, "create") && is_any(kind, "table view");
    let alters = starts_with(tokens, "alter table") && !SPARING_NAMES.iter().any(|phrase| has(phrase));
    let about_data = (0..tokens.len()).find(|place| starts_with(&tokens[*place..], "with no data"));
    match starts_with(tokens, "create virtual table") {
        true => without_options(tokens),
        false => (creates || alters).then(|| tokens[..about_data.unwrap_or(tokens.len())].to_vec()),
    }
}

/// The parser takes only bare names as the arguments of a virtual table.
fn without_options(tokens: &[TokenWithSpan]) -> Option<Vec<TokenWithSpan>> {
    let open = tokens.iter().position(|token| token.token == Token::LParen)?;
    let arguments = tokens.get(open + 1..closing(tokens, open)?)?.split(|token| token.token == Token::Comma);
    let columns = arguments.filter(|argument| !is_at(argument, 1, &Token::Eq)).filter_map(|column| column.get(..1));
    let columns = Vec::from_iter(columns).join(&TokenWithSpan::wrap(Token::Comma));
    Some([&tokens[..=open], &columns, &[TokenWithSpan::wrap(Token::RParen)]].concat())
}

impl Reader {
    fn take(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::CreateTable(table) => self.add_table(table),
            Statement::CreateView(view) => {
                let named =
                    Vec::from_iter(view.columns.iter().map(|column| ColumnInfo::new(self.stored(&column.name))));
                let columns = if named.is_empty() { self.columns_of(&view.query)? } else { named };
                self.add(&view.name, TableKind::View, columns).map(drop)
            }
            Statement::AlterTable(change) => {
                change.operations.iter().try_for_each(|operation| self.alter(&change.name, operation))
            }
            Statement::CreateVirtualTable { name, module_args, .. } => {
                let columns = module_args.iter().map(|column| ColumnInfo::new(column.value.clone()));
                let place = self.add(name, TableKind::Table, columns.collect())?;
                let table = &mut self.catalog.tables[place];
                (table.rowid, table.implicit_columns) =
                    (Some("rowid".to_owned()), vec![table.info.name.clone(), "rank".to_owned()]);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_table(&mut self, definition: &CreateTable) -> Result<()> {
        let parents = definition.partition_of.iter().chain(definition.inherits.iter().flatten());
        let parents = parents.map(|name| self.find(name)).collect::<Result<Vec<_>>>()?;
        let mut columns =
            Vec::from_iter(parents.iter().flat_map(|parent| self.catalog.tables[*parent].info.columns.clone()));
        let mut rowid = "rowid".to_owned();
        for column in &definition.columns {
            let (name, kind) = (self.stored(&column.name), column.data_type.to_string());
            let is_key = column.options.iter().any(|option| matches!(option.option, ColumnOption::PrimaryKey(_)));
            if is_key && kind.eq_ignore_ascii_case("integer") {
                rowid.clone_from(&name);
            }
            columns.retain(|inherited| inherited.name != name);
            columns.push(ColumnInfo { declared_type: Some(kind), ..ColumnInfo::new(name) });
        }
        if let Some(query) = &definition.query {
            columns.extend(self.columns_of(query)?);
        }
        let place = self.add(&definition.name, TableKind::Table, columns)?;
        self.catalog.tables[place].rowid = (self.dialect == Dialect::Sqlite).then_some(rowid);
        parents.into_iter().for_each(|parent| self.adopt(parent, place));
        Ok(())
    }

    fn alter(&mut self, table: &ObjectName, operation: &AlterTableOperation) -> Result<()> {
        use AlterTableOperation::*;
        match operation {
            AttachPartitionOf { partition, .. } => self.adopt(self.find(table)?, self.find(partition)?),
            AddColumn { .. } | DropColumn { .. } | RenameColumn { .. } | ChangeColumn { .. } | RenameTable { .. } => {
                bail!("it alters the names in {table}; write the table as it is in the end");
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, name: &ObjectName, kind: TableKind, columns: Vec<ColumnInfo>) -> Result<usize> {
        ensure!(self.find(name).is_err(), "it creates {name} twice");
        ensure!(!columns.is_empty(), "it does not list the columns of {name}");
        let mut parts: Vec<String> = parts_of(name).iter().map(|part| self.stored(part)).collect();
        let (name, schema) = (parts.pop().unwrap_or_default(), parts.pop());
        let default_schema = &self.catalog.search_path[0];
        let mut table = Table::new(schema.as_ref().unwrap_or(default_schema), TableInfo::new(name, kind));
        (table.info.schema, table.info.columns) = (schema.filter(|schema| schema != default_schema), columns);
        self.catalog.database = parts.pop().or(self.catalog.database.take());
        let mut tables = std::mem::take(&mut self.catalog.tables);
        tables.push(table);
        self.catalog = self.catalog.with_tables(tables);
        Ok(self.catalog.tables.len() - 1)
    }

    /// The child's own children get the new ancestors too.
    fn adopt(&mut self, parent: usize, child: usize) {
        let ancestors = [&[parent], &*self.catalog.tables[parent].ancestors].concat();
        for (place, table) in self.catalog.tables.iter_mut().enumerate() {
            if place == child || table.ancestors.contains(&child) {
                table.ancestors.extend(&ancestors);
            }
        }
    }

    fn columns_of(&self, query: &Query) -> Result<Vec<ColumnInfo>> {
        let analysed =
            analyse(&query.to_string(), self.dialect, &self.catalog, &|_| true, &Stop::after(TIME_FOR_A_VIEW));
        let analysis = analysed.ok().map(|(analysis, _)| analysis).filter(|analysis| !analysis.has_unknown_outputs);
        let outputs = analysis.with_context(|| format!("the columns of {query} cannot be told"))?.outputs.into_iter();
        let names = outputs.zip(1..).map(|(output, number)| output.name.unwrap_or_else(|| format!("column{number}")));
        Ok(names.map(ColumnInfo::new).collect())
    }

    fn find(&self, name: &ObjectName) -> Result<usize> {
        names::find_table(self.dialect, &self.catalog, &parts_of(name))
            .with_context(|| format!("it uses {name} before it creates that"))
    }

    /// The name as the engine would keep it.
    fn stored(&self, name: &Ident) -> String {
        match self.dialect {
            Dialect::Postgres | Dialect::Snowflake | Dialect::Trino => names::key(self.dialect, name),
            _ => name.value.clone(),
        }
    }
}

fn parts_of(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

//! The facts that need no names resolved: the statement's kind, its side effects and its functions.
//!
//! This visits every node, so it holds even for syntax that the resolver does not know.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{
    AccessExpr, BinaryOperator, DataType, Expr, Ident, InTarget, LimitClause, ObjectName, ObjectNamePart, PipeOperator,
    Query, Select, SelectItem, SetExpr, Statement, TableFactor, Visit, Visitor,
};

use super::{Analysis, StatementKind, is_array_join, named_values, names};
use crate::dialect::Dialect;

/// Functions that are called without parentheses, which some of sqlparser's dialects take for names.
const BARE_FUNCTIONS: &[&str] = &[
    "current_catalog",
    "current_path",
    "current_role",
    "current_schema",
    "current_user",
    "session_user",
    "system_user",
];

/// DuckDB reads a file when a table's name ends in one of these.
const FILE_ENDINGS: &[&str] = &[
    "arrow", "avro", "csv", "db", "ddb", "duckdb", "gz", "json", "jsonl", "ndjson", "parquet", "sqlite", "tsv", "xlsx",
    "zst",
];

/// Whether DuckDB may take a table's name, given in lower case, for a path.
pub(crate) fn may_name_a_file(name: &str) -> bool {
    name.contains(['/', '\\', '*', '?'])
        || name.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
}

pub(super) fn scan(statement: &Statement, dialect: Dialect, analysis: &mut Analysis) {
    analysis.kind = kind_of(statement);
    _ = statement.visit(&mut Scanner { dialect, analysis, queries: 0, read_as_text: HashSet::new() });
}

fn kind_of(statement: &Statement) -> StatementKind {
    match statement {
        Statement::Query(_) => StatementKind::Query,
        Statement::Explain { .. } => StatementKind::Explain,
        Statement::ExplainTable { .. }
        | Statement::ShowCatalogs { .. }
        | Statement::ShowCharset(_)
        | Statement::ShowCollation { .. }
        | Statement::ShowColumns { .. }
        | Statement::ShowCreate { .. }
        | Statement::ShowDatabases { .. }
        | Statement::ShowFunctions { .. }
        | Statement::ShowObjects(_)
        | Statement::ShowProcessList { .. }
        | Statement::ShowSchemas { .. }
        | Statement::ShowStatus { .. }
        | Statement::ShowTables { .. }
        | Statement::ShowVariable { .. }
        | Statement::ShowVariables { .. }
        | Statement::ShowViews { .. } => StatementKind::Show,
        _ => StatementKind::Other,
    }
}

struct Scanner<'a> {
    dialect: Dialect,
    analysis: &'a mut Analysis,
    /// How many were visited. The first is the outermost.
    queries: usize,
    /// Expressions whose value is only returned, or cast to text.
    read_as_text: HashSet<*const Expr>,
}

impl Scanner<'_> {
    fn forbid(&mut self, is_present: bool, what: &str) {
        if is_present {
            self.analysis.note_side_effect(format!("{what} is not allowed"));
        }
    }

    /// Notes the name alone, and also with its qualifiers, so that a list can name a whole package.
    fn call(&mut self, name: &ObjectName) {
        let parts: Vec<String> = name.0.iter().filter_map(ObjectNamePart::as_ident).map(lowercase).collect();
        self.forbid(parts.len() < name.0.len(), "a computed function name");
        self.analysis.functions.extend(parts.join(".").rsplit('.').next().map(str::to_owned));
        self.analysis.attributes.extend(Some(parts.join(".")).filter(|name| name.contains('.')));
    }

    /// In PostgreSQL a table is also a type, and a value of a type such as `regtype` looks names up.
    fn note_postgres_types(&mut self, expr: &Expr) {
        let keys = |name: &ObjectName| -> Vec<String> {
            name.0.iter().filter_map(ObjectNamePart::as_ident).map(|part| names::key(Dialect::Postgres, part)).collect()
        };
        match expr {
            Expr::TypedString(typed) => {
                let text = typed.data_type.to_string().to_lowercase();
                self.analysis.types.insert(match &typed.data_type {
                    DataType::Custom(name, _) => keys(name),
                    _ => text.split([' ', '(', '[']).take(1).map(str::to_owned).collect(),
                });
            }
            Expr::Cast { expr, data_type: DataType::Text | DataType::Varchar(_), .. } => {
                self.read_as_text.insert(&**expr);
            }
            Expr::Function(function) => match keys(&function.name) {
                name if name.last().is_some_and(|own| own == "pg_typeof") => {
                    let is_only_read = self.read_as_text.contains(&ptr::from_ref(expr));
                    self.analysis.implied_calls.extend((!is_only_read).then(|| "regtype".to_owned()));
                }
                // The type of an array can be called like a function.
                name if name.last().is_some_and(|own| own.starts_with('_')) => _ = self.analysis.types.insert(name),
                _ => {}
            },
            _ => {}
        }
    }

    fn table(&mut self, name: &ObjectName) {
        let parts: Vec<&Ident> = name.0.iter().filter_map(ObjectNamePart::as_ident).collect();
        let text = parts.iter().copied().map(lowercase).collect::<Vec<_>>().join(".");
        match self.dialect {
            Dialect::Duckdb => self.forbid(may_name_a_file(&text), "reading a file"),
            Dialect::Snowflake => self.forbid(text.starts_with('@'), "reading a stage"),
            Dialect::Sqlserver => self.forbid(parts.len() > 3, "reading a linked server"),
            // SQLite's table functions can be named like tables.
            Dialect::Sqlite if text.contains("pragma_") => self.call(name),
            _ => {}
        }
    }
}

impl Visitor for Scanner<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        self.forbid(kind_of(statement) == StatementKind::Other, "a statement that does more than read");
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.forbid(!query.locks.is_empty(), "locking rows");
        self.forbid(query.settings.is_some(), "a SETTINGS clause");
        self.forbid(query.format_clause.is_some(), "a FORMAT clause");
        for operator in &query.pipe_operators {
            if let PipeOperator::Call { function, .. } = operator {
                self.call(&function.name);
            }
        }
        self.analysis.value_names.extend(named_values(query).map(|(_, name)| names::key(self.dialect, name)));
        self.analysis.has_limit |= self.queries == 0 && has_limit(query);
        if let SetExpr::Select(select) = &*query.body
            && self.queries == 0
        {
            self.read_as_text.extend(select.projection.iter().filter_map(|item| match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(ptr::from_ref(expr)),
                _ => None,
            }));
        }
        self.queries += 1;
        let mut arms = vec![&*query.body];
        while let Some(arm) = arms.pop() {
            match arm {
                SetExpr::SetOperation { left, right, .. } => arms.extend([&**left, &**right]),
                // The visitor does not see this as a relation.
                SetExpr::Table(table) => {
                    self.table(&table.schema_name.iter().chain(&table.table_name).cloned().collect::<Vec<_>>().into())
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.forbid(select.into.is_some(), "SELECT INTO");
        // To sqlparser, T-SQL's `SELECT @P1 = x` gives `x` an alias.
        let assigns = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.quote_style.is_none() && alias.value.starts_with('@'));
        self.forbid(select.projection.iter().any(assigns), "assigning a variable");
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.table(name);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        match factor {
            TableFactor::Table { name, .. } if is_array_join(name) => {}
            TableFactor::Table { name, args: Some(arguments), .. } => {
                self.call(name);
                self.forbid(arguments.settings.is_some(), "a SETTINGS clause");
                // Unlike the aggregate, the table function takes the name of a table or file.
                let takes_name =
                    self.dialect == Dialect::Duckdb && name.to_string().to_lowercase().contains("histogram");
                self.forbid(takes_name, "the table function histogram()");
            }
            TableFactor::TableFunction { expr, .. } => {
                self.forbid(!matches!(expr, Expr::Function(_)), "TABLE() of a text")
            }
            TableFactor::Function { name, .. } => self.call(name),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let has_attribute_calls = matches!(self.dialect, Dialect::Postgres | Dialect::Snowflake);
        if self.dialect == Dialect::Postgres {
            self.note_postgres_types(expr);
        }
        match expr {
            Expr::Function(function) => self.call(&function.name),
            Expr::Named { name, .. } if self.dialect == Dialect::Clickhouse => {
                self.analysis.value_names.insert(names::key(self.dialect, name));
            }
            Expr::MatchAgainst { .. } => self.analysis.has_match = true,
            Expr::In { target: InTarget::Table { name, args: Some(_) }, .. } => self.call(name),
            Expr::BinaryOp { op: BinaryOperator::Assignment, .. } => self.forbid(true, "assigning a variable"),
            Expr::Identifier(name) if name.quote_style.is_none() => {
                let name = lowercase(name);
                let is_user = name == "user" && matches!(self.dialect, Dialect::Sqlserver | Dialect::Duckdb);
                let is_bare = self.dialect != Dialect::Sqlite && BARE_FUNCTIONS.contains(&&*name);
                if is_user || is_bare || name.starts_with("@@") {
                    self.analysis.functions.insert(name);
                }
            }
            Expr::CompoundIdentifier(parts) if parts[0].value.starts_with("@@") => {
                self.analysis.functions.insert(parts.iter().map(lowercase).collect::<Vec<_>>().join("."));
            }
            Expr::CompoundIdentifier(parts) if has_attribute_calls => {
                self.analysis.attributes.extend(parts.iter().skip(1).map(lowercase));
            }
            Expr::CompoundFieldAccess { access_chain, .. } if has_attribute_calls => {
                self.analysis.attributes.extend(access_chain.iter().filter_map(|access| match access {
                    AccessExpr::Dot(Expr::Identifier(name)) => Some(lowercase(name)),
                    _ => None,
                }));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn has_limit(query: &Query) -> bool {
    let has_top = matches!(&*query.body, SetExpr::Select(select) if select.top.is_some());
    let has_count = !matches!(query.limit_clause, None | Some(LimitClause::LimitOffset { limit: None, .. }));
    has_top || has_count || query.fetch.is_some()
}

fn lowercase(name: &Ident) -> String {
    name.value.trim_end().to_lowercase()
}

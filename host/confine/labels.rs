//! Keeps the names of result columns. Some engines name a column after its text, which confinement changes.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Ident, Select, SelectItem, SetExpr, Statement, Visit, Visitor};

use super::clause::items_after;
use super::{Confiner, unconfinable};
use crate::analysis::tokens::is_any;
use crate::call::Fault;
use crate::dialect::Dialect::{Duckdb, Mysql, Sqlite};

/// MySQL makes up a name for a longer one in a subquery, and cuts one in the result at its other bound.
const LONGEST_IN_MYSQL: [usize; 2] = [64, 255];

impl Confiner<'_> {
    /// Must come after all other edits.
    pub(super) fn keep_labels(&mut self, statement: &Statement) -> Result<(), Fault> {
        if !matches!(self.input.dialect, Sqlite | Mysql | Duckdb) {
            return Ok(());
        }
        let mut labeller = Labeller { confiner: self, naming: naming_select(statement) };
        statement.visit(&mut labeller).break_value().map_or(Ok(()), Err)
    }

    fn label_items(&mut self, select: &Select, names_result: bool) -> Result<(), Fault> {
        let dialect = self.input.dialect;
        let start = self.editor.starting_at(select.select_token.0.span.start);
        // DuckDB's `FROM t` and `TABLE t` have no list.
        let Some(start) = start.ok().filter(|start| is_any(&self.editor.tokens[*start], "select")) else {
            return Ok(());
        };
        let items = items_after(self.editor.tokens, start);
        if items.len() != select.projection.len() {
            let is_edited = items.iter().any(|tokens| self.editor.is_edited(tokens.clone()));
            return if is_edited { Err(unconfinable("this select list")) } else { Ok(()) };
        }
        for (item, tokens) in select.projection.iter().zip(items) {
            let SelectItem::UnnamedExpr(expr) = item else { continue };
            let label = match name_of_column(expr) {
                Some(name) => self.label_of_column(expr, name, names_result),
                None if self.editor.is_edited(tokens.clone()) => {
                    let (text, longest) =
                        (self.editor.written(tokens.clone()), LONGEST_IN_MYSQL[usize::from(names_result)]);
                    match dialect {
                        Mysql if names_result => Some(text.chars().take(longest).collect()),
                        Mysql if text.chars().count() > longest => None,
                        _ => Some(text.to_owned()),
                    }
                }
                _ => None,
            };
            if let Some(label) = label {
                self.editor.append(*tokens.end(), &format!(" AS {}", dialect.quote(&label)));
                self.labels.insert(label);
            }
        }
        Ok(())
    }

    /// Of a table, SQLite names `rowid` after the column that it stands for, and MySQL spells a name as the caller did.
    fn label_of_column(&self, expr: &Expr, name: &Ident, names_result: bool) -> Option<String> {
        let origin =
            self.input.origin_of(expr).filter(|origin| self.input.replaced_by_subselect(origin.table).is_some())?;
        match self.input.dialect {
            Sqlite if names_result && !name.value.eq_ignore_ascii_case(&origin.column) => {
                Some(origin.column.to_string())
            }
            Mysql if name.value != *origin.column => Some(name.value.clone()),
            _ => None,
        }
    }
}

fn name_of_column(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        Expr::Nested(inner) => name_of_column(inner),
        _ => None,
    }
}

struct Labeller<'c, 'a> {
    confiner: &'c mut Confiner<'a>,
    naming: Option<&'c Select>,
}

impl Visitor for Labeller<'_, '_> {
    type Break = Fault;

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Fault> {
        let outcome = self.confiner.label_items(select, self.naming.is_some_and(|naming| std::ptr::eq(naming, select)));
        self.confiner.go_on(outcome)
    }
}

/// The SELECT that gives the result's columns their names.
fn naming_select(statement: &Statement) -> Option<&Select> {
    let Statement::Query(query) = statement else { return None };
    let mut body = &*query.body;
    loop {
        body = match body {
            SetExpr::Select(select) => return Some(select),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        };
    }
}

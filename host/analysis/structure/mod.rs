//! How a statement filters, joins, groups and limits its rows. `wit/gate/gate.wit` says what each fact means.

mod conditions;
mod grouping;
mod joins;
mod limit;
mod operands;
mod predicate;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Select, Statement, Visit, Visitor, visit_expressions};
use sqlparser::tokenizer::{Location, Token};

pub(crate) use conditions::Condition;
pub(crate) use grouping::Grouping;
pub(crate) use joins::{Join, KeySide};
pub(crate) use operands::Operand;

use super::bindings::{Reference, References, SourceColumn};
use super::clauses::{FromClause, has_modified_join};
use super::{Analysis, Bindings, Parsed, names};
use crate::dialect::Dialect;
use crate::limits::{Stop, Stopped};

#[derive(Debug, Default)]
pub(crate) struct Structure {
    pub(crate) conditions: Vec<Condition>,
    pub(crate) joins: Vec<Join>,
    pub(crate) groupings: Vec<Grouping>,
    pub(crate) limit: Option<u64>,
}

impl Structure {
    pub(super) fn of(analysis: &Analysis, parsed: &Parsed, dialect: Dialect, stop: &Stop) -> Result<Self, Stopped> {
        let Parsed { tokens, statement, bindings } = parsed;
        let (Some(statement), Some(references)) = (statement, &bindings.references) else { return Ok(Self::default()) };
        let has_oracle_join = tokens
            .windows(3)
            .any(|run| run.iter().map(|token| &token.token).eq(&[Token::LParen, Token::Plus, Token::RParen]));
        let mut reader = Reader {
            dialect,
            stop,
            bindings,
            references,
            parameters: operands::number_parameters(statement, tokens, dialect),
            proves_conditions: analysis.unresolved.is_none() && !has_oracle_join && !has_modified_join(tokens, dialect),
            single_row_ctes: BTreeMap::new(),
            depth: 0,
            structure: Self::default(),
        };
        if let ControlFlow::Break(stopped) = statement.visit(&mut reader) {
            return Err(stopped);
        }
        let limit = if let Statement::Query(query) = statement { limit::most_rows(query, dialect) } else { None };
        Ok(Self { limit, ..reader.structure })
    }
}

struct Reader<'a> {
    dialect: Dialect,
    stop: &'a Stop,
    bindings: &'a Bindings,
    references: &'a References,
    /// For each placeholder, the place of its value.
    parameters: BTreeMap<Location, usize>,
    /// False if the statement has something whose effect on its rows is not known.
    proves_conditions: bool,
    /// By their keys. Where several CTEs have one name, it must hold for all of them.
    single_row_ctes: BTreeMap<String, bool>,
    /// How many queries are being read, one inside the other.
    depth: usize,
    structure: Structure,
}

impl<'a> Reader<'a> {
    fn select(&mut self, select: &Select) -> Result<(), Stopped> {
        self.stop.check()?;
        let from = FromClause::of(select);
        let (conditions, join, grouping) =
            (self.conditions(select, &from)?, self.join(select, &from)?, self.grouping(select)?);
        self.structure.conditions.extend(conditions);
        self.structure.joins.extend(join);
        self.structure.groupings.extend(grouping);
        Ok(())
    }

    fn reference(&self, expr: &Expr) -> Option<&'a Reference> {
        let first = match expr {
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(name) => name.first()?,
            _ => return None,
        };
        self.references.names.get(&first.span.start)
    }

    /// The one column that `expr` is for certain.
    fn column(&self, expr: &Expr) -> Option<&'a SourceColumn> {
        self.reference(without_parentheses(expr))?.column.as_ref()
    }

    /// Those of all names in `node`, also inside its subqueries.
    fn references_in(&self, node: &impl Visit) -> Vec<&'a Reference> {
        let mut found = Vec::new();
        _ = visit_expressions(node, |expr| {
            found.extend(self.reference(expr));
            ControlFlow::<()>::Continue(())
        });
        found
    }
}

impl Visitor for Reader<'_> {
    type Break = Stopped;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Stopped> {
        self.depth += 1;
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            *self.single_row_ctes.entry(names::key(self.dialect, &cte.alias.name)).or_insert(true) &=
                limit::is_single_row(&cte.query, self.dialect);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _query: &Query) -> ControlFlow<Stopped> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Stopped> {
        self.select(select).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

fn without_parentheses(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

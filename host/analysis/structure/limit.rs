//! How many rows a query can have at most, by its text alone.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, GroupByExpr, LimitClause, Query, SetExpr, TopQuantity, Value, Visit, visit_expressions};

use super::grouping::has_aggregate;
use super::without_parentheses;
use crate::dialect::Dialect;

/// Parts of the names of functions that give several rows in a select list.
const GIVING_SETS: &str = "arrayjoin generate_ unnest _each _elements _keys _matches _path_query _recordset _to_table";

/// The number in its LIMIT, FETCH or TOP, if that holds for all of it.
pub(super) fn most_rows(query: &Query, dialect: Dialect) -> Option<u64> {
    let limit = match &query.limit_clause {
        Some(LimitClause::LimitOffset { limit: Some(limit), limit_by, .. }) if limit_by.is_empty() => number(limit),
        Some(LimitClause::OffsetCommaLimit { limit, .. }) => number(limit),
        _ => None,
    };
    let fetch = query.fetch.as_ref().filter(|fetch| !fetch.percent && !fetch.with_ties);
    let own = limit.or(fetch.and_then(|fetch| fetch.quantity.as_ref().map_or(Some(1), number)));
    let inner = match &*query.body {
        // These can add rows after the limit is applied.
        _ if !query.pipe_operators.is_empty() => return None,
        // In ClickHouse it holds for the last arm alone.
        SetExpr::SetOperation { .. } if dialect == Dialect::Clickhouse => return None,
        SetExpr::Query(inner) => most_rows(inner, dialect),
        SetExpr::Select(select) => {
            select.top.as_ref().filter(|top| !top.percent && !top.with_ties).and_then(|top| match &top.quantity {
                Some(TopQuantity::Constant(rows)) => Some(*rows),
                Some(TopQuantity::Expr(rows)) => number(rows),
                None => None,
            })
        }
        _ => None,
    };
    own.into_iter().chain(inner).min()
}

pub(super) fn is_single_row(query: &Query, dialect: Dialect) -> bool {
    most_rows(query, dialect).is_some_and(|rows| rows <= 1)
        || match &*query.body {
            SetExpr::Query(inner) => is_single_row(inner, dialect),
            SetExpr::Values(values) => values.rows.len() == 1,
            SetExpr::Select(select) => {
                let is_ungrouped = matches!(&select.group_by, GroupByExpr::Expressions(terms, _) if terms.is_empty());
                is_ungrouped
                    && (select.from.is_empty() || has_aggregate(&select.projection))
                    && !gives_a_set(&select.projection)
            }
            _ => false,
        }
}

fn gives_a_set(items: &impl Visit) -> bool {
    let is_such = |name: String| GIVING_SETS.split_ascii_whitespace().any(|part| name.to_lowercase().contains(part));
    let found = visit_expressions(items, |expr| match expr {
        Expr::Function(function) if is_such(function.name.to_string()) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}

/// A whole number that is written as one.
pub(super) fn number(expr: &Expr) -> Option<u64> {
    let Expr::Value(literal) = without_parentheses(expr) else { return None };
    let Value::Number(digits, _) = &literal.value else { return None };
    digits.parse().ok()
}

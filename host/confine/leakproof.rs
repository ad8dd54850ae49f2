//! Recognises the statements that need no barrier, since nothing in them can fail on a row that a filter hides.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, InTarget,
    JoinConstraint, JoinOperator, OrderByKind, Query, SelectItem, SetExpr, TableFactor, UnaryOperator, Value,
    visit_expressions,
};

use super::comparison::Comparer;
use super::select::place_of;
use super::syntax::computes_on_dictionaries;
use crate::analysis::clauses::{FromClause, constraint_of};
use crate::schema::TableKind;

impl Comparer<'_> {
    /// Whether `query` is one SELECT on stored tables, in which only the outermost select list can fail. An engine
    /// works that out last, on the rows that are left.
    pub(super) fn cannot_fail_early(&self, query: &Query, is_outermost: bool) -> bool {
        let SetExpr::Select(select) = &*query.body else { return false };
        let from = FromClause::of(select);
        let is_table = |factor: &&TableFactor| {
            let stored = place_of(factor).and_then(|place| self.input.stored(place));
            stored.is_some_and(|(table, _)| {
                table.info.kind == TableKind::Table && table.implicit_columns.is_empty() && table.fallible.is_empty()
            })
        };
        let is_plain_join = |(operator, _): &(&JoinOperator, _)| match constraint_of(operator) {
            Some(JoinConstraint::On(condition)) => self.cannot_fail(condition),
            Some(JoinConstraint::Using(names)) => names
                .iter()
                .all(|name| name.0.first().and_then(|part| self.using(part.as_ident()?.span.start)).is_some()),
            Some(JoinConstraint::None) => true,
            _ => false,
        };
        // Sorting and grouping can come before a join, and so before a filter that has become one.
        let is_plain_term =
            |term: &Expr| self.input.meaning_of(term, select).is_some_and(|expr| self.is_plain_value(expr));
        let may_compute = is_outermost && select.distinct.is_none() && !computes_on_dictionaries(self.input.dialect);
        let is_plain_item = |item: &SelectItem| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                self.is_plain_value(expr) || (may_compute && is_worked_out_last(expr))
            }
            SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
                select.distinct.is_none() && *options == Default::default()
            }
            SelectItem::ExprWithAliases { .. } => false,
        };
        let is_plain_order = query.order_by.as_ref().is_none_or(|order| matches!(&order.kind, OrderByKind::Expressions(terms) if terms.iter().all(|term| is_plain_term(&term.expr) && term.with_fill.is_none())));
        let is_constant = |expr: &Expr| {
            if matches!(expr, Expr::Value(_)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };

        query.with.is_none()
            && from.factors.iter().all(is_table)
            && from.joins.iter().all(is_plain_join)
            && select.selection.iter().all(|condition| self.cannot_fail(condition))
            && [&select.prewhere, &select.having, &select.qualify].iter().all(|clause| clause.is_none())
            && select.named_window.is_empty()
            && !matches!(select.distinct, Some(Distinct::On(_)))
            && matches!(&select.group_by, GroupByExpr::Expressions(terms, _) if terms.iter().all(is_plain_term))
            && select.projection.iter().all(is_plain_item)
            && is_plain_order
            && visit_expressions(&query.limit_clause, is_constant).is_continue()
            && visit_expressions(&query.fetch, is_constant).is_continue()
    }

    fn cannot_fail(&self, condition: &Expr) -> bool {
        match condition {
            Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Not, expr: inner } => self.cannot_fail(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
                self.cannot_fail(left) && self.cannot_fail(right)
            }
            Expr::IsNull(operand) | Expr::IsNotNull(operand) => self.column(operand).is_some(),
            Expr::Value(value) => matches!(value.value, Value::Boolean(_)),
            Expr::Exists { subquery, .. } => self.cannot_fail_early(subquery, false),
            Expr::In { expr, target: InTarget::Subquery(subquery), .. } => {
                let SetExpr::Select(select) = &*subquery.body else { return false };
                let [SelectItem::UnnamedExpr(item)] = &*select.projection else { return false };
                let comparison =
                    Expr::BinaryOp { left: expr.clone(), op: BinaryOperator::Eq, right: Box::new(item.clone()) };
                self.column(expr).and(self.column(item)).is_some()
                    && self.comparison(&comparison).is_some()
                    && self.cannot_fail_early(subquery, false)
            }
            _ => self.comparison(condition).is_some(),
        }
    }

    /// A column, a number, or a common aggregate of a column.
    fn is_plain_value(&self, expr: &Expr) -> bool {
        let Expr::Function(function) = expr else {
            return self.column(expr).is_some()
                || matches!(expr, Expr::Value(value) if matches!(value.value, Value::Number(..)));
        };
        let FunctionArguments::List(list) = &function.args else { return false };
        let has_plain_argument = match &*list.args {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => true,
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] => self.column(argument).is_some(),
            _ => false,
        };
        matches!(&*function.name.to_string().to_ascii_lowercase(), "avg" | "count" | "max" | "min" | "sum")
            && has_plain_argument
            && list.clauses.is_empty()
            && function.filter.is_none()
            && function.over.is_none()
    }
}

/// Whether it has no subquery, and nothing that sorts.
fn is_worked_out_last(item: &Expr) -> bool {
    let visited = visit_expressions(item, |expr| {
        let is_early = match expr {
            Expr::Subquery(_) | Expr::Exists { .. } => true,
            Expr::In { target, .. } => !matches!(target, InTarget::List(_)),
            Expr::Function(function) => {
                let sorts = match &function.args {
                    FunctionArguments::List(list) => list.duplicate_treatment.is_some() || !list.clauses.is_empty(),
                    FunctionArguments::Subquery(_) => true,
                    FunctionArguments::None => false,
                };
                sorts || function.over.is_some() || !function.within_group.is_empty()
            }
            _ => false,
        };
        if is_early { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    visited.is_continue()
}

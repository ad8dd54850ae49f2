//! Finds the conditions that restrict each use of a table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, JoinConstraint, JoinOperator, Select, TableFactor};
use sqlparser::tokenizer::Location;

use super::predicate::Fact;
use super::{Operand, Reader};
use crate::analysis::bindings::SourceColumn;
use crate::analysis::clauses::{FromClause, constraint_of, place_of_source};
use crate::analysis::is_array_join;
use crate::dialect::Dialect::{Bigquery, Clickhouse, Sqlite};
use crate::limits::Stopped;

const IS_NULL: &str = "is null";

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// A place among the analysis's tables.
    pub(crate) table: usize,
    pub(crate) column: Arc<str>,
    pub(crate) operator: &'static str,
    pub(crate) operands: Vec<Operand>,
}

/// A condition on a column of any source.
#[derive(PartialEq)]
struct Test {
    column: SourceColumn,
    operator: &'static str,
    operands: Vec<Operand>,
}

impl Reader<'_> {
    pub(super) fn conditions(&self, select: &Select, from: &FromClause<'_>) -> Result<Vec<Condition>, Stopped> {
        // After ARRAY JOIN, the name of an array stands for its element.
        let spreads = |factor: &&TableFactor| matches!(factor, TableFactor::Table { name, .. } if is_array_join(name));
        if !self.proves_conditions || from.factors.iter().any(spreads) {
            return Ok(Vec::new());
        }
        let places: BTreeMap<_, _> =
            (from.factors.iter().zip(0..)).filter_map(|(factor, place)| Some((table_at(factor)?, place))).collect();
        // Whether an outer join so far may have made up a row for each source.
        let mut is_padded = vec![false; from.factors.len()];
        let mut conditions = Vec::new();
        let mut restrict = |predicate: &Expr, sources: Range<usize>, is_padded: &[bool]| {
            for Test { column, operator, operands } in self.facts(predicate, true)? {
                // A made-up row passes IS NULL, and in ClickHouse, where it has default values, any other test too.
                let passes_padding = operator == IS_NULL || self.dialect == Clickhouse;
                let holds = |place: &usize| sources.contains(place) && !(is_padded[*place] && passes_padding);
                let uses = places.get(&column.source).filter(|place| holds(place));
                for &table in uses.and(self.references.uses.get(&column.source)).into_iter().flatten() {
                    conditions.push(Condition {
                        table,
                        column: column.name.clone(),
                        operator,
                        operands: operands.clone(),
                    });
                }
            }
            Ok(())
        };
        // A join comes after those inside its sides.
        for &(operator, [first, middle, end]) in &from.joins {
            use JoinOperator::*;
            // To SQLite a comma is one more join, so the left side reaches across it.
            let leftmost = if self.dialect == Sqlite { 0 } else { first };
            let (restricted, padded) = match operator {
                Join(_) | Inner(_) | CrossJoin(_) | StraightJoin(_) | CrossApply => (first..end, 0..0),
                Left(_) | LeftOuter(_) | OuterApply => (middle..end, middle..end),
                Right(_) | RightOuter(_) => (first..middle, leftmost..middle),
                FullOuter(_) => (0..0, leftmost..end),
                _ => return Ok(Vec::new()),
            };
            if let Some(JoinConstraint::On(predicate)) = constraint_of(operator) {
                restrict(predicate, restricted, &is_padded)?;
            }
            is_padded[padded].fill(true);
        }
        for predicate in select.prewhere.iter().chain(&select.selection) {
            restrict(predicate, 0..from.factors.len(), &is_padded)?;
        }
        Ok(conditions)
    }
}

/// A list of columns after its alias would give a table's columns other names.
fn table_at(factor: &TableFactor) -> Option<Location> {
    let TableFactor::Table { alias, .. } = factor else { return None };
    place_of_source(factor).filter(|_| alias.iter().all(|alias| alias.columns.is_empty()))
}

impl Fact for Test {
    fn from_comparison(reader: &Reader<'_>, comparison: &Expr, is_true: bool) -> Vec<Self> {
        let test = |column: &Expr, operator: Option<&'static str>, operands: &[&Expr]| {
            let (column, operator) = (reader.column(column)?.clone(), operator?);
            let operands = operands.iter().map(|operand| reader.operand(operand)).collect::<Option<_>>()?;
            Some(Self { column, operator, operands })
        };
        let either = |holds: bool, so: &'static str, otherwise| Some(if holds { so } else { otherwise });
        let tests = match comparison {
            Expr::BinaryOp { left, op, right } => {
                // There, NaN is neither below nor above a number.
                let is_ordered = is_true || !matches!(reader.dialect, Clickhouse | Bigquery);
                let [operator, mirrored] = operators(op, is_true, is_ordered).map_or([None; 2], |both| both.map(Some));
                [test(left, operator, &[right]), test(right, mirrored, &[left])]
            }
            Expr::Between { expr, negated, low, high } if *negated != is_true => {
                [test(expr, Some(">="), &[low]), test(expr, Some("<="), &[high])]
            }
            // NULL passes NOT IN an empty list.
            Expr::In { expr, target: InTarget::List(list), negated, .. } if !list.is_empty() => {
                [test(expr, either(*negated != is_true, "in", "not in"), &Vec::from_iter(list)), None]
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } if is_true => {
                [test(left, Some("= any"), &[right]), None]
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } if *negated != is_true => {
                [test(expr, Some("like"), &[pattern]), None]
            }
            Expr::IsNull(expr) => [test(expr, either(is_true, IS_NULL, "is not null"), &[]), None],
            Expr::IsNotNull(expr) => [test(expr, either(is_true, "is not null", IS_NULL), &[]), None],
            _ => [None, None],
        };
        tests.into_iter().flatten().collect()
    }

    /// `a = 1 OR a = 2` is `a IN (1, 2)`.
    fn widen(&mut self, others: &[Self]) -> bool {
        let lists_values = |test: &Self| matches!(test.operator, "=" | "in");
        if others.contains(self) {
            return true;
        }
        let other = others.iter().find(|other| other.column == self.column && lists_values(other));
        let Some(other) = other.filter(|_| lists_values(self)) else { return false };
        self.operator = "in";
        self.operands.extend_from_slice(&other.operands);
        true
    }
}

/// The operator that holds, and the one that holds with the sides swapped.
fn operators(written: &BinaryOperator, is_true: bool, is_ordered: bool) -> Option<[&'static str; 2]> {
    use BinaryOperator::*;
    Some(match (written, is_true) {
        (Eq, true) | (NotEq, false) => ["=", "="],
        (NotEq, true) | (Eq, false) => ["<>", "<>"],
        _ if !is_ordered => return None,
        (Lt, true) | (GtEq, false) => ["<", ">"],
        (LtEq, true) | (Gt, false) => ["<=", ">="],
        (Gt, true) | (LtEq, false) => [">", "<"],
        (GtEq, true) | (Lt, false) => [">=", "<="],
        _ => return None,
    })
}

//! Finds what each FROM clause joins, and by which keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, JoinConstraint, JoinOperator, Select, TableFactor, Visit};
use sqlparser::tokenizer::Location;

use super::predicate::Fact;
use super::{Reader, limit};
use crate::analysis::clauses::{FromClause, constraint_of, name_of_source, place_of_source};
use crate::analysis::{Target, is_array_join, names};
use crate::limits::Stopped;

/// Two long expressions would otherwise give a key for each pair of their sources.
const MOST_KEYS_OF_A_COMPARISON: usize = 16;

#[derive(Debug)]
pub(crate) struct Join {
    pub(crate) sources: Vec<Source>,
    pub(crate) keys: BTreeSet<[KeySide; 2]>,
}

#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    /// A place among the analysis's tables.
    pub(crate) table: Option<usize>,
    pub(crate) kind: &'static str,
    pub(crate) is_single_row: bool,
    pub(crate) reads: BTreeSet<usize>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeySide {
    pub(crate) source: usize,
    /// None for an expression.
    pub(crate) column: Option<Arc<str>>,
}

/// Its sides are in order. Each is a source, with its column unless it is an expression.
#[derive(PartialEq)]
struct Equality([(Location, Option<Arc<str>>); 2]);

impl Reader<'_> {
    pub(super) fn join(&self, select: &Select, from: &FromClause<'_>) -> Result<Option<Join>, Stopped> {
        if from.factors.len() < 2 {
            return Ok(None);
        }
        let places: BTreeMap<Location, usize> = (from.factors.iter().zip(0..))
            .filter_map(|(factor, place)| Some((place_of_source(factor)?, place)))
            .collect();
        let key = |Equality(sides): Equality| {
            let [left, right] = sides.map(|(source, column)| Some(KeySide { source: *places.get(&source)?, column }));
            Some([left?, right?])
        };
        let mut sources = Vec::new();
        for (place, factor) in from.factors.iter().enumerate() {
            self.stop.check()?;
            sources.push(self.source(factor, if place == 0 { "from" } else { "cross" }, &places));
        }

        let shared = places.keys().filter_map(|source| self.references.shared.get(source)).flatten();
        let shared = shared.map(|pair| Equality(pair.clone().map(|column| (column.source, Some(column.name)))));
        let mut keys: BTreeSet<_> = shared.filter_map(key).collect();
        for &(operator, [_, middle, _]) in &from.joins {
            let kind = kind_of(operator);
            sources[middle].kind = kind;
            if let Some(JoinConstraint::On(predicate)) = constraint_of(operator) {
                // An outer join keeps the rows that fail its ON, so it joins nothing inside one of its sides.
                let joins =
                    |[left, right]: &[KeySide; 2]| kind == "inner" || (left.source < middle) != (right.source < middle);
                keys.extend(self.facts(predicate, true)?.into_iter().filter_map(key).filter(joins));
            }
        }
        if let Some(predicate) = &select.selection {
            keys.extend(self.facts(predicate, true)?.into_iter().filter_map(key));
        }
        Ok(Some(Join { sources, keys }))
    }

    fn source(&self, factor: &TableFactor, kind: &'static str, places: &BTreeMap<Location, usize>) -> Source {
        let is_single_row = match factor {
            TableFactor::Derived { subquery, .. } => limit::is_single_row(subquery, self.dialect),
            TableFactor::Table { name, .. } => name.0.first().and_then(|part| part.as_ident()).is_some_and(|name| {
                matches!(self.bindings.tables.get(&name.span.start), Some(Target::Cte))
                    && self.single_row_ctes.get(&names::key(self.dialect, name)) == Some(&true)
            }),
            _ => false,
        };
        let name = match factor {
            TableFactor::Table { name, .. } if is_array_join(name) => None,
            _ => name_of_source(factor),
        };
        let columns = self.references_in(factor).into_iter().filter_map(|reference| reference.column.as_ref());
        Source {
            name: name.map(|name| name.value.clone()).unwrap_or_default(),
            table: place_of_source(factor).and_then(|place| self.references.uses.get(&place)?.first().copied()),
            kind,
            is_single_row,
            reads: columns.filter_map(|column| places.get(&column.source).copied()).collect(),
        }
    }

    /// The sources that the names in `node` come from. It is empty unless all of those are known.
    fn sources_in(&self, node: &impl Visit) -> BTreeSet<Location> {
        let references = self.references_in(node).into_iter().filter(|reference| reference.has_candidates);
        let sources = references.map(|reference| reference.column.as_ref().map(|column| column.source));
        sources.collect::<Option<_>>().unwrap_or_default()
    }
}

impl Fact for Equality {
    fn from_comparison(reader: &Reader<'_>, comparison: &Expr, is_true: bool) -> Vec<Self> {
        let side = |expr: &Expr| (reader.sources_in(expr), reader.column(expr).map(|column| column.name.clone()));
        let ((ones, one_column), (others, other_column)) = match (comparison, is_true) {
            (Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::Spaceship, right }, true)
            | (Expr::BinaryOp { left, op: BinaryOperator::NotEq, right }, false)
            | (Expr::IsNotDistinctFrom(left, right), true) => (side(left), side(right)),
            (Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. }, true) => {
                (side(left), (reader.sources_in(right), None))
            }
            (Expr::In { expr, target: InTarget::List(list), negated, .. }, _) if *negated != is_true => {
                (side(expr), (reader.sources_in(list), None))
            }
            _ => return Vec::new(),
        };
        if !ones.is_disjoint(&others) {
            return Vec::new();
        }
        let pairs = ones.iter().flat_map(|one| others.iter().map(move |other| (*one, *other)));
        let keys = pairs.take(MOST_KEYS_OF_A_COMPARISON).map(|(one, other)| {
            let mut sides = [(one, one_column.clone()), (other, other_column.clone())];
            sides.sort();
            Self(sides)
        });
        keys.collect()
    }

    fn widen(&mut self, others: &[Self]) -> bool {
        others.contains(self)
    }
}

fn kind_of(operator: &JoinOperator) -> &'static str {
    use JoinOperator::*;
    match operator {
        _ if constraint_of(operator) == Some(&JoinConstraint::None) => "cross",
        CrossApply => "cross",
        Join(_) | Inner(_) | CrossJoin(_) | StraightJoin(_) => "inner",
        Left(_) | LeftOuter(_) | OuterApply => "left",
        Right(_) | RightOuter(_) => "right",
        FullOuter(_) => "full",
        _ => "other",
    }
}

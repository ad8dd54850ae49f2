//! Keeps the caller's conditions away from rows that a filter hides.
//!
//! A planner may try a condition on a row before the filter has removed it, and an error would then tell
//! about that row. A barrier in each filtered table's sub-select stops this, but also keeps conditions from
//! indexes. So a statement in which nothing can fail that early gets no barrier, and in any other, the
//! conditions that cannot fail are repeated behind it.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use sqlparser::ast::{BinaryOperator, Expr, JoinConstraint, JoinOperator, Select, Statement, Visit, Visitor};
use sqlparser::tokenizer::Location;

use super::comparison::{Column, Comparer, Comparison, Kind};
use super::filter::Filter;
use super::select::place_of;
use super::{Input, has_proven_barrier};
use crate::analysis::clauses::{FromClause, constraint_of, has_modified_join, operands_of};
use crate::analysis::names;
use crate::call::Fault;
use crate::dialect::Dialect::{self, Clickhouse, Postgres, Sqlite};

/// Each step repeats the conditions of the one before.
const LONGEST_CHAIN_OF_JOINS: usize = 3;

#[derive(Default)]
pub(super) struct Barrier {
    pub(super) is_needed: bool,
    /// By the place of a table: conditions that its rows must meet to bear on the result.
    conditions: BTreeMap<Location, Vec<String>>,
    /// For each table that an equality narrows, how many joins away from it that equality is.
    distances: BTreeMap<Location, usize>,
    /// By the place of a table: its column, and the column of a narrower table that it must equal.
    joins: BTreeMap<Location, (Column, Column)>,
}

impl Barrier {
    pub(super) fn new(comparer: &Comparer<'_>) -> Self {
        let input = comparer.input;
        let mut barrier = Self::default();
        let Some(statement) = input.parsed.statement.as_ref().filter(|_| input.visibility.filters_rows) else {
            return barrier;
        };
        let has_other_join = has_modified_join(&input.parsed.tokens, input.dialect);
        barrier.is_needed = !(has_proven_barrier(input.dialect)
            && !has_other_join
            && matches!(statement, Statement::Query(query) if comparer.cannot_fail_early(query, true)));
        if barrier.is_needed && !has_other_join {
            _ = statement.visit(&mut Collector { comparer, barrier: &mut barrier });
        }
        barrier
    }

    /// What follows the filter of the table at `place`, as in ` AND id = 7`.
    pub(super) fn conditions_on(&self, place: Location, input: &Input<'_>) -> Result<String, Fault> {
        let mut text: String =
            self.conditions.get(&place).into_iter().flatten().map(|condition| format!(" AND {condition}")).collect();
        if let Some((own, other)) = self.joins.get(&place)
            && let Some((table, access)) = input.stored(other.table)
        {
            let filter =
                Filter::new(&table.info.qualified_name(), &access.filters, input.dialect, Some(input.attributes))?
                    .condition;
            let condition = filter + &self.conditions_on(other.table, input)?;
            let [own, other] = [own, other].map(|column| input.dialect.quote(&column.name));
            let from = table.full_name(input.dialect);
            text +=
                &format!(" AND {own} IN (SELECT {other} FROM {from} WHERE {})", condition.trim_start_matches(" AND "));
        }
        Ok(text)
    }
}

/// Finds the conditions to repeat, one SELECT at a time.
struct Collector<'c> {
    comparer: &'c Comparer<'c>,
    barrier: &'c mut Barrier,
}

impl Visitor for Collector<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let from = FromClause::of(select);
        let places: Vec<_> = from.factors.iter().map(|factor| place_of(factor)).collect();
        let mut pairs = Vec::new();
        for (comparison, narrowed) in self.comparer.comparisons(select, &from).unwrap_or_default() {
            let narrows = |column: &Column| places[narrowed.clone()].contains(&Some(column.table));
            match comparison {
                Comparison::WithConstants { column, test, is_equality } if narrows(&column) => {
                    self.add(&column, &test, is_equality)
                }
                Comparison::WithColumn { sides: [one, other], is_equality: true } => {
                    for ((own, _), (other, written)) in
                        [(&one, &other), (&other, &one)].into_iter().filter(|((own, _), _)| narrows(own))
                    {
                        match places.contains(&Some(other.table)) {
                            true => pairs.push((own.clone(), other.clone())),
                            false => self.add_correlation(own, *written),
                        }
                    }
                }
                _ => {}
            }
        }
        self.follow_joins(&pairs);
        ControlFlow::Continue(())
    }
}

impl Collector<'_> {
    fn add(&mut self, column: &Column, test: &str, is_equality: bool) {
        let condition = self.comparer.input.dialect.quote(&column.name) + test;
        self.barrier.conditions.entry(column.table).or_default().push(condition);
        self.barrier.distances.extend(is_equality.then_some((column.table, 0)));
    }

    /// PostgreSQL runs a subquery's sub-select again for each outer row, where the others keep its rows.
    fn add_correlation(&mut self, own: &Column, outer: Option<&Expr>) {
        let input = self.comparer.input;
        let (Some(Expr::CompoundIdentifier(parts)), Some((table, _))) = (outer, input.stored(own.table)) else {
            return;
        };
        let keys: Vec<String> = parts.iter().map(|part| names::key(input.dialect, part)).collect();
        // Behind the barrier, the table's own name means that table.
        if let [qualifier, column] = &*keys
            && input.dialect == Postgres
            && *qualifier != table.info.name
        {
            let condition =
                format!("{} = {}.{}", Postgres.quote(&own.name), Postgres.quote(qualifier), Postgres.quote(column));
            self.barrier.conditions.entry(own.table).or_default().push(condition);
        }
    }

    /// Lets an index find a table's rows from those of a narrow table that it is joined to.
    fn follow_joins(&mut self, pairs: &[(Column, Column)]) {
        let dialect = self.comparer.input.dialect;
        // A warehouse bills for the second look at the narrow table.
        if !has_proven_barrier(dialect) {
            return;
        }
        // In SQLite, which collation compares two texts depends on their order.
        let is_symmetric =
            |(own, other): &&(Column, Column)| dialect != Sqlite || [own.kind, other.kind] == [Some(Kind::Integer); 2];
        let Barrier { distances, joins, .. } = self.barrier;
        for distance in 0..LONGEST_CHAIN_OF_JOINS {
            for (own, other) in pairs.iter().filter(is_symmetric) {
                if distances.get(&other.table) == Some(&distance) && !distances.contains_key(&own.table) {
                    distances.insert(own.table, distance + 1);
                    joins.insert(own.table, (own.clone(), other.clone()));
                }
            }
        }
    }
}

impl Comparer<'_> {
    /// Those that every row of the result meets, each with the items of `from` whose rows may be dropped for it.
    /// None if a join is of a kind that we do not know.
    fn comparisons<'q>(
        &self,
        select: &'q Select,
        from: &FromClause<'q>,
    ) -> Option<Vec<(Comparison<'q>, Range<usize>)>> {
        let within = |condition: &'q Expr| {
            conjuncts(condition, self.input.dialect).into_iter().filter_map(|expr| self.comparison(expr))
        };
        let mut all: Vec<_> =
            select.selection.iter().flat_map(within).map(|comparison| (comparison, 0..from.factors.len())).collect();
        for &(operator, [first, middle, end]) in &from.joins {
            use JoinOperator::*;
            let narrowed = match operator {
                Join(_) | Inner(_) | CrossJoin(_) | StraightJoin(_) => first..end,
                // ClickHouse fills an outer join with default values, which a comparison can hold for.
                _ if self.input.dialect == Clickhouse => return None,
                Left(_) | LeftOuter(_) => middle..end,
                Right(_) | RightOuter(_) => first..middle,
                _ => 0..0,
            };
            let comparisons: Vec<_> = match constraint_of(operator)? {
                JoinConstraint::On(condition) => within(condition).collect(),
                JoinConstraint::Using(names) => {
                    names.iter().filter_map(|name| self.using(name.0.first()?.as_ident()?.span.start)).collect()
                }
                _ => Vec::new(),
            };
            all.extend(comparisons.into_iter().map(|comparison| (comparison, narrowed.clone())));
        }
        Some(all)
    }
}

/// The conditions that are joined by AND, as far as the engine is sure to group them as the parser did.
fn conjuncts(condition: &Expr, dialect: Dialect) -> Vec<&Expr> {
    let operands = operands_of(condition, &BinaryOperator::And, dialect);
    let nested = operands.into_iter().flat_map(|operand| match operand {
        Expr::Nested(inner) => conjuncts(inner, dialect),
        other => vec![other],
    });
    nested.collect()
}

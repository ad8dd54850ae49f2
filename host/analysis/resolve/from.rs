//! Resolves a FROM clause: its relations, its joins, and the order in which `*` lists their columns.

use std::ops::Range;

use sqlparser::ast::{
    Expr, FunctionArg, Ident, JoinConstraint, JoinOperator, TableAlias, TableFactor, TableIndexDirective,
    TableWithJoins,
};

use super::frame::{Field, Frame, Relation, Shape};
use super::{Resolved, Resolver};
use crate::analysis::clauses::place_of_source;
use crate::analysis::{Clause, Role, is_array_join};
use crate::dialect::Dialect::{Bigquery, Clickhouse, Duckdb, Mysql, Postgres, Sqlite};

#[derive(Default)]
pub(super) struct From<'q> {
    pub(super) relations: Vec<Relation>,
    pub(super) star: Vec<Field>,
    pub(super) has_sure_order: bool,
    is_filtered: bool,
    /// Conditions, with the relations that they join. They wait for the select list, whose aliases they may use.
    conditions: Vec<(&'q Expr, Range<usize>)>,
    /// In SQLite a table function can use any table of the clause, also a later one.
    arguments: Vec<&'q Vec<FunctionArg>>,
}

impl Resolver<'_> {
    pub(super) fn from<'q>(
        &mut self,
        items: &'q [TableWithJoins],
        is_filtered: bool,
        outer: &Frame<'_>,
    ) -> Resolved<From<'q>> {
        let mut from = From { has_sure_order: true, is_filtered, ..From::default() };
        for item in items {
            // To SQLite a comma is one more join, so NATURAL reaches across it.
            let (first, left) = match self.dialect {
                Sqlite => (0, std::mem::take(&mut from.star)),
                _ => (from.relations.len(), Vec::new()),
            };
            let star = self.joins(item, first, left, &mut from, outer)?;
            from.star.extend(star);
        }
        Ok(from)
    }

    /// `whole` has all of the clause's relations, and `outer` none.
    pub(super) fn conditions(&mut self, from: &From<'_>, whole: &Frame<'_>, outer: &Frame<'_>) -> Resolved<()> {
        for arguments in &from.arguments {
            self.evaluate(*arguments, whole, Clause::From)?;
        }
        for (condition, operands) in &from.conditions {
            match self.dialect {
                Sqlite | Clickhouse => self.evaluate(*condition, whole, Clause::Join)?,
                _ => {
                    let others = outer.perhaps_with(&from.relations);
                    self.evaluate(*condition, &others.with(&from.relations[operands.clone()]), Clause::Join)?
                }
            };
        }
        Ok(())
    }

    /// Gives the columns of `*`. Those in `star`, and the relations from `first` on, are to its left.
    fn joins<'q>(
        &mut self,
        item: &'q TableWithJoins,
        first: usize,
        mut star: Vec<Field>,
        from: &mut From<'q>,
        outer: &Frame<'_>,
    ) -> Resolved<Vec<Field>> {
        star.extend(self.factor(&item.relation, false, from, outer)?);
        for join in &item.joins {
            use JoinOperator::*;
            if let TableFactor::Table { name, args, .. } = &join.relation
                && is_array_join(name)
            {
                self.evaluate(args, &outer.with(&from.relations), Clause::From)?;
                continue;
            }
            let middle = from.relations.len();
            let is_apply = matches!(join.join_operator, CrossApply | OuterApply);
            let right = self.factor(&join.relation, is_apply, from, outer)?;
            let operands = first..from.relations.len();
            let constraint = match &join.join_operator {
                Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)
                | CrossJoin(on) | StraightJoin(on) => on,
                AsOf { match_condition, constraint } => {
                    from.conditions.push((match_condition, operands.clone()));
                    constraint
                }
                CrossApply | OuterApply => &JoinConstraint::None,
                Semi(on) | LeftSemi(on) | RightSemi(on) | Anti(on) | LeftAnti(on) | RightAnti(on) => {
                    self.analysis.note_unresolved("a semi or anti join");
                    on
                }
                ArrayJoin | LeftArrayJoin | InnerArrayJoin => {
                    self.analysis.note_unresolved("ARRAY JOIN");
                    &JoinConstraint::None
                }
            };
            let shared: Vec<String> = match constraint {
                JoinConstraint::On(condition) => {
                    from.conditions.push((condition, operands));
                    Vec::new()
                }
                JoinConstraint::Using(columns) | JoinConstraint::UsingAlias(columns, _) => {
                    let names: Vec<Ident> = columns.iter().flat_map(|name| self.parts(name)).collect();
                    for (name, side) in
                        names.iter().flat_map(|name| [(name, first..middle), (name, middle..operands.end)])
                    {
                        self.column(
                            std::slice::from_ref(name),
                            &Frame::ROOT.with(&from.relations[side]),
                            Clause::Join,
                            Role::Evaluated,
                        )?;
                    }
                    names.iter().map(|name| self.key(name)).collect()
                }
                JoinConstraint::Natural => self.natural(&from.relations[first..middle], &from.relations[middle..])?,
                JoinConstraint::None => Vec::new(),
            };
            self.note_shared(&shared, &from.relations[first..middle], &from.relations[middle..])?;
            // MySQL swaps the sides of a RIGHT JOIN that shares columns, and ClickHouse has changed its order.
            let is_right = matches!(join.join_operator, Right(_) | RightOuter(_));
            from.has_sure_order &=
                shared.is_empty() || !(self.dialect == Clickhouse || (self.dialect == Mysql && is_right));
            star = self.side_by_side(star, right, &shared, from)?;
        }
        Ok(star)
    }

    /// The keys of the columns that both sides have.
    fn natural(&mut self, left: &[Relation], right: &[Relation]) -> Resolved<Vec<String>> {
        let fields =
            |side: &[Relation]| side.iter().flat_map(|relation| relation.fields.iter().cloned()).collect::<Vec<_>>();
        let is_open = left.iter().chain(right).any(|relation| relation.is_open);
        let (left, right) = (fields(left), fields(right));
        self.spend(left.len() + right.len() + left.len() * right.len() / 16)?;
        let is_shared = |field: &&Field| field.key.is_some() && left.iter().any(|other| other.key == field.key);
        let shared: Vec<String> =
            right.iter().filter(is_shared).filter_map(|field| field.key.as_deref().map(str::to_owned)).collect();
        let may_be_joined = |field: &Field| is_open || field.may_be_renamed || shared.iter().any(|key| field.is(key));
        let joined: Vec<Field> = left.into_iter().chain(right).filter(may_be_joined).collect();
        self.imply("a NATURAL join", &joined, Clause::Join)?;
        if joined.iter().any(|field| field.may_be_renamed) {
            self.analysis.note_unresolved("a NATURAL join on columns without names of their own");
        }
        Ok(shared)
    }

    fn side_by_side(
        &mut self,
        mut left: Vec<Field>,
        right: Vec<Field>,
        shared: &[String],
        from: &mut From<'_>,
    ) -> Resolved<Vec<Field>> {
        if shared.is_empty() {
            left.extend(right);
            return Ok(left);
        }
        self.spend((left.len() + right.len()) * (1 + shared.len() / 16))?;
        let is_shared = |field: &Field| shared.iter().any(|key| field.is(key));
        // Which of two columns of one name is dropped depends on how the engine renames them.
        from.has_sure_order &= !left.iter().chain(&right).any(|field| field.may_be_renamed && is_shared(field));
        if !matches!(self.dialect, Sqlite | Duckdb | Clickhouse) {
            let place = |field: &Field| shared.iter().position(|key| field.is(key));
            left.sort_by_key(|field| {
                place(field).map_or(usize::MAX, |place| if self.dialect == Mysql { 0 } else { place })
            });
        }
        left.extend(right.into_iter().filter(|field| !is_shared(field)));
        Ok(left)
    }

    /// Adds one item's relations to `from`, and gives its columns.
    fn factor<'q>(
        &mut self,
        factor: &'q TableFactor,
        is_apply: bool,
        from: &mut From<'q>,
        outer: &Frame<'_>,
    ) -> Resolved<Vec<Field>> {
        let lateral = outer.with(&from.relations);
        let (relation, alias) = match factor {
            TableFactor::Table { name, alias, args, version, json_path, sample, index_directives, .. } => {
                if index_directives.iter().any(|directive| *directive != TableIndexDirective::NotIndexed) {
                    // It sorts by, and tells of, columns that the query does not name.
                    self.analysis.note_unresolved("choosing an index");
                }
                if json_path.is_some() || version.is_some() {
                    self.analysis.note_unresolved("a path or version after a table");
                }
                let relation = self.table(name, args.is_some(), from.is_filtered, outer)?;
                self.evaluate(sample, &lateral, Clause::From)?;
                match args {
                    Some(arguments) if self.dialect == Sqlite => from.arguments.push(&arguments.args),
                    arguments => _ = self.evaluate(arguments, &lateral, Clause::From)?,
                }
                (relation, alias)
            }
            TableFactor::Derived { lateral: is_lateral, subquery, alias, sample } => {
                let perhaps_lateral = outer.perhaps_with(&from.relations);
                let frame = match self.dialect {
                    _ if *is_lateral || is_apply => &lateral,
                    Duckdb | Bigquery => &perhaps_lateral,
                    _ => outer,
                };
                self.evaluate(sample, frame, Clause::From)?;
                let shape = self.query(subquery, frame, None)?;
                (self.derived(shape), alias)
            }
            TableFactor::Function { name, args, alias, .. } => {
                self.evaluate(args, &lateral, Clause::From)?;
                (self.table(name, true, from.is_filtered, outer)?, alias)
            }
            TableFactor::TableFunction { expr: expr @ Expr::Function(function), alias } => {
                self.evaluate(expr, &lateral, Clause::From)?;
                (self.table(&function.name, true, from.is_filtered, outer)?, alias)
            }
            TableFactor::UNNEST { alias, .. }
            | TableFactor::JsonTable { alias, .. }
            | TableFactor::OpenJsonTable { alias, .. }
            | TableFactor::XmlTable { alias, .. } => {
                self.evaluate(factor, &lateral, Clause::From)?;
                (self.derived(Shape::UNKNOWN), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                // SQLite turns it into a subquery, with names and an order of its own.
                if alias.is_some() || (self.dialect == Sqlite && !from.relations.is_empty()) {
                    self.analysis.note_unresolved("this join in parentheses");
                }
                return self.joins(table_with_joins, from.relations.len(), Vec::new(), from, outer);
            }
            TableFactor::Pivot { table, alias, .. }
            | TableFactor::Unpivot { table, alias, .. }
            | TableFactor::MatchRecognize { table, alias, .. } => {
                self.analysis.note_unresolved("PIVOT, UNPIVOT or MATCH_RECOGNIZE");
                self.factor(table, is_apply, from, outer)?;
                (self.derived(Shape::UNKNOWN), alias)
            }
            TableFactor::TableFunction { .. } | TableFactor::UnpivotExpr { .. } | TableFactor::SemanticView { .. } => {
                self.analysis.note_unresolved("this kind of FROM item");
                (self.derived(Shape::UNKNOWN), &None)
            }
        };
        let relation = Relation { source: place_of_source(factor), ..self.aliased(relation, alias.as_ref())? };
        self.note_source(&relation);
        self.remember(&relation.fields);
        self.remember(&relation.implicit);
        let fields = self.copy(&relation.fields)?;
        from.relations.push(relation);
        Ok(fields)
    }

    pub(super) fn derived(&self, mut shape: Shape) -> Relation {
        shape.mark_renamed(self.dialect);
        Relation { fields: shape.fields.into(), is_open: shape.is_open, ..Relation::default() }
    }

    fn aliased(&mut self, relation: Relation, alias: Option<&TableAlias>) -> Resolved<Relation> {
        let Some(alias) = alias else { return Ok(relation) };
        let mut relation = Relation { name: Some(alias.name.clone()), ..relation };
        if !alias.columns.is_empty() {
            if relation.table.is_some() && self.dialect != Postgres && !relation.is_open {
                self.analysis.note_unresolved("a list of columns after a table's alias");
            }
            if relation.table.is_some() {
                // The new names stand for the table's columns by their places.
                self.imply(
                    "a list of columns after an alias",
                    &relation.fields[..alias.columns.len().min(relation.fields.len())],
                    Clause::From,
                )?;
            }
            let shape = Shape { fields: self.copy(&relation.fields)?, is_open: relation.is_open };
            let shape = self.rename(shape, &alias.columns)?;
            relation.fields = self.derived(shape).fields;
        }
        Ok(relation)
    }
}

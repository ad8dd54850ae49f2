//! Resolves a query: its CTEs, its set operations and its ORDER BY.

use sqlparser::ast::{Expr, Ident, Query, SetExpr, SetOperator, SetQuantifier, TableAliasColumnDef};

use super::frame::{Cte, Field, Frame, Layer, Names, Progress, Shape};
use super::{Resolved, Resolver};
use crate::analysis::{Clause, Unanalysable, holds_named_values, named_values, names};
use crate::dialect::Dialect::{Clickhouse, Duckdb, Snowflake, Sqlite, Sqlserver};

/// CTEs that each read the next one nest without any parentheses.
const DEEPEST_QUERY: usize = 256;

impl Resolver<'_> {
    /// `defines` is the CTE of which this is the definition.
    pub(super) fn query(&mut self, query: &Query, outer: &Frame<'_>, defines: Option<&Cte<'_>>) -> Resolved<Shape> {
        self.depth += 1;
        if self.depth > DEEPEST_QUERY {
            return Err(Unanalysable::TooLarge(format!("queries nest more than {DEEPEST_QUERY} levels deep")));
        }
        let ctes: Vec<Cte<'_>> = (query.with.iter().flat_map(|with| &with.cte_tables))
            .filter(|definition| !holds_named_values(&definition.alias.name))
            .map(|definition| Cte { key: self.key(&definition.alias.name), definition, progress: Default::default() })
            .collect();
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        let frame = outer.enter(Layer::With { ctes: &ctes, is_recursive });
        for (number, cte) in ctes.iter().enumerate() {
            self.define(cte, number, &frame)?;
        }
        if !query.pipe_operators.is_empty() {
            self.analysis.note_unresolved("pipe syntax");
        }

        let mut shape = match &*query.body {
            SetExpr::Select(select) => self.select(select, Some(query), &frame)?,
            body => {
                self.evaluate_named_values(query, &frame)?;
                let shape = self.set_expr(body, &frame, defines)?;
                // Engines differ on which further names ORDER BY may use here, so we allow none.
                let wall = frame.enter(Layer::Wall);
                let outputs = wall.enter(Layer::Names(Names { aliases: &shape.fields, ..Names::default() }));
                self.order_and_limit(query, &shape.fields, &outputs, true)?;
                shape
            }
        };
        if query.for_clause.is_some() {
            shape = self.collapse(&shape)?;
        }
        self.depth -= 1;
        Ok(shape)
    }

    /// They are not followed to where their names are used, so all that they read bears on the result.
    pub(super) fn evaluate_named_values(&mut self, query: &Query, frame: &Frame<'_>) -> Resolved<()> {
        for (value, _) in named_values(query) {
            if matches!(value, Expr::Lambda(_)) {
                self.analysis.note_unresolved("a function in WITH");
            }
            self.evaluate(value, frame, Clause::Select)?;
        }
        Ok(())
    }

    /// Turns each row into one value, as FOR JSON and SELECT AS STRUCT do.
    pub(super) fn collapse(&mut self, shape: &Shape) -> Resolved<Shape> {
        self.evaluate_all(&shape.fields, Clause::Select)?;
        Ok(Shape { fields: vec![Field::computed(Field::merge_all(&shape.fields).feeds)], is_open: true })
    }

    fn set_expr(&mut self, body: &SetExpr, frame: &Frame<'_>, defines: Option<&Cte<'_>>) -> Resolved<Shape> {
        match body {
            SetExpr::Select(select) => self.select(select, None, frame),
            SetExpr::Query(query) => self.query(query, frame, defines),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let mut shape = self.set_expr(left, frame, defines)?;
                if let Some(cte) = defines.filter(|_| *op == SetOperator::Union)
                    && matches!(*cte.progress.borrow(), Progress::Started)
                {
                    let shape = self.rename(shape.clone(), &cte.definition.alias.columns)?;
                    cte.progress.replace(Progress::Anchored { shape, is_recursive: false });
                }
                let other = self.set_expr(right, frame, None)?;
                use SetQuantifier::{All, AllByName, ByName, DistinctByName};
                self.unite(&mut shape, other, matches!(set_quantifier, ByName | AllByName | DistinctByName))?;
                if *op != SetOperator::Union || !matches!(set_quantifier, All | AllByName) {
                    self.evaluate_all(&shape.fields, Clause::Distinct)?;
                }
                Ok(shape)
            }
            SetExpr::Values(values) => {
                let mut shape = Shape::default();
                for row in &values.rows {
                    let fields = row.content.iter().map(|expr| self.passed(expr, frame, Clause::Select));
                    let fields = fields.collect::<Resolved<_>>()?;
                    self.unite(&mut shape, Shape { fields, is_open: false }, false)?;
                }
                shape.fields.iter_mut().for_each(|field| (field.key, field.label) = (None, None));
                Ok(shape)
            }
            SetExpr::Table(table) => {
                let name: Vec<Ident> = table.schema_name.iter().chain(&table.table_name).cloned().collect();
                let relation = self.table(&name.into(), false, false, frame)?;
                let fields = self.copy(&relation.fields)?;
                self.star(fields, relation.is_open)
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => Ok(Shape::UNKNOWN),
        }
    }

    /// Makes each field of `shape` also stand for its counterpart in `other`.
    fn unite(&mut self, shape: &mut Shape, other: Shape, by_name: bool) -> Resolved<()> {
        if shape.is_open || other.is_open {
            // The places are unknown, so nothing can be followed through.
            self.evaluate_all(&shape.fields, Clause::Select)?;
            self.evaluate_all(&other.fields, Clause::Select)?;
            shape.is_open = true;
        }
        for (place, field) in other.fields.into_iter().enumerate() {
            self.spend(1 + field.feeds.len() + if by_name { shape.fields.len() / 16 } else { 0 })?;
            let place =
                if by_name { shape.fields.iter().position(|known| known.key == field.key) } else { Some(place) };
            match place.and_then(|place| shape.fields.get_mut(place)) {
                Some(known) => known.merge(&field),
                None => shape.fields.push(field),
            }
        }
        Ok(())
    }

    /// Applies the list of columns after an alias.
    pub(super) fn rename(&mut self, mut shape: Shape, columns: &[TableAliasColumnDef]) -> Resolved<Shape> {
        if shape.is_open && !columns.is_empty() {
            self.evaluate_all(&shape.fields, Clause::From)?;
            shape.fields.clear();
        }
        shape.fields.resize(shape.fields.len().max(columns.len()), Field::default());
        for (field, column) in shape.fields.iter_mut().zip(columns) {
            *field = std::mem::take(field).named(self.key(&column.name), &column.name.value);
        }
        Ok(shape)
    }

    /// A recursive arm can move values from column to column, so it is resolved until nothing changes.
    fn define(&mut self, cte: &Cte<'_>, number: usize, with: &Frame<'_>) -> Resolved<()> {
        if !matches!(*cte.progress.borrow(), Progress::Waiting) {
            return Ok(());
        }
        cte.progress.replace(Progress::Started);
        loop {
            let shape = self.query(&cte.definition.query, &with.enter(Layer::Definition(number)), Some(cte))?;
            let mut shape = self.rename(shape, &cte.definition.alias.columns)?;
            if let Progress::Anchored { shape: assumed, is_recursive: true } = cte.progress.take() {
                shape.fields.iter_mut().zip(&assumed.fields).for_each(|(field, earlier)| field.merge(earlier));
                if shape != assumed {
                    cte.progress.replace(Progress::Anchored { shape, is_recursive: false });
                    continue;
                }
            }
            cte.progress.replace(Progress::Done(shape));
            return Ok(());
        }
    }

    /// The CTE that `name` stands for here, if it stands for one.
    pub(super) fn cte(&mut self, name: &Ident, frame: &Frame<'_>) -> Resolved<Option<Shape>> {
        let key = self.key(name);
        let mut inside = None;
        for frame in frame.layers() {
            let (ctes, has_keyword) = match frame.layer {
                Layer::Definition(number) => {
                    inside = Some(number);
                    continue;
                }
                Layer::With { ctes, is_recursive } => (ctes, is_recursive),
                _ => continue,
            };
            self.spend(1 + ctes.len() / 16)?;
            let inside = inside.take();
            let Some((number, cte)) = ctes.iter().enumerate().find(|(_, cte)| cte.key == key) else { continue };
            if names::depends_on_server(self.dialect) && cte.definition.alias.name.value != name.value {
                self.note_if_also_table(name);
            }
            let is_earlier = inside.is_none_or(|inside| number < inside);
            let always_sees_itself = matches!(self.dialect, Sqlserver | Snowflake) && inside == Some(number);
            if !(is_earlier || has_keyword || always_sees_itself || self.dialect == Sqlite) {
                if matches!(self.dialect, Duckdb | Clickhouse) && inside != Some(number) {
                    self.analysis.note_unresolved("a reference to a later CTE");
                }
                continue;
            }
            self.define(cte, number, frame)?;
            match &mut *cte.progress.borrow_mut() {
                Progress::Done(shape) => return Ok(Some(Shape { fields: self.copy(&shape.fields)?, ..*shape })),
                Progress::Anchored { shape, is_recursive } if inside == Some(number) => {
                    *is_recursive = true;
                    if matches!(self.dialect, Snowflake | Duckdb | Clickhouse) {
                        self.note_if_also_table(name);
                    }
                    return Ok(Some(Shape { fields: self.copy(&shape.fields)?, ..*shape }));
                }
                // Before its first arm is complete, the name means a table or is an error.
                _ if inside == Some(number) => {}
                _ => self.analysis.note_unresolved("a cycle of CTEs"),
            }
        }
        Ok(None)
    }

    fn note_if_also_table(&mut self, name: &Ident) {
        if names::find_table(self.dialect, self.catalog, std::slice::from_ref(name)).is_some() {
            self.analysis.note_unresolved(format!("{}, which could be the CTE or a table,", name.value));
        }
    }
}

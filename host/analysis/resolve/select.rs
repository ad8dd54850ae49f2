//! Resolves one SELECT, clause by clause.

use std::ops::ControlFlow;
use std::rc::Rc;

use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, Ident, LimitClause, OrderByKind, Query, RenameSelectItem, Select,
    SelectItem, SelectItemQualifiedWildcardKind, Value, WildcardAdditionalOptions, visit_expressions,
};

use super::frame::{Field, Frame, Layer, Names, Shape};
use super::from::From;
use super::{Resolved, Resolver};
use crate::analysis::{Clause, Role, Star};
use crate::dialect::Dialect::{Clickhouse, Duckdb, Postgres, Snowflake, Sqlite};

impl Resolver<'_> {
    /// `query` is given if its ORDER BY belongs to this SELECT.
    pub(super) fn select(&mut self, select: &Select, query: Option<&Query>, outer: &Frame<'_>) -> Resolved<Shape> {
        if !select.lateral_views.is_empty() || select.exclude.is_some() || !select.connect_by.is_empty() {
            self.analysis.note_unresolved("LATERAL VIEW, CONNECT BY or a trailing EXCLUDE");
        }
        let from = self.from(&select.from, select.selection.is_some() || select.prewhere.is_some(), outer)?;
        let shape = self.select_list(select, &from, outer)?;
        let fields: Rc<[Field]> = self.copy(&shape.fields)?.into();
        self.remember(&fields);

        let names = |aliases_compete| Names {
            relations: &from.relations,
            aliases: &fields,
            aliases_compete,
            may_be_unseen: false,
        };
        let filtering = outer.enter(Layer::Names(names(self.dialect == Clickhouse)));
        let grouping = outer.enter(Layer::Names(names(self.dialect != Sqlite)));
        let sorting = outer.enter(Layer::Names(names(true)));
        self.conditions(&from, &filtering, outer)?;
        self.evaluate(&select.prewhere, &filtering, Clause::Where)?;
        self.evaluate(&select.selection, &filtering, Clause::Where)?;
        match &select.group_by {
            GroupByExpr::All(_) => self.evaluate_all(&fields, Clause::GroupBy)?,
            GroupByExpr::Expressions(terms, modifiers) => {
                terms.iter().try_for_each(|term| self.term(term, &fields, &grouping, Clause::GroupBy))?;
                self.evaluate(modifiers, &grouping, Clause::GroupBy)?;
            }
        }
        self.evaluate(&select.having, &grouping, Clause::Having)?;
        self.evaluate(&select.qualify, &grouping, Clause::Having)?;
        self.evaluate(&select.named_window, &sorting, Clause::Window)?;
        self.evaluate(&select.top, &filtering, Clause::Limit)?;
        for term in
            select.cluster_by.iter().chain(&select.distribute_by).chain(select.sort_by.iter().map(|term| &term.expr))
        {
            self.term(term, &fields, &sorting, Clause::OrderBy)?;
        }
        match &select.distinct {
            Some(Distinct::Distinct) => self.evaluate_all(&fields, Clause::Distinct)?,
            Some(Distinct::On(terms)) => {
                terms.iter().try_for_each(|term| self.term(term, &fields, &sorting, Clause::Distinct))?
            }
            Some(Distinct::All) | None => {}
        }
        if let Some(query) = query {
            self.evaluate_named_values(query, &filtering)?;
            self.order_and_limit(query, &fields, &sorting, false)?;
        }
        if select.value_table_mode.is_some() { self.collapse(&shape) } else { Ok(shape) }
    }

    /// In ClickHouse an alias holds throughout the list, also before its definition. So the list is resolved until
    /// its aliases no longer change, and only the last round says which names match nothing.
    fn select_list(&mut self, select: &Select, from: &From<'_>, outer: &Frame<'_>) -> Resolved<Shape> {
        let (mentioned, mut aliases) = (self.analysis.mentions.len(), Vec::new());
        loop {
            let (shape, found) = self.projection(select, from, &mut aliases, outer)?;
            if found == aliases {
                return Ok(shape);
            }
            self.analysis.mentions.truncate(mentioned);
            aliases = found;
        }
    }

    /// Also gives ClickHouse's aliases. `known` has those of the round before.
    fn projection(
        &mut self,
        select: &Select,
        from: &From<'_>,
        known: &mut [Field],
        outer: &Frame<'_>,
    ) -> Resolved<(Shape, Vec<Field>)> {
        // DuckDB's `FROM t` alone.
        let everything = [SelectItem::Wildcard(WildcardAdditionalOptions::default())];
        let items =
            if select.projection.is_empty() && self.dialect != Postgres { &everything } else { &*select.projection };
        let (mut shape, mut found) = (Shape::default(), Vec::new());
        for item in items {
            let is_alias = self.dialect == Clickhouse && matches!(item, SelectItem::ExprWithAlias { .. });
            // An item does not see its own alias.
            let own = known.get_mut(found.len()).filter(|_| is_alias);
            let own = own.map(|own| std::mem::replace(own, Field::default().named(String::new(), "")));
            let aliases = if matches!(self.dialect, Duckdb | Snowflake) { &shape.fields } else { &*known };
            let names = Names {
                relations: &from.relations,
                aliases,
                aliases_compete: self.dialect == Clickhouse,
                may_be_unseen: false,
            };
            let added = self.item(item, from, &outer.enter(Layer::Names(names)))?;
            if let Some(own) = own {
                known[found.len()] = own;
            }
            found.extend(added.fields.first().filter(|_| is_alias).cloned());
            shape.fields.extend(added.fields);
            shape.is_open |= added.is_open;
        }
        if shape.is_open {
            // With the places unknown, no column could be masked.
            self.evaluate_all(&self.names_with_catalog(&shape.fields), Clause::Select)?;
        }
        Ok((shape, found))
    }

    fn names_with_catalog(&self, fields: &[Field]) -> Vec<Field> {
        let is_catalogued = |field: &&Field| field.copies.iter().any(|id| self.columns[id as usize].index.is_some());
        fields.iter().filter(is_catalogued).cloned().collect()
    }

    fn item(&mut self, item: &SelectItem, from: &From<'_>, frame: &Frame<'_>) -> Resolved<Shape> {
        let (expr, name) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, self.implicit_name(expr)),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            SelectItem::Wildcard(options) => {
                if !from.has_sure_order {
                    self.evaluate_all(&from.star, Clause::Select)?;
                }
                let is_open = from.relations.iter().any(|relation| relation.is_open);
                return self.adjusted_star(&from.star, is_open, options, frame);
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                let name = self.parts(name);
                let named: Vec<_> =
                    from.relations.iter().filter(|relation| self.qualifies(&name, relation).is_some()).collect();
                let [relation] = *named else {
                    self.analysis.note_unresolved("a star on something other than one table of the FROM clause");
                    return Ok(Shape::UNKNOWN);
                };
                return self.adjusted_star(&relation.fields, relation.is_open, options, frame);
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _)
            | SelectItem::ExprWithAliases { expr, .. } => {
                self.evaluate(expr, frame, Clause::Select)?;
                return Ok(Shape::UNKNOWN);
            }
        };
        let field = self.passed(expr, frame, Clause::Select)?;
        let is_qualified = matches!(item, SelectItem::UnnamedExpr(expr) if !matches!(expr, Expr::Identifier(_)));
        let field = match name {
            Some(name) => Field { is_qualified, ..field.named(self.key(name), &name.value) },
            None => Field { key: None, label: None, ..field },
        };
        if matches!(item, SelectItem::UnnamedExpr(Expr::Subquery(_) | Expr::Nested(_)))
            && name.is_none()
            && self.dialect == Postgres
        {
            // PostgreSQL names it after the inner column.
            self.record(&field, Clause::Select, Role::Evaluated)?;
        }
        Ok(Shape { fields: vec![field], is_open: false })
    }

    /// Only names that the engine is sure to give: a wrong one would hide a column further out.
    fn implicit_name<'e>(&self, expr: &'e Expr) -> Option<&'e Ident> {
        match expr {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(name) => name.last(),
            Expr::Nested(inner) => self.implicit_name(inner),
            Expr::Collate { expr, .. } if matches!(self.dialect, Sqlite | Postgres) => self.implicit_name(expr),
            Expr::Cast { expr, .. } if self.dialect == Postgres => self.implicit_name(expr),
            Expr::Function(function) if self.dialect == Postgres => function.name.0.last()?.as_ident(),
            _ => None,
        }
    }

    fn adjusted_star(
        &mut self,
        fields: &[Field],
        is_open: bool,
        options: &WildcardAdditionalOptions,
        frame: &Frame<'_>,
    ) -> Resolved<Shape> {
        let excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let mut dropped: Vec<Ident> = excluded.iter().flat_map(|name| self.parts(name)).collect();
        if dropped.len() != excluded.len() || options.opt_ilike.is_some() || options.opt_alias.is_some() {
            self.analysis.note_unresolved("this form of star");
        }
        dropped.extend(
            options
                .opt_except
                .iter()
                .flat_map(|except| [&except.first_element].into_iter().chain(&except.additional_elements))
                .cloned(),
        );
        let mut kept = self.copy(fields)?;
        for name in &dropped {
            self.column(std::slice::from_ref(name), frame, Clause::Select, Role::Passed)?;
            let key = self.key(name);
            kept.retain(|field| !field.is(&key));
        }
        let count = kept.len();
        let mut shape = self.star(kept, is_open)?;

        let mut change = |resolver: &mut Self, name: &Ident, changed: &dyn Fn(Field) -> Field| {
            let key = resolver.key(name);
            shape
                .fields
                .iter_mut()
                .filter(|field| field.is(&key))
                .for_each(|field| *field = changed(std::mem::take(field)));
            resolver.spend(count / 16)
        };
        for replacement in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            let value = self.passed(&replacement.expr, frame, Clause::Select)?;
            change(self, &replacement.column_name, &|old| Field { key: old.key, label: old.label, ..value.clone() })?;
        }
        let renamings = match &options.opt_rename {
            Some(RenameSelectItem::Single(renaming)) => std::slice::from_ref(renaming),
            Some(RenameSelectItem::Multiple(renamings)) => renamings,
            None => &[],
        };
        self.spend(renamings.len() * renamings.len())?;
        if renamings.iter().any(|one| renamings.iter().any(|other| self.key(&one.alias) == self.key(&other.ident))) {
            self.analysis.note_unresolved("a chain of renamings");
        }
        for renaming in renamings {
            let key = self.key(&renaming.alias);
            change(self, &renaming.ident, &|old| old.named(key.clone(), &renaming.alias.value))?;
        }
        Ok(shape)
    }

    pub(super) fn star(&mut self, mut fields: Vec<Field>, is_open: bool) -> Resolved<Shape> {
        let mut expansion = Vec::with_capacity(fields.len());
        for field in &mut fields {
            field.is_qualified = false;
            self.record(field, Clause::Select, Role::Passed)?;
            let stored = if std::mem::take(&mut field.is_stored) { self.names_of(&field.copies) } else { Vec::new() };
            expansion.push((field.label.clone().unwrap_or_default(), stored));
        }
        self.analysis.stars.push(Star(expansion));
        Ok(Shape { fields, is_open })
    }

    pub(super) fn order_and_limit(
        &mut self,
        query: &Query,
        outputs: &[Field],
        frame: &Frame<'_>,
        is_compound: bool,
    ) -> Resolved<()> {
        if let Some(order_by) = &query.order_by {
            match &order_by.kind {
                OrderByKind::All(_) => self.evaluate_all(outputs, Clause::OrderBy)?,
                OrderByKind::Expressions(terms) => {
                    for term in terms {
                        self.sort_key(&term.expr, outputs, frame, is_compound)?;
                        self.evaluate(&term.with_fill, frame, Clause::OrderBy)?;
                    }
                }
            }
            self.evaluate(&order_by.interpolate, frame, Clause::OrderBy)?;
        }
        if let Some(LimitClause::LimitOffset { limit_by, .. }) = &query.limit_clause {
            limit_by.iter().try_for_each(|term| self.term(term, outputs, frame, Clause::Limit))?;
        }
        self.evaluate(&query.limit_clause, frame, Clause::Limit)?;
        self.evaluate(&query.fetch, frame, Clause::Limit).map(drop)
    }

    fn sort_key(&mut self, term: &Expr, outputs: &[Field], frame: &Frame<'_>, is_compound: bool) -> Resolved<()> {
        self.spend(outputs.len() / 16)?;
        let names_output = |name: &Ident| outputs.iter().any(|field| field.is(&self.key(name)) && !field.is_qualified);
        let is_plain = match term {
            Expr::Identifier(name) => names_output(name),
            other => ordinal(other).is_some(),
        };
        if let Expr::Identifier(name) = term
            && is_plain
        {
            // In every dialect a bare name means the result's column before a table's.
            let key = self.key(name);
            if self.analysis.value_names.contains(&key) {
                self.bindings.columns.entry(name.span.start).or_insert_with(|| vec![None]);
            }
            return outputs
                .iter()
                .filter(|field| field.is(&key))
                .try_for_each(|field| self.record(field, Clause::OrderBy, Role::Evaluated));
        }
        if is_compound && !is_plain && self.dialect == Sqlite {
            // SQLite matches the term against the select list of each arm, and reads nothing else.
            let reads_table = |expr: &Expr| match expr {
                Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { .. } => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            };
            if visit_expressions(term, reads_table).is_break() {
                self.analysis.note_unresolved("a subquery in the ORDER BY of a set operation");
            }
            return self.evaluate_all(outputs, Clause::OrderBy);
        }
        self.term(term, outputs, frame, Clause::OrderBy)
    }

    /// A term of GROUP BY, ORDER BY and their like, which can also be a place in the select list.
    fn term(&mut self, term: &Expr, outputs: &[Field], frame: &Frame<'_>, clause: Clause) -> Resolved<()> {
        match term {
            Expr::Tuple(terms) => terms.iter().try_for_each(|term| self.term(term, outputs, frame, clause)),
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                sets.iter().flatten().try_for_each(|term| self.term(term, outputs, frame, clause))
            }
            _ => {
                match ordinal(term) {
                    Some(place) => {
                        self.evaluate_all(outputs.get(place.wrapping_sub(1)..place).unwrap_or_default(), clause)?
                    }
                    // Engines see through signs, casts, collations and more.
                    None if is_constant(term) => self.evaluate_all(outputs, clause)?,
                    None => {}
                }
                self.evaluate(term, frame, clause).map(drop)
            }
        }
    }
}

fn ordinal(term: &Expr) -> Option<usize> {
    match term {
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => digits.parse().ok(),
            _ => None,
        },
        Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => ordinal(inner),
        _ => None,
    }
}

/// Whether it has a literal other than NULL, and no name or subquery.
fn is_constant(term: &Expr) -> bool {
    let mut has_literal = false;
    let visited = visit_expressions(term, |expr| {
        has_literal |= matches!(expr, Expr::Value(value) if value.value != Value::Null);
        match expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Subquery(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    });
    has_literal && visited.is_continue()
}

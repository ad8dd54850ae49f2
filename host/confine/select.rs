//! Keeps a SELECT's meaning where its tables become sub-selects.

use std::collections::BTreeMap;

use sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinConstraint, Select, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
    TableFactor, Value, WildcardAdditionalOptions,
};
use sqlparser::tokenizer::{Location, Token};

use super::clause::items_after;
use super::tables::alias_of;
use super::{Confiner, Input, subselect, unconfinable};
use crate::analysis::clauses::{FromClause, constraint_of};
use crate::analysis::tokens::{is_any, is_at, outermost};
use crate::analysis::{Origin, names};
use crate::call::Fault;
use crate::dialect::Dialect;

/// PostgreSQL cannot group by these.
const WITHOUT_EQUALITY: &[&str] =
    &["box", "circle", "json", "jsonpath", "line", "lseg", "path", "point", "polygon", "xml"];

/// Where the name of a table starts.
pub(super) fn place_of(factor: &TableFactor) -> Option<Location> {
    let TableFactor::Table { name, .. } = factor else { return None };
    Some(name.0.first()?.as_ident()?.span.start)
}

impl Input<'_> {
    /// The one column of a table that `expr` names for certain.
    pub(super) fn origin_of(&self, expr: &Expr) -> Option<&Origin> {
        let first = match expr {
            Expr::Nested(inner) => return self.origin_of(inner),
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(name) => name.first()?,
            _ => return None,
        };
        match &**self.bindings().columns.get(&first.span.start)? {
            [only] => only.as_ref(),
            _ => None,
        }
    }

    /// What a term of GROUP BY or ORDER BY stands for: itself, or the item that it names or counts to.
    pub(super) fn meaning_of<'q>(&self, term: &'q Expr, select: &'q Select) -> Option<&'q Expr> {
        let named = |item: &'q SelectItem| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(alias))),
            SelectItem::UnnamedExpr(expr @ Expr::Identifier(name)) => Some((expr, Some(name))),
            SelectItem::UnnamedExpr(expr) => Some((expr, None)),
            _ => None,
        };
        let key = |name: &Ident| names::key(self.dialect, name);
        match term {
            Expr::Value(value) => {
                let Value::Number(digits, _) = &value.value else { return None };
                let items = select.projection.get(..digits.parse().ok()?)?.iter().map(named);
                Some(items.collect::<Option<Vec<_>>>()?.pop()?.0)
            }
            Expr::Identifier(name) if self.origin_of(term).is_none() => {
                let mut items = select
                    .projection
                    .iter()
                    .filter_map(named)
                    .filter(|(_, label)| label.is_some_and(|label| key(label) == key(name)));
                items.next().filter(|_| items.next().is_none()).map(|(expr, _)| expr)
            }
            _ => Some(term),
        }
    }
}

impl Confiner<'_> {
    pub(super) fn adjust_select(&mut self, select: &Select) -> Result<(), Fault> {
        let from = FromClause::of(select);
        self.tell_namesakes_apart(&from);
        if from.factors.iter().any(|factor| self.has_implicit_columns(factor)) {
            self.spell_out_stars(select, &from)?;
        }
        let is_subselect = |factor: &&TableFactor| {
            place_of(factor).and_then(|place| self.input.replaced_by_subselect(place)).is_some()
        };
        if select.prewhere.is_some() && from.factors.iter().any(is_subselect) {
            self.turn_prewhere_into_where(select, &from)?;
        }
        if self.input.dialect == Dialect::Postgres {
            self.group_by_dependent_columns(select, &from)?;
        }
        Ok(())
    }

    /// The name by which the query knows an item of FROM.
    fn exposed_name<'q>(&self, factor: &'q TableFactor) -> Option<&'q Ident> {
        match (alias_of(factor, self.input.dialect), factor) {
            (Some(alias), _) => Some(&alias.name),
            (None, TableFactor::Table { name, .. }) => name.0.last()?.as_ident(),
            _ => None,
        }
    }

    fn quoted(&self, name: &Ident) -> Result<&str, Fault> {
        let token = self.editor.starting_at(name.span.start)?;
        Ok(self.editor.written(token..=token))
    }

    /// Two tables of one name can stand side by side if their schemas differ, and two sub-selects cannot.
    fn tell_namesakes_apart(&mut self, from: &FromClause<'_>) {
        let unaliased = from.factors.iter().filter(|factor| alias_of(factor, self.input.dialect).is_none());
        let mut by_name: BTreeMap<&str, BTreeMap<&str, Location>> = BTreeMap::new();
        for place in unaliased.filter_map(|factor| place_of(factor)) {
            if let Some((table, _)) = self.input.stored(place) {
                by_name.entry(&table.info.name).or_default().insert(&table.schema, place);
            }
        }
        self.renamed.extend(by_name.into_values().filter(|schemas| schemas.len() > 1).flat_map(BTreeMap::into_values));
    }

    fn has_implicit_columns(&self, factor: &TableFactor) -> bool {
        place_of(factor).is_some_and(|place| !subselect::implicit_columns(self.input, place).is_empty())
    }

    /// A sub-select has no columns outside `*`, so where it gives one such as `rowid`, stars must leave that out.
    fn spell_out_stars(&mut self, select: &Select, from: &FromClause<'_>) -> Result<(), Fault> {
        let refusal = || unconfinable("a column such as rowid, beside this star or join,");
        let constraints = || from.joins.iter().map(|(operator, _)| constraint_of(operator));
        if constraints().any(|constraint| matches!(constraint, Some(JoinConstraint::Natural))) {
            return Err(refusal());
        }
        let shares_columns =
            !constraints().all(|constraint| matches!(constraint, Some(JoinConstraint::On(_) | JoinConstraint::None)));
        let key = |name: &Ident| names::key(self.input.dialect, name);
        for item in &select.projection {
            let (options, list) = match item {
                SelectItem::Wildcard(_) if shares_columns => return Err(refusal()),
                SelectItem::Wildcard(options) => {
                    let lists = from.factors.iter().map(|factor| {
                        let name = self.quoted(self.exposed_name(factor).ok_or_else(refusal)?)?;
                        Ok(format!("{name}.{}", self.columns_of_star(factor, name)))
                    });
                    (options, lists.collect::<Result<Vec<_>, Fault>>()?.join(", "))
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let name = name.0.last().and_then(|part| part.as_ident()).ok_or_else(refusal)?;
                    let mut factors = from.factors.iter().filter(|factor| self.has_implicit_columns(factor));
                    let Some(factor) =
                        factors.find(|factor| self.exposed_name(factor).is_some_and(|own| key(own) == key(name)))
                    else {
                        continue;
                    };
                    (options, self.columns_of_star(factor, self.quoted(name)?))
                }
                _ => continue,
            };
            let star = self.editor.starting_at(options.wildcard_token.0.span.start)?;
            if *options != WildcardAdditionalOptions::default() || !is_at(self.editor.tokens, star, &Token::Mul) {
                return Err(refusal());
            }
            self.editor.replace(star..=star, list);
        }
        Ok(())
    }

    /// What stands for the `*` of `name.*`.
    fn columns_of_star(&self, factor: &TableFactor, name: &str) -> String {
        let Some(place) = place_of(factor).filter(|_| self.has_implicit_columns(factor)) else { return "*".to_owned() };
        let columns =
            subselect::visible_columns(self.input, place).map(|column| self.input.dialect.quote(&column.name));
        columns.collect::<Vec<_>>().join(&format!(", {name}."))
    }

    /// A sub-select takes no PREWHERE. That differs from WHERE only before FINAL or a join.
    fn turn_prewhere_into_where(&mut self, select: &Select, from: &FromClause<'_>) -> Result<(), Fault> {
        let (tokens, start) = (self.editor.tokens, self.editor.starting_at(select.select_token.0.span.start)?);
        let keyword = outermost(&tokens[start..]).find(|token| is_any(token, "prewhere final"));
        let keyword = keyword.filter(|token| is_any(token, "prewhere") && from.factors.len() == 1);
        let mut keyword = self.editor.starting_at(keyword.ok_or_else(|| unconfinable("this PREWHERE"))?.span.start)?;
        for text in ["WHERE (", "AND ("].into_iter().take(1 + usize::from(select.selection.is_some())) {
            let condition = tokens
                .get(keyword)
                .filter(|token| is_any(token, "prewhere where"))
                .and_then(|_| items_after(tokens, keyword).pop());
            let end = *condition.ok_or_else(|| unconfinable("this PREWHERE"))?.end();
            self.editor.replace(keyword..=keyword, text.to_owned());
            self.editor.append(end, ")");
            keyword = end + 1;
        }
        Ok(())
    }

    /// Grouping by a primary key lets a query use the table's other columns, and a sub-select has no key.
    /// The groups are the same with those columns among the terms.
    fn group_by_dependent_columns(&mut self, select: &Select, from: &FromClause<'_>) -> Result<(), Fault> {
        let (input, GroupByExpr::Expressions(terms, _)) = (self.input, &select.group_by) else { return Ok(()) };
        let with_origin = |term| Some((term, input.origin_of(input.meaning_of(term, select)?)?));
        let origins: Vec<_> = terms.iter().flat_map(without_parentheses).filter_map(with_origin).collect();
        // A column in a grouping set is NULL in some groups, which it would no longer be as a term of its own.
        let sets = terms.iter().flat_map(|term| match term {
            Expr::GroupingSets(sets) | Expr::Rollup(sets) | Expr::Cube(sets) => &sets[..],
            _ => &[],
        });
        let in_sets: Vec<_> = sets.flatten().flat_map(without_parentheses).filter_map(with_origin).collect();
        for factor in &from.factors {
            let (Some(place), Some(name)) = (place_of(factor), self.exposed_name(factor)) else { continue };
            let Some((table, _)) = input.replaced_by_subselect(place) else { continue };
            let term_for = |column: &String| {
                origins.iter().find(|(_, origin)| origin.table == place && *origin.column == **column)
            };
            let key: Option<Vec<_>> = table.info.primary_key.iter().map(term_for).collect();
            let Some((last, _)) = key.and_then(|mut key| key.pop()) else { continue };

            let renamings = alias_of(factor, input.dialect).map_or(&[][..], |alias| &alias.columns);
            let mut list = String::new();
            for (number, column) in subselect::visible_columns(input, place).enumerate() {
                let kind = column.declared_type.as_deref().unwrap_or_default().trim_end_matches("[]");
                let mut grouped = origins.iter().chain(&in_sets);
                if !grouped.any(|(_, origin)| origin.table == place && *origin.column == *column.name)
                    && !WITHOUT_EQUALITY.contains(&kind)
                    && subselect::has_use(input, place, &column.name, None)
                {
                    let label = renamings
                        .get(number)
                        .map_or_else(|| column.name.clone(), |renaming| names::key(input.dialect, &renaming.name));
                    list += &format!(", {}.{}", self.quoted(name)?, input.dialect.quote(&label));
                }
            }
            let end = self.editor.ending_at(last.span().end)?;
            self.editor.append(end, &list);
        }
        Ok(())
    }
}

/// In GROUP BY, `(a, b)` means the same as `a, b`.
fn without_parentheses(term: &Expr) -> Vec<&Expr> {
    match term {
        Expr::Nested(inner) => without_parentheses(inner),
        Expr::Tuple(terms) => terms.iter().flat_map(without_parentheses).collect(),
        other => vec![other],
    }
}

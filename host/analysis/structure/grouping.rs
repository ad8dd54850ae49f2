//! Finds what each SELECT groups by, and its aggregates.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArguments, GroupByExpr, Query, Select, SelectItem, Visit, Visitor,
};

use super::{Reader, limit, without_parentheses};
use crate::analysis::{ColumnName, names};
use crate::limits::Stopped;

/// Without ClickHouse's and Trino's `If`, and with no `_`. A database can define more, which are not known here.
const AGGREGATES: &str = "any anylast anyvalue approxcountdistinct approxdistinct approxpercentile approxquantile \
    approxquantiles arbitrary argmax argmin arrayagg avg bitand bitor bitxor booland boolor corr count countbig covarpop \
    covarsamp every first grouparray groupconcat groupuniqarray histogram jsonagg jsonarrayagg jsonbagg jsonbobjectagg \
    jsongrouparray jsongroupobject jsonobjectagg last list listagg logicaland logicalor mapagg max maxby median min minby \
    mode percentile percentilecont percentiledisc product quantile quantilecont quantiledisc quantileexact quantiles \
    regrintercept regrslope stddev stddevpop stddevsamp stdev stringagg sum topk total uniq uniqexact var variance varpop \
    varsamp";

#[derive(Debug)]
pub(crate) struct Grouping {
    pub(crate) is_outermost: bool,
    pub(crate) keys: Vec<Term>,
    pub(crate) aggregates: Vec<Aggregate>,
}

#[derive(Debug)]
pub(crate) struct Term {
    pub(crate) sql: String,
    pub(crate) columns: BTreeSet<ColumnName>,
}

#[derive(Debug)]
pub(crate) struct Aggregate {
    pub(crate) function: String,
    pub(crate) is_distinct: bool,
    pub(crate) columns: BTreeSet<ColumnName>,
}

impl Reader<'_> {
    pub(super) fn grouping(&self, select: &Select) -> Result<Option<Grouping>, Stopped> {
        let mut aggregates = Vec::new();
        let mut note = |function: &Function, name: String| {
            let is_distinct = matches!(&function.args, FunctionArguments::List(list)
                if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
            aggregates.push(Aggregate { function: name, is_distinct, columns: self.columns_in(function) });
        };
        for_each_aggregate(&select.projection, &mut note);
        for_each_aggregate(&select.having, &mut note);

        let mut pending: Vec<&Expr> = match &select.group_by {
            GroupByExpr::Expressions(terms, _) => terms.iter().rev().collect(),
            GroupByExpr::All(_) => {
                select.projection.iter().rev().filter_map(expression_of).filter(|item| !has_aggregate(*item)).collect()
            }
        };
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        while let Some(term) = pending.pop() {
            self.stop.check()?;
            match term {
                Expr::Tuple(terms) => pending.extend(terms.iter().rev()),
                Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                    pending.extend(sets.iter().flatten().rev())
                }
                _ => {
                    let term = self.item_for(without_parentheses(term), select).unwrap_or(term);
                    if seen.insert(ptr::from_ref(term)) {
                        keys.push(Term { sql: term.to_string(), columns: self.columns_in(term) });
                    }
                }
            }
        }
        let is_grouped = !keys.is_empty() || !aggregates.is_empty();
        Ok(is_grouped.then_some(Grouping { is_outermost: self.depth == 1, keys, aggregates }))
    }

    /// The item of the select list that a term counts to or names.
    fn item_for<'q>(&self, term: &Expr, select: &'q Select) -> Option<&'q Expr> {
        match term {
            Expr::Identifier(name) if self.column(term).is_none() => {
                let key = names::key(self.dialect, name);
                select.projection.iter().find_map(|item| match item {
                    SelectItem::ExprWithAlias { expr, alias } if names::key(self.dialect, alias) == key => Some(expr),
                    _ => None,
                })
            }
            // A star before it would shift the places.
            _ => (select.projection.get(..limit::number(term)?.try_into().ok()?)?.iter())
                .try_fold(None, |_, item| expression_of(item).map(Some))?,
        }
    }

    fn columns_in(&self, node: &impl Visit) -> BTreeSet<ColumnName> {
        self.references_in(node).into_iter().flat_map(|reference| &reference.feeds).cloned().collect()
    }
}

pub(super) fn has_aggregate(node: &impl Visit) -> bool {
    let mut is_found = false;
    for_each_aggregate(node, &mut |_, _| is_found = true);
    is_found
}

fn expression_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

/// Leaves out those of subqueries. `found` is also given the function's name in lower case.
fn for_each_aggregate(node: &impl Visit, found: &mut dyn FnMut(&Function, String)) {
    _ = node.visit(&mut Finder { found, depth: 0 });
}

struct Finder<'a> {
    found: &'a mut dyn FnMut(&Function, String),
    depth: usize,
}

impl Visitor for Finder<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _query: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _query: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if let (0, Expr::Function(function @ Function { over: None, args: FunctionArguments::List(list), .. })) =
            (self.depth, expr)
            && let Some(name) = function.name.0.last().and_then(|part| part.as_ident())
        {
            let name = name.value.to_lowercase();
            let plain = name.trim_end_matches("if").replace('_', "");
            // With more arguments, SQLite's two compare those.
            let is_scalar = matches!(&*name, "min" | "max") && list.args.len() > 1;
            if !is_scalar && AGGREGATES.split_ascii_whitespace().any(|known| known == plain) {
                (self.found)(function, name);
            }
        }
        ControlFlow::Continue(())
    }
}

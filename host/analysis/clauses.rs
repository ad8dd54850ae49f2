//! Takes FROM clauses and conditions apart.

use sqlparser::ast::{BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, Select, TableFactor, TableWithJoins};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::tokens::{is_any, outermost};
use super::{is_join_modifier, tokenize};
use crate::dialect::Dialect;

/// The items of a FROM clause and the joins between them, with parentheses taken away.
#[derive(Default)]
pub(crate) struct FromClause<'q> {
    pub(crate) factors: Vec<&'q TableFactor>,
    /// Each with where its left side starts in `factors`, and where its right side starts and ends.
    pub(crate) joins: Vec<(&'q JoinOperator, [usize; 3])>,
}

impl<'q> FromClause<'q> {
    pub(crate) fn of(select: &'q Select) -> Self {
        let mut clause = Self::default();
        select.from.iter().for_each(|item| clause.add(item));
        clause
    }

    fn add(&mut self, item: &'q TableWithJoins) {
        let first = self.factors.len();
        self.add_factor(&item.relation);
        for join in &item.joins {
            let middle = self.factors.len();
            self.add_factor(&join.relation);
            self.joins.push((&join.join_operator, [first, middle, self.factors.len()]));
        }
    }

    fn add_factor(&mut self, factor: &'q TableFactor) {
        match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => self.add(table_with_joins),
            other => self.factors.push(other),
        }
    }
}

/// The name by which a query knows an item of its FROM clause.
pub(super) fn name_of_source(factor: &TableFactor) -> Option<&Ident> {
    use TableFactor::*;
    match factor {
        Table { name, alias: None, .. } | Function { name, alias: None, .. } => name.0.last()?.as_ident(),
        Table { alias, .. }
        | Function { alias, .. }
        | Derived { alias, .. }
        | TableFunction { alias, .. }
        | UNNEST { alias, .. }
        | JsonTable { alias, .. }
        | OpenJsonTable { alias, .. }
        | XmlTable { alias, .. } => Some(&alias.as_ref()?.name),
        _ => None,
    }
}

/// A place in the text that no other item of a FROM clause has.
pub(super) fn place_of_source(factor: &TableFactor) -> Option<Location> {
    match (name_of_source(factor), factor) {
        (Some(name), _) => Some(name.span.start),
        (None, TableFactor::Derived { subquery, .. }) => Some(subquery.body.as_select()?.select_token.0.span.start),
        _ => None,
    }
}

/// None unless it is an inner, outer or cross join.
pub(crate) fn constraint_of(operator: &JoinOperator) -> Option<&JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(on) | Inner(on) | CrossJoin(on) | StraightJoin(on) | Left(on) | LeftOuter(on) | Right(on)
        | RightOuter(on) | FullOuter(on) => Some(on),
        _ => None,
    }
}

/// The parser is not told of a join such as ASOF, whose result changes if a side is filtered first.
pub(crate) fn has_modified_join(tokens: &[TokenWithSpan], dialect: Dialect) -> bool {
    (0..tokens.len()).any(|at| is_join_modifier(&tokens[..at], &tokens[at..], dialect))
}

/// What a chain of AND or of OR joins. It is empty unless the engine is sure to group them as the parser did.
pub(crate) fn operands_of<'q>(chain: &'q Expr, operator: &BinaryOperator, dialect: Dialect) -> Vec<&'q Expr> {
    let (mut operands, mut pending) = (Vec::new(), vec![chain]);
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, &**left]),
            other => operands.push(other),
        }
    }
    if operands.len() > 1 && operands.iter().any(|operand| may_hold_an_or(operand, dialect)) {
        operands.clear();
    }
    operands
}

/// Whether an operator that binds less tightly than AND stands outside its parentheses.
fn may_hold_an_or(operand: &Expr, dialect: Dialect) -> bool {
    let is_or = |token: &TokenWithSpan| match token.token {
        Token::StringConcat => dialect == Dialect::Mysql,
        Token::Arrow | Token::LongArrow => dialect == Dialect::Duckdb,
        _ => is_any(token, "or xor"),
    };
    !matches!(operand, Expr::Nested(_))
        && tokenize(&operand.to_string(), dialect).ok().is_none_or(|tokens| outermost(&tokens).any(is_or))
}

//! Recognises what is the same for all rows: literals, parameters, and what is computed from those.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Statement, UnaryOperator, Value,
    visit_expressions,
};
use sqlparser::tokenizer::{Location, TokenWithSpan};

use super::{Reader, without_parentheses};
use crate::analysis::tokens::word;
use crate::dialect::Dialect;

/// Parts of the names of functions that give another value for each row.
const VOLATILE: &[&str] = &["rand", "uuid", "newid", "arrayjoin", "rownumber", "seq", "block", "counter", "nextval"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand {
    Text(String),
    Number(String),
    Bool(bool),
    Parameter(usize),
    Expression(String),
}

impl Reader<'_> {
    /// None if `expr` may differ from row to row.
    pub(super) fn operand(&self, expr: &Expr) -> Option<Operand> {
        let expr = without_parentheses(expr);
        if let Some(place) = self.parameter(expr) {
            return Some(Operand::Parameter(place));
        }
        let (sign, unsigned) = match expr {
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", &**expr),
            _ => ("", expr),
        };
        let literal = if let Expr::Value(literal) = unsigned { Some(&literal.value) } else { None };
        match (sign, literal) {
            (_, Some(Value::Number(digits, _))) => Some(Operand::Number(format!("{sign}{digits}"))),
            ("", Some(Value::SingleQuotedString(text))) => Some(Operand::Text(text.clone())),
            ("", Some(Value::Boolean(truth))) => Some(Operand::Bool(*truth)),
            _ => self.is_constant(expr).then(|| Operand::Expression(expr.to_string())),
        }
    }

    fn parameter(&self, expr: &Expr) -> Option<usize> {
        self.parameters.get(&placeholder(expr, self.dialect)?.0).copied()
    }

    /// It lists only operators that each engine applies before a comparison.
    fn is_constant(&self, expr: &Expr) -> bool {
        use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus, StringConcat};
        match expr {
            Expr::Value(literal) => match literal.value {
                // To MySQL under ANSI_QUOTES, text in double quotes is a name.
                Value::DoubleQuotedString(_) => false,
                Value::Placeholder(_) => self.parameter(expr).is_some(),
                _ => true,
            },
            Expr::TypedString(_) => true,
            Expr::Nested(inner)
            | Expr::Cast { expr: inner, .. }
            | Expr::Extract { expr: inner, .. }
            | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr: inner } => self.is_constant(inner),
            Expr::Interval(interval) => self.is_constant(&interval.value),
            Expr::Array(array) => array.elem.iter().all(|item| self.is_constant(item)),
            Expr::BinaryOp { op: StringConcat, .. } if self.dialect == Dialect::Mysql => false,
            Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo | StringConcat, right }
            | Expr::AtTimeZone { timestamp: left, time_zone: right } => {
                self.is_constant(left) && self.is_constant(right)
            }
            Expr::Function(function) => self.is_constant_call(function),
            // SQLite takes these words for values if no column has their name.
            Expr::Identifier(name) if self.dialect == Dialect::Sqlite => {
                let words = ["true", "false", "current_date", "current_time", "current_timestamp"];
                words.iter().any(|word| word.eq_ignore_ascii_case(&name.value))
                    && self.reference(expr).is_some_and(|reference| !reference.has_candidates)
            }
            _ => self.parameter(expr).is_some(),
        }
    }

    /// With a qualifier, it could be a method of a column.
    fn is_constant_call(&self, Function { name, parameters, args, over, .. }: &Function) -> bool {
        let is_constant = |argument: &FunctionArg| matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) if self.is_constant(expr));
        let has_constants = |arguments: &FunctionArguments| match arguments {
            FunctionArguments::None => true,
            FunctionArguments::List(list) => list.args.iter().all(is_constant),
            FunctionArguments::Subquery(_) => false,
        };
        let word = name.to_string().to_lowercase();
        let is_volatile = VOLATILE.iter().any(|part| word.contains(part));
        name.0.len() == 1 && !is_volatile && over.is_none() && has_constants(parameters) && has_constants(args)
    }
}

/// For each placeholder, the place of the value that its engine binds to it.
pub(super) fn number_parameters(
    statement: &Statement,
    tokens: &[TokenWithSpan],
    dialect: Dialect,
) -> BTreeMap<Location, usize> {
    let mut written = BTreeMap::new();
    _ = visit_expressions(statement, |expr| {
        written.extend(placeholder(expr, dialect).map(|(at, text)| (at, text.to_owned())));
        ControlFlow::<()>::Continue(())
    });
    let (mut places, mut named, mut count) = (BTreeMap::new(), HashMap::new(), 0_usize);
    for (at, text) in &written {
        // The parser is given `?` for ClickHouse's `{p1:Type}`.
        let after_brace = || word(tokens.get(tokens.partition_point(|token| token.span.start <= *at))?);
        let text = if dialect == Dialect::Clickhouse { after_brace().unwrap_or_default() } else { text };
        let digits = text.trim_start_matches(['?', '$', '@', 'p', 'P']).parse::<u16>().ok();
        let number = match digits.filter(|_| dialect != Dialect::Sqlite || text.starts_with('?')) {
            Some(number) => number.into(),
            None if text == "?" => count + 1,
            None => *named.entry(text).or_insert(count + 1),
        };
        count = count.max(number);
        places.extend(number.checked_sub(1).map(|place| (*at, place)));
    }
    places
}

fn placeholder(expr: &Expr, dialect: Dialect) -> Option<(Location, &str)> {
    match expr {
        // To SQL Server, `$IDENTITY` is a column.
        Expr::Value(literal) if dialect != Dialect::Sqlserver => match &literal.value {
            Value::Placeholder(text) => Some((literal.span.start, text)),
            _ => None,
        },
        Expr::Identifier(name) if dialect == Dialect::Sqlserver && name.quote_style.is_none() => {
            name.value.to_ascii_lowercase().starts_with("@p").then_some((name.span.start, &name.value))
        }
        _ => None,
    }
}

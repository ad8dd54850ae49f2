//! Recognises the conditions that cannot fail, whatever row they are tried on.
//!
//! Those compare a table's column with a constant or a column of the same kind, so that no value is converted.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator, DataType, Expr, InTarget, UnaryOperator, Value, visit_expressions};
use sqlparser::tokenizer::Location;

use super::{Input, syntax};
use crate::analysis::Origin;
use crate::dialect::Dialect::{self, Duckdb, Mysql, Postgres, Sqlite};
use crate::input::Param;
use crate::schema::{Table, TableKind};

/// A decimal with more digits might not fit the type that it is compared in.
const MOST_DIGITS: usize = 15;

/// Types whose values compare with each other without a conversion that can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Integer,
    Number,
    Text,
    Date,
    Timestamp,
    Uuid,
    Bool,
}

impl Kind {
    pub(super) fn of(table: &Table, column: &str, dialect: Dialect) -> Option<Self> {
        let declared = table.declared_type(column).filter(|declared| !declared.contains('['))?.to_ascii_lowercase();
        let inner = declared.trim_start_matches("lowcardinality(").trim_start_matches("nullable(");
        let name = inner.split([' ', '(', ')']).next()?.trim_end_matches(|c: char| c.is_ascii_digit());
        Some(match name {
            "bigint" | "int" | "integer" | "mediumint" | "smallint" | "tinyint" | "uint" => Self::Integer,
            "double" | "float" | "real" => Self::Number,
            "decimal" | "numeric" if matches!(dialect, Postgres | Mysql) => Self::Number,
            "char" | "character" | "nchar" | "nvarchar" | "string" | "text" | "varchar" => Self::Text,
            "date" => Self::Date,
            "datetime" | "timestamp" => Self::Timestamp,
            "uuid" => Self::Uuid,
            "bool" | "boolean" => Self::Bool,
            _ => return None,
        })
    }

    fn takes_text(self, text: &str) -> bool {
        let is_date = |text: &str| {
            text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok_and(|date| (1970..2100).contains(&date.year()))
        };
        match self {
            Self::Text => true,
            Self::Date => is_date(text),
            Self::Timestamp => match text.split_once(' ') {
                Some((date, time)) => {
                    is_date(date)
                        && jiff::civil::Time::strptime("%H:%M:%S", time).is_ok()
                        && time.len() == 8
                        && !time.ends_with("60")
                }
                None => is_date(text),
            },
            Self::Uuid => text.len() == 36 && text.parse::<uuid::Uuid>().is_ok(),
            Self::Integer | Self::Number | Self::Bool => false,
        }
    }
}

/// A stored column whose values the caller may see.
#[derive(Clone)]
pub(super) struct Column {
    pub(super) table: Location,
    pub(super) name: Arc<str>,
    pub(super) kind: Option<Kind>,
}

/// None holds where its column is NULL.
pub(super) enum Comparison<'q> {
    /// `test` follows the column's name, as in ` = 7`. It is our own text, and none of the caller's.
    WithConstants { column: Column, test: String, is_equality: bool },
    /// Each side has its expression, unless the columns are those of a USING.
    WithColumn { sides: [(Column, Option<&'q Expr>); 2], is_equality: bool },
}

pub(super) struct Comparer<'a> {
    pub(super) input: &'a Input<'a>,
    /// The value that is bound to each placeholder.
    params: BTreeMap<Location, &'a Param>,
}

impl<'a> Comparer<'a> {
    pub(super) fn new(input: &'a Input<'a>) -> Self {
        Self { input, params: bound_values(input).unwrap_or_default() }
    }

    pub(super) fn column(&self, expr: &Expr) -> Option<Column> {
        self.column_at(self.input.origin_of(expr)?)
    }

    /// A view's column, or a computed one, may be an expression that fails.
    fn column_at(&self, Origin { table: place, column }: &Origin) -> Option<Column> {
        let (table, access) = self.input.stored(*place)?;
        let is_stored = table.info.kind == TableKind::Table
            && table.implicit_columns.is_empty()
            && !table.outside_star.iter().chain(&table.fallible).any(|name| **name == **column);
        let kind = Kind::of(table, column, self.input.dialect);
        let is_comparable = kind.is_some() || self.input.dialect == Sqlite;
        (is_stored && is_comparable && access.shows(column) && !access.is_sensitive(column)).then(|| Column {
            table: *place,
            name: column.clone(),
            kind,
        })
    }

    pub(super) fn comparison<'q>(&self, expr: &'q Expr) -> Option<Comparison<'q>> {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let not = |negated: &bool| if *negated { " NOT" } else { "" };
        let (column, test, is_equality) = match expr {
            Expr::BinaryOp { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right } => {
                match (self.column(left), self.column(right)) {
                    (Some(one), Some(other)) => {
                        return self.between([(one, Some(left)), (other, Some(right))], *op == Eq);
                    }
                    (Some(column), None) => {
                        let test = format!(" {op} {}", self.constant(right, &column)?);
                        (column, test, *op == Eq)
                    }
                    (None, Some(column)) => {
                        let mirrored: String = op
                            .to_string()
                            .chars()
                            .map(|c| match c {
                                '<' if *op != NotEq => '>',
                                '>' if *op != NotEq => '<',
                                c => c,
                            })
                            .collect();
                        let test = format!(" {mirrored} {}", self.constant(left, &column)?);
                        (column, test, *op == Eq)
                    }
                    (None, None) => return None,
                }
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } if !items.is_empty() => {
                let column = self.column(expr)?;
                let items = items.iter().map(|item| self.constant(item, &column)).collect::<Option<Vec<_>>>()?;
                (column, format!("{} IN ({})", not(negated), items.join(", ")), !negated)
            }
            Expr::Between { expr, negated, low, high } => {
                let column = self.column(expr)?;
                let test = format!(
                    "{} BETWEEN {} AND {}",
                    not(negated),
                    self.constant(low, &column)?,
                    self.constant(high, &column)?
                );
                (column, test, false)
            }
            _ => return None,
        };
        Some(Comparison::WithConstants { column, test, is_equality })
    }

    /// For a name in USING, which starts at `place`.
    pub(super) fn using<'q>(&self, place: Location) -> Option<Comparison<'q>> {
        let [Some(left), Some(right)] = &**self.input.bindings().columns.get(&place)? else { return None };
        self.between([(self.column_at(left)?, None), (self.column_at(right)?, None)], true)
    }

    /// No comparison of such columns fails in SQLite. Elsewhere, one of a float with a decimal can, or of two collations.
    fn between<'q>(&self, sides: [(Column, Option<&'q Expr>); 2], is_equality: bool) -> Option<Comparison<'q>> {
        let (one, other) = (sides[0].0.kind, sides[1].0.kind);
        let collation = |column: &Column| self.input.stored(column.table)?.0.collations.get(&*column.name);
        let has_conflict = collation(&sides[0].0).zip(collation(&sides[1].0)).is_some_and(|(one, other)| one != other);
        (self.input.dialect == Sqlite || (one == other && one != Some(Kind::Number) && !has_conflict))
            .then_some(Comparison::WithColumn { sides, is_equality })
    }

    /// Writes `expr` anew, if it is a constant that `column` can be compared with.
    fn constant(&self, expr: &Expr, column: &Column) -> Option<String> {
        let dialect = self.input.dialect;
        let is = |kinds: &[Kind]| dialect == Sqlite || column.kind.is_some_and(|kind| kinds.contains(&kind));
        let number = |digits: &str| {
            let is_decimal =
                digits.len() <= MOST_DIGITS && digits.parse::<f64>().is_ok() && !digits.contains(char::is_alphabetic);
            let fits = (digits.parse::<i64>().is_ok() && is(&[Kind::Integer, Kind::Number]))
                || (is_decimal && is(&[Kind::Number]));
            fits.then(|| syntax::number(digits))
        };
        let text = |text: &str| {
            let fits = dialect == Sqlite || column.kind.is_some_and(|kind| kind.takes_text(text));
            (fits && !text.contains(char::is_control)).then(|| syntax::text(dialect, text))
        };
        // Engines differ on what a backslash in a literal stands for.
        let literal = |written: &str| text(written).filter(|_| !written.contains('\\'));
        let truth = |truth: bool| is(&[Kind::Bool]).then(|| syntax::truth(dialect, truth));
        match expr {
            Expr::Nested(inner) => self.constant(inner, column),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                Expr::Value(value) if matches!(value.value, Value::Number(_, false)) => number(&format!("-{value}")),
                _ => None,
            },
            Expr::TypedString(typed) if typed.data_type == DataType::Date && is(&[Kind::Date, Kind::Timestamp]) => {
                let date = typed.value.clone().into_string().filter(|date| Kind::Date.takes_text(date))?;
                Some(format!("DATE {}", syntax::text(dialect, &date)))
            }
            Expr::Value(value) => match &value.value {
                Value::Number(digits, false) => number(digits),
                Value::SingleQuotedString(written) => literal(written),
                Value::Boolean(value) => truth(*value),
                Value::Placeholder(_) => match self.params.get(&value.span.start)? {
                    Param::Integer(value) => number(&value.to_string()),
                    Param::Text(value) => text(value),
                    Param::Bool(value) => truth(*value),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        }
    }
}

/// None unless the placeholders and the values are sure to fit each other.
fn bound_values<'a>(input: &Input<'a>) -> Option<BTreeMap<Location, &'a Param>> {
    let mut placeholders = BTreeMap::new();
    _ = visit_expressions(input.parsed.statement.as_ref().filter(|_| !input.params.is_empty())?, |expr| {
        if let Expr::Value(value) = expr
            && let Value::Placeholder(text) = &value.value
        {
            placeholders.insert(value.span.start, text.clone());
        }
        ControlFlow::<()>::Continue(())
    });
    let (mut highest, mut named, mut values) = (0, BTreeMap::new(), BTreeMap::new());
    for (place, text) in placeholders {
        let number: usize = match (input.dialect, text.split_at_checked(1)?) {
            // Its placeholders state their own types, and need not be in order.
            (Dialect::Clickhouse, _) => return None,
            (_, ("?", "")) => highest + 1,
            (Sqlite | Duckdb, ("?", digits)) | (Postgres | Duckdb, ("$", digits)) => digits.parse().ok()?,
            (Sqlite, _) => *named.entry(text.clone()).or_insert(highest + 1),
            _ => return None,
        };
        highest = highest.max(number);
        values.insert(place, input.params.get(number.checked_sub(1)?)?);
    }
    (highest == input.params.len()).then_some(values)
}
